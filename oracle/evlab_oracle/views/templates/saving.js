// A chart as a picture that stands alone: its looks written out, with its title and its legend.

const LOOKS = [
  "fill",
  "stroke",
  "stroke-width",
  "stroke-dasharray",
  "stroke-linecap",
  "opacity",
  "font-size",
  "font-family",
];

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

function standalone(figure) {
  const picture = figure.querySelector(".chart");
  const [width, height] = ["width", "height"].map((name) => Number(picture.getAttribute(name)));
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
  const letters = Math.floor(width / 6.4);
  const note =
    figure.querySelector("p")?.textContent.match(new RegExp(`.{1,${letters}}(\\s|$)`, "g")) ?? [];
  const whole = height + 44 + 16 * (keys.length + note.length);
  return svg(
    "svg",
    { width, height: whole, viewBox: `0 0 ${width} ${whole}` },
    svg("rect", { width, height: whole, fill: backgroundColor }),
    text(10, 20, figure.querySelector("h3").firstChild.textContent, 14),
    filled(withLooks(picture), { y: 28 }, []),
    keys,
    note.map((line, row) => text(10, height + 48 + 16 * (keys.length + row), line)),
  );
}

function saveButton(title) {
  const button = html(
    "button",
    { class: "save", "aria-label": `Save ${title} as a picture` },
    "Save",
  );
  button.onclick = () => {
    const text = new XMLSerializer().serializeToString(standalone(button.closest("figure")));
    const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
    html("a", { href, download: `${title.replace(/\W+/g, "-")}.svg` }).click();
  };
  return button;
}
