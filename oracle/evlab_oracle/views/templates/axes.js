// Scales, ticks, and the lanes of labelled spans above a chart.

const RIGHT = 22;
const LETTER = 6.6;
const LANE = 16;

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

function shortened(text, pixels) {
  const most = Math.floor(pixels / LETTER);
  return text.length <= most ? text : `${text.slice(0, Math.max(0, most - 6))}…${text.slice(-5)}`;
}

// Grid lines from `top` to `bottom`, with their labels at each of `heights`.
function xAxis(span, x, [top, bottom], heights, labels) {
  const room = Math.max(2, Math.floor((x(span[1]) - x(span[0])) / 90));
  const step = roundStep(span[1] - span[0], room, 1);
  let reached = -Infinity;
  const chosen =
    labels?.filter(([at, text]) => {
      const half = (Math.min(text.length, 14) * LETTER) / 2;
      const fits = x(at) - half > reached + 6;
      reached = fits ? x(at) + half : reached;
      return fits;
    }) ?? ticks(span, step).map((tick) => [tick, duration(tick, step)]);
  return chosen.map(([at, text]) => [
    svg("line", { class: "grid", x1: x(at), x2: x(at), y1: top, y2: bottom }),
    heights.map((y) =>
      svg("text", { x: x(at), y, "text-anchor": "middle" }, shortened(text, 14 * LETTER)),
    ),
  ]);
}

// A lane is { name, spans }, and a span [from, until, class, words]. Its words stand in it or after it.
function lane({ name, spans }, x, top, [left, right]) {
  return [
    name
      ? svg("text", { x: left - 6, y: top + 11, "text-anchor": "end" }, shortened(name, left - 8))
      : "",
    spans.map(([from, until, look, words]) => {
      const box = {
        x: x(from),
        y: top + 1,
        width: Math.max(2, x(until) - x(from)),
        height: LANE - 3,
      };
      const title = svg("title", {}, `${words}, ${duration(from)} to ${duration(until)}`);
      return svg("rect", { class: `span ${look}`, ...box }, title);
    }),
    spans.map(([from, until, , words]) => {
      const length = words.length * LETTER;
      if (spans.length > 1 && length > x(until) - x(from)) return "";
      const at = Math.max(left, Math.min(x(from) + 4, right - length));
      return svg("text", { class: "in-span", x: at, y: top + 11 }, shortened(words, right - at));
    }),
  ];
}
