// The page's state lives in the address (#run=...&draw=...&at=...&task=...&zoom=...), so every view has a link.

const MOST_LINKED = 6;
const DRAWN_AT_FIRST = 8;
const runs = new Map(JSON.parse(document.getElementById("data").textContent));
const byId = (id) => document.getElementById(id);
const view = {
  key: null,
  run: null,
  article: null,
  chosen: [],
  span: [0, 1],
  time: 0,
  task: null,
  timeline: null,
};

function address(changes) {
  const zoom = view.span[1] - view.span[0] < view.run.end ? view.span.join("-") : null;
  const fields = Object.entries({
    run: view.key,
    at: view.time,
    task: view.task,
    zoom,
    ...changes,
  });
  return (
    "#" +
    new URLSearchParams([
      ...fields.filter(([, value]) => value !== null),
      ...view.chosen.map((key) => ["draw", key]),
    ])
  );
}

function taskLink(id) {
  return html("a", { href: address({ task: id }) }, `#${id}`);
}

function showRun(key) {
  const run = unpack(runs.get(key));
  const link = all("a[data-key]").find((each) => each.dataset.key === key);
  const article = link.closest("article");
  const keys = all("input", article).map((box) => box.value);
  // With many cases, an even spread shows how the figures change.
  const spread = keys.filter((_, index) => index % Math.ceil(keys.length / DRAWN_AT_FIRST) === 0);
  Object.assign(view, {
    key,
    run,
    article,
    chosen: [...new Set([...(article === view.article ? view.chosen : spread), key])],
  });
  for (const each of all("[data-run]")) each.hidden = each.dataset.run !== key;
  for (const each of all("[data-experiment]"))
    each.hidden = each.dataset.experiment !== article.dataset.experiment;
  for (const each of all("a[data-key]")) each.ariaCurrent = each === link ? "page" : null;
  byId("scenario").selectedIndex = all("article").indexOf(article);
  byId("replay").hidden = false;
  byId("replay-title").textContent = `Task by task: ${link.textContent}`;
  byId("thinned").textContent = unkeptSpans(run).length
    ? `This large run is thinned: ${count(run.tasks.length)} of its ${count(run.taskCount)} tasks are on the page. In shaded time some are missing; evlab-oracle explain has them all.`
    : "";
  document.title = `${key} · evlab`;
}

function drawCases() {
  const boxes = all("input", view.article);
  for (const box of boxes) box.checked = view.chosen.includes(box.value);
  const cases = boxes
    .filter((box) => box.checked)
    .map((box, colour) => ({
      name: box.nextElementSibling.textContent,
      colour,
      data: runs.get(box.value),
    }));
  for (const [id, charts] of [
    ["answers", answerCharts(cases)],
    ["causes", causeCharts(cases)],
  ]) {
    byId(id).replaceChildren(...charts.map((each) => chart(each, chartWidth(byId(id)))));
  }
  arrangeTables(
    all(".tables").find((each) => !each.hidden),
    view.chosen,
  );
}

function drawTimeline() {
  view.timeline = timeline(view.run, view.span, widthOf(byId("timeline")));
  byId("timeline").replaceChildren(...view.timeline.parts);
  byId("zoom-out").disabled = view.span[1] - view.span[0] >= view.run.end;
}

function groupList(groups = new Map(), lead) {
  return html(
    "ul",
    {},
    [...groups].slice(0, 12).map(([label, tasks]) =>
      html(
        "li",
        {},
        `${lead}${count(tasks.length)} × ${label} `,
        tasks.slice(0, MOST_LINKED).map((task) => [taskLink(task.id), " "]),
        tasks.length > MOST_LINKED ? "…" : "",
      ),
    ),
    groups.size > 12 ? html("li", {}, `and ${groups.size - 12} more groups`) : "",
  );
}

function showMoment() {
  const { run, time } = view;
  const x = view.timeline.x(time);
  for (const cursor of all(".cursor")) filled(cursor, { x1: x, x2: x }, []);
  byId("now").textContent = byId("scrubber").ariaValueText = duration(time);
  const [places, whole] = [occupants(run, time), isWhole(run, time)];
  const lead = whole ? "" : "at least ";
  const names = new Set(
    run.lines.filter(([, what]) => ["active", "queued"].includes(what)).map(([name]) => name),
  );
  const parts = [...names].map((name) => {
    const figures = ["active", "queued"].map(
      (what) => `${[...new Set(rangeAt(run, name, what, time))].map(count).join(" to ")} ${what}`,
    );
    return [
      html("h3", {}, name, " ", html("span", { class: "key" }, figures.join(", "))),
      groupList(places.get(name), lead),
    ];
  });
  if (places.has(null))
    parts.push([html("h3", {}, "Outside the pools"), groupList(places.get(null), lead)]);
  const caution = whole
    ? []
    : [html("p", { class: "finding" }, "Not all tasks of this moment are on the page.")];
  byId("moment").replaceChildren(...caution, ...parts.flat());
}

function transition({ time, until, line, state, doing, note, thread }) {
  const lasts = state !== "ended" && (until > time || !note);
  if (!note && doing === "runs" && until === time) return "";
  const where = ["starts", "resumes"].includes(note) ? ` on ${threadName(view.run, thread)}` : "";
  const words = [note && note + where, lasts && `${doing} for ${duration(until - time)}`];
  return html(
    "tr",
    {},
    html("td", {}, html("a", { href: address({ at: time }) }, duration(time))),
    html("td", {}, words.filter(Boolean).join(", ")),
    html("td", { class: "faint" }, `line ${line}`),
  );
}

function showTask() {
  const task = view.run.tasks.find((each) => each.id === view.task);
  byId("task-id").value = view.task ?? "";
  for (const bar of all("[data-task]"))
    bar.classList.toggle("picked", bar.dataset.task === view.task);
  if (!task) {
    const hint = view.task
      ? "That task is not on this page; try evlab-oracle explain --task."
      : "Click a bar or a task's number to see its transitions.";
    byId("task").replaceChildren(html("p", { class: "faint" }, hint));
    return;
  }
  const origin = task.parent === null ? [] : [", forked by ", taskLink(task.parent)];
  byId("task").replaceChildren(
    html("p", {}, html("b", {}, `${task.kind} #${task.id}`), origin),
    html("table", {}, task.moments.map(transition)),
    task.unwantedFrom < Infinity
      ? html("p", {}, `Its caller left at ${duration(task.unwantedFrom)}.`)
      : "",
  );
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

function firstSpan(run) {
  const [from, until] = run.whole.find(([begin, end]) => begin <= run.focus && run.focus < end) ?? [
    0,
    run.end,
  ];
  return [from, Math.min(until, run.end) || 1];
}

// The case with the most bad news, or the first of them.
function worstKey(article) {
  const links = all("a[data-key]", article);
  const bad = (link) =>
    link.textContent === "before" ? Infinity : all(".bad", link.closest("tr")).length;
  return links.reduce((worst, link) => (bad(link) > bad(worst) ? link : worst)).dataset.key;
}

function followAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const missing = [...fields.getAll("run"), ...fields.getAll("draw")].filter(
    (key) => !runs.has(key),
  );
  byId("notice").hidden = !missing.length;
  byId("notice").textContent =
    `The link names "${missing[0]}", which is not in this file. Below is what the file has.`;
  const isMeant = runs.has(fields.get("run")) || !fields.has("run");
  const key = runs.has(fields.get("run")) ? fields.get("run") : worstKey(all("article")[0]);
  const [before, focused] = [String([view.key, view.chosen]), document.activeElement];
  if (key !== view.key) showRun(key);
  if (fields.has("draw") && isMeant) view.chosen = fields.getAll("draw");
  if (String([view.key, view.chosen]) !== before) drawCases();
  const zoomed = isMeant && /^(\d+)-(\d+)$/.exec(fields.get("zoom"))?.slice(1).map(Number);
  view.span =
    zoomed && zoomed[0] < zoomed[1]
      ? zoomed
      : fields.has("draw")
        ? [0, view.run.end || 1]
        : firstSpan(view.run);
  view.task = isMeant ? fields.get("task") : null;
  drawTimeline();
  const time = isMeant ? Number.parseFloat(fields.get("at")) : NaN;
  moveTo(
    Number.isFinite(time)
      ? time
      : (view.run.tasks.find((each) => each.id === view.task)?.moments[0].time ?? view.run.focus),
  );
  if (view.task !== null || Number.isFinite(time)) reveal();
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
}

function onTimelineKey(event) {
  if (event.key !== "Enter" || !event.target.dataset.task) return;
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
  history.replaceState(null, "", address({ at: null, task: null }));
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
// A link to the address that is already shown changes no hash.
addEventListener(
  "click",
  (event) => event.target.closest("a")?.getAttribute("href") === location.hash && followAddress(),
);
window.onhashchange = followAddress;
followAddress();
whenResized(() => {
  drawCases();
  drawTimeline();
  moveTo(view.time);
});
