// A scrolling list of code rows, selectable by mouse or keyboard.

import { h } from "#dom";

/** Rows are laid out a chunk at a time, as they come into view. */
const ROWS_PER_CHUNK = 64;

/**
 * @param {string} name
 * @param {string[]} headings
 * @param {HTMLElement[]} rows Those with the role `option` are selectable.
 * @param {(row: HTMLElement) => void} onSelect
 */
export function createPane(name, headings, rows, onSelect) {
  const options = rows.filter((row) => row.role === "option");
  const list = h("div", { class: "rows", role: "listbox", tabindex: 0, "aria-label": name });
  for (let start = 0; start < rows.length; start += ROWS_PER_CHUNK) {
    const chunk = rows.slice(start, start + ROWS_PER_CHUNK);
    list.append(h("div", { class: "chunk", style: `--rows: ${chunk.length}` }, chunk));
  }
  /** @type {HTMLElement[]} */
  let selectedRows = [];
  /** @type {HTMLElement | undefined} */
  let cursor;

  list.addEventListener("click", ({ target }) => {
    const row = options.find((row) => target instanceof Node && row.contains(target));
    if (row && !(target instanceof HTMLAnchorElement)) onSelect(row);
  });
  list.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const row = step && options[cursor ? options.indexOf(cursor) + step : 0];
    if (step) event.preventDefault();
    if (row) onSelect(row);
    if (event.key === "Enter") cursor?.querySelector("a")?.click();
  });

  /**
   * Highlights `selection`, and scrolls `activeRow` into view.
   * @param {HTMLElement[]} selection @param {HTMLElement | undefined} activeRow
   */
  function selectRows(selection, activeRow) {
    selectedRows.forEach((row) => row.removeAttribute("aria-selected"));
    selection.forEach((row) => row.setAttribute("aria-selected", "true"));
    cursor?.removeAttribute("id");
    [selectedRows, cursor] = [selection, activeRow];
    if (!activeRow) return list.removeAttribute("aria-activedescendant");
    activeRow.id = `cursor-${name}`;
    list.setAttribute("aria-activedescendant", activeRow.id);
    // All rows have the same height, including those not yet laid out.
    const height = parseFloat(getComputedStyle(list).lineHeight);
    const offset = rows.indexOf(activeRow) * height - list.scrollTop;
    if (offset < height || offset > list.clientHeight - 2 * height) list.scrollTop += offset - list.clientHeight / 2.5;
  }

  const cells = headings.map((heading) => h("span", {}, heading));
  const head = h("div", { class: "row head" }, cells);
  return { element: h("section", { class: `card pane ${name.toLowerCase()}` }, head, list), selectRows };
}
