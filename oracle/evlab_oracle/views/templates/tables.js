// Cuts wide tables into ones that fit, each with the row labels, and the chosen cases first.

function cut(table, width, chosen) {
  const labels = Number(table.dataset.labels);
  const cell = Number(table.dataset.cell ?? (width < 500 ? 105 : 140));
  const fit = Math.max(1, Math.floor((width - (labels > 1 ? 70 * labels : 130)) / cell));
  const heads = [...table.rows[0].cells].slice(labels);
  const isChosen = (head) => chosen.includes(head.dataset.key);
  const order = [...heads.filter(isChosen), ...heads.filter((head) => !isChosen(head))].map(
    (head) => head.cellIndex,
  );
  return Array.from({ length: Math.ceil(order.length / fit) || 1 }, (_, part) => {
    const copy = table.cloneNode(true);
    const columns = [...Array(labels).keys(), ...order.slice(part * fit, (part + 1) * fit)];
    for (const row of copy.rows) {
      const cells = [...row.cells];
      if (cells.length > 1) row.replaceChildren(...columns.map((column) => cells[column] ?? ""));
      else cells[0].colSpan = columns.length;
    }
    return copy;
  });
}

function arrangeTables(chosen) {
  for (const holder of all(".tables").filter((each) => !each.closest("[hidden]"))) {
    holder.originals ??= all("table", holder);
    const width = widthOf(holder);
    holder.replaceChildren(...holder.originals.flatMap((table) => cut(table, width, chosen)));
  }
}
