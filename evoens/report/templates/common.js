"use strict";
// The data, what the reader has chosen, and small helpers. The scripts share one scope.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const HELD = "held-out ";
const CORRELATION_NOTE =
  " Correlation is measured against each generation's own population, so its values cannot be" +
  " compared between generations.";

const holdout = data.holdout, metrics = holdout?.metrics ?? [];
const heldOut = (point) => holdout?.points[point.id];
const records = ({ columns, rows }) =>
  rows.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]])));
/** Held-out scores become columns, which can be sorted and plotted like the others. */
const pointsOf = (table) => records(table).map((point) => ({
  ...point,
  ...Object.fromEntries(metrics.map((name) => [HELD + name, heldOut(point)?.[name].value ?? null])),
}));
const titles = new Map(data.titles), roles = new Map(data.shortlist);
const trace = pointsOf(data.trace), lastGeneration = trace.at(-1)?.generation ?? 0;
const ensembles = pointsOf(data.fronts.ensembles.front);
const pickMembers = data.pick === null ? [] : records(data.parts[data.pick]).map((part) => part.id);

// Each front keeps its own choice, whatever generation is on view.
const choices = { ensembles: ensembles.find((point) => roles.has(point.id)), networks: undefined };
const frontName = () => byId("front").value;
const currentFront = () => data.fronts[frontName()];
const chosenPoint = () => choices[frontName()] ?? choices.ensembles;
const generation = () => Number(byId("generation").value);
const showsPast = () => frontName() === "networks" && generation() < lastGeneration;
const isBroken = (point) => point.feasible === false;

/** The points on view: those of the front, and the others that were scored beside them. */
function visiblePoints() {
  if (!showsPast()) return [pointsOf(currentFront().front), pointsOf(currentFront().others)];
  const shown = generation(), living = trace.filter((point) => point.generation === shown);
  return [living.filter((point) => point.on_front), living.filter((point) => !point.on_front)];
}

// Text reaches the page only through text nodes, and plotly only through `escaped`.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const escaped = (text) => String(text).replace(/[&<>$]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const finding = ({ text, level }) => element("p", { className: `finding ${level}` }, text);
const titleOf = (name) => titles.get(name) ?? name;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const scoreName = (column) => (column.startsWith(HELD) ? column.slice(HELD.length) : column);

function format(value) {
  if (value === null || value === undefined || value === "") return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value;
  const whole = Number.isInteger(value) || Math.abs(value) >= 1000;
  return whole ? Math.round(value).toLocaleString("en") : value.toPrecision(4);
}

const range = (score) => (score?.low == null ? "" : `[${format(score.low)}, ${format(score.high)}]`);
const interval = (score) => `${format(score?.value)} ${range(score)}`.trim();

function labelOf(point) {
  const notes = [roles.get(point.id), isBroken(point) && "breaks a constraint"].filter(Boolean);
  return (point.id ?? "not kept") + (notes.length ? ` (${notes.join("; ")})` : "");
}
