// A chart, a map or a grid as a picture that stands alone: in light colours, with its legend and its source.

const LOOKS = [
  "fill",
  "stroke",
  "stroke-width",
  "stroke-dasharray",
  "stroke-linecap",
  "opacity",
  "font-size",
  "font-family",
  "font-weight",
  "text-anchor",
];
const SAVED_WIDTH = 760;
const GRID_CELL = 46;

function withLooks(source) {
  const copy = source.cloneNode(true);
  const copies = [copy, ...all("*", copy)];
  [source, ...all("*", source)].forEach((node, index) => {
    const style = getComputedStyle(node);
    for (const look of LOOKS) copies[index].setAttribute(look, style.getPropertyValue(look));
  });
  for (const each of all(".pointer", copy)) each.remove();
  return copy;
}

function gridPicture(table) {
  const rows = [...table.rows].map((row) => [...row.cells]);
  const left = 20 + LETTER * Math.max(...rows.map(([head]) => head.textContent.length));
  const width = left + GRID_CELL * (rows[0].length - 1);
  const cell = (each, column, row) =>
    svg(
      "text",
      {
        class: `cell ${each.className}`,
        x: column ? left + GRID_CELL * (column - 0.5) : 10,
        y: 16 + 20 * row,
        "text-anchor": column ? "middle" : "start",
      },
      each.textContent,
    );
  return svg(
    "svg",
    { class: "chart", width, height: 20 * rows.length + 8 },
    rows.map((cells, row) => cells.map((each, column) => cell(each, column, row))),
  );
}

function standalone(figure, picture) {
  const height = Number(picture.getAttribute("height"));
  const width = Math.max(SAVED_WIDTH, Number(picture.getAttribute("width")));
  const { color, backgroundColor, fontFamily } = getComputedStyle(document.body);
  const text = (x, y, words, size = 12) =>
    svg("text", { x, y, fill: color, "font-size": size, "font-family": fontFamily }, words);
  const keys = all(".legend", figure).map((key, row) => [
    filled(
      withLooks(key.firstChild),
      { x: 10, y: height + 36 + 16 * row, width: 22, height: 12 },
      [],
    ),
    text(38, height + 46 + 16 * row, key.childNodes[1].textContent),
  ]);
  const wrap = new RegExp(
    `.{1,${Math.floor(width / 6.6)}}(\\s|$)|.{${Math.floor(width / 6.6)}}`,
    "g",
  );
  const notes = [figure.querySelector("p")?.textContent ?? "", sourceOfTheView()].flatMap(
    (each) => each.match(wrap) ?? [],
  );
  const whole = height + 44 + 16 * (keys.length + notes.length);
  return svg(
    "svg",
    { width, height: whole, viewBox: `0 0 ${width} ${whole}` },
    svg("rect", { width, height: whole, fill: backgroundColor }),
    svg("defs", {}, withLooks(byId("tip"))),
    text(10, 20, figure.querySelector("h3").firstChild.textContent, 14),
    filled(withLooks(picture), { y: 28 }, []),
    keys,
    notes.map((line, row) => text(10, height + 48 + 16 * (keys.length + row), line)),
  );
}

// It is drawn anew, so that it does not depend on the reader's screen.
function savedText(shown) {
  const figure = shown.redraw?.(SAVED_WIDTH) ?? shown.cloneNode(true);
  const table = shown.querySelector(".tables")?.originals[0];
  if (table) figure.prepend(gridPicture(table));
  document.documentElement.dataset.light = "";
  document.body.append(figure);
  const picture = standalone(figure, figure.querySelector(".chart, .map"));
  figure.remove();
  delete document.documentElement.dataset.light;
  return new XMLSerializer().serializeToString(picture);
}

function saveButton(title) {
  const button = html(
    "button",
    { class: "save", "aria-label": `Save ${title} as a picture` },
    "Save",
  );
  button.onclick = () => {
    const href = URL.createObjectURL(
      new Blob([savedText(button.closest("figure"))], { type: "image/svg+xml" }),
    );
    html("a", { href, download: `${title.replace(/\W+/g, "-")}.svg` }).click();
  };
  return button;
}
