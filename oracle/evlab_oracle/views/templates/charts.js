// Drawing. All text goes in as text nodes, never as markup.

const WIDTH = 860;
const LEFT = 84;
const RIGHT = WIDTH - 24;
const MOST_THREADS = 120;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(2)) node.append(child);
  return node;
}

function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS(document.querySelector("svg").namespaceURI, tag), attributes, children);
}

function xOf([from, to], time) {
  return LEFT + (RIGHT - LEFT) * Math.min(1, Math.max(0, (time - from) / (to - from)));
}

function frame(span, height, label, ...content) {
  const [from, to] = span;
  const power = 10 ** Math.floor(Math.log10(Math.max(1, (to - from) / 8)));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => (to - from) / each <= 8);
  const axis = [];
  for (let tick = Math.ceil(from / step); tick * step <= to && axis.length < 20; tick++) {
    const x = xOf(span, tick * step);
    axis.push(svg("line", { class: "grid", x1: x, x2: x, y2: height }));
    axis.push(svg("text", { x, y: height + 13, "text-anchor": "middle" }, duration(tick * step)));
  }
  const attributes = { class: "chart", viewBox: `0 0 ${WIDTH} ${height + 18}`, role: "img", "aria-label": label };
  return svg("svg", attributes, axis, content, svg("line", { class: "cursor", y2: height }));
}

// `series` maps one or two names to points; the second is dashed.
function curveChart(span, title, series, { steps, format }) {
  const height = steps ? 72 : 48;
  const valueAt = steps ? stepAt : slopeAt;
  const lines = Object.values(series).map((points) => [
    [span[0], valueAt(points, span[0])],
    ...points.filter(([time]) => time >= span[0] && time <= span[1]),
    [span[1], valueAt(points, span[1])],
  ]);
  const peaks = lines.map(peak);
  const top = Math.max(...peaks) || 1;
  const look = (index) => (index ? "curve second" : "curve");
  const paths = lines.map((points, index) => {
    const moves = points.map(([time, value], at) => {
      const [x, y] = [xOf(span, time).toFixed(1), (height - ((height - 8) * value) / top).toFixed(1)];
      return at === 0 ? `M${x} ${y}` : steps ? `H${x}V${y}` : `L${x} ${y}`;
    });
    return svg("path", { class: look(index), d: moves.join("") });
  });
  const keys = Object.keys(series).map((name, index) =>
    html("span", { class: "key" },
      svg("svg", { viewBox: "0 0 22 12" }, svg("path", { class: look(index), d: "M0 7H22" })),
      `${name}, peak ${format(peaks[index])}`));
  const scale = [[12, format(top)], [height, "0"]].map(([y, text]) =>
    svg("text", { x: LEFT - 6, y, "text-anchor": "end" }, text));
  return [html("h3", {}, title, keys), frame(span, height, `${title}: ${Object.keys(series)}`, scale, paths)];
}

function curves(run, span) {
  const counts = { steps: true, format: count };
  const { completed, lost, unit } = run.goodput;
  const charts = [curveChart(span, `Goodput: requests ${unit}`, { completed, lost }, counts)];
  for (const { name, type, active, queued, age } of run.resources) {
    // On one scale, a long queue would flatten the other curve.
    const apart = peak(active) && peak(queued) > 5 * peak(active);
    for (const series of apart ? [{ active }, { queued }] : [{ active, queued }]) {
      if (peak(active) || peak(queued)) charts.push(curveChart(span, `${type} ${name}`, series, counts));
    }
    if (peak(age)) charts.push(curveChart(span, `${type} ${name}`, { "age of the oldest queued": age }, { format: duration }));
  }
  return charts.flat();
}

function timeline(run, span) {
  const threads = stretchesByThread(run, span);
  const shown = threads.slice(0, MOST_THREADS);
  const pitch = shown.length > 24 ? 12 : 20;
  const rows = shown.map(([thread, stretches], row) => [
    svg("text", { x: LEFT - 6, y: (row + 0.5) * pitch + 4, "text-anchor": "end" }, threadName(run, thread).slice(-13)),
    ...stretches.map(({ task, begin, end, look, doing }) => {
      const height = look === "waiting" ? pitch / 3 : pitch - 3;
      const width = Math.max(1.5, xOf(span, end) - xOf(span, begin));
      const box = { x: xOf(span, begin), y: row * pitch + (pitch - height) / 2, width, height };
      return svg("rect", { class: look, "data-task": task.id, ...box },
        svg("title", {}, `${task.kind} #${task.id} ${doing}, ${duration(end - begin)}`));
    }),
  ]);
  const hidden = threads.length - shown.length;
  return [
    frame(span, Math.max(1, shown.length) * pitch, "What each thread does over time", rows.flat()),
    html("p", { class: "faint" }, hidden ? `${count(hidden)} more threads are at work in this span; zoom in to see them.` : ""),
  ];
}
