// The overview: run totals, and the hottest loops, functions and lines.

import { h, renderCard, renderId, renderMetrics, renderNote, renderProperties } from "#dom";
import {
  formatCompactNumber,
  formatCount,
  formatDecimal,
  formatDuration,
  formatLocation,
  formatPercent,
} from "#format";
import { allFunctions, functionColumns } from "#functions";
import { createLoopColumns, formatCyclesPerIteration, renderLoopLink } from "#loops";
import {
  areLoopsTimed,
  data,
  getLoopShare,
  getSelfShare,
  getShareWithLibraries,
  hottestLoops,
  isCodeTimed,
  librarySharesByLoop,
} from "#profile";
import { buildRoute, renderLink } from "#routes";
import { createNumberColumn, createShareColumn, renderTable } from "#table";

/** @import {Line, Loop} from "#types" */

const MAX_ROWS = 8;

/** @param {Loop} loop */
function renderHottestLoop(loop) {
  const libraryShare = librarySharesByLoop.get(loop);
  const libraryText = libraryShare ? ` (${formatPercent(libraryShare)} in libraries)` : "";
  const share = `${formatPercent(getShareWithLibraries(loop))} of the ${areLoopsTimed ? "time" : "instructions"}${libraryText}`;
  const cyclesText = loop.cycles_per_iteration === null ? "" : ` of ${formatCyclesPerIteration(loop)} cycles`;
  return h(
    "a",
    { class: "hottest-loop", href: buildRoute("loop", loop.id) },
    h("small", {}, "Hottest loop"),
    h("strong", {}, renderId(loop.id), loop.where),
    h(
      "span",
      {},
      `${share}: ${formatCount(loop.iterations)} iterations${cyclesText}, ${formatDecimal(loop.trips)} for each entry`,
    ),
  );
}

/** Links to the hottest instruction of `line`. @param {Line} line */
function renderLineLink(line) {
  const file = data.files.findIndex(({ path }) => path === line.path);
  let best = { share: -1, route: "" };
  data.listings.forEach((listing, index) => {
    for (let ordinal = -1; (ordinal = listing.line.indexOf(line.line, ordinal + 1)) >= 0;) {
      if (listing.file[ordinal] !== file || listing.count[ordinal] === 0) continue;
      const share = getSelfShare({ cycles: listing.cycles[ordinal] ?? 0, instructions: listing.count[ordinal] });
      if (share > best.share) best = { share, route: buildRoute("function", index, "code", ordinal) };
    }
  });
  const name = formatLocation(line.path, line.line);
  return [best.route ? renderLink(best.route, name) : name, h("code", {}, ` ${line.text}`)];
}

/** @param {Loop[]} loops */
function renderHotLoops(loops) {
  const columns = createLoopColumns(renderLoopLink);
  if (loops.some((loop) => librarySharesByLoop.has(loop))) {
    const [name, selfColumn] = columns;
    const hint = "Self, and the library functions that it calls";
    const rankColumn = { ...createShareColumn("With libraries", loops, getShareWithLibraries), hint };
    columns.splice(0, 2, name, rankColumn, {
      ...selfColumn,
      kind: undefined,
      renderCell: (loop) => formatPercent(getLoopShare(loop)),
    });
  }
  return loops.length ? renderTable(columns, loops) : renderNote("No loop ran.");
}

function renderHotLines() {
  const getLineShare = (/** @type {Line} */ line) => (isCodeTimed && line.cycles === null ? null : getSelfShare(line));
  /** @type {import("#table").Column<Line>[]} */
  const columns = [
    { name: "Line", kind: "wide", renderCell: renderLineLink },
    {
      ...createShareColumn(isCodeTimed ? "Time" : "Instructions", data.lines, getLineShare),
      hint: "With the library code that it inlines and calls",
    },
    createNumberColumn("Count", (line) => line.count),
  ];
  return data.lines.length ? renderTable(columns, data.lines) : renderNote("No code with line information ran.");
}

export function renderOverview() {
  const totals = renderMetrics([
    ["CPU time", formatDuration(data.cpu_ns)],
    ["Profiled cycles", formatCompactNumber(data.profiled_cycles)],
    ["Instructions", formatCompactNumber(data.instructions_executed)],
    ["Counts", data.exact ? "exact" : data.has_counts ? "not all exact" : "not collected"],
  ]);
  const loops = hottestLoops.slice(0, MAX_ROWS);
  return h(
    "div",
    { class: "stack" },
    h(
      "div",
      { class: "pair" },
      loops.length > 0 && renderHottestLoop(loops[0]),
      h("section", { class: "card centred" }, totals),
    ),
    renderCard("Hot loops", renderHotLoops(loops)),
    h(
      "div",
      { class: "pair" },
      renderCard("Hot functions", renderTable(functionColumns, allFunctions.slice(0, MAX_ROWS))),
      renderCard("Hot lines", renderHotLines()),
    ),
    renderCard("This run", renderProperties(data.facts)),
    data.untouched.length > 0 && renderCard("Not instrumented", renderProperties(data.untouched)),
  );
}
