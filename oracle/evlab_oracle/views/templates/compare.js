// Chosen cases on the same axes: first what users saw, then why. A case is { name, colour, data }.

const SHADES =
  "Grey is an injection. A bar on top, over a tint, is an outage of the case in that colour.";

function commonSpan(cases) {
  return [0, Math.max(1, ...cases.map(({ data }) => data.end))];
}

function shadesOf(cases, kind) {
  const injections = new Map(
    cases.flatMap(({ data }) => data.injections).map((each) => [String(each), each]),
  );
  const outages = cases.flatMap(({ name, colour, data }) =>
    data.outages
      .filter(([of]) => of === kind)
      .flatMap(([, from, until]) =>
        ["outage", "tint"].map((look) => [
          look,
          `${name}: outage from ${duration(from)} to ${duration(until)}`,
          from,
          until,
          colour,
        ]),
      ),
  );
  return [...[...injections.values()].map((each) => ["injection", ...each]), ...outages];
}

function answerCharts(cases) {
  const kinds = new Set(cases.flatMap(({ data }) => Object.keys(data.requests)));
  const bad = (kind) => Math.max(...cases.map(({ data }) => data.requests[kind]?.bad ?? 0));
  return [...kinds]
    .sort((a, b) => bad(b) - bad(a))
    .flatMap((kind) => {
      const own = cases.filter(({ data }) => Object.hasOwn(data.requests, kind));
      const form = own.every(({ data }) => data.requests[kind].rates) ? "rates" : "totals";
      const lines = (figure, suffix = "", dash) =>
        own.map(({ name, colour, data }) => ({
          name: name + suffix,
          colour,
          dash,
          points: data.requests[kind][form][figure],
          until: data.requests[kind][form].until,
        }));
      const shades = shadesOf(own, kind);
      if (form === "totals") {
        const note = own.map(
          ({ name, data }) =>
            `${name}: ${count(data.requests[kind].totals.good.at(-1)[1])} of ${count(data.requests[kind].count)}`,
        );
        const span = commonSpan(own);
        return [
          {
            title: `${kind}: good answers so far`,
            span,
            shades,
            format: "count",
            series: lines("good"),
            note: `${note.join("; ")}.`,
          },
          {
            title: `${kind}: slowest answer so far`,
            span,
            shades,
            format: "duration",
            series: lines("slowest"),
            note: "A request that was never answered is not drawn.",
          },
        ];
      }
      const span = [0, Math.max(...lines("good").map(({ until }) => until))];
      const alone = own.length === 1;
      return [
        {
          title: `${kind}: good answers a second`,
          span,
          shades,
          format: "count",
          series: [...lines("good"), ...(alone ? lines("offered", ", offered", "1 3") : [])],
          note: `By the time of arrival. ${shades.length ? SHADES : ""}`,
        },
        {
          title: `${kind}: response time, p99`,
          span,
          shades,
          format: "duration",
          series: [...lines("p99"), ...(alone ? lines("p50", ", p50", "1 3") : [])],
          note: "Of all requests, failed ones too: a quick refusal is a short time.",
        },
      ];
    });
}

function causeCharts(cases) {
  const order = (what) => ["queued", "open", "limit"].indexOf(what) >>> 0;
  const measured = new Map(
    cases.flatMap(({ data }) =>
      data.lines
        .filter(([, , , points]) => points.some(([, value]) => value))
        .map(([name, what]) => [
          `${name}: ${what}${Object.hasOwn(data.fleets, name) ? ", all replicas together" : ""}`,
          [name, what],
        ]),
    ),
  );
  return [...measured]
    .sort(([, a], [, b]) => order(a[1]) - order(b[1]))
    .map(([title, [of, what]]) => {
      const found = cases.map(({ data }) =>
        data.lines.find((line) => line[0] === of && line[1] === what),
      );
      const slot = Math.max(...found.map((line) => line?.[2] ?? 0));
      // A line that is missing was flat, unless the run had more lines than the page keeps.
      const series = cases.map(({ name, colour, data }, index) => ({
        name,
        colour,
        until: data.end,
        points:
          found[index]?.[3] ??
          (data.lines.length < data.lineCount || what === "limit" ? [] : [[0, 0]]),
      }));
      return {
        title,
        span: commonSpan(cases),
        format: "count",
        shades: shadesOf(cases),
        series,
        note: slot
          ? `Thinned to the lowest, highest and last value of each ${duration(slot)}.`
          : "",
      };
    });
}
