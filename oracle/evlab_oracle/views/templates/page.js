// Shows what the address says, and changes the address for what the reader does.

const DRAWN_AT_FIRST = 8;
const runs = new Map(JSON.parse(byId("data").textContent));
const studies = JSON.parse(byId("studies").textContent);
const linkTo = (key) => all("a[data-key]").find((each) => each.dataset.key === key);
const led = byId("led");

// On paper, the findings of every case are shown.
function showParts() {
  const name = view.article.dataset.experiment;
  for (const each of all("[data-run]"))
    each.hidden = each.dataset.run !== view.key && !(printing && each.dataset.of === name);
  for (const each of all("[data-experiment]")) each.hidden = each.dataset.experiment !== name;
  for (const each of all("#replay, .of-runs")) each.hidden = !view.run;
}

function showRun(key) {
  const run = runs.has(key) ? unpack(runs.get(key)) : null;
  const link = linkTo(key);
  const article = link.closest("article");
  const keys = all("input", article).map((box) => box.value);
  // With many cases, an even spread shows how the figures change.
  const spread = keys.filter((_, index) => index % Math.ceil(keys.length / DRAWN_AT_FIRST) === 0);
  const chosen = [...new Set([...(article === view.article ? view.chosen : spread), key])];
  Object.assign(view, { key, run, article, chosen });
  showParts();
  for (const each of all("a[data-key][href]")) each.ariaCurrent = each === link ? "page" : null;
  byId("scenario").selectedIndex = all("article").indexOf(article);
  byId("replay-title").textContent = `Task by task: ${link.textContent}`;
  byId("thinned").textContent =
    run && unkeptSpans(run).length
      ? `This large run is thinned: ${count(run.tasks.length)} of its ${count(run.taskCount)} tasks are on the page. In shaded time some are missing; evlab-oracle explain has them all.`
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
  holder.replaceChildren(...charts.map((each) => chart(each, chartWidth(holder))), ...more);
}

function drawCases() {
  for (const box of all("input", view.article)) box.checked = view.chosen.includes(box.value);
  const ticked = everyCase().filter(({ key }) => view.chosen.includes(key));
  const cases = ticked.filter(({ data }) => data);
  const [kinds, lines] = leftOut(cases);
  const own = everyCase().filter(({ key, data }) => data && key === view.key);
  drawCharts(byId("study"), studyCharts(studies[all("article").indexOf(view.article)], ticked));
  drawCharts(byId("answers"), answerCharts(cases), kinds);
  drawCharts(byId("strips"), own.flatMap(stripCharts));
  drawCharts(byId("causes"), causeCharts(cases), lines);
  byId("causes").previousElementSibling.hidden = !byId("causes").textContent;
  arrangeTables(view.chosen);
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
  else byId("study").before(led);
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
}

function timeAt(share) {
  return view.span[0] + Math.min(1, Math.max(0, share)) * (view.span[1] - view.span[0]);
}

// Only a step that a reader would want to take back enters the history.
function settle(time, how = "replaceState") {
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
  const before = String([view.key, view.chosen]);
  const meant = isKnown || !fields.has("run") ? fields : new URLSearchParams();
  if (key !== view.key) showRun(key);
  if (meant.has("draw")) view.chosen = meant.getAll("draw").filter(Boolean);
  if (String([view.key, view.chosen]) !== before) drawCases();
  if (view.run) followMoment(meant);
}

function followMoment(fields) {
  const focused = document.activeElement;
  const zoomed = /^(\d+)-(\d+)$/.exec(fields.get("zoom"))?.slice(1).map(Number);
  const asked = Number.parseFloat(fields.get("at"));
  view.task = fields.get("task");
  view.chart = fields.get("chart");
  const time = Number.isFinite(asked)
    ? asked
    : (view.run.tasks.find((each) => each.id === view.task)?.moments[0].time ?? view.run.focus);
  view.span = zoomed && zoomed[0] < zoomed[1] ? zoomed : spanAround(view.run, time);
  drawTimeline();
  moveTo(time);
  drawLed();
  if (!view.chart && (view.task !== null || Number.isFinite(asked))) reveal();
  if (!focused.isConnected) byId("task").focus({ preventScroll: true });
}

function reveal() {
  if (byId("replay").getBoundingClientRect().top > innerHeight / 2) byId("replay").scrollIntoView();
  if (view.task !== null) byId("task").scrollIntoView({ block: "nearest" });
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

function onChoice() {
  view.chosen = all("input:checked", view.article).map((box) => box.value);
  drawCases();
  history.replaceState(null, "", address({ chart: view.chart }));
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
for (const box of all(".overview input")) box.onchange = onChoice;
addEventListener("click", (event) => {
  const href = event.target.closest("a")?.getAttribute("href");
  if (!href?.startsWith("#") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  history.pushState(null, "", withTodaysTicks(href));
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
