// Reads the selection from the URL, and tells the panes.

function findStages(words) {
  const wanted = words.toLowerCase();
  return stages.filter((stage) =>
    [stage.name, stage.algorithm, stage.kernel.name, ...stage.ops].some((text) =>
      text.toLowerCase().includes(wanted)));
}

// `chosen` are the stages of a line, a layer, a search or a kernel; `current` is the one shown.
function readSelection() {
  const { stage, ...context } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const selection = { context, chosen: [], layer: report.layers[context.layer],
                      kernel: report.kernels[context.kernel - 1] };
  if (stagesOfLine.has(context.line)) {
    const [file, line] = context.line.split(":");
    selection.line = context.line;
    selection.heading = `${report.files[file].name}:${line}`;
    selection.chosen = inOrder(stagesOfLine.get(context.line));
  } else if (selection.layer) {
    selection.heading = `${selection.layer.name} (${selection.layer.kind})`;
    selection.chosen = stagesOfLayer(selection.layer);
  } else if (context.find) {
    selection.heading = context.find;
    selection.chosen = findStages(context.find);
  }
  const earliest = selection.chosen.filter(({ phase }) => phase === selection.chosen[0].phase);
  selection.current = stages[stage] ?? heaviest(earliest);
  if (selection.kernel) selection.chosen = selection.kernel.stages;
  return selection;
}

function update() {
  const selection = readSelection();
  for (const pane of [pythonPane, graphPane, kernelsPane, memoryPane, detailPane])
    pane.select(selection);
}

function onKey(event) {
  if (event.target === byId("search") || event.ctrlKey || event.metaKey || event.altKey) return;
  const move = { j: 1, k: -1 }[event.key];
  const next = stages[(readSelection().current?.index ?? -1) + move];
  if (next) go({ stage: next.index });
  if (event.key === "/") {
    event.preventDefault();
    byId("search").select();
  }
}

document.title = `${report.model}: kernels`;
show(byId("title"), report.model);
show(byId("totals"), [
  report.file, report.target + (report.fused ? "" : ", unfused"), `batch ${report.batch}`,
  plural(report.kernels.length, "kernel"), plural(stages.length, "stage"), amount(report.flops, "FLOP"),
  `${amount(report.memory.state_bytes, "B")} of state`,
].join(" · "));
switches(byId("view-tabs"), ["Graph and fusion groups", "Kernels in order"], (view) => {
  byId("graph").hidden = view !== 0;
  byId("kernels").hidden = view !== 1;
  update();
});
byId("search").addEventListener("input", (event) =>
  location.replace(address({ find: event.target.value })));
addEventListener("hashchange", update);
addEventListener("keydown", onKey);
