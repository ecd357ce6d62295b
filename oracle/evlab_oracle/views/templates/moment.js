// Beside the timeline: who is where at one moment, and one task's story.

const MOST_LINKED = 6;

function taskLink(id) {
  return html("a", { href: address({ task: id }) }, `#${id}`);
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
  byId("now").textContent = byId("scrubber").ariaValueText = duration(
    time,
    (view.span[1] - view.span[0]) / 100,
  );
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
      ? "That task is not on this page; try evlab explain --task."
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
