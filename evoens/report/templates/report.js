"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [BLUE, ORANGE, , , , RED] = data.palette;
const GREY = "#999999", INK = "#222222";
const SYMBOLS = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x"];
const CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
};
const CORRELATION_NOTE =
  " Correlation is measured against each generation's own population, so its values cannot be" +
  " compared between generations.";

const records = ({ columns, rows }) =>
  rows.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]])));
const titles = new Map(data.titles);
const trace = records(data.trace), generations = records(data.history);
const lastGeneration = trace.length ? trace.at(-1).generation : 0;
const families = [...new Set(["mlp", "rbf", ...trace.map((point) => point.family).sort()])];
const pickMembers = data.pick === null ? [] : records(data.members[data.pick]).map((m) => m.id);
const holdout = data.holdout, metrics = holdout ? holdout.metrics : [];
let chosen = records(data.fronts.ensembles.front).find((point) => point.id === data.pick);

// Text reaches the page only through text nodes, and plotly only through `escaped`.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const escaped = (text) => String(text).replace(/[&<>$]/g, (mark) => `&#${mark.charCodeAt(0)};`);

function format(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value;
  const whole = Number.isInteger(value) || Math.abs(value) >= 1000;
  return whole ? Math.round(value).toLocaleString("en") : value.toPrecision(4);
}

const cell = (point, name) => (name === "id" ? String(point.id) : format(point[name]));
const interval = (score) =>
  score?.value == null ? "–" : `${format(score.value)} [${format(score.low)}, ${format(score.high)}]`;
const row = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
const table = (heads, rows) =>
  element("table", {}, element("thead", {}, ...heads), element("tbody", {}, ...rows));
const titleOf = (name) => titles.get(name) ?? name;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

const frontName = () => byId("front").value;
const currentFront = () => data.fronts[frontName()];
const generation = () => Number(byId("generation").value);
const showsPast = () => frontName() === "networks" && generation() < lastGeneration;
const heldOut = (point) => holdout?.points[point.id];
const isPicked = (point) =>
  frontName() === "ensembles" ? point.id === data.pick : pickMembers.includes(point.id);

/** The points on view: those of the front, and the others that were scored beside them. */
function visiblePoints() {
  if (!showsPast()) return [records(currentFront().front), records(currentFront().others)];
  const shown = generation(), living = trace.filter((point) => point.generation === shown);
  return [living.filter((point) => point.on_front), living.filter((point) => !point.on_front)];
}

/** The columns of the current front. In the trace `generation` means something else. */
const columnsShown = () =>
  currentFront().front.columns.filter((name) => !["id", "generation"].includes(name));

function hoverText(point) {
  const scores = heldOut(point);
  return [
    `<b>${point.id === undefined ? "not on the front" : `id ${point.id}`}</b>`,
    ...columnsShown().map((name) => escaped(`${name}: ${format(point[name])}`)),
    ...(scores ? metrics.map((name) => `held-out ${name}: ${interval(scores[name])}`) : []),
  ].join("<br>");
}

/** While stepping, the axes span the fronts of all generations, so that they hold still. */
function axisLayout(name, log, spanned) {
  const axis = { title: { text: escaped(titleOf(name)) }, type: log ? "log" : "linear" };
  const values = spanned.map((point) => point[name]).filter((v) => v !== null && (!log || v > 0));
  if (values.length) {
    const warp = log ? Math.log10 : Number;
    const low = warp(values.reduce((a, b) => Math.min(a, b)));
    const high = warp(values.reduce((a, b) => Math.max(a, b)));
    if (high > low) axis.range = [low - 0.05 * (high - low), high + 0.05 * (high - low)];
  }
  return { ...axis, zeroline: false, automargin: true, minorloglabels: "complete" };
}

function colourScale(name, front) {
  const log = currentFront().logs.includes(name);
  const warp = (value) => (log ? Math.log10(value) : value);
  const values = front.map((point) => warp(point[name]));
  const low = Math.min(...values), high = Math.max(...values);
  const tickvals = [0, 1 / 3, 2 / 3, 1].map((share) => low + share * (high - low));
  const ticktext = tickvals.map((value) => format(log ? 10 ** value : value));
  const colorbar = { title: { text: escaped(titleOf(name)), side: "right" }, thickness: 14 };
  return { warp, coloraxis: { colorscale: "Viridis", colorbar: { ...colorbar, tickvals, ticktext } } };
}

function constraintLines(x, y) {
  return data.constraints.filter(({ name }) => name === x || name === y).map(({ name, bound, text }) => ({
    type: "line",
    line: { color: RED, dash: "dash", width: 1.5 },
    name: escaped(text),
    showlegend: true,
    ...(name === x
      ? { x0: bound, x1: bound, yref: "paper", y0: 0, y1: 1 }
      : { y0: bound, y1: bound, xref: "paper", x0: 0, x1: 1 }),
  }));
}

function drawFront() {
  const [x, y, colour] = ["x", "y", "colour"].map((id) => byId(id).value);
  const [front, others] = visiblePoints(), everyone = [...front, ...others];
  const shades = colour ? colourScale(colour, front) : null;
  const familyOf = (point) => point.family ?? "ensemble";
  const lookOf = (family) => Math.max(families.indexOf(family), 0) % SYMBOLS.length;
  const scatter = (name, points, marker, extra = {}) => ({
    type: "scatter", mode: "markers", name: escaped(name), marker, customdata: points,
    x: points.map((point) => point[x]), y: points.map((point) => point[y]),
    hovertext: points.map(hoverText), hoverinfo: "text", ...extra,
  });
  const ring = (name, points, color, size) =>
    scatter(name, points, { symbol: "circle-open", color, size, line: { width: 2 } }, { hoverinfo: "skip" });
  const traces = [
    scatter(data.constraints.length ? "dominated or infeasible" : "dominated", others, {
      color: GREY, opacity: 0.4, size: 7, symbol: others.map((p) => SYMBOLS[lookOf(familyOf(p))]),
    }),
    ...[...new Set(front.map(familyOf))].sort().flatMap((family) => {
      const points = front.filter((point) => familyOf(point) === family).reverse(); // best on top
      const marker = { symbol: SYMBOLS[lookOf(family)], size: 11, line: { color: INK, width: 0.7 } };
      if (!shades) return scatter(family, points, { ...marker, color: data.palette[lookOf(family)] });
      const color = points.map((point) => shades.warp(point[colour])), legendgroup = family;
      return [ // the legend cannot draw a marker that is on a colour scale
        scatter(family, points, { ...marker, color, coloraxis: "coloraxis" }, { legendgroup, showlegend: false }),
        scatter(family, [], { ...marker, color: "white" }, { legendgroup, x: [null], y: [null] }),
      ];
    }),
    ring(frontName() === "ensembles" ? "the pick" : "in the pick", everyone.filter(isPicked), RED, 20),
    ring("chosen", everyone.filter((point) => chosen && point.id === chosen.id), INK, 27),
  ];
  const span = showsPast() ? [...everyone, ...trace.filter((point) => point.on_front)] : [];
  const [xLog, yLog] = [byId("x-log").checked, byId("y-log").checked];
  Plotly.react("plot", traces, {
    xaxis: axisLayout(x, xLog, span), yaxis: axisLayout(y, yLog, span),
    coloraxis: shades?.coloraxis, shapes: constraintLines(x, y),
    hovermode: "closest", hoverlabel: { bgcolor: "white", align: "left", font: { color: INK } },
    showlegend: true, legend: { orientation: "h", traceorder: "normal", x: 0, y: 1, yanchor: "bottom" },
    margin: { t: 50, r: 10, b: 50, l: 60 },
    uirevision: JSON.stringify([frontName(), x, y, xLog, yLog, showsPast()]), // a click keeps the zoom
  }, CONFIG);
  const drifts = frontName() === "networks" && [x, y, colour].includes("correlation");
  byId("caption").textContent =
    `${capitalised(data.source)}. Hover over a point for its scores; click it for its members.` +
    (drifts ? CORRELATION_NOTE : "");
}

function drawTable() {
  const [front] = visiblePoints(), names = columnsShown();
  const group = (text, colSpan) => (colSpan ? [element("th", { colSpan }, text)] : []);
  const scores = names.filter((name) => currentFront().objectives.includes(name) || name === "error");
  const rest = names.filter((name) => !scores.includes(name));
  const heads = [
    element("tr", {}, element("th"), ...group("Search scores", scores.length),
      ...group("Held out", metrics.length), ...group("Description", rest.length)),
    row("th", ["id", ...scores.map(titleOf), ...metrics, ...rest]),
  ];
  const line = (label, point, held) => row("td", [
    label, ...scores.map((name) => format(point[name])),
    ...metrics.map((name) => interval(held?.[name])), ...rest.map((name) => format(point[name])),
  ]);
  const rows = front.map((point) => Object.assign(
    line(point.id + (point.id === data.pick ? " (pick)" : ""), point, heldOut(point)),
    {
      tabIndex: 0,
      className: point.id === chosen?.id ? "chosen" : "",
      onclick: () => choose(point),
      onkeydown: (event) => event.key === "Enter" && choose(point),
    },
  ));
  if (holdout) rows.push(line("baseline", {}, holdout.baseline));
  byId("points-title").textContent =
    `Front of ${frontName()}` + (showsPast() ? ` in generation ${generation()}` : "");
  byId("points").replaceChildren(table(heads, rows));
}

function drawDetails() {
  if (!chosen) {
    byId("details").replaceChildren(element("p", { className: "quiet" }, "Click a point to see it here."));
    return;
  }
  const { id } = chosen, members = data.members[id], scores = heldOut(chosen);
  const kind = frontName() === "ensembles" ? "Ensemble" : "Network";
  const parts = [element("h2", {}, `${kind} ${id}${id === data.pick ? " (the pick)" : ""}`)];
  const add = (title, ...nodes) => parts.push(element("h3", {}, title), ...nodes);
  if (chosen.feasible === false) {
    parts.push(element("p", { className: "warning" }, "It does not meet the constraints."));
  }
  const names = [...new Set(["error", ...currentFront().objectives])];
  add(capitalised(data.source), table([], names.map((n) => row("td", [titleOf(n), format(chosen[n])]))));
  if (scores) {
    add("Held out", table([], metrics.map((name) => row("td", [name, interval(scores[name])]))));
  }
  if (members) {
    const rows = records(members).map((member) => row("td", members.columns.map((n) => cell(member, n))));
    add("Members", element("div", { id: "members", className: "scroll" }, table([row("th", members.columns)], rows)));
    add("Use it",
      element("code", { id: "command" }, `evoens predict ${data.run.shell} TABLE --pick ${id}`),
      element("code", { id: "python" }, `model = evoens.load(${data.run.python}).select(${id})`));
  } else {
    const text = `This ${chosen.family} ${chosen.widths} did not survive the search, so it cannot be picked.`;
    parts.push(element("p", { className: "warning" }, text));
  }
  byId("details").replaceChildren(...parts);
}

function drawHistory() {
  const name = byId("tracked").value;
  const line = (label, column, color) => ({
    type: "scatter", mode: generations.length > 30 ? "lines" : "lines+markers", name: label,
    x: generations.map((each) => each.generation), y: generations.map((each) => each[column]),
    line: { color },
  });
  const traces = [line("best network", name, BLUE), line("population mean", `mean_${name}`, ORANGE)];
  if (name === "error") traces.push(line("ensemble", "ensemble_error", INK));
  Plotly.react("history", traces, {
    xaxis: { title: { text: "generation" }, zeroline: false, dtick: lastGeneration < 8 ? 1 : undefined },
    yaxis: axisLayout(name, data.fronts.networks.logs.includes(name), []),
    hovermode: "x unified", margin: { t: 30, r: 10, b: 45, l: 60 },
  }, CONFIG);
  byId("history-caption").textContent =
    `${capitalised(data.source)}.${name === "correlation" ? CORRELATION_NOTE : ""}`;
}

function draw() {
  byId("stepper").hidden = !lastGeneration;
  byId("generation-label").textContent = `generation ${generation()} of ${lastGeneration}`;
  drawFront();
  drawTable();
  drawDetails();
}

function choose(point) {
  if (point.id === undefined) return; // a dominated ensemble is not kept
  chosen = point;
  draw();
}

function offer(id, names, value) {
  byId(id).replaceChildren(...names.map((name) => new Option(name || "none", name)));
  byId(id).value = value;
}

function suggestScale(axis) {
  byId(`${axis}-log`).checked = currentFront().logs.includes(byId(axis).value);
}

function showFront() {
  const { objectives, scores } = currentFront(), names = scores.filter((n) => n !== "generation");
  offer("x", names, objectives[0]);
  offer("y", names, objectives[1]);
  offer("colour", ["", ...names], objectives[2] ?? "");
  ["x", "y"].forEach(suggestScale);
}

function switchFront() {
  if (frontName() === "ensembles") byId("generation").value = lastGeneration;
  chosen = visiblePoints()[0].find((point) => point.id === data.pick);
  showFront();
  draw();
}

/** Only networks have a past, so stepping turns to their front. */
function step(by) {
  byId("generation").value = generation() + by;
  if (frontName() === "networks") {
    chosen = visiblePoints().flat().find((point) => point.id === chosen?.id);
    return draw();
  }
  byId("front").value = "networks";
  switchFront();
}

function describeRun() {
  document.title = `evoens report: ${data.run.name}`;
  byId("run").textContent = data.run.name;
  byId("settings").textContent = [
    `${data.estimator} with ${data.algorithm}`,
    ...(trace.length ? [`generations 0 to ${lastGeneration}`] : []),
    ...data.constraints.map(({ text }) => text),
    `evoens ${data.version}`,
  ].join(" · ");
  const scores = chosen && heldOut(chosen), [metric] = metrics;
  byId("summary").className = chosen ? "" : "warning";
  byId("summary").textContent = !chosen
    ? "No ensemble meets the constraints, so none was picked. The closest is shown."
    : `The pick is ${chosen.id}, with ${format(chosen.n_members)} member(s) and ` +
      `${format(chosen.n_parameters)} parameters.` +
      (scores ? ` Its held-out ${metric} is ${interval(scores[metric])}, against ` +
        `${interval(holdout.baseline[metric])} for the baseline.` : "");
  byId("holdout-note").textContent =
    "Search scores guided the search, so they are optimistic. " + (!holdout
      ? "No rows were held out."
      : `Held-out scores come from ${format(holdout.n_rows)} rows that it never saw, with ` +
        `${100 * holdout.confidence}% intervals; choosing a point by them makes its score optimistic ` +
        "too. The baseline predicts the training rows' class shares or mean." +
        (holdout.n_unseen_labels
          ? ` ${holdout.n_unseen_labels} row(s) have a label that training never saw.` : ""));
}

describeRun();
Object.assign(byId("generation"), { max: lastGeneration, value: lastGeneration, oninput: () => step(0) });
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("front").value = "ensembles"; // a reload would restore the last choice
byId("front").onchange = switchFront;
byId("colour").onchange = drawFront;
for (const axis of ["x", "y"]) {
  byId(`${axis}-log`).onchange = drawFront;
  byId(axis).onchange = () => {
    suggestScale(axis);
    drawFront();
  };
}
switchFront();
byId("plot").on("plotly_click", (event) => choose(event.points[0].customdata));
byId("progress").hidden = !generations.length;
if (generations.length) {
  offer("tracked", [...new Set(["error", ...data.fronts.networks.objectives])], "error");
  byId("tracked").onchange = drawHistory;
  drawHistory();
}
