// Chosen cases on the same axes: first what users saw, then why. A case is { key, name, colour, data }.

const MOST_FAULT_LANES = 6;

function commonSpan(cases) {
  return [0, Math.max(1, ...cases.map(({ data }) => data.end))];
}

// An injection names its cases unless all have it.
function faultLanes(cases) {
  const owners = new Map();
  const end = Math.max(...cases.map(({ data }) => data?.end ?? 0));
  for (const { name, data } of cases) {
    for (const each of data?.injections ?? []) {
      // One that lasts to the end is the same in runs that end at different times.
      const key = JSON.stringify([each[0], each[1], each[2] < data.end ? each[2] : end]);
      owners.set(key, [...(owners.get(key) ?? []), name]);
    }
  }
  const spans = [...owners].map(([key, names]) => {
    const [words, from, until] = JSON.parse(key);
    return [
      from,
      until,
      "injection",
      names.length < cases.length ? `${words} (${names.join(", ")})` : words,
    ];
  });
  if (spans.length <= MOST_FAULT_LANES) return spans.map((span) => ({ spans: [span] }));
  return [{ name: `${spans.length} faults`, spans }];
}

function outageLanes(cases, kind) {
  return cases
    .map(({ name, colour, data }) => ({
      spans: data.outages
        .filter(([of]) => of === kind)
        .map(([, from, until]) => [from, until, `outage c${colour % 8}`, `down: ${name}`]),
    }))
    .filter(({ spans }) => spans.length);
}

function limitsOf(cases, path) {
  const limits = cases.flatMap(({ data }) => data.limits[path] ?? []);
  return [...new Map(limits.map((each) => [String(each), each])).values()];
}

function kindCharts(kind, cases) {
  const loaded = cases.filter(({ data }) => data.requests[kind].count);
  const own = loaded.length ? loaded : cases;
  const form = own.every(({ data }) => data.requests[kind].rates) ? "rates" : "totals";
  const lines = (figure, suffix = "", dash) =>
    own.map(({ name, colour, data }) => ({
      name: name + suffix,
      colour,
      dash,
      points: data.requests[kind][form][figure],
      until: data.requests[kind][form].until,
    }));
  const span =
    form === "rates" ? [0, Math.max(...lines("good").map(({ until }) => until))] : commonSpan(own);
  const lanes = [...faultLanes(own), ...outageLanes(own, kind)];
  const good = { id: `${kind}: good`, span, lanes, format: "count" };
  const time = { id: `${kind}: time`, span, lanes, format: "duration", unit: "response time" };
  if (form === "totals") {
    const counts = own.map(
      ({ name, data }) =>
        `${name}: ${count(data.requests[kind].totals.good.at(-1)[1])} of ${count(data.requests[kind].count)}`,
    );
    return [
      {
        ...good,
        title: `${kind}: good answers so far`,
        unit: "answers",
        series: lines("good"),
        note: `${counts.join("; ")}.`,
      },
      {
        ...time,
        title: `${kind}: slowest answer so far`,
        series: lines("slowest"),
        limits: limitsOf(own, `requests.${kind}.response_ns.max`),
        note: "A request that was never answered is not drawn.",
      },
    ];
  }
  const alone = own.length === 1;
  return [
    {
      ...good,
      title: `${kind}: good answers, by when they were asked for`,
      unit: "requests a second",
      series: [...lines("good"), ...(alone ? lines("offered", ", offered", "1 3") : [])],
      note: "A backlog that is served in time still counts as good. A grey bar is an injection, and a coloured one an outage.",
    },
    {
      ...time,
      title: `${kind}: response time, p99`,
      series: [...lines("p99"), ...(alone ? lines("p50", ", p50", "1 3") : [])],
      limits: limitsOf(own, `requests.${kind}.response_ns.p99`),
      note: "A quick refusal is a short time. A line stops where too many had no answer when the run ended.",
    },
  ];
}

function answerCharts(cases) {
  const kinds = new Set(cases.flatMap(({ data }) => Object.keys(data.requests)));
  const bad = (kind) => Math.max(...cases.map(({ data }) => data.requests[kind]?.bad ?? 0));
  return [...kinds]
    .sort((a, b) => bad(b) - bad(a))
    .flatMap((kind) =>
      kindCharts(
        kind,
        cases.filter(({ data }) => Object.hasOwn(data.requests, kind)),
      ),
    );
}

const MEASURES = {
  queued: { unit: "tasks", figure: "peak_queued" },
  open: { unit: "breakers" },
  "cores in use": { unit: "cores" },
  "hit share": {
    unit: "share of lookups",
    format: "share",
    figure: "hit_share",
    note: "A lookup that waits for another's load counts as a miss.",
  },
  limit: { unit: "permits" },
  "half open": { unit: "breakers" },
  active: { unit: "workers or permits", figure: "peak_active" },
};

function causeChart(cases, of, what) {
  const { unit = "replicas", format = "count", figure, note = "" } = MEASURES[what] ?? {};
  const found = cases.map(({ data }) =>
    [...data.lines, ...data.ratios].find((line) => line[0] === of && line[1] === what),
  );
  const slot = Math.max(...found.map((line) => line?.[2] ?? 0));
  const isSum = cases.some(({ data }) => Object.hasOwn(data.fleets, of));
  // A line that is missing was flat, unless the run had more lines than the page keeps.
  const isFlat = (data) =>
    data.lines.length === data.lineCount &&
    !["limit", "hit share", "replicas serving"].includes(what);
  return {
    id: `${of}: ${what}`,
    title: `${of}: ${what}${isSum ? ", all replicas together" : ""}`,
    span:
      format === "share"
        ? [0, Math.max(1, ...found.map((line) => line?.[3].at(-1)[0] ?? 0))]
        : commonSpan(cases),
    format,
    unit,
    lanes: faultLanes(cases),
    limits: isSum ? [] : limitsOf(cases, `resources.${of}.${figure}`),
    series: cases.map(({ name, colour, data }, index) => ({
      name,
      colour,
      until: data.end,
      points: found[index]?.[3] ?? (isFlat(data) ? [[0, 0]] : []),
    })),
    note: slot ? `Thinned to the lowest, highest and last value of each ${duration(slot)}.` : note,
  };
}

function causeCharts(cases) {
  const order = (what) => Object.keys(MEASURES).indexOf(what);
  const measured = new Map(
    cases.flatMap(({ data }) =>
      [...data.lines, ...data.ratios]
        .filter(([, , , points]) => points.some(([, value]) => value))
        .map(([name, what]) => [`${name}: ${what}`, [name, what]]),
    ),
  );
  return [...measured.values()]
    .sort((a, b) => order(a[1]) - order(b[1]))
    .map(([of, what]) => causeChart(cases, of, what));
}

function stripCharts(one) {
  const lookOf = (state) => state.replace(" ", "-");
  return Object.entries(one.data.replicas).map(([service, { rows }]) => {
    const lanes = rows.flatMap(({ replica, lanes: own }) =>
      own.map(([of, spans]) => ({
        name: of ? `${of.trim()} of ${replica}` : `replica ${replica}`,
        spans: spans.map(([from, until, state]) => [from, until, lookOf(state), state]),
      })),
    );
    const states = new Set(lanes.flatMap(({ spans }) => spans.map((span) => span[3])));
    return {
      id: `${service}: replicas`,
      title: `${service}: each replica and its breakers, in ${one.name}`,
      span: commonSpan([one]),
      series: [],
      lanes: [...faultLanes([one]), ...lanes],
      states: [...states].map((state) => [lookOf(state), state]),
    };
  });
}

// A study's series name their case by its key. More than two bands would blend, so then only the
// case that is shown has one.
function studyCharts(charts, cases, shownKey) {
  return charts.flatMap((each) => {
    if (each.isFixed) return [{ ...each, isTall: charts.length === 1 }];
    const own = cases.flatMap(({ key, name, colour }) =>
      each.series
        .filter((line) => line.key === key)
        .map((line) => ({
          ...line,
          colour,
          name: line.isOld ? `${name}, old file` : name,
          dash: line.isOld ? "1 4" : undefined,
        })),
    );
    const series = own.map((line) => ({
      ...line,
      hasNoBand: own.length > 2 && (line.key !== shownKey || line.isOld),
    }));
    const lanes = each.labels ? [] : faultLanes(cases.filter(({ data }) => data));
    return series.length ? [{ ...each, lanes, series }] : [];
  });
}

function leftOut(cases) {
  const most = (measure) => Math.max(0, ...cases.map(({ data }) => measure(data)));
  return [
    [
      most((data) => data.kindCount - Object.keys(data.requests).length),
      "kinds of request that fared best",
    ],
    [most((data) => data.lineCount - data.lines.length), "lines with the lowest peaks"],
  ].map(([number, what]) =>
    number ? html("p", { class: "faint" }, `The ${count(number)} ${what} are not drawn.`) : "",
  );
}
