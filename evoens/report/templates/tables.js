// The tables of points, and the details of the chosen one.

const COMPARISONS = {
  "<=": (a, b) => a <= b, ">=": (a, b) => a >= b, "==": (a, b) => a === b,
  "<": (a, b) => a < b, ">": (a, b) => a > b,
};
const SAID_ELSEWHERE = ["id", "generation", "feasible", "lean"];
const HEADINGS = new Map([
  ["n_parameters", "parameters"], ["n_members", "members"], ["n_twins", "twins"],
  ["n_corrections", "corrections"],
]);
const heldColumns = metrics // accuracy would only repeat error_rate
  .filter((name, at) => !(at && name === "accuracy" && metrics.includes("error_rate"))).map((name) => HELD + name);
let sorting = { column: null, sign: 1 };

const headingOf = (name) => HEADINGS.get(name) ?? titleOf(name);
const clickable = (act) => ({ tabIndex: 0, onclick: act, onkeydown: (event) => event.key === "Enter" && act() });
const row = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
const table = (head, rows, foot = []) => element("table", {},
  element("thead", {}, ...head), element("tbody", {}, ...rows), element("tfoot", {}, ...foot));

function cellOf(column, point, scores) {
  const score = column.startsWith(HELD) ? scores?.[scoreName(column)] : null;
  const value = score ? score.value : point[column];
  const breaks = point.id !== undefined && value != null && data.constraints.some(
    ({ name, comparison, bound }) => name === scoreName(column) && !COMPARISONS[comparison](value, bound));
  const cell = element("td", breaks ? { className: "broken", title: "This breaks a constraint." } : {});
  if (value != null && value !== "") cell.append(format(value), breaks ? " ✕" : "");
  if (range(score)) cell.append(" ", element("small", {}, range(score)));
  Object.assign(cell.dataset, { column, label: headingOf(column) });
  return cell;
}

/** `choose` takes a clicked point, and `sort`, if there is one, a clicked heading's column. */
function pointsTable(points, columns, choose, sort) {
  const heading = (column) => {
    const cell = element("th", sort ? clickable(() => sort(column)) : {}, headingOf(column));
    cell.dataset.column = column;
    if (sort && sorting.column === column) cell.ariaSort = sorting.sign > 0 ? "ascending" : "descending";
    return cell;
  };
  const line = (label, point, scores) => element("tr", {}, element("td", {}, label),
    ...columns.map((column) => cellOf(column, point, scores)));
  const rows = points.map((point) => Object.assign(line(labelOf(point), point, heldOut(point)), {
    ...clickable(() => choose(point)),
    className: [point.id === chosenPoint()?.id ? "chosen" : "", isBroken(point) ? "broken" : ""].join(" "),
  }));
  const baseline = holdout ? [line("baseline", {}, holdout.baseline)] : [];
  return table([element("tr", {}, ...["id", ...columns].map(heading))], rows, baseline);
}

function drawShortlist(choose) {
  const { objectives, scores } = data.fronts.ensembles;
  const points = [...roles.keys()].map((id) => ensembles.find((point) => point.id === id));
  const gains = points.some((point) => point.expected_error < point.error);
  const asked = [...objectives, ...data.constraints.map(({ name }) => name)];
  const searched = new Set(["n_parameters", "error", ...(gains ? ["expected_error"] : []), ...asked]);
  const columns = [...heldColumns, ...[...searched].filter((n) => scores.includes(n))];
  byId("shortlist").replaceChildren(pointsTable(points, columns, choose));
}

function drawTable(choose) {
  const [front] = visiblePoints(), { column, sign } = sorting, box = byId("points");
  const own = currentFront().front.columns.filter((name) => !SAID_ELSEWHERE.includes(name))
    .filter((name) => name !== "expected_error" || front.some((point) => point[name] !== point.error));
  const order = (a, b) => (a === null) - (b === null) || sign * ((a > b) - (a < b));
  if (column) front.sort((a, b) => order(a[column], b[column]));
  const sort = (by) => {
    sorting = { column: by, sign: by === column ? -sign : 1 };
    drawTable(choose);
    box.scrollTop = 0;
    box.querySelector("[aria-sort]").focus({ preventScroll: true });
  };
  byId("points-title").textContent =
    `All ${front.length} on the front of ${frontName()}` + (showsPast() ? ` in generation ${generation()}` : "");
  box.replaceChildren(pointsTable(front, [...heldColumns, ...own], choose, sort));
}

/** Scrolls the table alone: the page must not move under the pointer. */
function revealChosenRow() {
  const box = byId("points"), line = box.querySelector("tr.chosen")?.getBoundingClientRect();
  if (!line) return;
  const edge = (selector) => box.querySelector(selector).getBoundingClientRect(), frame = box.getBoundingClientRect();
  box.scrollTop += Math.min(line.top - Math.max(edge("thead").bottom, frame.top), 0) ||
    Math.max(line.bottom - Math.min(edge("tfoot").top, frame.bottom) + 1, 0);
}

function copyable(id, text) {
  const code = element("code", { id }, text), button = element("button", {}, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code); // where copying is refused, Ctrl-C is all that is left
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    button.textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  };
  return element("div", { className: "copyable" }, code, button);
}

function partsTable(parts) {
  const names = parts.columns, all = records(parts);
  const line = (part) => row("td", names.map((n) => (n === "id" ? String(part.id) : part[n] == null ? "" : format(part[n]))));
  const total = { id: "total", n_parameters: all.reduce((sum, part) => sum + part.n_parameters, 0) };
  return table([row("th", names.map(headingOf))], all.map(line), [line(total)]);
}

function drawDetails() {
  const point = chosenPoint();
  if (!point) return;
  const { id } = point, parts = data.parts[id], scores = heldOut(point);
  const front = data.fronts[point.family ? "networks" : "ensembles"];
  const nodes = [element("h2", {}, `${point.family ? "Network" : "Ensemble"} ${labelOf(point)}`)];
  const add = (title, ...more) => nodes.push(element("h3", {}, title), ...more);
  const pairs = (names, text) => table([], names.map((name) => row("td", text(name))));
  nodes.push(...(data.verdicts[id] ?? []).map(finding));
  if (isBroken(point)) nodes.push(finding({ text: "It does not meet the constraints.", level: "bad" }));
  if (scores) add("Held out", pairs(metrics, (name) => [name, interval(scores[name])]));
  const expected = point.expected_error != null && point.expected_error < point.error;
  const names = [...new Set(["error", ...(expected ? ["expected_error"] : []), ...front.objectives])];
  add(capitalised(data.source), pairs(names, (name) => [headingOf(name), format(point[name])]));
  if (parts) {
    add("What it is made of", element("div", { id: "members", className: "scroll" }, partsTable(parts)));
    add("To use it, with your file for TABLE",
      copyable("command", `evoens predict ${data.run.shell} TABLE --pick ${id}`),
      copyable("python", `import evoens\nmodel = evoens.load(${data.run.python}).select(${id})`));
  } else {
    nodes.push(finding({ text: "The search did not keep it, so it cannot be picked.", level: "doubtful" }));
  }
  byId("details").replaceChildren(...nodes);
}
