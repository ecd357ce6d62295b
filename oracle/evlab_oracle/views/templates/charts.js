// One chart: lines on shared axes, with bands, shaded spans and the values under the pointer.

const LEFT = 56;
const RIGHT = 22;
const DASHES = ["", "7 3", "2 2", "9 3 2 3"];

function chartWidth(holder) {
  const width = widthOf(holder);
  return width >= 900 ? Math.floor((width - 24) / 2) : width;
}

function scale([from, to], low, high) {
  return (value) =>
    low + (high - low) * Math.min(1, Math.max(0, (value - from) / (to - from || 1)));
}

function roundStep(range, most, least) {
  const power = 10 ** Math.floor(Math.log10(range / most || 1));
  return Math.max(
    least,
    [1, 2, 5, 10].map((each) => each * power).find((each) => range / each <= most),
  );
}

function ticks([from, to], step) {
  const first = Math.ceil(from / step);
  return Array.from(
    { length: Math.min(20, Math.floor(to / step + 1e-9) - first + 1) },
    (_, index) => (first + index) * step,
  );
}

function xAxis(span, x, width, height, format, marks) {
  const room = Math.max(2, Math.floor(width / 90));
  const chosen =
    marks?.filter((_, index) => index % Math.ceil(marks.length / room) === 0) ??
    ticks(span, roundStep(span[1] - span[0], room, format === duration ? 1 : 0));
  return chosen.map((tick) => [
    svg("line", { class: "grid", x1: x(tick), x2: x(tick), y2: height }),
    svg("text", { x: x(tick), y: height + 15, "text-anchor": "middle" }, format(tick)),
  ]);
}

function pointAt(points, at) {
  return points.findLast(([x]) => x <= at);
}

// The corners of a line, in stretches without a gap. A step holds until the next point.
function stretches({ points, until, slopes }, [from, to]) {
  const runs = [[]];
  points.forEach(([x, ...values], index) => {
    const next = slopes ? x : (points[index + 1]?.[0] ?? until);
    if (values[0] === null) runs.push([]);
    else if (next >= from && x <= to) runs.at(-1).push([x, ...values], [next, ...values]);
  });
  return runs.filter((run) => run.length);
}

function stroke({ colour, dash }) {
  return { class: `curve c${colour % 8}`, "stroke-dasharray": dash ?? DASHES[colour % 4] };
}

// A point is [x, y], or [x, median, least, most]. A shade is [class, label, from, until, colour].
function chart(
  { title, span, series, format, xFormat = "duration", labels, shades = [], note },
  width,
) {
  const [height, show] = [150, FORMATS[format]];
  const showX = labels ? (at) => labels.find(([x]) => x === at)[1] : FORMATS[xFormat];
  const lines = series.map((each) => stretches(each, span));
  const highest = lines.flat(2).reduce((most, [, ...values]) => Math.max(most, ...values), 0);
  const whole = lines.flat(2).every(([, value]) => Number.isInteger(value)) && format !== "share";
  const step = roundStep(highest || 1, 4, whole ? 1 : 0);
  const top = Math.ceil((highest || 1) / step) * step;
  const [x, y] = [scale(span, LEFT, width - RIGHT), scale([0, top], height, 22)];
  const path = (run, column) =>
    run.map((point) => `${x(point[0]).toFixed(1)},${y(point[column]).toFixed(1)}`).join(" ");
  const picture = svg(
    "svg",
    { class: "chart", width, height: height + 20, role: "img", "aria-label": title },
    shades.map(([look, label, from, until, colour]) =>
      svg(
        "rect",
        {
          class: `${look} c${colour % 8}`,
          x: x(from),
          width: Math.max(2, x(until) - x(from)),
          ...(look === "outage"
            ? { y: (colour % 6) * 3, height: 3 }
            : { y: 22, height: height - 22 }),
        },
        svg("title", {}, label),
      ),
    ),
    xAxis(
      span,
      x,
      width,
      height,
      showX,
      labels?.map(([at]) => at),
    ),
    ticks([0, top], step).map((tick) => [
      svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
      svg("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, show(tick)),
    ]),
    lines.map((runs, index) =>
      runs
        .filter((run) => run[0].length > 2)
        .map((run) =>
          svg("polygon", {
            class: `band c${series[index].colour % 8}`,
            points: `${path(run, 2)} ${path(run.toReversed(), 3)}`,
          }),
        ),
    ),
    lines.map((runs, index) =>
      runs.map((run) => svg("polyline", { ...stroke(series[index]), points: path(run, 1) })),
    ),
    svg("line", { class: "pointer", y1: 22, y2: height, x1: -1, x2: -1 }),
  );
  const values = series.map(() => html("b", {}));
  const where = html("b", {});
  picture.onpointermove = (event) => {
    const share = scale(
      [LEFT, width - RIGHT],
      0,
      1,
    )(event.clientX - picture.getBoundingClientRect().left);
    const near = span[0] + share * (span[1] - span[0]);
    const at =
      labels
        ?.map(([each]) => each)
        .reduce((a, b) => (Math.abs(b - near) < Math.abs(a - near) ? b : a)) ?? near;
    filled(picture.querySelector(".pointer"), { x1: x(at), x2: x(at) }, []);
    where.textContent = `at ${showX(at)}`;
    series.forEach(({ points, until }, index) => {
      const [, value = null, least, most] = (at <= (until ?? at) && pointAt(points, at)) || [];
      values[index].textContent =
        value === null
          ? " -"
          : ` ${show(value)}${least < most ? ` (${show(least)} to ${show(most)})` : ""}`;
    });
  };
  const keys = series.map((each, index) =>
    html(
      "span",
      { class: "key" },
      svg("svg", { viewBox: "0 0 22 12" }, svg("path", { ...stroke(each), d: "M0 7H22" })),
      each.name,
      values[index],
    ),
  );
  return html(
    "figure",
    {},
    html("h3", {}, title),
    picture,
    html(
      "figcaption",
      {},
      keys,
      html("span", { class: "key" }, where),
      note ? html("p", { class: "faint" }, note) : "",
    ),
  );
}
