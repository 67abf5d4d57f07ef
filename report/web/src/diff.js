// The diff against an earlier profile. Signs and bar directions show each change without relying on colour.

import { h, renderCard, renderId, renderNote, renderProperties, renderSearchBox } from "#dom";
import { formatCompactNumber, formatSignedNumber } from "#format";
import { findMaximum } from "#profile";
import { buildRoute, renderLink } from "#routes";
import { createNumberColumn, createSortableTable, renderTable } from "#table";

/** @import {Column} from "#table" */
/** @import {Change, Changes, MaybeNumber, LoopChange, Pair, RowChange} from "#types" */

/** A negative `value` extends to the left. @param {MaybeNumber} value @param {number} maximum */
export function renderChangeBar(value, maximum, isNoise = false) {
  const kind = `change-bar ${(value ?? 0) < 0 ? "decrease" : "increase"} ${isNoise ? "noise" : ""}`;
  return h(
    "span",
    { class: kind, style: `--length: ${(Math.abs(value ?? 0) / (maximum || 1)).toFixed(3)}` },
    formatSignedNumber(value),
  );
}

/** @template T @param {Pair<T>} pair @param {(value: T) => string} formatValue */
export function formatBeforeAfter({ before, after }, formatValue) {
  const [beforeText, afterText] = [formatValue(before), formatValue(after)];
  return beforeText === afterText ? afterText : `${beforeText} → ${afterText}`;
}

/** @param {RowChange} row */
export function renderChangeEvents(row) {
  const labels = row.news.length || row.status === "matched" ? row.news : [row.status];
  return labels.length > 0 && h("small", { title: labels.join("; ") }, ` ${labels.join("; ")}`);
}

/**
 * @template {Change} R
 * @param {R[]} rows
 * @returns {Column<R>[]}
 */
export function createChangeColumns(rows) {
  /** @param {keyof Change} measure @param {string} heading @returns {Column<R>[]} */
  function createMetricColumns(measure, heading) {
    const maximum = findMaximum(rows, (row) => Math.abs(row[measure]?.change ?? 0));
    const isNoise = (/** @type {R} */ row) => measure === "cycles" && row.cycles.verdict === "noise";
    return [
      {
        name: heading,
        getSortKey: (row) => row[measure]?.after ?? null,
        renderCell: (row) => row[measure] && formatBeforeAfter(row[measure], formatCompactNumber),
      },
      {
        name: "Change",
        kind: "change",
        getSortKey: (row) => row[measure]?.change ?? null,
        renderCell: (row) => row[measure] && renderChangeBar(row[measure].change, maximum, isNoise(row)),
      },
    ];
  }
  /** @type {Column<R>[]} */
  const timeColumns = [
    ...createMetricColumns("cycles", "Cycles"),
    createNumberColumn("±", (row) => row.cycles.error || null, formatCompactNumber),
    {
      name: "Verdict",
      kind: "text",
      getSortKey: (row) => row.cycles.verdict ?? "",
      renderCell: (row) => row.cycles.verdict,
    },
  ];
  const countColumns = rows.some((row) => row.instructions)
    ? createMetricColumns("instructions", "Instructions")
    : createMetricColumns("calls", "Calls");
  return [...(rows.some((row) => row.cycles.change !== null) ? timeColumns : []), ...countColumns];
}

/** @param {RowChange | LoopChange} row */
function renderRowName(row) {
  const label = "key" in row ? renderLink(buildRoute("changes", row.key), renderId(row.key), row.where) : row.where;
  return [label, renderChangeEvents(row)];
}

/** @param {Changes} changes */
export function renderDiffView(changes) {
  let query = "";
  const showAllCheckbox = h("input", { type: "checkbox", change: () => refreshTables() });
  /** @param {RowChange} row */
  function isShown(row) {
    const hasChanged =
      (row.instructions ?? row.calls)?.change ||
      (row.cycles.change && row.cycles.verdict !== "noise") ||
      renderChangeEvents(row);
    return (showAllCheckbox.checked || !!hasChanged) && `${row.where} ${row.news}`.toLowerCase().includes(query);
  }
  const getEmptyMessage = () => (query ? "Nothing matches." : "None changed.");
  const rowsByKind = {
    Loop: changes.loops,
    Function: changes.functions,
    "Library function": changes.library_functions,
  };
  const tables = Object.entries(rowsByKind).map(([kind, rows]) => {
    /** @type {Column<RowChange>[]} */
    const columns = [
      { name: kind, kind: "wide", getSortKey: (row) => row.where, renderCell: renderRowName },
      ...createChangeColumns(rows),
    ];
    return createSortableTable(columns, (comparator) => rows.filter(isShown).sort(comparator), getEmptyMessage);
  });
  const refreshTables = () => tables.forEach((table) => table.refreshTable());

  const totals = [
    { ...changes.total, where: "Whole run" },
    { ...changes.kernel, where: "Of that, in the kernel" },
    { ...changes.outside_loops, where: "Outside loops, or not timed" },
    { ...changes.outside_functions, where: "Outside instrumented code, or not timed" },
    { ...changes.outside_library_functions, where: "Of that, in no library function" },
  ];
  const search = renderSearchBox("Find a loop or function", (text) => ((query = text), refreshTables()));
  return h(
    "div",
    { class: "stack" },
    renderCard(
      "Before → after",
      renderProperties(changes.facts),
      renderTable([{ name: "", kind: "wide", renderCell: (row) => row.where }, ...createChangeColumns(totals)], totals),
    ),
    h(
      "div",
      { class: "toolbar" },
      search,
      h("label", {}, showAllCheckbox, " Unchanged rows too"),
      renderNote("Self cost, as means for one run. The largest change is first."),
    ),
    tables.map((table) => h("section", { class: "card scrollable" }, table.element)),
  );
}
