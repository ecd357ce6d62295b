// The address holds the whole view and nothing else: #run=...&draw=...&fault=..., and once the reader
// has chosen a moment, at=...&chart=...&task=...&zoom=... With place=top it opens at the top even so.

const view = {
  key: null,
  run: null,
  article: null,
  chosen: [],
  fault: null,
  hasMoment: false,
  span: [0, 1],
  time: 0,
  chart: null,
  task: null,
  timeline: null,
};

function address(changes) {
  const hasMoment = view.run && (view.hasMoment || "at" in changes || "task" in changes);
  const moment = hasMoment ? { at: view.time, task: view.task, zoom: view.span.join("-") } : {};
  const fields = { run: view.key, fault: view.fault, ...moment, ...changes };
  const pairs = Object.entries(fields).filter(([, value]) => value !== null);
  const ticks = (view.chosen.length ? view.chosen : [""]).map((key) => ["draw", key]);
  return `#${new URLSearchParams([...pairs, ...ticks])}`;
}

// A link that the page came with keeps the ticks, and ticks its own case.
function giveLinksTheTicks() {
  for (const link of all('a[href^="#"]').filter((each) => !each.closest("aside"))) {
    link.asWritten ??= link.getAttribute("href");
    const fields = new URLSearchParams(link.asWritten.slice(1));
    for (const key of new Set([...view.chosen, fields.get("run")])) fields.append("draw", key);
    link.setAttribute("href", `#${fields}`);
  }
}
