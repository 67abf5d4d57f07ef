// Static and sortable tables, and the column definitions that views share.

import { h, renderBar, renderNote } from "#dom";
import { formatCount, formatPercent, formatPlural } from "#format";
import { data, findMaximum, getSelfShare } from "#profile";

/** @import {Child} from "#dom" */
/** @import {MaybeNumber, TimedCost} from "#types" */
/**
 * @template R
 * @typedef {object} Column
 * @property {string} name
 * @property {(row: R) => Child | Child[]} renderCell
 * @property {(row: R) => MaybeNumber | string | undefined} [getSortKey]
 * @property {"text" | "wide" | "share" | "change"} [kind] A column without `kind` is numeric.
 * @property {string} [hint]
 */
/** @template R @typedef {(a: R, b: R) => number} Comparator */

/** Further rows are rendered on request, so that a large profile opens as fast as a small one. */
const INITIAL_ROW_LIMIT = 300;

/** @template R @param {Column<R>[]} columns @param {R[]} rows */
function renderRows(columns, rows) {
  const renderCells = (/** @type {R} */ row) =>
    columns.map(({ kind, renderCell }) => h("td", { class: kind }, renderCell(row)));
  return rows.map((row) => h("tr", {}, renderCells(row)));
}

/** @template R @param {Column<R>[]} columns @param {R[]} rows */
export function renderTable(columns, rows) {
  const headings = columns.map(({ name, kind, hint }) => h("th", { class: kind, title: hint }, name));
  const head = h("thead", {}, h("tr", {}, headings));
  return h(
    "div",
    { class: "table" },
    h("table", {}, head, h("tbody", { keydown: moveRowFocus }, renderRows(columns, rows))),
  );
}

/**
 * @template R
 * @param {Column<R>[]} columns
 * @param {(comparator: Comparator<R>) => R[]} getRows Returns the filtered and sorted rows.
 * @param {() => string} getEmptyMessage
 */
export function createSortableTable(columns, getRows, getEmptyMessage = () => "Nothing matches.") {
  /** @type {Comparator<R>} */
  let comparator = () => 0;
  let limit = INITIAL_ROW_LIMIT;
  const rows = h("tbody", { keydown: moveRowFocus });
  const footer = h("div");

  function refreshTable() {
    const allRows = getRows(comparator);
    rows.replaceChildren(...renderRows(columns, allRows.slice(0, limit)));
    const showMoreRows = () => ((limit *= 4), refreshTable());
    const button = h(
      "button",
      { click: showMoreRows },
      `Show more (${formatPlural(allRows.length - limit, "row")} left)`,
    );
    footer.replaceChildren(allRows.length > limit ? button : allRows.length ? "" : renderNote(getEmptyMessage()));
  }

  const headings = columns.map(({ name, kind, hint, getSortKey }) => {
    const head = h("th", { class: kind, title: hint }, getSortKey ? h("button", { click: sortByColumn }, name) : name);
    function sortByColumn() {
      const previousOrder = head.getAttribute("aria-sort");
      const isAscending = previousOrder ? previousOrder === "descending" : kind === "text" || kind === "wide";
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
      comparator = (a, b) => compareValues(getSortKey?.(a), getSortKey?.(b)) * (isAscending ? 1 : -1);
      refreshTable();
    }
    return head;
  });
  refreshTable();
  const element = h("div", { class: "table" }, h("table", {}, h("thead", {}, h("tr", {}, headings)), rows), footer);
  return { element, refreshTable };
}

const collator = new Intl.Collator("en", { numeric: true });

/** @param {MaybeNumber | string | undefined} a @param {MaybeNumber | string | undefined} b */
function compareValues(a, b) {
  if (typeof a === "string" && typeof b === "string") return collator.compare(a, b);
  return Number(a ?? -Number.MAX_VALUE) - Number(b ?? -Number.MAX_VALUE);
}

/** Moves the focus to the link in the next or previous row that has one. @param {KeyboardEvent} event */
function moveRowFocus(event) {
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  const step = event.key === "ArrowDown" ? "nextElementSibling" : "previousElementSibling";
  let next = event.target instanceof Element ? event.target.closest("tr")?.[step] : null;
  while (next && !next.querySelector("a")) next = next[step];
  if (!next) return;
  event.preventDefault();
  next.querySelector("a")?.focus();
}

/**
 * @template R
 * @param {string} name @param {(row: R) => MaybeNumber | undefined} getSortKey
 * @param {(value: MaybeNumber) => string} formatValue
 * @returns {Column<R>}
 */
export function createNumberColumn(name, getSortKey, formatValue = formatCount) {
  return { name, getSortKey, renderCell: (row) => formatValue(getSortKey(row) ?? null) };
}

/**
 * Bars are scaled to the largest share in `rows`.
 * @template R
 * @param {string} name @param {R[]} rows @param {(row: R) => MaybeNumber} getShare
 * @returns {Column<R>}
 */
export function createShareColumn(name, rows, getShare) {
  const maximum = findMaximum(rows, (row) => getShare(row) ?? 0);
  return {
    name,
    kind: "share",
    getSortKey: getShare,
    renderCell: (row) => renderBar(formatPercent(getShare(row)), (getShare(row) ?? 0) / maximum),
  };
}

/** @param {MaybeNumber} cycles */
export function getTimeShare(cycles) {
  return cycles === null ? null : cycles / (data.profiled_cycles || 1);
}

/**
 * Prefixes `*` if `error` exceeds a quarter of `value`.
 * @param {string} text @param {MaybeNumber} value @param {MaybeNumber} error
 */
export function markIfImprecise(text, value, error) {
  return value !== null && (error ?? 0) > value / 4 ? `*${text}` : text;
}

/** Interrupts charge a little kernel time to any code, which needs no column. */
const MIN_KERNEL_SHARE = 0.005;

/** The kernel's part of the total time, or null if it is negligible. @param {TimedCost} row */
export function getKernelShare(row) {
  const share = getTimeShare(row.total_kernel_cycles ?? row.kernel_cycles);
  return share !== null && share >= MIN_KERNEL_SHARE ? share : null;
}

/** Formats a row's total time with its marks. @param {TimedCost} row */
export function formatTotalShare(row) {
  const text = (row.total_perturbed ? "!" : "") + formatPercent(getTimeShare(row.total_cycles));
  return markIfImprecise(text, row.total_cycles, row.total_error);
}

/**
 * Returns columns for self and total time if `isTimed`, and otherwise for the share of instructions.
 * @template {TimedCost} R
 * @param {R[]} rows @param {boolean} isTimed
 * @returns {Column<R>[]}
 */
export function createCostColumns(rows, isTimed) {
  if (!isTimed) {
    return [
      createShareColumn("Instructions", rows, (row) => (row.instructions == null ? null : getSelfShare(row, false))),
    ];
  }
  return [
    {
      ...createShareColumn("Self", rows, (row) => getTimeShare(row.cycles)),
      hint: "Share of the time in its own code",
    },
    {
      ...createNumberColumn("±", (/** @type {R} */ row) => getTimeShare(row.error), formatPercent),
      hint: "95% error of Self",
    },
    {
      name: "Total",
      hint: "With inner loops and callees. * is rough: its error is over a quarter of it. ! may be changed by probes",
      getSortKey: (row) => row.total_cycles,
      renderCell: formatTotalShare,
    },
    ...(rows.some(getKernelShare)
      ? [{ ...createNumberColumn("Kernel", getKernelShare, formatPercent), hint: "The part of Total in the kernel" }]
      : []),
  ];
}
