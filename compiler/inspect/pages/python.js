// The model's Python files. A line that became stages is a link to them.

const pythonPane = (() => {
  const pane = byId("python");
  const MOST_CHIPS = 3;
  let rows = new Map();

  function drawLine(fileIndex, text, line) {
    const key = lineKey({ file_index: fileIndex, line });
    const kernels = [...new Set(inOrder(stagesOfLine.get(key) ?? []).map((stage) => stage.kernel))];
    const row = html(
      kernels.length ? "a" : "div",
      { class: "line", "data-line": key, href: kernels.length ? address({ line: key }) : null,
        title: kernels.length ? `in ${plural(kernels.length, "kernel")}` : null },
      html("span", { class: "line-number" }, line),
      html("span", { class: "dots" }, kernels.slice(0, MOST_CHIPS).map((kernel) =>
        html("i", { style: colourOf(kernel.number) }))),
      html("span", {}, text));
    rows.set(key, row);
    return row;
  }

  let shown = -1;
  const press = switches(byId("file-tabs"), report.files.map((file) => file.name), (index) => {
    if (index === shown || !report.files[index]) return;
    shown = index;
    rows = new Map();
    const lines = report.files[index].text.split(/\r?\n/);
    show(pane, html("div", { class: "lines" }, lines.map((text, at) => drawLine(index, text, at + 1))));
  });

  return {
    select({ line, layer, current, chosen }) {
      const lines = layer ? [layer.call, layer.definition].filter(Boolean)
                          : (current ? [current] : chosen).flatMap((stage) => stage.lines);
      const keys = [line, ...lines.map(lineKey)].filter(Boolean);
      if (keys.length && (line || !keys.some((key) => rows.has(key)))) press(parseInt(keys[0]));
      mark(pane, "related", keys.map((key) => rows.get(key)));
      mark(pane, "selected", [rows.get(line)]);
      reveal(pane, keys.map((key) => rows.get(key)).find(Boolean));
    },
  };
})();
