// The page's state lives in the address (#run=...&at=...&task=...), so every view has a link.

const MOST_LINKED = 6;
const runs = new Map(Object.entries(JSON.parse(document.getElementById("data").textContent)));
const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const view = { key: null, run: null, span: [0, 1], time: 0, task: null };

function address(changes) {
  const fields = { run: view.key, at: view.time, task: view.task, ...changes };
  return "#" + new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== null));
}

function taskLink(id) {
  return html("a", { href: address({ task: id }) }, `#${id}`);
}

function showRun(key) {
  const run = unpack(runs.get(key));
  Object.assign(view, { key, run, span: [0, run.end || 1] });
  const section = all("section[data-run]").find((each) => each.dataset.run === key);
  const article = section.parentElement;
  for (const each of all("[data-run]")) each.hidden = each.dataset.run !== key;
  for (const each of all("[data-experiment]")) each.hidden = each.dataset.experiment !== article.dataset.experiment;
  for (const each of all("a[data-key]")) each.ariaCurrent = each.dataset.key === key ? "page" : null;
  const column = all("section", article).indexOf(section) + 1;
  for (const cell of all("th, td", article)) cell.classList.toggle("chosen", cell.cellIndex === column);
  byId("scenario").selectedIndex = all("article").indexOf(article);
  byId("replay").hidden = false;
  byId("replay-title").textContent = `Over time: ${section.querySelector("h1 span").textContent}`;
  byId("thinned").textContent = thinning(run);
  document.title = `${key} · evlab`;
  drawCharts();
}

function thinning({ slot, tasks, taskCount, resources, resourceCount, focus }) {
  const notes = [
    slot && `Curves keep the lowest, highest and last value of each ${duration(slot)}, so peaks survive.`,
    tasks.length < taskCount &&
      `Threads and task lists show the ${count(tasks.length)} of ${count(taskCount)} tasks nearest to ${duration(focus)}.`,
    resources.length < resourceCount && `The ${resources.length} resources with the longest queues are drawn.`,
  ].filter(Boolean);
  return notes.length ? `This large run is thinned. ${notes.join(" ")}` : "";
}

function drawCharts() {
  byId("curves").replaceChildren(...curves(view.run, view.span));
  byId("timeline").replaceChildren(...timeline(view.run, view.span));
  byId("zoom-out").disabled = view.span[1] - view.span[0] >= view.run.end;
}

function groupList(groups = new Map()) {
  return html("ul", {}, [...groups].slice(0, 12).map(([label, tasks]) =>
    html("li", {}, `${count(tasks.length)} × ${label} `,
      tasks.slice(0, MOST_LINKED).map((task) => [taskLink(task.id), " "]),
      tasks.length > MOST_LINKED ? "…" : "")));
}

function showMoment() {
  const { run, span, time } = view;
  const x = xOf(span, time);
  for (const cursor of all(".cursor")) filled(cursor, { x1: x, x2: x }, []);
  byId("now").textContent = duration(time);
  byId("scrubber").ariaValueText = duration(time);
  const places = occupants(run, time);
  const parts = run.resources.map(({ name, active, queued, age, thinned }) => {
    const waiting = stepAt(queued, time);
    const oldest = waiting ? `, the oldest for ${duration(slopeAt(age, time))}` : "";
    const figures = `${thinned ? "about " : ""}${count(stepAt(active, time))} active, ${count(waiting)} queued${oldest}`;
    return [html("h3", {}, name, html("span", { class: "key" }, figures)), groupList(places.get(name))];
  });
  if (places.has(null)) parts.push([html("h3", {}, "Outside the pools"), groupList(places.get(null))]);
  byId("moment").replaceChildren(...parts.flat());
}

function transition({ time, until, line, state, doing, note, thread }) {
  const lasts = state !== "ended" && (until > time || !note);
  const where = ["starts", "resumes"].includes(note) ? ` on ${threadName(view.run, thread)}` : "";
  const words = [note && note + where, lasts && `${doing} for ${duration(until - time)}`];
  return html("tr", {},
    html("td", {}, html("a", { href: address({ at: time }) }, duration(time))),
    html("td", {}, words.filter(Boolean).join(", ")),
    html("td", { class: "faint" }, `line ${line}`));
}

function showTask() {
  const task = view.run.tasks.find((each) => each.id === view.task);
  byId("task-id").value = view.task ?? "";
  for (const bar of all("[data-task]")) bar.classList.toggle("picked", bar.dataset.task === view.task);
  if (!task) {
    const hint = view.task ? "That task is not on this page; try evlab-oracle explain --task." : "Click a bar or a task's number to see its transitions.";
    byId("task").replaceChildren(html("p", { class: "faint" }, hint));
    return;
  }
  const origin = task.parent === null ? [] : [", forked by ", taskLink(task.parent)];
  byId("task").replaceChildren(
    html("p", {}, html("b", {}, `${task.kind} #${task.id}`), origin),
    html("table", {}, task.moments.map(transition)));
}

// Keeps the moment in view, in a span of the given length.
function zoom(length) {
  const whole = view.run.end || 1;
  const kept = Math.min(whole, Math.max(1000, Math.ceil(length)));
  const from = Math.round(Math.min(Math.max(0, view.time - kept / 2), whole - kept));
  view.span = [from, from + kept];
  drawCharts();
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

function settle(time) {
  moveTo(time);
  history.replaceState(null, "", address({}));
}

function followAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const key = runs.has(fields.get("run")) ? fields.get("run") : runs.keys().next().value;
  if (key !== view.key) showRun(key);
  view.task = fields.get("task");
  const time = Number.parseFloat(fields.get("at"));
  moveTo(Number.isFinite(time) ? time : view.run.focus);
  if (fields.has("at") !== fields.has("task") && byId("replay").getBoundingClientRect().top > innerHeight / 2) {
    byId("replay").scrollIntoView();
  }
}

function onChartClick(event) {
  const box = event.target.closest(".chart")?.getBoundingClientRect();
  if (!box) return;
  view.task = event.target.dataset.task ?? view.task;
  settle(timeAt((((event.clientX - box.left) * WIDTH) / box.width - LEFT) / (RIGHT - LEFT)));
}

function onZoom(factor) {
  zoom((view.span[1] - view.span[0]) * factor);
  moveTo(view.time);
}

byId("scenario").onchange = (event) => (location.hash = new URLSearchParams({ run: event.target.value }));
byId("scrubber").oninput = (event) => moveTo(timeAt(event.target.value / 1000));
byId("scrubber").onchange = () => settle(view.time);
byId("earlier").onclick = () => settle(view.run.times.findLast((time) => time < view.time) ?? 0);
byId("later").onclick = () => settle(view.run.times.find((time) => time > view.time) ?? view.run.end);
byId("zoom-in").onclick = () => onZoom(1 / 4);
byId("zoom-out").onclick = () => onZoom(4);
byId("task-id").onchange = (event) => (location.hash = address({ task: event.target.value.replace(/\D/g, "") || null }));
byId("columns").onclick = onChartClick;
window.onhashchange = followAddress;
followAddress();
