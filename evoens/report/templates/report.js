// The opening of the page, and what its controls do.

function describeRun() {
  document.title = byId("title").textContent = data.title;
  byId("notice").textContent = data.notice;
  byId("summary").append(...data.findings.filter(({ topic }) => topic !== "Columns").map(({ topic, text, level }) =>
    finding({ text: topic === "Constraint" ? `The constraint ${text}` : text, level })));
  byId("notes").textContent = [...data.notes, `Columns that do not say held-out are ${data.source}.`].join(" ");
  byId("holdout-note").textContent = !holdout ? "" :
    `Held-out rows played no part in the search. Brackets hold ${100 * holdout.confidence}% intervals. ` +
    "Choosing a model by its held-out score makes that score optimistic." +
    (holdout.n_unseen_labels ? ` ${holdout.n_unseen_labels} row(s) have a label that training never saw.` : "");
  byId("columns").hidden = !data.importances.length;
  for (const [name, share] of data.importances) {
    const bar = element("div", { className: "bar" });
    bar.style.width = `${(100 * share) / data.importances[0][1]}%`;
    byId("importances").append(element("span", {}, name), bar, element("span", {}, `${(100 * share).toFixed(1)}%`));
  }
  byId("settings").textContent = `Made by evoens ${data.version}, with the selection scheme “${data.algorithm}”: ` +
    "the rule by which the search decides which networks breed and survive.";
}

function draw() {
  byId("stepper").hidden = !lastGeneration;
  byId("generation-label").textContent = `generation ${generation()} of ${lastGeneration}`;
  drawFront();
  drawShortlist(chooseEnsemble);
  drawTable(choose);
  drawDetails();
  revealChosenRow();
}

function choose(point) {
  choices[frontName()] = point;
  draw();
}

function chooseEnsemble(point) {
  choices.ensembles = point;
  turnTo("ensembles");
}

function offer(id, names, value) {
  byId(id).replaceChildren(...names.map((name) => new Option(name || "none", name)));
  byId(id).value = value;
}

function suggestScale(axis) {
  byId(`${axis}-log`).checked = currentFront().logs.includes(byId(axis).value);
}

function switchFront() {
  if (frontName() === "ensembles") byId("generation").value = lastGeneration;
  const { objectives, scores } = currentFront();
  const names = [...scores.filter((name) => name !== "generation"), ...metrics.map((name) => HELD + name)];
  offer("x", names, objectives[0]);
  offer("y", names, objectives[1]);
  offer("colour", ["", ...names], objectives[2] ?? "");
  ["x", "y"].forEach(suggestScale);
  sorting = { column: null, sign: 1 };
  draw();
}

function turnTo(front) {
  if (frontName() === front) return draw();
  byId("front").value = front;
  switchFront();
}

/** Only networks have a past, so stepping back turns to their front. */
function step(by) {
  byId("generation").value = generation() + by;
  turnTo(generation() < lastGeneration ? "networks" : frontName());
}

function drawPlots(onPaper) {
  printing = onPaper;
  drawFront();
  drawHistory();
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
listenToPlot(choose);
const trackable = data.curves.map(({ name }) => name).filter((name) => name !== "pick_error");
offer("tracked", trackable, trackable[0]);
byId("tracked").onchange = drawHistory;
byId("progress").hidden = !data.curves.length;
drawHistory();
addEventListener("resize", () => drawPlots(printing));
addEventListener("beforeprint", () => drawPlots(true));
addEventListener("afterprint", () => drawPlots(false));
