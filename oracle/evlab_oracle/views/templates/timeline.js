// What each thread does over time.

const MOST_THREADS = 120;
const AXIS = 18;

function bar({ task, begin, end, look, doing, stolen }, x, top, pitch) {
  const height = look === "waiting" ? pitch / 3 : pitch - 3;
  const box = {
    x: x(begin),
    y: top + (pitch - height) / 2,
    width: Math.max(1.5, x(end) - x(begin)),
    height,
  };
  const label = [`${task.kind} #${task.id}`, `#${task.id}`].find(
    (each) => each.length * LETTER + 14 < box.width,
  );
  return [
    svg(
      "rect",
      {
        class: look,
        "data-task": task.id,
        "data-begin": begin,
        tabindex: -1,
        role: "link",
        ...box,
      },
      svg(
        "title",
        {},
        `${task.kind} #${task.id} ${doing}, ${duration(end - begin)}${stolen ? ", stolen" : ""}`,
      ),
    ),
    look === "running" && label
      ? svg("text", { class: "on-bar", x: box.x + 9, y: top + pitch / 2 + 4 }, label)
      : "",
    stolen ? svg("path", { class: "steal", d: `M${box.x} ${top + 3}l5 5l-5 5l-5 -5z` }) : "",
  ];
}

// Each pool gets its first row before any gets its second.
function fairShare(run, threads) {
  const seen = new Map();
  const ranked = threads.map((thread) => {
    const pool = run.pools[thread[0]];
    return [seen.set(pool, (seen.get(pool) ?? 0) + 1).get(pool), thread];
  });
  const kept = new Set(
    ranked
      .sort(([a], [b]) => a - b)
      .slice(0, MOST_THREADS)
      .map(([, thread]) => thread),
  );
  return threads.filter((thread) => kept.has(thread));
}

// Returns the elements, and the scale of time.
function timeline(run, span, width) {
  const threads = stretchesByThread(run, span);
  const shown = fairShare(run, threads);
  const longest = Math.max(4, ...shown.map(([thread]) => threadName(run, thread).length));
  const left = Math.min(width * 0.35, longest * LETTER + 12);
  const [x, pitch] = [scale(span, left, width - RIGHT), 18];
  const height = AXIS + Math.max(1, shown.length) * pitch;
  const picture = svg(
    "svg",
    {
      class: "chart",
      width,
      height: height + 20,
      role: "group",
      "aria-label": "What each thread does over time",
    },
    unkeptSpans(run)
      .filter(([from, until]) => x(until) > x(from))
      .map(([from, until]) => [
        svg("rect", { class: "unkept", x: x(from), width: x(until) - x(from), height }),
        x(until) - x(from) > 250
          ? svg(
              "text",
              { x: (x(from) + x(until)) / 2, y: height / 2 + 4, "text-anchor": "middle" },
              "not all tasks kept: a gap need not be idle",
            )
          : "",
      ]),
    xAxis(span, x, [AXIS, height], [12, height + 15]),
    shown.map(([thread, own], row) => [
      svg(
        "text",
        { x: left - 6, y: AXIS + (row + 0.5) * pitch + 4, "text-anchor": "end" },
        shortened(threadName(run, thread), left - 8),
        svg("title", {}, threadName(run, thread)),
      ),
      ...own.flatMap((each) => bar(each, x, AXIS + row * pitch, pitch)),
    ]),
    svg("line", { class: "cursor", y2: height }),
  );
  // One bar takes the focus, and the arrow keys move it.
  picture.querySelector("[data-task]")?.setAttribute("tabindex", 0);
  const hidden = threads.length - shown.length;
  return {
    x,
    left,
    width,
    parts: [
      picture,
      html(
        "p",
        { class: "faint" },
        hidden
          ? `${count(hidden)} more threads of the largest pools are at work in this span, and have no row.`
          : "",
      ),
    ],
  };
}
