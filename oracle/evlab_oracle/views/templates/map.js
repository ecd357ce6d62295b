// The map of a system (views/maps.py), with how full each part is, and what a fault or a chain touches.

const MAP_LINE = 14.5;

// A state is { share, words, marks, look, down }, each of which may be absent.
function mapNode(
  { at, size, lines, sort, parts, name },
  { share, words, marks = "", look = "", down = [] },
) {
  const [left, top] = [at[0] - size[0] / 2, at[1] - size[1] / 2];
  const shown = words !== undefined && parts.length ? [...lines.slice(0, -1), words] : lines;
  const first = at[1] - ((shown.length - 1) * MAP_LINE) / 2 + 4;
  const tone = share >= 0.9 ? "c1" : share >= 0.6 ? "c3" : "c2";
  return svg(
    "g",
    { class: `node ${sort} ${look}` },
    svg("title", {}, name),
    svg("rect", {
      class: "box",
      x: left,
      y: top,
      width: size[0],
      height: size[1],
      rx: sort === "resource" ? 9 : 2,
    }),
    share > 0
      ? svg("rect", {
          class: `fill ${tone}`,
          x: left,
          y: top,
          width: size[0] * Math.min(1, share),
          height: size[1],
        })
      : "",
    shown.map((line, row) =>
      svg(
        "text",
        {
          class: row ? (down.includes(line) ? "lost" : "") : "name",
          x: at[0],
          y: first + row * MAP_LINE,
        },
        down.includes(line) && row ? `✕ ${line}` : line,
      ),
    ),
    marks ? svg("text", { class: "mark", x: left + 2, y: top - 3 }, marks) : "",
  );
}

function mapFigure({ size, nodes, edges }, title, note, stateOf, isHot = () => false) {
  const [width, height] = [size[0] + 8, size[1] + 22];
  const picture = svg(
    "svg",
    {
      class: "map",
      width,
      height,
      viewBox: `-4 -18 ${width} ${height}`,
      role: "img",
      "aria-label": title,
    },
    edges.map(({ path, lines, at, ends }) => [
      svg("path", {
        class: `edge${isHot(ends) ? " hot" : ""}`,
        d: path,
        "marker-end": "url(#tip)",
      }),
      lines.map((line, row) =>
        svg(
          "text",
          { class: "label", x: at[0], y: at[1] + 4 + (row - (lines.length - 1) / 2) * 13 },
          line,
        ),
      ),
    ]),
    nodes.map((node, index) => mapNode(node, stateOf(node, index))),
  );
  const figure = html(
    "figure",
    { class: "wide" },
    html("h3", {}, title, saveButton(title)),
    html("div", { class: "scrolls" }, picture),
    html("p", { class: "faint" }, note),
  );
  return figure;
}

function isStruck({ name, kinds, parts, sort }, inject) {
  const target = inject.crash ?? inject.deploy ?? inject.flush;
  if (target)
    return target === "*"
      ? sort === "service"
      : name === target || parts.some(([own]) => own === target);
  return inject.task ? kinds.includes(inject.task) : sort === "users";
}

// With a fault, it marks what that strikes, all that calls that, and the requests that it takes down.
function studyMap(map, fault) {
  const hot = new Set(
    map.nodes.flatMap((node, index) => (fault && isStruck(node, fault.inject) ? [index] : [])),
  );
  const struck = new Set(hot);
  for (const index of hot)
    for (const { ends } of map.edges) if (ends[1] === index) hot.add(ends[0]);
  return mapFigure(
    map,
    fault ? `The system, and ${fault.words}` : "The system, and how busy it is today",
    `A box is filled as far as its busiest part is in use, with no fault.${fault ? ` Red is where the fault strikes, and the calls that lead there. It takes down: ${fault.down.join(", ")}.` : ""}`,
    (node, index) => ({
      share: node.busy,
      look: struck.has(index) ? "struck" : "",
      marks: [struck.has(index) && "the fault", node.is_first && "fills first"]
        .filter(Boolean)
        .join(", "),
      down: node.sort === "users" ? fault?.down : [],
    }),
    ([, head]) => hot.has(head),
  );
}

function fullnessAt(run, { name, parts, replicas, sort }, time) {
  const line = (of, what) =>
    [...run.lines, ...run.ratios].find((each) => each[0] === of && each[1] === what);
  const value = (of, what) => pointAt(line(of, what)?.[3] ?? [], time)?.[1];
  const down = sort === "service" ? (value(name, "replicas down") ?? 0) : 0;
  const copies = (sort === "service" && value(name, "replicas serving")) || replicas - down;
  const shares = parts
    .filter(([of, what]) => line(of, what))
    .map(([of, what, size]) => Math.min(1, (value(of, what) ?? 0) / (size * copies) || 0));
  const queued = parts.reduce((sum, [of]) => sum + (value(of, "queued") ?? 0), 0);
  const part = shares.length ? Math.max(...shares) : undefined;
  const words = [
    down && `${count(down)} down`,
    part !== undefined && copies && `${Math.round(100 * part)}% busy`,
    queued && `${count(queued)} wait`,
  ];
  return { share: part, words: words.filter(Boolean).join(", ") };
}

function runMap(run, name, time) {
  const linksOf = ({ name: own, kinds, parts }) =>
    run.blamed
      .filter(([, what, of]) =>
        what === "work" ? kinds.includes(of) : own === of || parts.some(([part]) => part === of),
      )
      .map(([link]) => link);
  return mapFigure(
    run.map,
    `The system at ${duration(time)}, in ${name}`,
    `A box is filled as far as its busiest part is in use.${run.blamed.length ? " The numbers are the links of the first chain of causes above." : ""}`,
    (node) => {
      const links = [...new Set(linksOf(node))];
      return {
        ...fullnessAt(run, node, time),
        look: links.length ? "struck" : "",
        marks: links.length ? `cause ${links.join(", ")}` : "",
      };
    },
  );
}
