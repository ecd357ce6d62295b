"use strict";
// Numbers as text, and the elements that hold it. All text goes in as text nodes, never as markup.

// With `step`, it has enough digits to tell it from one that lies so far off.
function duration(ns, step = ns) {
  const [size, unit] = [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "us"],
  ].find(([each]) => ns >= each) ?? [1, "ns"];
  const digits = Math.min(15, Math.max(4, Math.ceil(Math.log10(ns / step)) + 2) || 4);
  return ns ? `${Number((ns / size).toPrecision(digits))} ${unit}` : "0";
}

function count(number) {
  return number.toLocaleString("en", { maximumFractionDigits: number < 10 ? 2 : 0 });
}

// Rounding never makes it all.
function share(part) {
  const digits = part < 1 ? Math.min(10, Math.max(3, Math.ceil(1 - Math.log10(1 - part)))) : 3;
  return `${Number((100 * part).toPrecision(digits))}%`;
}

const FORMATS = { duration, count, share };
const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) node.append(child);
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
