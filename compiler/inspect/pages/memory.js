// The memory plan: each buffer is a box, as wide as its life in stages and as tall as its bytes.

const memoryPane = (() => {
  const pane = byId("memory"), note = byId("memory-note");
  const HEIGHT = 1000;
  const spaces = [
    ["workspace", "workspace", report.memory.workspace_bytes],
    ["thread", report.gpu ? "each block" : "each thread", report.memory.thread_bytes],
  ].filter(([, , bytes]) => bytes);
  const cursor = svg("rect", { class: "cursor", y: 0, height: HEIGHT });
  let boxes = [], selection = { chosen: [] };

  function select(latest) {
    const { current, chosen } = (selection = latest), some = current ? [current] : chosen;
    const used = new Set(some.flatMap((stage) =>
      [...stage.reads, ...stage.writes].map((value) => value.name)));
    const isUsed = (buffer) => used.has(buffer.name) || some.includes(stages[buffer.stage]);
    mark(pane, "selected", boxes.filter(({ buffer }) => isUsed(buffer)).map(({ box }) => box));
    cursor.setAttribute("x", some[0]?.index ?? 0);
    cursor.setAttribute("width", some.length ? some.at(-1).index + 1 - some[0].index : 0);
  }

  function draw([space, , total]) {
    const buffers = report.memory.buffers.filter((buffer) => buffer.memory === space);
    const unshared = buffers.reduce((sum, buffer) => sum + buffer.bytes, 0);
    const totals = `${plural(buffers.length, "buffer")} of ${amount(unshared, "B")} in all ` +
                   `share ${amount(total, "B")}. Time runs to the right, and addresses upwards.`;
    boxes = buffers.map((buffer) => {
      const box = svg("rect", {
        class: "buffer", style: colourOf(stages[buffer.stage].kernel.number),
        x: buffer.first, width: buffer.last + 1 - buffer.first,
        y: HEIGHT * (1 - (buffer.offset + buffer.bytes) / total), height: (HEIGHT * buffer.bytes) / total,
        click: () => go({ stage: buffer.stage }),
        pointerenter: () => show(note, `${buffer.name}: ${amount(buffer.bytes, "B")}, from ` +
                                       `${stages[buffer.first].name} to ${stages[buffer.last].name}`),
        pointerleave: () => show(note, totals),
      });
      return { buffer, box };
    });
    show(note, totals);
    show(pane, svg("svg", { viewBox: `0 0 ${stages.length} ${HEIGHT}`, preserveAspectRatio: "none" },
                   boxes.map(({ box }) => box), cursor));
    select(selection);
  }

  byId("memory-pane").hidden = !spaces.length;
  if (spaces.length)
    switches(byId("memory-tabs"), spaces.map(([, label]) => label), (at) => draw(spaces[at]));
  return { select };
})();
