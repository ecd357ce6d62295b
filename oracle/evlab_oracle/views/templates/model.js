// One run's tasks (views/thinning.py), and what can be read from them.

function unpack(data) {
  const tasks = data.tasks.map(([id, kind, parent, unwantedFrom, moments, holds]) => ({
    id,
    kind,
    parent,
    holds,
    unwantedFrom: unwantedFrom ?? Infinity,
    stolenAt: moments.find(([, , activity]) =>
      data.activities[activity][2].includes("stolen"),
    )?.[0],
    moments: moments.map(([time, line, activity, thread], index) => {
      const [state, doing, note, resource] = data.activities[activity];
      return {
        time,
        line,
        thread,
        state,
        doing,
        note,
        resource,
        until: moments[index + 1]?.[0] ?? data.end,
      };
    }),
  }));
  const times = new Set(tasks.flatMap((task) => task.moments.map((moment) => moment.time)));
  return { ...data, tasks, times: [...times].sort((a, b) => a - b) };
}

function threadName(run, thread) {
  return thread.startsWith("unnamed") ? "unnamed" : `${run.pools[thread] ?? "thread"} ${thread}`;
}

function isWhole(run, time) {
  return run.whole.some(([from, until]) => from <= time && time < until);
}

// The spans in which some live task is not on the page.
function unkeptSpans(run) {
  const edges = [0, ...run.whole.flat(), Infinity].map((edge) => Math.min(edge, run.end));
  return edges.flatMap((edge, index) =>
    index % 2 === 0 && edges[index + 1] > edge ? [[edge, edges[index + 1]]] : [],
  );
}

// The least and the most that a line can have been at a moment. They differ only where it was thinned.
function rangeAt(run, name, what, time) {
  const found = run.lines.find((line) => line[0] === name && line[1] === what);
  const [slot, points] = found ? found.slice(2) : [0, []];
  const from = slot ? time - (time % slot) : time + 1;
  const within = slot ? points.filter(([at]) => at >= from && at < from + slot) : [];
  const values = [pointAt(points, from - 1)?.[1] ?? 0, ...within.map(([, value]) => value)];
  return within.at(-1)?.[0] <= time
    ? [values.at(-1), values.at(-1)]
    : [Math.min(...values), Math.max(...values)];
}

// The stretches of each thread within a span of time. Work that nobody wants is "wasted".
function stretchesByThread(run, [from, to]) {
  const threads = new Map();
  for (const task of run.tasks) {
    for (const { time, until, thread, state, doing } of task.moments) {
      if (thread === null || state === "beneath" || until <= from || time >= to) continue;
      const turn = Math.min(Math.max(task.unwantedFrom, time), until);
      for (const [begin, end, look] of [
        [time, turn, state],
        [turn, until, "wasted"],
      ]) {
        if (end <= begin || end <= from || begin >= to) continue;
        if (!threads.has(thread)) threads.set(thread, []);
        threads
          .get(thread)
          .push({ task, begin, end, look, doing, stolen: begin === task.stolenAt });
      }
    }
  }
  const order = (thread) => (thread in run.pools ? `0 ${run.pools[thread]}` : "1");
  return [...threads].sort(([a], [b]) => order(a).localeCompare(order(b)) || a - b);
}

// Who holds each resource at a moment and who is queued on it, like tasks together.
function occupants(run, time) {
  const places = new Map();
  const add = (copy, text, task) => {
    const place = copy?.split("@")[0] ?? null;
    const groups = places.get(place) ?? places.set(place, new Map()).get(place);
    const label = `${task.kind}: ${text.replace(/@\d+"/g, '"')}`;
    (groups.get(label) ?? groups.set(label, []).get(label)).push(task);
  };
  for (const task of run.tasks) {
    const now = task.moments.findLast((moment) => moment.time <= time);
    if (!now) continue;
    for (const [semaphore, begin, end] of task.holds) {
      if (begin <= time && time < (end ?? Infinity)) add(semaphore, "holds a permit", task);
    }
    if (now.state === "ended" || now.doing.startsWith("does more")) continue;
    const doing = now.doing + (task.unwantedFrom <= time ? ", wanted by nobody" : "");
    const pool = run.pools[now.thread];
    if (now.resource) add(now.resource, doing, task);
    if (pool || !now.resource) add(pool ?? null, doing, task);
  }
  return places;
}
