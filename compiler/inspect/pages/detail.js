// The right pane: what was selected, in words, and then its source.

const detailPane = (() => {
  const pane = byId("detail"), matches = byId("matches");
  const definitions = new Map(report.definitions.map((definition) => [definition.name, definition]));

  // A click on a name opens its definition under the one that uses it, or closes it again.
  function drawDefinition(definition, within = [definition]) {
    const opened = new Map(), holder = html("div", { class: "definition", "data-name": definition.name });
    const toggle = (used) => {
      const old = opened.get(used);
      if (old) old.remove();
      const next = old ? null : holder.appendChild(drawDefinition(used, [...within, used]));
      opened.set(used, next);
      next?.scrollIntoView({ block: "nearest" });
    };
    const pieces = definition.pieces.map((piece) => {
      const kind = piece[0], text = piece.slice(1), used = "ftmv".includes(kind) && definitions.get(text);
      if (!used || within.includes(used)) return kind === " " ? text : html("span", { class: kind }, text);
      return html("span", { class: `${kind} opens`, click: () => toggle(used) }, text);
    });
    return fill(holder, {}, [
      html("div", { class: "place" }, `${definition.file}:${definition.line}`), html("pre", {}, pieces),
    ]);
  }

  // A function, then its hooks. Types and helpers open on a click.
  function withHooks(name) {
    const found = new Set([definitions.get(name)]);
    for (const { uses } of found)
      for (const used of uses.map((other) => definitions.get(other)))
        if (!used.is_helper && used.kind === "function") found.add(used);
    return [...found];
  }

  const drawSource = (shown, sharers) => [
    html("h3", {}, "Source ", html("span", { class: "muted" }, "(click a dotted name to open it)")),
    sharers > 1 && html("p", { class: "muted" }, `${sharers} places in the step share this code.`),
    shown.map((definition) => drawDefinition(definition)),
  ];

  function figuresOf(code) {
    if (report.gpu)
      return `variant ${code.variant}, ${code.registers} registers, ${code.spill_bytes} B spilled, ` +
             `${amount(code.shared_bytes + (code.dynamic_shared_bytes ?? 0), "B")} shared`;
    const loop = code.hot_loop;
    if (!loop) return "no loop";
    return `its hot loop (>) has ${plural(loop.instructions, "instruction")}, ${loop.fma} FMAs and ` +
           `${plural(loop.spills, "spill")}, on ${loop.vector_bits ? `${loop.vector_bits}-bit vectors` : "scalars"}`;
  }

  const drawMachineCode = (names) =>
    (report.machine_code ?? []).filter((code) => names.includes(code.function)).map((code) =>
      html("details", {}, html("summary", {}, `${code.function}: ${figuresOf(code)}`),
           html("pre", {}, code.code)));

  const facts = (rows) =>
    html("dl", {}, rows.filter(([, value]) => value?.length).map(([name, value]) =>
      [html("dt", {}, name), html("dd", {}, value)]));
  const listed = (items) => items.map((item, at) => [at > 0 && ", ", item]);
  const drawLines = (stage) => stage.lines.map((line) =>
    link({ line: lineKey(line), stage: stage.index }, { class: "quote" },
         `${line.file}:${line.line} `, html("code", {}, line.text)));

  const drawValues = (values, stage) => values.map((value) => {
    const other = value.stage !== null && value.stage !== stage.index;
    const local = value.memory === "thread" && stage.kernel.band;
    const layout = value.layout === "row-major" ? "" : ` ${value.layout}`;
    return html("div", {}, other ? link({ stage: value.stage }, {}, value.name) : value.name,
                html("code", { class: "muted" },
                     value.layout.startsWith("[") ? layout : ` ${value.shape}${layout}`, local && ", local"));
  });

  const drawStage = (stage) => [
    html("h2", {}, kernelChip(stage.kernel), stage.name),
    facts([
      ["computes", stage.ops.join(" + ")], ["from", drawLines(stage)],
      ["algorithm", algorithmOf(stage)], ["work", costOf(stage)],
      ["reads", drawValues(stage.reads, stage)], ["writes", drawValues(stage.writes, stage)],
      ["needed by", listed(stage.readers.map(stageLink))], ["own stage", stage.why_not_fused],
    ]),
    drawMachineCode(report.gpu ? [stage.kernel.function] : stage.functions),
    drawSource(stage.functions.flatMap(withHooks),
               stages.filter((other) => other.functions[0] === stage.functions[0]).length),
  ];

  function drawKernel(kernel) {
    const worker = report.gpu ? "block" : "thread", next = report.kernels[kernel.number];
    return [
      html("h2", {}, kernelChip(kernel), kernel.name),
      facts([
        ["runs as", kernel.band
          ? `a chain: each ${worker} takes ${plural(kernel.band, "sample")} at a time through all the stages`
          : `shared stages: the ${worker}s divide each one`],
        ["launch", kernel.launch], ["work", costOf(kernel)],
        ["stages", listed(kernel.stages.map(stageLink))],
        ["starts since", kernel.why_not_fused], ["ends since", next?.why_not_fused],
      ]),
      drawMachineCode([kernel.function]),
      drawSource([definitions.get(kernel.function)],
                 report.kernels.filter((other) => other.function === kernel.function).length),
    ];
  }

  const drawWelcome = () => [
    html("h2", {}, "One training step"),
    html("p", {}, "Click a line of the model, a layer or a coloured block to see the loops that run it."),
    facts([
      ["stage", "One loop nest, with element-wise work such as ReLU or the optimizer fused into it."],
      ["kernel", report.gpu ? "The stages of one launch." : "The stages that run between two barriers."],
      ["graph", "Each row is a call in the model. A block's colour and number are its kernel's; " +
                "rows with no rule between them share a stage."],
      ["keys", "/ finds, j and k go to the next and the previous stage, and Back retraces."],
    ]),
  ];

  function drawMatches({ context, heading, chosen, current }) {
    matches.hidden = !heading;
    if (!heading) return;
    const kernels = new Set(chosen.map((stage) => stage.kernel)).size;
    const rows = chosen.map((stage) =>
      html("div", { class: stage === current ? "match selected" : "match" }, kernelChip(stage.kernel),
           link({ ...context, stage: stage.index }, {}, stage.name),
           html("small", {}, stage.ops.join(" + "))));
    show(matches, html("h3", {}, html("code", {}, heading), html("span", { class: "muted" },
      ` ${plural(chosen.length, "stage")} in ${plural(kernels, "kernel")}`)), rows);
    reveal(matches, rows[chosen.indexOf(current)]);
  }

  return {
    select(selection) {
      const { current, kernel, layer } = selection;
      drawMatches(selection);
      if (current) show(pane, drawStage(current));
      else if (kernel) show(pane, drawKernel(kernel));
      else if (layer) show(pane, html("p", {}, "It costs nothing: it is a view, or was folded into others."));
      else show(pane, drawWelcome());
      pane.scrollTop = 0;
    },
  };
})();
