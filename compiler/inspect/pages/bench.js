// Fused against unfused: totals, the rounds, a roofline, and each group.

const SIDES = ["fused", "unfused"];
const WIDTH = 540, HEIGHT = 230, LEFT = 64, BOTTOM = HEIGHT - 32, TOP = 10, RIGHT = WIDTH - 20;
const groups = report.groups.map((group, at) => Object.assign(group, { number: at + 1 }));

function time(ms) {
  const [value, unit] = ms >= 1000 ? [ms / 1000, "s"] : ms >= 1 ? [ms, "ms"] : [ms * 1000, "µs"];
  return `${Number(value.toPrecision(3))} ${unit}`;
}

const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);
const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const chart = (...parts) => svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}` }, parts);
const gridLine = (y, text) =>
  [svg("path", { class: "grid", d: `M${LEFT} ${y}H${RIGHT}` }), label(LEFT - 6, y + 4, "end", text)];

function drawFigures() {
  const figure = (name, value, other) =>
    html("div", { class: "card" }, html("div", { class: "muted" }, name), html("b", {}, value),
         html("div", { class: "muted" }, other));
  const pair = (name, key, format) =>
    figure(name, format(report.fused[key]), `unfused: ${format(report.unfused[key])}`);
  const count = (value) => Math.round(value).toLocaleString("en");
  show(byId("figures"),
       figure("speed-up", `${report.speedup.toFixed(2)}×`,
              `medians of ${plural(report.fused.rounds_ms.length, "round")}`),
       pair("step", "step_ms", time), pair("samples a second", "samples_per_second", count),
       pair("kernels", "kernels", count),
       pair("working memory", "working_bytes", (bytes) => amount(bytes, "B")));
}

function drawRounds() {
  const most = largest(SIDES.flatMap((side) => report[side].rounds_ms));
  const decade = 10 ** Math.floor(Math.log10(most / 4));
  const tick = decade * [1, 2, 5, 10].find((factor) => 4 * factor * decade >= most);
  const ticks = Math.ceil(most / tick), count = report.fused.rounds_ms.length;
  const slot = (RIGHT - LEFT) / count, y = (ms) => BOTTOM - ((BOTTOM - TOP) * ms) / (ticks * tick);
  show(byId("rounds"), chart(
    Array.from({ length: ticks + 1 }, (_, at) => gridLine(y(at * tick), at ? time(at * tick) : "0")),
    SIDES.map((side, place) => [
      report[side].rounds_ms.map((ms, round) => svg(
        "rect",
        { class: side, x: LEFT + slot * (round + 0.15 + 0.35 * place), width: 0.33 * slot, y: y(ms),
          height: BOTTOM - y(ms) },
        svg("title", {}, `${side}, round ${round + 1}: ${time(ms)}`))),
      svg("rect", { class: side, x: LEFT + 80 * place, y: HEIGHT - 19, width: 10, height: 10 }),
      label(LEFT + 80 * place + 15, HEIGHT - 10, "start", side),
    ])));
}

// Maps values to pixels, from a power of ten below them all to one above.
function logarithmicAxis(values, from, to) {
  const logs = values.map(Math.log10);
  const low = Math.floor(Math.min(...logs) - 0.1), high = Math.ceil(Math.max(...logs) + 0.1);
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, at) => 10 ** (low + at)),
    at: (value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low),
  };
}

function openGroup(group) {
  const row = byId(`group-${group.number}`);
  row.open = true;
  row.scrollIntoView({ block: "center" });
}

function drawRoofline() {
  const points = groups.filter((group) => group.flops && group.ms).map((group) =>
    ({ group, intensity: group.flops / group.bytes, rate: (1000 * group.flops) / group.ms }));
  byId("roofline-card").hidden = !report.peak?.bytes || !points.length;
  if (byId("roofline-card").hidden) return;
  const { flops, bytes } = report.peak, ridge = flops / bytes;
  const x = logarithmicAxis([ridge, ...points.map((point) => point.intensity)], LEFT, RIGHT);
  const y = logarithmicAxis([flops, ...points.map((point) => point.rate)], BOTTOM, TOP);
  const start = Math.max(x.ticks[0], y.ticks[0] / bytes);
  show(byId("roofline"), chart(
    y.ticks.map((tick) => gridLine(y.at(tick), amount(tick, "F/s").replace(".0", ""))),
    x.ticks.map((tick) => label(x.at(tick), BOTTOM + 14, "middle", String(Number(tick.toPrecision(1))))),
    label((LEFT + RIGHT) / 2, HEIGHT - 2, "middle", "FLOPs for each byte"),
    svg("path", { class: "roof",
                  d: `M${x.at(start)} ${y.at(start * bytes)}L${x.at(ridge)} ${y.at(flops)}H${RIGHT}` }),
    label(RIGHT, BOTTOM - 6, "end", `peak: ${amount(flops, "FLOP/s")}, ${amount(bytes, "B/s")}`),
    points.map(({ group, intensity, rate }) => svg(
      "circle",
      { style: colourOf(group.number), cx: x.at(intensity), cy: y.at(rate),
        r: 3 + 14 * Math.sqrt(group.ms / report.fused_ms), click: () => openGroup(group) },
      svg("title", {}, `${group.name}: ${time(group.ms)}, ${amount(rate, "FLOP/s")}`)))));
}

function drawStages(group) {
  const head = ["stage", "computes", "algorithm", "time", "replaced"];
  return html("table", {}, html("tr", {}, head.map((text) => html("th", {}, text))),
    group.stages.map((stage) => html("tr", {}, [
      stage.name, stage.ops.join(" + "), stage.algorithm, stage.ms === null ? "–" : time(stage.ms),
      stage.replaced.map((kernel) => html("div", {}, `${kernel.name}, ${time(kernel.ms)}`)),
    ].map((cell) => html("td", {}, cell)))));
}

function drawGroup(group, longest) {
  const bar = (side, parts, total) => html(
    "div", { class: "bar" },
    parts.map(({ name, ms }) =>
      html("i", { class: side, style: `width: ${(80 * ms) / longest}%`, title: `${name}: ${time(ms)}` })),
    html("span", {}, time(total)));
  const inStages = group.stages[0].ms === null
    ? [group] : [...group.stages, { name: "waiting", ms: group.waiting_ms }];
  return html("details", { id: `group-${group.number}`, style: colourOf(group.number) },
    html("summary", { class: "group" },
      html("div", {}, html("b", {}, group.name),
           html("div", { class: "muted" }, `for ${plural(group.unfused_kernels, "kernel")}`)),
      html("div", {}, bar("own", inStages, group.ms),
           bar("unfused", group.stages.flatMap((stage) => stage.replaced), group.unfused_ms)),
      [group.unfused_kernels && group.ms ? `${(group.unfused_ms / group.ms).toFixed(2)}×` : "–",
       percent(group.share_of_peak_flops), percent(group.share_of_peak_bytes),
      ].map((text) => html("div", { class: "number" }, text))),
    drawStages(group));
}

function drawGroups(order) {
  const saving = (group) => group.unfused_ms - group.ms;
  const before = [(a, b) => a.number - b.number, (a, b) => b.ms - a.ms, (a, b) => saving(b) - saving(a)];
  const longest = largest(groups.flatMap((group) => [group.ms, group.unfused_ms]));
  show(byId("groups"),
       html("div", { class: "group muted" }, html("div", {}, "group"), html("div", {}, "time"),
            ["gain", "of peak FLOP/s", "of peak B/s"].map((text) => html("div", { class: "number" }, text))),
       [...groups].sort(before[order]).map((group) => drawGroup(group, longest)));
}

const threads = report.fused.threads && plural(report.fused.threads, "thread") +
  (report.unfused.threads === report.fused.threads ? "" : ` (unfused: ${report.unfused.threads})`);
document.title = `${report.model}: fused against unfused`;
show(byId("title"), document.title);
show(byId("setting"), [
  report.file, report.device ?? `${report.target}, ${threads}`,
  `batch ${report.batch}`, report.synthetic ? "synthetic data" : "real data",
].join(" · "));
show(byId("agreement"),
     `The two agree: the first step's loss differs by ${report.differences.loss.toExponential(1)}, ` +
     `and its update by ${report.differences.update.toExponential(1)}.`);
drawFigures();
drawRounds();
drawRoofline();
switches(byId("order"), ["in order", "slowest first", "most saved first"], drawGroups);
