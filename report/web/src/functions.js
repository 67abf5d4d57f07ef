// The table of all functions, those of libraries included.

import { h, renderNote, renderSearchBox } from "#dom";
import { formatCount, formatLocation, formatPlural, UNMEASURED } from "#format";
import { data, isCodeTimed } from "#profile";
import { buildRoute, renderLink } from "#routes";
import { createCostColumns, createSortableTable } from "#table";

/** @typedef {import("#types").FunctionRow | import("#types").LibraryFunction} Row */

/** @type {Row[]} */
export const allFunctions = [...data.functions, ...data.library_functions];
allFunctions.sort((a, b) => (b.cycles ?? 0) - (a.cycles ?? 0));

/** @param {Row} row */
function formatOrigin(row) {
  return "index" in row ? formatLocation(row.file, row.line) : (row.library ?? "library");
}

/** @param {Row} row */
function renderFunctionName(row) {
  const label = "index" in row ? renderLink(buildRoute("function", row.index), row.short_name) : row.short_name;
  return h(
    "span",
    { title: row.name },
    label,
    h("small", {}, ` ${formatOrigin(row)}`, row.exact === false && data.has_counts && " (inexact)"),
  );
}

/** @type {import("#table").Column<Row>[]} */
export const functionColumns = [
  { name: "Function", kind: "wide", getSortKey: (row) => row.name, renderCell: renderFunctionName },
  ...createCostColumns(allFunctions, isCodeTimed),
  {
    name: "Calls",
    hint: "For a library, the direct calls from your code",
    getSortKey: (row) => row.calls,
    renderCell: (row) => (row.calls === 0 && !("index" in row) ? UNMEASURED : formatCount(row.calls)),
  },
];

export function renderFunctionsView() {
  let query = "";
  const matchesQuery = (/** @type {Row} */ row) => `${row.name} ${formatOrigin(row)}`.toLowerCase().includes(query);
  const { element, refreshTable } = createSortableTable(functionColumns, (comparator) =>
    allFunctions.filter(matchesQuery).sort(comparator),
  );
  const search = renderSearchBox("Find a function or file", (text) => ((query = text), refreshTable()));
  const toolbar = h("div", { class: "toolbar" }, search, renderNote(formatPlural(allFunctions.length, "function")));
  return h("div", {}, toolbar, h("section", { class: "card" }, element));
}
