"use strict";
// Numbers as text, and the elements that hold it. All text goes in as text nodes, never as markup.

function duration(ns) {
  const [size, unit] = [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "us"],
  ].find(([each]) => ns >= each) ?? [1, "ns"];
  return ns ? `${Number((ns / size).toPrecision(4))} ${unit}` : "0";
}

function count(number) {
  return number.toLocaleString("en", { maximumFractionDigits: number < 10 ? 2 : 0 });
}

const FORMATS = { duration, count, share: (share) => `${Number((100 * share).toPrecision(3))}%` };
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(2)) node.append(child);
  return node;
}

function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return filled(
    document.createElementNS(document.querySelector("svg").namespaceURI, tag),
    attributes,
    children,
  );
}

// Charts and tables are laid out in pixels, so that their text keeps its size on any screen.
const A4_PIXELS = 700;
let printing = false;

function widthOf(node) {
  return printing ? A4_PIXELS : node.clientWidth;
}

function whenResized(draw) {
  let width = innerWidth;
  addEventListener("resize", () => {
    if (width === innerWidth) return;
    width = innerWidth;
    draw();
  });
  for (const [event, onPaper] of [
    ["beforeprint", true],
    ["afterprint", false],
  ]) {
    addEventListener(event, () => {
      printing = onPaper;
      draw();
    });
  }
  draw();
}

// Cuts wide tables into ones that fit, each with the row labels, and the chosen cases first.
function arrangeTables(holder, chosen) {
  holder.originals ??= all("table", holder);
  const fit = Math.max(
    1,
    Math.floor((widthOf(holder) - 130) / (widthOf(holder) < 500 ? 105 : 140)),
  );
  holder.replaceChildren(
    ...holder.originals.flatMap((table) => {
      const heads = [...table.rows[0].cells].slice(1);
      const isChosen = (head) => chosen.includes(head.dataset.key);
      const order = [...heads.filter(isChosen), ...heads.filter((head) => !isChosen(head))].map(
        (head) => head.cellIndex,
      );
      return Array.from({ length: Math.ceil(order.length / fit) }, (_, part) => {
        const copy = table.cloneNode(true);
        const columns = [0, ...order.slice(part * fit, (part + 1) * fit)];
        for (const row of copy.rows) {
          const cells = [...row.cells];
          if (cells.length > 1) row.replaceChildren(...columns.map((column) => cells[column]));
          else cells[0].colSpan = columns.length;
        }
        return copy;
      });
    }),
  );
}
