// The middle pane's two views: the model's graph beside its fusion groups, and the kernels in order.

const graphPane = (() => {
  const pane = byId("graph");
  const ROW = 26, LANE = 7, MOST_LANES = 6;
  const cells = stages.map(() => []);

  // An edge that passes over other layers takes a lane to their left, one for each source.
  function drawEdges() {
    const lastReader = report.layers.map((_, at) => at), laneOf = [], freeFrom = [];
    report.layers.forEach((layer, at) => layer.inputs.forEach((input) => (lastReader[input] = at)));
    lastReader.forEach((last, at) => {
      if (last <= at + 1) return;
      const free = freeFrom.findIndex((from) => from <= at);
      laneOf[at] = free >= 0 ? free : freeFrom.length % MOST_LANES;
      freeFrom[laneOf[at]] = last;
    });
    const x = 14 + LANE * freeFrom.length, y = (at) => (at + 0.5) * ROW, BEND = ROW / 2;
    const path = (from, to) => {
      if (to === from + 1) return `M${x} ${y(from)}V${y(to)}`;
      const side = x - 4 - LANE * (laneOf[from] + 1);
      return `M${x} ${y(from)}Q${side} ${y(from)} ${side} ${y(from) + BEND}` +
             `V${y(to) - BEND}Q${side} ${y(to)} ${x} ${y(to)}`;
    };
    const edges = report.layers.flatMap((layer, at) => layer.inputs.map((input) => path(input, at)));
    return svg("svg", { width: x + 8, height: report.layers.length * ROW, "aria-hidden": true },
               svg("path", { d: edges.join("") }),
               report.layers.map((_, at) => svg("circle", { cx: x, cy: y(at), r: 3.5 })));
  }

  // Neighbours in one kernel form one block. Those that also share a stage have no rule between.
  // A kernel that does little of the layer's work is a sliver.
  function drawCell(layer, above, phase) {
    const own = layer.stages[phase], before = above?.stages[phase] ?? [];
    const kernels = [...new Set(own.map((stage) => stage.kernel))];
    const mainIn = (kernel) => heaviest(own.filter((stage) => stage.kernel === kernel));
    const major = kernels.filter((kernel) => 20 * weightOf(mainIn(kernel)) >= weightOf(heaviest(own)));
    return html("div", { class: "cell" }, kernels.map((kernel) => {
      const inKernel = own.filter((stage) => stage.kernel === kernel);
      const main = mainIn(kernel), isMajor = major.includes(kernel);
      const joins = inKernel.some((stage) => before.includes(stage));
      const continues = before.some((stage) => stage.kernel === kernel);
      const block = link(
        { layer: report.layers.indexOf(layer), stage: main.index },
        { class: `block ${joins ? "joins" : continues ? "continues" : "starts"}${isMajor ? "" : " sliver"}`,
          style: colourOf(kernel.number),
          title: `${kernel.name}: ${inKernel.map((stage) => stage.name).join(", ")}` },
        isMajor && [!continues && html("b", {}, kernel.number), !joins && major.length === 1 && phase !== "update" && main.algorithm]);
      for (const stage of inKernel) cells[stage.index].push(block);
      return block;
    }));
  }

  const names = [];
  const rows = report.layers.map((layer, at) => {
    const about = `${layer.name}: ${layer.kind} ${layer.output}`;
    names[at] = link({ layer: at }, { class: "layer", title: about },
                     html("span", {}, layer.name), html("small", {}, layer.output));
    return html("div", { class: "row" }, names[at],
                PHASES.map((phase) => drawCell(layer, report.layers[at - 1], phase)));
  });
  const edges = drawEdges();
  show(pane,
       html("div", { class: "row heading", style: `padding-left: ${edges.getAttribute("width")}px` },
            ["layer", ...PHASES].map((text) => html("span", {}, text))),
       html("div", { class: "drawing" }, edges, html("div", {}, rows)));

  return {
    select({ layer, current, chosen }) {
      const blocks = (current ? [current] : chosen).flatMap((stage) => cells[stage.index]);
      const name = names[report.layers.indexOf(layer)];
      mark(pane, "selected", [name, ...blocks]);
      reveal(pane, name ?? blocks[0]);
    },
  };
})();

const kernelsPane = (() => {
  const pane = byId("kernels"), rows = [];
  const mostFlops = largest(stages.map((stage) => stage.flops)) || 1;

  function drawStage(stage) {
    const share = (100 * stage.flops) / mostFlops;
    rows[stage.index] = link(
      { stage: stage.index }, { class: "stage", title: `${stage.ops.join(" + ")}; ${costOf(stage)}` },
      html("span", {}, stage.name), html("small", {}, stage.algorithm),
      html("i", { class: "bar", style: `--share: ${share}%` }));
    return rows[stage.index];
  }

  const boxes = report.kernels.map((kernel) =>
    html("div", { class: "kernel", style: colourOf(kernel.number) },
         link({ kernel: kernel.number }, { class: "name" }, html("b", {}, kernel.name),
              html("small", {}, `${kernel.kind}, ${costOf(kernel)}`)),
         kernel.stages.map(drawStage)));
  show(pane, report.kernels.map((kernel, at) => [
    kernel.why_not_fused && report.fused && html("p", { class: "barrier" }, kernel.why_not_fused),
    boxes[at],
  ]));

  return {
    select({ kernel, current, chosen }) {
      mark(pane, "related", chosen.map((stage) => rows[stage.index]));
      mark(pane, "selected", [current && rows[current.index]]);
      reveal(pane, current ? rows[current.index] : kernel && boxes[kernel.number - 1]);
    },
  };
})();
