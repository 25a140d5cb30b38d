// The plot of a front, and the plots over the generations.

const [BLUE, , GREEN, , , RED] = data.palette;
const GREY = "#999999", INK = "#222222";
const SYMBOLS = ["circle", "square", "triangle-up", "diamond", "triangle-down", "pentagon", "star"];
const REACH = 9; // pixels from a point's centre
const PRINTED_WIDTH = 690; // fits A4 and Letter
const families = [...new Set(["mlp", "rbf", ...trace.map((point) => point.family).sort()])];
let printing = false;

/** On a phone a swipe must scroll the page, so nothing is dragged there. */
function render(id, traces, layout, { height, share = 1 }) {
  const touch = matchMedia("(pointer: coarse), (max-width: 700px)").matches;
  const width = printing ? PRINTED_WIDTH * share : byId(id).clientWidth;
  const legend = { orientation: "h", traceorder: "normal", x: 0, y: 1.01, yanchor: "bottom" };
  Plotly.react(id, traces, {
    width, height, dragmode: touch ? false : "zoom", showlegend: true, font: { size: 11 },
    legend: { ...legend, itemclick: false, itemdoubleclick: false },
    margin: { t: 50, r: 10, b: 45, l: 55 }, ...layout,
  }, {
    doubleClick: false, // a second click takes the point beneath, and must not undo a zoom
    displaylogo: false, showTips: false, displayModeBar: touch ? false : "hover",
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
  });
}

/** An axis that spans given values holds still, where Plotly would make room for each ring. */
function axisLayout(title, log, spanned = []) {
  const axis = { title: { text: escaped(title) }, type: log ? "log" : "linear" };
  const values = spanned.filter((value) => value !== null && (!log || value > 0));
  if (values.length) {
    const warp = log ? Math.log10 : Number;
    const low = warp(values.reduce((a, b) => Math.min(a, b)));
    const high = warp(values.reduce((a, b) => Math.max(a, b)));
    if (high > low) axis.range = [low - 0.05 * (high - low), high + 0.05 * (high - low)];
  }
  return { ...axis, zeroline: false, automargin: true, minexponent: 6, minorloglabels: "complete" };
}

function colourScale(name, front) {
  const log = currentFront().logs.includes(name);
  const warp = (value) => (log ? Math.log10(value) : value);
  const values = front.map((point) => warp(point[name]));
  const low = Math.min(...values), high = Math.max(...values);
  const tickvals = [0, 1 / 3, 2 / 3, 1].map((share) => low + share * (high - low));
  const ticktext = tickvals.map((value) => format(log ? 10 ** value : value));
  const colorbar = { title: { text: escaped(titleOf(name)), side: "right" }, thickness: 12 };
  return { warp, coloraxis: { colorscale: "Viridis", colorbar: { ...colorbar, tickvals, ticktext } } };
}

function constraintLines(x, y) {
  const drawn = data.constraints.filter(({ name }) => name === scoreName(x) || name === scoreName(y));
  return drawn.flatMap(({ name, bound, text }) => [
    scoreName(x) === name && { x0: bound, x1: bound, yref: "paper", y0: 0, y1: 1 },
    scoreName(y) === name && { y0: bound, y1: bound, xref: "paper", x0: 0, x1: 1 },
  ].filter(Boolean).map((place, at) => ({
    type: "line", line: { color: RED, dash: "dash", width: 1.5 },
    name: escaped(text), showlegend: !at, ...place,
  })));
}

/** Says which points an axis has no place for. */
function leftOut(front, others) {
  return ["x", "y"].flatMap((axis) => {
    const name = byId(axis).value, count = (points, test) => points.filter((p) => test(p[name])).length;
    const below = byId(`${axis}-log`).checked ? count([...front, ...others], (v) => v !== null && v <= 0) : 0;
    const lacking = count(front, (value) => value === null);
    return [
      below && `${below} point(s) with ${name} at or below zero cannot be shown on a log axis.`,
      lacking && `${lacking} point(s) of the front have no ${name}.`,
    ].filter(Boolean);
  }).join(" ");
}

function drawFront() {
  const [x, y, colour] = ["x", "y", "colour"].map((id) => byId(id).value);
  const [front, others] = visiblePoints(), everyone = [...front, ...others];
  const allowed = front.filter((point) => !isBroken(point));
  const shades = colour && allowed.length ? colourScale(colour, allowed) : null;
  const familyOf = (point) => point.family ?? "on the front";
  const lookOf = (family) => Math.max(families.indexOf(family), 0) % SYMBOLS.length;
  const scatter = (name, points, marker, extra = {}) => ({
    type: "scatter", mode: "markers", name: escaped(name), marker, customdata: points,
    x: points.map((point) => point[x]), y: points.map((point) => point[y]), ...extra,
  });
  const ring = (name, test, symbol, color, size) =>
    scatter(name, everyone.filter(test), { symbol, color, size, line: { width: 2 } });
  const cross = (points, size, opacity, extra) => scatter("breaks a constraint", points.filter(isBroken),
    { symbol: "x-thin", size, opacity, line: { color: RED, width: size / 4 } }, extra);
  const dominated = others.filter((point) => !isBroken(point));
  const traces = [
    scatter("dominated", dominated, {
      color: GREY, opacity: 0.4, size: 7, symbol: dominated.map((p) => SYMBOLS[lookOf(familyOf(p))]),
    }),
    cross(others, 6, 0.4, { showlegend: !front.some(isBroken) }),
    cross(front, 10, 1),
    ...[...new Set(allowed.map(familyOf))].sort().flatMap((family) => {
      const points = allowed.filter((point) => familyOf(point) === family).reverse(); // best on top
      const marker = { symbol: SYMBOLS[lookOf(family)], size: 11, line: { color: INK, width: 0.7 } };
      if (!shades) return scatter(family, points, { ...marker, color: data.palette[lookOf(family)] });
      const color = points.map((point) => shades.warp(point[colour]));
      return [ // the legend cannot draw a marker that is on a colour scale
        scatter(family, points, { ...marker, color, coloraxis: "coloraxis" }, { showlegend: false }),
        scatter(family, [], { ...marker, color: "white" }, { x: [null], y: [null] }),
      ];
    }),
    frontName() === "ensembles"
      ? ring("the pick", (point) => point.id === data.pick, "circle-open", BLUE, 20)
      : ring("in the pick", (point) => pickMembers.includes(point.id), "circle-open", BLUE, 20),
    ring("lean", (point) => roles.get(point.id) === "lean", "square-open", GREEN, 18),
    ring("chosen", (point) => point.id !== undefined && point.id === chosenPoint()?.id, "circle-open", INK, 27),
  ];
  const points = [...everyone, ...(showsPast() ? trace.filter((point) => point.on_front) : [])];
  const span = (axis) => [
    ...points.map((point) => point[axis] ?? null),
    ...data.constraints.filter(({ name }) => name === scoreName(axis)).map(({ bound }) => bound),
  ];
  const [xLog, yLog] = [byId("x-log").checked, byId("y-log").checked];
  render("plot", traces, {
    xaxis: axisLayout(titleOf(x), xLog, span(x)),
    yaxis: axisLayout(titleOf(y), yLog, span(y)),
    coloraxis: shades?.coloraxis, shapes: constraintLines(x, y), hovermode: false,
    uirevision: JSON.stringify([frontName(), x, y, xLog, yLog, showsPast()]), // a click keeps the zoom
  }, { height: printing ? 400 : 500 });
  const drifts = frontName() === "networks" && [x, y, colour].includes("correlation");
  byId("left-out").textContent = leftOut(front, others);
  byId("caption").replaceChildren(
    `Each point is a model. Unless an axis says held-out, it shows ${data.source}.`,
    element("span", { className: "on-screen" }, " Click a point to choose it, and again for one beneath it."),
    drifts ? CORRELATION_NOTE : "");
}

/** The points under the pointer, the nearest first. Plotly's own choice favours small markers. */
function pointsAt({ clientX, clientY }) {
  const { xaxis, yaxis } = byId("plot")._fullLayout, box = byId("plot").getBoundingClientRect();
  const [x, y] = [byId("x").value, byId("y").value];
  const [across, down] = [clientX - box.left - xaxis._offset, clientY - box.top - yaxis._offset];
  if (across < 0 || across > xaxis._length || down < 0 || down > yaxis._length) return [];
  const distance = (point) => Math.hypot(xaxis.d2p(point[x]) - across, yaxis.d2p(point[y]) - down);
  const near = (points) => points.filter((point) => distance(point) <= REACH)
    .sort((a, b) => distance(a) - distance(b));
  const [front, others] = visiblePoints().map(near);
  return front.length ? front : others;
}

function showTip(event) {
  const [point, ...beneath] = event.pointerType === "mouse" ? pointsAt(event) : [], tip = byId("tip");
  tip.hidden = !point;
  if (!point) return;
  const scores = heldOut(point);
  tip.textContent = [
    `id ${labelOf(point)}`,
    ...currentFront().scores.filter((name) => point[name] != null && name !== "generation")
      .map((name) => `${name}: ${format(point[name])}`),
    ...(scores ? metrics.map((name) => `${HELD}${name}: ${interval(scores[name])}`) : []),
    ...(beneath.length ? [`Also here: ${beneath.map((each) => each.id).join(", ")}`] : []),
  ].join("\n");
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)}px`;
}

/** Plotly covers the page while a button is down, so the release is heard on the document. */
function listenToPlot(choose) {
  let pressed = null, last = null;
  const isNear = (a, b) => a && Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) < 3;
  byId("plot").addEventListener("pointermove", showTip);
  byId("plot").addEventListener("pointerleave", () => (byId("tip").hidden = true));
  byId("plot").addEventListener("pointerdown", (event) => (pressed = event.button ? null : event));
  document.addEventListener("pointerup", (event) => {
    const points = isNear(pressed, event) ? pointsAt(event).filter((p) => p.id !== undefined) : [];
    const again = isNear(last, event) ? points.findIndex((p) => p.id === chosenPoint()?.id) : -1;
    pressed = null;
    last = points.length ? event : null;
    if (points.length) choose(points[(again + 1) % points.length]);
  });
}

function drawCurves(id, name) {
  const chart = data.curves.find((each) => each.name === name);
  byId(id).parentNode.hidden = !chart;
  if (!chart) return;
  const traces = chart.lines.map(({ label, values, colour, dotted }) => ({
    type: "scatter", mode: values.length > 30 ? "lines" : "lines+markers", name: label,
    x: data.generations, y: values, line: { color: colour, dash: dotted ? "dot" : "solid" },
  }));
  render(id, traces, {
    xaxis: { title: { text: "generation" }, zeroline: false, dtick: lastGeneration < 8 ? 1 : undefined },
    yaxis: axisLayout(chart.title, chart.log), hovermode: "x unified",
  }, { height: 300, share: 0.48 });
}

function drawHistory() {
  if (!data.curves.length) return;
  const name = byId("tracked").value;
  drawCurves("pick-history", "pick_error");
  drawCurves("history", name);
  byId("history-caption").textContent = `${capitalised(data.source)}.` +
    (data.constraints.length ? " A line has a gap while nothing meets the constraints." : "") +
    (name === "correlation" ? CORRELATION_NOTE : "");
}
