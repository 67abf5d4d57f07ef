// Compares llvm-mca's prediction for a loop's hot path with the measured cycles.

import { getInstructionShare, renderShareCell } from "#code";
import { h, renderBar, renderCard, renderNote } from "#dom";
import { formatDecimal, formatPlural } from "#format";
import { data, findMaximum, isCodeTimed } from "#profile";
import { buildRoute, renderLink } from "#routes";
import { renderTable } from "#table";

/** @import {Column} from "#table" */
/** @import {Loop, Pipeline} from "#types" */
/** @typedef {{name: string, cycles: number, error?: number | null}} CycleEstimate */

const MAX_PORTS = 6;
const DEPENDENCY_LABELS = {
  value: "on the chain",
  address: "on the chain, by its address",
  store: "on the chain, by a store",
};

/** @param {CycleEstimate[]} rows */
function renderCycleBars(rows) {
  const maximum = findMaximum(rows, (row) => row.cycles);
  const formatCycles = (/** @type {CycleEstimate} */ row) =>
    formatDecimal(row.cycles) + (row.error ? ` ± ${formatDecimal(row.error)}` : "");
  /** @type {Column<CycleEstimate>[]} */
  const columns = [
    { name: "", kind: "text", renderCell: (row) => row.name },
    {
      name: "Cycles for each iteration",
      kind: "wide",
      renderCell: (row) => renderBar(formatCycles(row), row.cycles / maximum),
    },
  ];
  return renderTable(columns, rows);
}

/** @param {Pipeline} pipeline */
function renderComparison({ measured, measured_error, predicted, hint, model, processor, tool }) {
  /** @type {CycleEstimate[]} */
  const rows = [{ name: "Predicted", cycles: predicted }];
  if (measured !== null) rows.unshift({ name: "Measured", cycles: measured, error: measured_error });
  const substituteText = processor === model ? "" : ` in place of the profiled ${processor ?? "processor"}`;
  return renderCard(
    "Model and measurement",
    renderCycleBars(rows),
    hint &&
      h(
        "p",
        { class: "hint" },
        hint.text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part)),
      ),
    renderNote(
      `The prediction is for ${model}${substituteText}, by ${tool}. It takes every load to hit the first cache, and no branch to be missed.`,
    ),
  );
}

/** @param {Pipeline} pipeline */
function renderBottlenecks({ chain, ports, micro_operations, dispatch_width }) {
  const hasMemoryDependency = chain?.links.some((link) => link.waits_for === "store");
  const rows = [
    ...(chain ? [{ name: "Dependency chain", cycles: chain.cycles }] : []),
    { name: "Dispatch", cycles: micro_operations / dispatch_width },
    ...ports.slice(0, MAX_PORTS),
  ];
  const caveat = hasMemoryDependency && renderNote("The chain goes through memory, which the prediction leaves out.");
  return renderCard("What limits the model", renderCycleBars(rows), caveat);
}

/** @param {Loop} loop @param {Pipeline} pipeline */
function renderHotPath(loop, { path, path_share_text, chain, calls }) {
  const listing = data.listings[loop.function_index];
  const maximum = findMaximum(path, (ordinal) => getInstructionShare(listing, ordinal));
  const dependencyLabels = new Map(chain?.links.map((link) => [link.ordinal, DEPENDENCY_LABELS[link.waits_for]]));
  /** @type {Column<number>[]} */
  const columns = [
    {
      name: isCodeTimed ? "Time" : "Share",
      kind: "share",
      renderCell: (ordinal) => renderShareCell(getInstructionShare(listing, ordinal), maximum),
    },
    {
      name: "Instruction",
      kind: "wide",
      renderCell: (ordinal) =>
        renderLink(buildRoute("loop", loop.id, "code", ordinal), h("code", {}, listing.text[ordinal])),
    },
    { name: "", kind: "text", renderCell: (ordinal) => dependencyLabels.get(ordinal) },
  ];
  const title = `Hot path: ${formatPlural(path.length, "instruction")}, in ${path_share_text}`;
  return renderCard(title, renderTable(columns, path), calls > 0 && renderNote("The figures leave out what it calls."));
}

/** @param {Loop} loop */
export function renderPipelineView(loop) {
  const result = data.pipelines[loop.id];
  if (!result) {
    const command = ["instrcc annotate", data.path, loop.id].filter(Boolean).join(" ");
    return renderNote("Only the hottest loops are modelled here. For this one, run ", h("code", {}, command));
  }
  if ("Err" in result) return renderNote(`This loop has no pipeline view: ${result.Err}.`);
  const summary = h("div", { class: "stack" }, renderComparison(result.Ok), renderBottlenecks(result.Ok));
  return h("div", { class: "pair top" }, summary, renderHotPath(loop, result.Ok));
}
