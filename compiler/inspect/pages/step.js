// Indexes of the step, and the addresses by which the panes point at its parts.

const PHASES = ["forward", "backward", "update"];
const stages = report.kernels.flatMap((kernel) =>
  kernel.stages.map((stage) => Object.assign(stage, { kernel, readers: [] })));
const lineKey = (line) => `${line.file_index}:${line.line}`;
const stagesOfLine = new Map();

function noteLine(line, stage) {
  if (!line) return;
  if (!stagesOfLine.has(lineKey(line))) stagesOfLine.set(lineKey(line), new Set());
  stagesOfLine.get(lineKey(line)).add(stage);
}

for (const layer of report.layers) layer.stages = { forward: [], backward: [], update: [] };
for (const stage of stages) {
  for (const line of stage.lines) noteLine(line, stage);
  for (const earlier of stage.after) stages[earlier].readers.push(stage);
  for (const { index, phase } of stage.layers) {
    const layer = report.layers[index];
    layer.stages[phase].push(stage);
    noteLine(layer.call, stage);
    noteLine(layer.definition, stage);
  }
}

const inOrder = (some) => [...new Set(some)].sort((a, b) => a.index - b.index);
const stagesOfLayer = (layer) => inOrder(PHASES.flatMap((phase) => layer.stages[phase]));
const weightOf = (stage) => stage.flops + stage.bytes;
const heaviest = (some) => some.reduce((a, b) => (weightOf(b) > weightOf(a) ? b : a), some[0]);
const algorithmOf = (stage) => stage.algorithm + (stage.tile ? `, tile ${stage.tile}` : "") +
  (stage.fallback ? `, or ${stage.fallback} if too few are zero` : "");
const costOf = (part) =>
  (part.flops ? `${amount(part.flops, "FLOP")}, ` : "") + amount(part.bytes, "B");

// The selection is the URL's fragment, so the browser's Back button retraces it.
const address = (selection) => `#${new URLSearchParams(selection)}`;
const go = (selection) => { location.hash = address(selection); };
const link = (selection, attributes, ...children) =>
  html("a", { href: address(selection), ...attributes }, children);
const kernelChip = (kernel) =>
  link({ kernel: kernel.number },
       { class: "chip", style: colourOf(kernel.number), title: kernel.name }, kernel.number);
const stageLink = (stage) => link({ stage: stage.index }, {}, stage.name);

// Gives a class to these elements, and takes it from the others in the pane.
function mark(pane, name, elements) {
  for (const old of pane.querySelectorAll(`.${name}`)) old.classList.remove(name);
  for (const element of elements) element?.classList.add(name);
}

// Scrolls only if it is out of sight, so that what was clicked stays under the pointer.
function reveal(pane, element) {
  if (!element || pane.hidden) return;
  const HEADING = 30, box = element.getBoundingClientRect(), frame = pane.getBoundingClientRect();
  if (box.bottom < frame.top + HEADING || box.top > frame.bottom - HEADING / 2)
    pane.scrollTop += box.top - frame.top - frame.height / 3;
}
