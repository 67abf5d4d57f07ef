// The tree of all loops.

import { h, renderId, renderNote, renderSearchBox } from "#dom";
import { formatDecimal, formatPlural } from "#format";
import { areLoopsTimed, data, getLoopAncestry } from "#profile";
import { buildRoute, renderLink } from "#routes";
import { createCostColumns, createNumberColumn, createSortableTable, markIfImprecise } from "#table";

/** @import {Column, Comparator} from "#table" */
/** @import {Loop} from "#types" */

const MAX_INDENT_DEPTH = 8;

/** @param {Loop} loop */
export function renderLoopLink(loop) {
  return renderLink(buildRoute("loop", loop.id), renderId(loop.id), loop.where);
}

/** @param {Loop} loop */
export function formatCyclesPerIteration(loop) {
  const text = formatDecimal(loop.cycles_per_iteration);
  if (loop.cycles_per_iteration === null) return text;
  return markIfImprecise(text, loop.total_cycles ?? loop.cycles, loop.total_error ?? loop.error);
}

/** @param {Column<Loop>["renderCell"]} renderName @returns {Column<Loop>[]} */
export function createLoopColumns(renderName) {
  /** @type {Column<Loop>} */
  const cyclesColumn = {
    name: "Cycles/iter",
    getSortKey: (loop) => loop.cycles_per_iteration,
    renderCell: formatCyclesPerIteration,
  };
  return [
    { name: "Loop", kind: "wide", getSortKey: (loop) => loop.where, renderCell: renderName },
    ...createCostColumns(data.loops, areLoopsTimed),
    createNumberColumn("Entries", (loop) => loop.entries),
    createNumberColumn("Iterations", (loop) => loop.iterations),
    { ...createNumberColumn("Trips", (loop) => loop.trips, formatDecimal), hint: "Iterations for each entry" },
    ...(data.loops.some((loop) => loop.cycles_per_iteration !== null) ? [cyclesColumn] : []),
  ];
}

export function renderLoopsView() {
  if (data.loops.length === 0) return renderNote("No loop ran.");
  /** @type {Map<string | null, Loop[]>} */
  const childrenByParent = Map.groupBy(data.loops, (loop) => loop.parent);
  const collapsedLoops = new Set();
  const flatCheckbox = h("input", { type: "checkbox", change: () => refreshTable() });
  let query = "";

  /** @param {Comparator<Loop>} comparator */
  function getVisibleRows(comparator) {
    const matches = data.loops.filter((loop) =>
      `${loop.id} ${loop.where} ${loop.function}`.toLowerCase().includes(query),
    );
    if (flatCheckbox.checked) return matches.sort(comparator);
    const visibleLoops = new Set(matches.flatMap(getLoopAncestry));
    const [rows, worklist] = [
      /** @type {Loop[]} */ ([]),
      (childrenByParent.get(null) ?? []).toSorted(comparator).reverse(),
    ];
    for (let loop; (loop = worklist.pop());) {
      if (!visibleLoops.has(loop)) continue;
      rows.push(loop);
      if (!collapsedLoops.has(loop))
        worklist.push(...(childrenByParent.get(loop.id) ?? []).toSorted(comparator).reverse());
    }
    return rows;
  }

  /** @param {Loop} loop */
  function renderTreeCell(loop) {
    if (flatCheckbox.checked) return renderLoopLink(loop);
    const label = `Loops in ${loop.id}`;
    function toggleCollapsedRow() {
      if (!collapsedLoops.delete(loop)) collapsedLoops.add(loop);
      refreshTable();
      /** @type {HTMLElement | null} */ (element.querySelector(`[aria-label="${label}"]`))?.focus();
    }
    const button = h("button", {
      click: toggleCollapsedRow,
      "aria-label": label,
      "aria-expanded": String(!collapsedLoops.has(loop)),
    });
    const style = `--depth: ${Math.min(loop.depth - 1, MAX_INDENT_DEPTH)}`;
    return [h("span", { class: "fold", style }, childrenByParent.has(loop.id) && button), renderLoopLink(loop)];
  }

  const { element, refreshTable } = createSortableTable(createLoopColumns(renderTreeCell), getVisibleRows);
  const search = renderSearchBox(
    "Find a loop, function or file",
    (text) => ((query = text), collapsedLoops.clear(), refreshTable()),
  );
  const controls = [
    search,
    h("label", {}, flatCheckbox, " Flat list"),
    renderNote(formatPlural(data.loops.length, "loop")),
  ];
  return h("div", {}, h("div", { class: "toolbar" }, controls), h("section", { class: "card" }, element));
}
