// Shows what the address says, and changes the address for what the reader does.

const DRAWN_AT_FIRST = 8;
const runs = new Map(JSON.parse(byId("data").textContent));
const studies = JSON.parse(byId("studies").textContent);
const linkTo = (key) => all("a[data-key]").find((each) => each.dataset.key === key);
const led = byId("led");
const study = () => studies[all("article").indexOf(view.article)];

function sourceOfTheView() {
  const clock =
    { virtual: "Simulated", real: "Synthetic work on real threads" }[
      view.run?.clock ?? "virtual"
    ] ?? "Observed";
  const run = view.run ? ` Single runs are of seed ${view.run.seed ?? "none"}.` : "";
  return `${clock}, by evlab: ${view.article.dataset.experiment}.${run} ${study().command ?? `evlab report of ${view.key}`}`;
}

// On paper, the findings of every case are shown.
function showParts() {
  const name = view.article.dataset.experiment;
  for (const each of all("[data-run]"))
    each.hidden = each.dataset.run !== view.key && !(printing && each.dataset.of === name);
  for (const each of all("[data-experiment]")) each.hidden = each.dataset.experiment !== name;
  for (const each of all("#replay, .of-runs")) each.hidden = !view.run;
  for (const each of all("details")) {
    if (printing) each.wasOpen ??= each.open;
    each.open = printing || (each.wasOpen ?? each.open);
    if (!printing) delete each.wasOpen;
  }
}

// With many cases, an even spread shows how the figures change.
function firstTicks(key) {
  const keys = all("input", view.article).map((box) => box.value);
  const spread = keys.filter((_, index) => index % Math.ceil(keys.length / DRAWN_AT_FIRST) === 0);
  return [...new Set([...spread, key])];
}

function showRun(key) {
  const run = runs.has(key) ? unpack(runs.get(key)) : null;
  const link = linkTo(key);
  const article = link.closest("article");
  Object.assign(view, { key, run, article });
  showParts();
  for (const each of all("a[data-key][href]")) each.ariaCurrent = each === link ? "page" : null;
  byId("scenario").selectedIndex = all("article").indexOf(article);
  byId("replay-title").textContent = `Task by task: ${link.textContent}`;
  byId("thinned").textContent =
    run && unkeptSpans(run).length
      ? `This large run is thinned: ${count(run.tasks.length)} of its ${count(run.taskCount)} tasks are on the page. In shaded time some are missing; evlab explain has them all.`
      : "";
  document.title = `${key} · evlab`;
}

// A case keeps its colour, whatever is ticked.
function everyCase() {
  return all("input", view.article).map((box, colour) => ({
    key: box.value,
    name: box.nextElementSibling.textContent,
    colour,
    data: runs.get(box.value),
  }));
}

function drawCharts(holder, charts, ...more) {
  const width = (each) => (each.isTall ? widthOf(holder) : chartWidth(holder));
  holder.replaceChildren(...charts.map((each) => chart(each, width(each))), ...more);
}

function drawStudy(ticked) {
  const { charts, map, harmful } = study();
  const [chartsHere, mapHere] = [".of-study", ".of-map"].map((each) =>
    view.article.querySelector(each),
  );
  if (!chartsHere) return;
  const hint = charts.length && !ticked.length ? html("p", {}, "Tick a case to draw it.") : "";
  drawCharts(chartsHere, studyCharts(charts, ticked, view.key), hint);
  const fault = harmful.find(({ name }) => name === view.fault) ?? harmful[0];
  if (fault) view.article.querySelector(".faults").value = fault.name;
  if (map) mapHere.replaceChildren(studyMap(map, fault));
}

// A study keeps another seed of each case, and runs of different seeds do not compare.
function comparable(ticked) {
  const cases = ticked.filter(({ data }) => data);
  if (!study().command) return cases;
  const same = cases.filter(({ data }) => data.seed === view.run?.seed);
  return same.map((each) => ({ ...each, name: `${each.name}, seed ${each.data.seed}` }));
}

function drawCases() {
  for (const box of all("input", view.article)) box.checked = view.chosen.includes(box.value);
  const ticked = everyCase().filter(({ key }) => view.chosen.includes(key));
  const cases = comparable(ticked);
  const [kinds, lines] = leftOut(cases);
  const own = everyCase().filter(({ key, data }) => data && key === view.key);
  const others = ticked.filter(({ data }) => data).length - cases.length;
  const words = others
    ? `${count(others)} of the ticked cases kept another seed; click a name to see its run.`
    : cases.length
      ? ""
      : "Tick a case to draw it.";
  drawStudy(ticked);
  drawCharts(
    byId("answers"),
    answerCharts(cases),
    kinds,
    words && html("p", { class: "faint whole" }, words),
  );
  drawCharts(byId("strips"), own.flatMap(stripCharts));
  drawCharts(byId("causes"), causeCharts(cases), lines);
  byId("causes").previousElementSibling.hidden = !byId("causes").textContent;
  arrangeTables(view.chosen);
  giveLinksTheTicks();
}

// The chart that a link of a chain leads to opens right under that link.
function drawLed() {
  const own = everyCase().filter(({ key }) => key === view.key);
  const charts = view.chart
    ? [answerCharts(own), causeCharts(own), stripCharts(own[0])].flat()
    : [];
  const found = charts.find(({ id }) => id === view.chart);
  led.hidden = !found;
  if (!found) return;
  const isIts = (link) => {
    const fields = new URLSearchParams(link.getAttribute("href").slice(1));
    return (
      fields.get("run") === view.key &&
      fields.get("chart") === view.chart &&
      Number(fields.get("at")) === view.time
    );
  };
  const links = all("a.to-chart").filter(isIts);
  const place = (links.find((each) => each === document.activeElement) ?? links[0])?.closest(
    "li, .finding",
  );
  if (place) place.append(led);
  else all(".of-runs")[0].before(led);
  const folded = led.closest("details");
  if (folded) folded.open = true;
  led.replaceChildren(chart({ ...found, at: view.time }, Math.min(800, widthOf(led))));
  led.scrollIntoView({ block: "nearest" });
}

function drawTimeline() {
  view.timeline = timeline(view.run, view.span, widthOf(byId("timeline")));
  byId("timeline").replaceChildren(...view.timeline.parts);
  byId("zoom-out").disabled = view.span[1] - view.span[0] >= view.run.end;
}

// Keeps the moment in view, in a span of the given length.
function zoom(length) {
  const whole = view.run.end || 1;
  const kept = Math.min(whole, Math.max(1000, Math.ceil(length)));
  const from = Math.round(Math.min(Math.max(0, view.time - kept / 2), whole - kept));
  view.span = [from, from + kept];
  drawTimeline();
}

function moveTo(time) {
  view.time = Math.min(Math.max(0, Math.round(time)), view.run.end);
  if (view.time < view.span[0] || view.time > view.span[1]) zoom(view.span[1] - view.span[0]);
  byId("scrubber").value = (1000 * (view.time - view.span[0])) / (view.span[1] - view.span[0]);
  showMoment();
  showTask();
  const name = linkTo(view.key).textContent;
  byId("run-map").replaceChildren(view.run.map ? runMap(view.run, name, view.time) : "");
}

function timeAt(share) {
  return view.span[0] + Math.min(1, Math.max(0, share)) * (view.span[1] - view.span[0]);
}

// Only a step that a reader would want to take back enters the history.
function settle(time, how = "replaceState") {
  view.hasMoment = true;
  moveTo(time);
  history[how](null, "", address({}));
}

// Where the page has every task, or else as far as those reach that it has then.
function spanAround(run, time) {
  const whole = run.whole.find(([begin, end]) => begin <= time && time < end);
  if (whole) return [whole[0], Math.min(whole[1], run.end) || 1];
  const lives = run.tasks.map(({ moments }) => [moments[0].time, moments.at(-1).time]);
  const live = lives.filter(([from, until]) => from <= time && time <= until);
  if (!live.length) return [0, run.end || 1];
  return [Math.min(...live.map(([from]) => from)), Math.max(...live.map(([, until]) => until)) + 1];
}

// The case with the most bad news, or the first of them.
function worstKey(article) {
  const links = all("a[data-key]", article);
  const bad = (link) =>
    link.textContent === "before"
      ? Infinity
      : all(".bad", link.closest("tr")).length +
        Math.min(0.5, runs.get(link.dataset.key)?.outages.length ?? -0.5);
  return links.reduce((worst, link) => (bad(link) > bad(worst) ? link : worst)).dataset.key;
}

function followAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const missing = [...fields.getAll("run"), ...fields.getAll("draw")].filter(
    (key) => key && !linkTo(key),
  );
  byId("notice").hidden = !missing.length;
  byId("notice").textContent =
    `The link names "${missing[0]}", which is not in this file. Below is what the file has.`;
  const isKnown = Boolean(linkTo(fields.get("run")));
  const key = isKnown ? fields.get("run") : worstKey(all("article")[0]);
  const before = String([view.key, view.chosen, view.fault]);
  const meant = isKnown || !fields.has("run") ? fields : new URLSearchParams();
  if (key !== view.key) showRun(key);
  view.chosen = meant.has("draw") ? meant.getAll("draw").filter(Boolean) : firstTicks(key);
  view.fault = meant.get("fault");
  if (String([view.key, view.chosen, view.fault]) !== before) drawCases();
  if (view.run) followMoment(meant);
}

function followMoment(fields) {
  const focused = document.activeElement;
  const zoomed = /^(\d+)-(\d+)$/.exec(fields.get("zoom"))?.slice(1).map(Number);
  const asked = Number.parseFloat(fields.get("at"));
  view.task = fields.get("task");
  view.chart = fields.get("chart");
  view.hasMoment = view.task !== null || Number.isFinite(asked);
  const time = Number.isFinite(asked)
    ? asked
    : (view.run.tasks.find((each) => each.id === view.task)?.moments[0].time ?? view.run.focus);
  view.span = zoomed && zoomed[0] < zoomed[1] ? zoomed : spanAround(view.run, time);
  drawTimeline();
  moveTo(time);
  drawLed();
  if (!view.chart && view.hasMoment && fields.get("place") !== "top") reveal();
  if (!focused.isConnected) byId("task").focus({ preventScroll: true });
}

function reveal() {
  if (byId("replay").getBoundingClientRect().top > innerHeight / 2) byId("replay").scrollIntoView();
  if (view.task !== null) byId("task").scrollIntoView({ block: "nearest" });
  if (!byId("replay").contains(document.activeElement))
    byId("scrubber").focus({ preventScroll: true });
}

function onTimelineClick(event) {
  const box = event.target.closest(".chart")?.getBoundingClientRect();
  if (!box) return;
  const { left, width } = view.timeline;
  view.task = event.target.dataset.task ?? view.task;
  settle(timeAt((event.clientX - box.left - left) / (width - RIGHT - left)), "pushState");
  if (event.target.dataset.task) byId("task").scrollIntoView({ block: "nearest" });
}

function onTimelineKey(event) {
  const bars = all("[data-task]", byId("timeline"));
  const at = bars.indexOf(event.target);
  const row = (bar) => Math.round((bar.y.baseVal.value + bar.height.baseVal.value / 2) / 9);
  if (at < 0) return;
  const next = {
    ArrowLeft: () => bars[at - 1],
    ArrowRight: () => bars[at + 1],
    ArrowUp: () => bars.findLast((bar) => row(bar) < row(event.target)),
    ArrowDown: () => bars.find((bar) => row(bar) > row(event.target)),
  }[event.key]?.();
  if (next) {
    event.preventDefault();
    next.focus();
  }
  if (event.key !== "Enter") return;
  view.task = event.target.dataset.task;
  settle(Number(event.target.dataset.begin), "pushState");
}

function onZoom(factor) {
  zoom((view.span[1] - view.span[0]) * factor);
  settle(view.time);
}

// The case that is shown is always one that is ticked, if any is.
function onChoice() {
  view.chosen = all("input:checked", view.article).map((box) => box.value);
  view.fault = view.article.querySelector(".faults")?.value ?? null;
  const isKept = view.chosen.includes(view.key) || !view.chosen.length;
  const own = isKept ? { chart: view.chart } : { run: view.chosen[0] };
  const changes = { ...own, place: view.hasMoment ? "top" : null };
  if (!isKept) view.task = null;
  history.replaceState(null, "", address(changes));
  drawCases();
  followAddress();
}

byId("scenario").onchange = (event) =>
  (location.hash = new URLSearchParams({
    run: worstKey(all("article")[event.target.selectedIndex]),
  }));
byId("scrubber").oninput = (event) => moveTo(timeAt(event.target.value / 1000));
byId("scrubber").onchange = () => settle(view.time);
byId("earlier").onclick = () => settle(view.run.times.findLast((time) => time < view.time) ?? 0);
byId("later").onclick = () =>
  settle(view.run.times.find((time) => time > view.time) ?? view.run.end);
byId("zoom-in").onclick = () => onZoom(1 / 4);
byId("zoom-out").onclick = () => onZoom(4);
byId("task-id").onchange = (event) =>
  (location.hash = address({ task: event.target.value.replace(/\D/g, "") || null }));
byId("timeline").onclick = onTimelineClick;
byId("timeline").onkeydown = onTimelineKey;
for (const each of all(".overview input, .faults")) each.onchange = onChoice;
for (const title of all(".of-grid h3")) title.append(saveButton(title.textContent));
addEventListener("click", (event) => {
  const href = event.target.closest("a")?.getAttribute("href");
  if (!href?.startsWith("#") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  history.pushState(null, "", href);
  followAddress();
});
window.onhashchange = followAddress;
followAddress();
whenResized(() => {
  showParts();
  drawCases();
  if (!view.run) return;
  drawTimeline();
  moveTo(view.time);
  drawLed();
});
