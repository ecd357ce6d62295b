// The page's state lives in the address (#run=...&draw=...&at=...&chart=...&task=...&zoom=...), so every view has a link.

const view = {
  key: null,
  run: null,
  article: null,
  chosen: [],
  span: [0, 1],
  time: 0,
  chart: null,
  task: null,
  timeline: null,
};

function withTicks(fields) {
  const pairs = Object.entries(fields).filter(([, value]) => value !== null);
  const ticks = (view.chosen.length ? view.chosen : [""]).map((key) => ["draw", key]);
  return `#${new URLSearchParams([...pairs, ...ticks])}`;
}

function address(changes) {
  if (!view.run) return withTicks({ run: view.key });
  const zoom = view.span.join("-");
  return withTicks({ run: view.key, at: view.time, task: view.task, zoom, ...changes });
}

// A link that the page came with keeps the ticks, and ticks its own case.
function withTodaysTicks(href) {
  const fields = new URLSearchParams(href.slice(1));
  if (fields.has("draw")) return href;
  for (const key of new Set([...view.chosen, fields.get("run")])) fields.append("draw", key);
  return `#${fields}`;
}
