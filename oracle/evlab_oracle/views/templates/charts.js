// One chart: lanes of spans over lines on shared axes, with limits, and the values at one place.

const DASHES = ["", "7 3", "2 2", "9 3 2 3"];
const PLOT_HEIGHT = 128;
const TALL_PLOT_HEIGHT = 260;

function chartWidth(holder) {
  const width = widthOf(holder);
  return width >= 900 ? Math.floor((width - 24) / 2) : width;
}

function pointAt(points, at) {
  return points.findLast(([x]) => x <= at);
}

// The corners of a line, in stretches without a gap. A step holds until the next point.
function stretches({ points, until, joined }, [from, to]) {
  const runs = [[]];
  points.forEach(([x, ...values], index) => {
    const next = joined ? x : (points[index + 1]?.[0] ?? until);
    if (values[0] === null || joined === "not") runs.push([]);
    if (values[0] !== null && next >= from && x <= to)
      runs.at(-1).push([x, ...values], [next, ...values]);
  });
  return runs.filter((run) => run.length);
}

// No two of the first 32 look alike.
function stroke({ colour, dash }) {
  const own = DASHES[(colour + Math.floor(colour / 8)) % 4];
  return { class: `curve c${colour % 8}`, "stroke-dasharray": dash ?? own };
}

function drawnLine(each, runs, x, y) {
  const colour = `c${each.colour % 8}`;
  const path = (run, column) =>
    run.map((point) => `${x(point[0]).toFixed(1)},${y(point[column]).toFixed(1)}`).join(" ");
  const mark = ([at, value]) =>
    each.failing.includes(at)
      ? svg("path", { class: `curve ${colour}`, d: `M${x(at) - 4} ${y(value) - 4}l8 8m0 -8l-8 8` })
      : svg("circle", { class: `dot ${colour}`, cx: x(at), cy: y(value), r: 3 });
  return runs.map((run) => [
    run[0].length > 2 && !each.hasNoBand
      ? svg("polygon", {
          class: `band ${colour}`,
          points: `${path(run, 2)} ${path(run.toReversed(), 3)}`,
        })
      : "",
    svg("polyline", { ...stroke(each), points: path(run, 1) }),
    each.failing ? run.filter((_, index) => index % 2).map(mark) : "",
  ]);
}

// A point is [x, y], or [x, median, least, most]. A limit is [words, y].
function plot({ span, series, format, unit, limits = [] }, x, [top, bottom], [left, right]) {
  const show = FORMATS[format];
  const lines = series.map((each) => stretches(each, span));
  const values = [...lines.flat(2).flatMap(([, ...own]) => own), ...limits.map(([, at]) => at)];
  const highest = values.reduce((a, b) => Math.max(a, b), 0) || 1;
  const step = roundStep(highest, 4, values.every(Number.isInteger) && format !== "share" ? 1 : 0);
  const most = Math.ceil(highest / step - 1e-9) * step;
  const y = scale([0, most], bottom, top);
  const across = (at, look) =>
    svg("line", { class: look, x1: left, x2: right, y1: y(at), y2: y(at) });
  return [
    svg(
      "text",
      { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" },
      unit,
    ),
    ticks([0, most], step).map((tick) => [
      across(tick, "grid"),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, show(tick)),
    ]),
    lines.map((runs, index) => drawnLine(series[index], runs, x, y)),
    limits.map(([words, at]) => [
      across(at, "limit"),
      svg(
        "text",
        { class: "in-span", x: right, y: y(at) - 3, "text-anchor": "end" },
        `expected ${words} ${show(at)}`,
      ),
    ]),
  ];
}

function valueText({ points, until }, at, show) {
  const [, value = null, least, most] = (at <= (until ?? at) && pointAt(points, at)) || [];
  if (value === null) return " -";
  return ` ${show(value)}${least < most ? ` (${show(least)} to ${show(most)})` : ""}`;
}

// The values follow a mouse, a finger or the arrow keys.
function makeReadable(figure, { span, series, format, lanes = [], labels, at }, x) {
  const picture = figure.querySelector(".chart");
  const stops =
    labels?.map(([place]) => place) ??
    Array.from({ length: 101 }, (_, index) => span[0] + ((span[1] - span[0]) * index) / 100);
  const nearest = (place) =>
    stops.reduce((a, b) => (Math.abs(b - place) < Math.abs(a - place) ? b : a));
  let shown = span[0];
  const read = (place) => {
    shown = place;
    filled(picture.querySelector(".pointer"), { x1: x(place), x2: x(place) }, []);
    const states = lanes.flatMap(({ name, spans }) =>
      spans
        .filter(([from, until, look]) => from <= place && place < until && look !== "serving")
        .map((each) => `; ${name ? `${name} ` : ""}${each[3]}`),
    );
    const where = labels?.find(([each]) => each === place)[1] ?? duration(place);
    figure.querySelector(".where").textContent = `at ${where}${states.join("")}`;
    all(".legend b", figure).forEach((node, index) => {
      node.textContent = valueText(series[index], place, FORMATS[format]);
    });
  };
  picture.onpointermove = picture.onpointerdown = (event) => {
    const place = scale(
      [x(span[0]), x(span[1])],
      ...span,
    )(event.clientX - picture.getBoundingClientRect().left);
    read(labels ? nearest(place) : place);
  };
  picture.onkeydown = (event) => {
    const steps = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!steps) return;
    event.preventDefault();
    read(stops[Math.min(stops.length - 1, Math.max(0, stops.indexOf(nearest(shown)) + steps))]);
  };
  if (at !== undefined) read(at);
}

function chart(data, width) {
  const { title, span, series, lanes = [], labels, xName = "time", note } = data;
  const longest = Math.max(0, ...lanes.map(({ name }) => name?.length ?? 0));
  const sides = [Math.min(width * 0.4, Math.max(70, longest * LETTER + 12)), width - RIGHT];
  const x = scale(span, sides[0] + (labels ? 12 : 0), sides[1] - (labels ? 12 : 0));
  const top = lanes.length * LANE + (series.length ? 14 : 2);
  const bottom = top + (series.length ? (data.isTall ? TALL_PLOT_HEIGHT : PLOT_HEIGHT) : 0);
  const picture = svg(
    "svg",
    {
      class: "chart",
      width,
      height: bottom + 34,
      role: "img",
      tabindex: 0,
      "aria-label": `${title}. The arrow keys read its values.`,
    },
    xAxis(span, x, [0, bottom], [bottom + 15], labels),
    svg("text", { x: (sides[0] + sides[1]) / 2, y: bottom + 30, "text-anchor": "middle" }, xName),
    lanes.map((each, row) => lane(each, x, row * LANE, sides)),
    series.length ? plot(data, x, [top, bottom], sides) : "",
    svg("line", { class: "pointer", y2: bottom, x1: -1, x2: -1 }),
  );
  const keys = series.map((each) =>
    html(
      "span",
      { class: "key legend" },
      svg("svg", { viewBox: "0 0 22 12" }, svg("path", { ...stroke(each), d: "M0 7H22" })),
      each.name,
      html("b", {}),
    ),
  );
  const states = (data.states ?? []).map(([look, words]) =>
    html(
      "span",
      { class: "key legend" },
      svg(
        "svg",
        { viewBox: "0 0 22 12" },
        svg("rect", { class: `span ${look}`, width: 22, height: 12 }),
      ),
      words,
    ),
  );
  const figure = html(
    "figure",
    {},
    html("h3", {}, title, saveButton(title)),
    picture,
    html(
      "figcaption",
      {},
      html("span", { "aria-live": "polite" }, keys, states, html("b", { class: "key where" })),
      note ? html("p", { class: "faint" }, note) : "",
    ),
  );
  makeReadable(figure, data, x);
  figure.redraw = (other) => chart(data, other);
  return figure;
}
