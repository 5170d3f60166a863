// Draws the training report from the two JSON elements that program/page.c fills in. The user's
// text only ever becomes text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("run").textContent);
const evaluation = JSON.parse(byId("evaluation").textContent);
const facts = run.facts;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes, ...children) =>
    fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = (value) => Math.round(value).toLocaleString("en-US");
const counted = (count, noun) => `${whole(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
const percent = (value, digits = 2) => `${(100 * value).toFixed(digits)}%`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function real(value, digits = 4) {
  const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
  return size && (size < 1e-4 || size >= 1e6) ? rounded.toExponential() : String(rounded);
}

function duration(seconds) {
  if (seconds < 100) return `${real(seconds, 3)} s`;
  return seconds < 6000 ? `${real(seconds / 60, 3)} min` : `${real(seconds / 3600, 3)} h`;
}

// `describe` gets the pointer's place as fractions of the element, and returns the tip's lines.
function addTip(element, describe, hide = () => {}) {
  const tip = byId("tip");
  element.addEventListener("pointermove", (event) => {
    tip.textContent = describe(...placeIn(element, event)).join("\n");
    tip.hidden = false;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
  });
  element.addEventListener("pointerleave", () => {
    tip.hidden = true;
    hide();
  });
}

function placeIn(element, event) {
  const box = element.getBoundingClientRect();
  return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
}

// ---- The summary

const SCORE = run.has_accuracy
    ? {key: "accuracy", name: "accuracy", format: percent, tick: (value) => `${real(100 * value)}%`}
    : {key: "error", name: "mean absolute error", format: real, tick: real};

function showHeading() {
  document.title = `${facts.model}: training report`;
  byId("title").textContent = facts.model;
  byId("recipe").textContent = [
    `${facts.optimizer} at ${real(facts.lr * facts.lr_scale)}`,
    `batch ${facts.batch_size}`,
    `${whole(facts.train_samples)} training and ${whole(run.test_samples)} test samples`,
    ...(facts.ranks > 1 ? [`${facts.ranks} ranks`] : []),
    run.device ?? counted(facts.threads, "thread"),
    `seed ${facts.seed}`,
  ].join(" · ");
  byId("fault").textContent = run.fault;
  byId("fault").hidden = !run.fault;
}

function showFigures() {
  const add = (name, value, note) => byId("figures").append(
      html("div", {class: "card"}, name, html("b", {}, value), html("small", {}, note)));
  const {last, points, rows, count} = run.curves.epoch;
  const state = run.fault ? "failed" : facts.epoch === facts.epochs ? "finished" : "not finished";
  add("Epochs", `${whole(facts.epoch)} of ${whole(facts.epochs)}`,
      `${counted(run.steps, "step")}, ${state}`);
  if (!last) return;
  for (const {key, name, format} of [SCORE, {key: "loss", name: "loss", format: real}]) {
    const test = last[`test_${key}`], train = format(last[`train_${key}`]);
    if (test === null)
      add(`Training ${name}`, train, "there is no test split");
    else
      add(`Test ${name}`, format(test), `${train} in training`);
  }
  if (run.has_best && facts.best_epoch > 0) {
    const byAccuracy = run.has_accuracy && last.test_loss !== null;
    const score =
        byAccuracy ? percent(facts.best_accuracy) : `loss ${real(Number(facts.best_loss))}`;
    add("Best epoch", whole(facts.best_epoch), `${score}, in best.safetensors`);
  }
  const seconds = points.train_seconds.reduce(
      (sum, mean, i) => sum + mean * Math.min(rows, count - i * rows), 0);
  add("Time in steps", duration(seconds),
      `${whole((count * facts.train_samples) / seconds)} samples a second`);
}

// ---- Curves

const CHART = {
  width: 360,
  height: 240,
  right: 348,
  top: 10,
  bottom: 206
};
const LETTER_WIDTH = 8;
const NO_ROWS = `Nothing yet: the metrics get a row each epoch, and every ${
    counted(facts.log_every, "step")} (--log-every).`;

function roundTicks(low, high, least = 0) {
  const rough = Math.max((high - low) / 5, least), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high; i++) ticks.push(i * step);
  return ticks;
}

function logTicks(low, high) {
  const decades = roundTicks(Math.log10(low), Math.log10(high), 1).map((power) => 10 ** power);
  if (decades.length >= 3) return decades;
  const first = 10 ** Math.floor(Math.log10(low));
  const ticks = [1, 2, 5, 10, 20, 50, 100, 200, 500].map((factor) => factor * first);
  const inside = ticks.filter((tick) => tick >= low && tick <= high);
  return inside.length >= 3 ? inside : roundTicks(low, high);
}

function verticalAxis(values, logarithmic, most) {
  const [to, from] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const least = Math.min(...values), greatest = Math.max(...values);
  const margin = (to(greatest) - to(least)) * 0.06 || Math.abs(to(least)) * 0.1 || 1;
  const low = Math.max(from(to(least) - margin), least < 0 ? -Infinity : 0);
  const high = Math.min(from(to(greatest) + margin), most);
  return {
    ticks: (logarithmic ? logTicks : roundTicks)(low, high),
    place: (value) =>
        CHART.bottom - ((CHART.bottom - CHART.top) * (to(value) - to(low))) / (to(high) - to(low)),
  };
}

function drawAxes(plot, left, across, end, vertical, tick) {
  for (const value of vertical.ticks) {
    const y = vertical.place(value);
    plot.append(
        svg("line", {class: "grid", x1: left, x2: CHART.right, y1: y, y2: y}),
        svg("text", {x: left - 6, y: y + 4, "text-anchor": "end"}, tick(value)),
    );
  }
  const label = (x, y, text) => svg("text", {x, y, "text-anchor": "middle"}, text);
  for (const epoch of roundTicks(0, end, end >= 2 ? 1 : 0))
    plot.append(label(across(epoch), CHART.bottom + 16, real(epoch)));
  plot.append(label((left + CHART.right) / 2, CHART.height - 2, "epoch"));
}

function chart(title, allSeries,
               {format = real, tick = real, logarithmic = false, most = Infinity}) {
  const series =
      allSeries
          .map((one) => ({
                 ...one,
                 points: one.points.filter(([, y]) => y !== null && (y > 0 || !logarithmic))
               }))
          .filter((one) => one.points.length);
  const names = series.filter((one) => !one.faint && series.length > 1);
  const legend = names.map((one) => html("span", {style: one.style}, one.name));
  const card = html("div", {class: "card"}, html("div", {class: "legend"}, ...legend),
                    html("h3", {}, title));
  if (!series.length)
    return fill(card, {}, [html("p", {class: "muted"}, NO_ROWS)]);

  const points = series.flatMap((one) => one.points);
  const end = Math.max(...points.map(([x]) => x));
  const vertical = verticalAxis(points.map(([, y]) => y), logarithmic, most);
  const left = 8 + LETTER_WIDTH * Math.max(4, ...vertical.ticks.map((at) => tick(at).length));
  const across = (epoch) => left + ((CHART.right - left) * epoch) / end;
  const plot =
      svg("svg", {viewBox: `0 0 ${CHART.width} ${CHART.height}`, role: "img", "aria-label": title});
  drawAxes(plot, left, across, end, vertical, tick);
  for (const {points, style, faint} of series) {
    const places = points.map(([x, y]) => [across(x).toFixed(1), vertical.place(y).toFixed(1)]);
    plot.append(
        svg("polyline", {class: faint ? "curve faint" : "curve", style, points: places.join(" ")}));
    if (places.length <= (faint ? 1 : 30))
      plot.append(
          ...places.map(([cx, cy]) => svg("circle", {class: "dot", style, cx, cy, r: 2.5})));
  }

  const cursor = svg("line", {class: "cursor", y1: CHART.top, y2: CHART.bottom, hidden: ""});
  const describe = (fraction) => {
    const x = clamp(fraction * CHART.width, left, CHART.right);
    fill(cursor, {x1: x, x2: x}, []).removeAttribute("hidden");
    const distance = (point) => Math.abs(across(point[0]) - x);
    return series.map((one) => {
      const [, value, when] = one.points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
      return `${one.name}, ${when}: ${format(value)}`;
    });
  };
  addTip(plot, describe, () => cursor.setAttribute("hidden", ""));
  plot.append(cursor);
  return fill(card, {}, [plot]);
}

function showCurves() {
  const stepsPerEpoch = (run.batches_per_epoch * run.steps) / facts.step;
  const seriesOf = (event, key, name, colour, faint = false) => {
    const {points, rows} = run.curves[event];
    const perEpoch = event === "step" ? stepsPerEpoch : 1;
    const when = (at) => `${rows > 1 ? "around " : ""}${event} ${whole(at)}`;
    const pairs = points[event].map((at, i) => [at / perEpoch, points[key][i], when(at)]);
    return {name, faint, style: `--colour: var(--series-${colour})`, points: pairs};
  };
  const bothSplits = (key) => [seriesOf("epoch", `train_${key}`, "training", 0),
                               seriesOf("epoch", `test_${key}`, "test", 1)];
  byId("charts").replaceChildren(
      chart("Loss", [seriesOf("step", "loss", "training", 0, true), ...bothSplits("loss")],
            {logarithmic: byId("logarithmic").checked}),
      chart(SCORE.name[0].toUpperCase() + SCORE.name.slice(1), bothSplits(SCORE.key),
            {...SCORE, most: run.has_accuracy ? 1 : Infinity}),
      chart("Learning rate", [seriesOf("step", "lr", "rate", 2)], {}),
  );
}

// ---- The confusion matrix: a labelled window, and for many classes an overview to choose it from

const WINDOW = 20, ROWS_LISTED = 8;
const className = (label) => evaluation.names?.[label] ?? String(label);
const cut = (text, most) =>
    ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

function readConfusion({names, confusion}) {
  // A model may have more outputs than the data has classes.
  const classes = confusion.reduce(
      (most, value, at) => (at % 3 < 2 ? Math.max(most, value + 1) : most), names?.length ?? 0);
  const totals =
      Array.from({length: classes}, (_, label) => ({label, samples: 0, predictions: 0, right: 0}));
  const cells = new Map();
  for (let at = 0; at < confusion.length; at += 3) {
    const [label, predicted, count] = confusion.slice(at, at + 3);
    cells.set(label * classes + predicted, {label, predicted, count});
    totals[label].samples += count;
    totals[predicted].predictions += count;
    if (label === predicted) totals[label].right = count;
  }
  const worst = [...cells.values()]
                    .filter((cell) => cell.label !== cell.predicted)
                    .sort((a, b) => b.count - a.count);
  // Mistakes have a scale of their own, or those of a good model would not show.
  const shade = ({label, predicted, count}) => label === predicted
      ? 0.1 + (0.9 * count) / totals[label].samples
      : 0.1 + (0.6 * count) / worst[0].count;
  return {classes, totals, cells, worst, shade};
}

function addCellTip(element, matrix, firstRow, firstColumn, size) {
  const indexAt = (fraction) => clamp(Math.floor(fraction * size), 0, size - 1);
  addTip(element, (x, y) => {
    const label = firstRow + indexAt(y), predicted = firstColumn + indexAt(x);
    const count = matrix.cells.get(label * matrix.classes + predicted)?.count ?? 0;
    return [
      `true: ${className(label)}`, `predicted: ${className(predicted)}`,
      `${whole(count)} of ${counted(matrix.totals[label].samples, "sample")}`
    ];
  });
}

function showInMatrix(element, isZoomed) {
  byId("tip").hidden = true;
  byId("matrix").replaceChildren(element);
  byId("zoom-out").hidden = !isZoomed;
}

function showWindow(matrix, label, predicted) {
  const size = Math.min(WINDOW, matrix.classes), SIDE = 560;
  const [firstRow, firstColumn] =
      [label, predicted].map((middle) => clamp(middle - WINDOW / 2, 0, matrix.classes - size));
  const names = (first) => Array.from({length: size}, (_, i) => cut(className(first + i), 14));
  const longest =
      Math.max(...[...names(firstRow), ...names(firstColumn)].map((name) => name.length));
  const margin = 30 + 7 * longest, step = (SIDE - margin - 1) / size,
        middleOf = (i) => margin + (i + 0.5) * step;
  const turned = (x, y, anchor, text) =>
      svg("text", {transform: `translate(${x} ${y}) rotate(-90)`, "text-anchor": anchor}, text);
  const plot = svg(
      "svg",
      {viewBox: `0 0 ${SIDE} ${SIDE}`, role: "img", "aria-label": "Confusion matrix"},
      svg("text", {x: (margin + SIDE) / 2, y: 11, "text-anchor": "middle"}, "predicted"),
      turned(11, (margin + SIDE) / 2, "middle", "true"),
      ...names(firstRow).map(
          (name, i) =>
              svg("text", {x: margin - 6, y: middleOf(i) + 4, "text-anchor": "end"}, name)),
      ...names(firstColumn)
          .map(
              (name, i) => 7 * longest < step
                  ? svg("text", {x: middleOf(i), y: margin - 6, "text-anchor": "middle"}, name)
                  : turned(middleOf(i) + 4, margin - 6, "start", name),
              ),
  );
  for (const cell of matrix.cells.values()) {
    const row = cell.label - firstRow, column = cell.predicted - firstColumn,
          opacity = matrix.shade(cell);
    if (Math.min(row, column) < 0 || Math.max(row, column) >= size) continue;
    const box = {
      x: margin + column * step + 0.5,
      y: margin + row * step + 0.5,
      width: step - 1,
      height: step - 1
    };
    plot.append(
        svg("rect",
            {class: cell.label === cell.predicted ? "cell right" : "cell", ...box, rx: 2, opacity}),
        svg("text", {
          class: opacity > 0.72 ? "count on-dark" : "count",
          x: middleOf(column),
          y: middleOf(row) + 4,
          "text-anchor": "middle"
        },
            cell.count),
    );
  }
  const frame =
      svg("rect", {class: "frame", x: margin, y: margin, width: size * step, height: size * step});
  addCellTip(frame, matrix, firstRow, firstColumn, size);
  showInMatrix(fill(plot, {}, [frame]), size < matrix.classes);
}

function showOverview(matrix) {
  const SIDE = 1120, step = SIDE / matrix.classes, dot = Math.max(step, 4);
  const canvas =
      html("canvas", {width: SIDE, height: SIDE, role: "img", "aria-label": "Confusion matrix"});
  const pen = canvas.getContext("2d"), style = getComputedStyle(document.body);
  const [right, wrong] = ["--accent", "--bad"].map((name) => style.getPropertyValue(name));
  for (const cell of matrix.cells.values()) {
    pen.fillStyle = cell.label === cell.predicted ? right : wrong;
    pen.globalAlpha = Math.min(matrix.shade(cell) + 0.2, 1);
    pen.fillRect(cell.predicted * step - (dot - step) / 2, cell.label * step - (dot - step) / 2,
                 dot, dot);
  }
  addCellTip(canvas, matrix, 0, 0, matrix.classes);
  canvas.addEventListener("click", (event) => {
    const [predicted, label] =
        placeIn(canvas, event).map((fraction) => Math.floor(fraction * matrix.classes));
    showWindow(matrix, label, predicted);
  });
  showInMatrix(canvas, false);
}

function listInto(id, matrix, entries) {
  const rows = entries.slice(0, ROWS_LISTED).map(({label, predicted, names, numbers}) => {
    const cells = [
      ...names.map((name) => html("td", {title: name}, name)),
      ...numbers.map((text) => html("td", {class: "number"}, text))
    ];
    const row = html("tr", {}, ...cells);
    row.addEventListener("click", () => showWindow(matrix, label, predicted));
    return row;
  });
  byId(id).replaceChildren(...rows);
}

function showConfusion() {
  const matrix = readConfusion(evaluation), isLarge = matrix.classes > WINDOW;
  byId("confusion").hidden = false;
  byId("confusion").classList.toggle("large", isLarge);
  byId("confusion-note").textContent =
      `The test split after epoch ${
          evaluation.epoch}. Rows are true classes and columns are predictions.` +
      (isLarge ? " Click the matrix, or a row of a table, to look closer." : "");
  byId("zoom-out").addEventListener("click", () => showOverview(matrix));
  if (isLarge)
    showOverview(matrix);
  else
    showWindow(matrix, 0, 0);

  const pairs = matrix.worst.map((cell) => ({
                                   ...cell,
                                   names: [cell.label, cell.predicted].map(className),
                                   numbers: [whole(cell.count)]
                                 }));
  listInto("pairs", matrix, pairs);
  const share = (part, all) => (all ? percent(part / all, 1) : "–");
  const hardest =
      matrix.totals.filter((total) => total.samples)
          .sort((a, b) => a.right / a.samples - b.right / b.samples)
          .map(({label, samples, predictions, right}) => ({
                 label,
                 predicted: label,
                 names: [className(label)],
                 numbers: [share(right, samples), share(right, predictions), whole(samples)],
               }));
  const listHardest = () => {
    const wanted = byId("find").value.toLowerCase();
    listInto("hardest", matrix,
             hardest.filter(({names}) => names[0].toLowerCase().includes(wanted)));
  };
  byId("find").addEventListener("input", listHardest);
  listHardest();
}

// ---- Mistakes

function showMistakes() {
  byId("mistakes").hidden = false;
  byId("mistakes-note").textContent = `The test samples ${
                                          run.has_accuracy
                                              ? "whose true class the model found least likely"
                                              : "with the largest errors"}, ` +
      `after epoch ${evaluation.epoch}.`;
  const name = run.has_accuracy ? className : (value) => String(Number(value.toPrecision(7)));
  for (const {index, row, label, predicted, confidence, file, png} of evaluation.mistakes) {
    const source = file?.split("/").slice(-2).join("/") ?? (row ? `row ${row}` : `sample ${index}`);
    const caption = html(
        "figcaption",
        {},
        html("div", {}, "true ", html("b", {class: "true"}, name(label))),
        html("div", {}, "said ", html("b", {class: "predicted"}, name(predicted)),
             run.has_accuracy ? `, ${percent(confidence, 1)}` : ""),
        html("div", {class: "muted", title: file ?? ""}, source),
    );
    const picture = png ? [html("img", {src: `data:image/png;base64,${png}`, alt: source})] : [];
    byId("gallery").append(html("figure", {class: "card"}, ...picture, caption));
  }
}

showHeading();
showFigures();
showCurves();
byId("logarithmic").addEventListener("change", showCurves);
if (evaluation?.classes) showConfusion();
if (evaluation?.mistakes.length) showMistakes();
