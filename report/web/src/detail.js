// The detail page of one loop or function: its metrics, and a tab for each view.

import { renderCodeView } from "#code";
import { h, renderId, renderMetrics, renderNote } from "#dom";
import { formatCompactNumber, formatCount, formatDecimal, formatLocation, formatPercent } from "#format";
import { renderGraphView } from "#graph";
import { renderHistogramsView } from "#histograms";
import { formatCyclesPerIteration } from "#loops";
import { renderPipelineView } from "#pipeline";
import { data, functionsByIndex, getLoopAncestry, getSelfShare, loopsById } from "#profile";
import { buildRoute, renderLink, renderTabs } from "#routes";
import { formatTotalShare, getKernelShare, getTimeShare } from "#table";

/** @import {Child} from "#dom" */
/** @import {Loop, FunctionRow, TimedCost} from "#types" */
/** @typedef {{functionRow: FunctionRow, loop?: Loop, baseRoute: string}} DetailTarget Tab routes extend `baseRoute`. */
/** @typedef {Parameters<typeof renderMetrics>[0]} Metrics */

const MAX_LINKS = 10;

/** @param {TimedCost} row @returns {Metrics} */
function getCostMetrics(row) {
  if (row.cycles === null && row.total_cycles === null) {
    return [["Own instructions", formatCompactNumber(row.instructions), formatPercent(getSelfShare(row, false))]];
  }
  const kernelShare = getKernelShare(row);
  const error = row.error === null ? "" : `± ${formatPercent(getTimeShare(row.error))}`;
  return [
    ["Self time", (row.perturbed ? "!" : "") + formatPercent(getTimeShare(row.cycles)), error],
    ["Total time", formatTotalShare(row), kernelShare === null ? "" : `kernel ${formatPercent(kernelShare)}`],
  ];
}

/** @param {string} name @param {Child[]} items */
function renderRelatedItems(name, items) {
  const overflowText = items.length > MAX_LINKS && `and ${items.length - MAX_LINKS} more`;
  const visibleItems = [...items.slice(0, MAX_LINKS), overflowText].map((item) => item && h("span", {}, item));
  return items.length > 0 && h("span", { class: "related" }, h("small", {}, name), visibleItems);
}

/** @param {Loop[]} loops */
function renderLoopLinks(loops) {
  return loops.map((loop) => h("a", { href: buildRoute("loop", loop.id), title: loop.where }, loop.id));
}

/**
 * @param {DetailTarget} detail @param {Child[]} title @param {Child[]} relatedItems @param {Metrics} metrics
 * @param {Record<string, [name: string, renderView: () => Element]>} views @param {string} tab
 */
function renderDetailPage(detail, title, relatedItems, metrics, views, tab) {
  const current = Object.hasOwn(views, tab) ? tab : "code";
  const copyButton = h("button", { title: "A link to this view, in this file" }, "Copy link");
  copyButton.addEventListener("click", () =>
    Promise.try(() => navigator.clipboard.writeText(location.href))
      .then(() => (copyButton.textContent = "Copied"))
      .catch(() => prompt("Copy this link", location.href)),
  );
  const heading = h("div", {}, h("h1", { title: detail.functionRow.name }, title), h("p", {}, relatedItems));
  const tabItems = Object.entries(views).map(
    ([key, [name]]) => /** @type {[string, string, boolean]} */ ([name, `${detail.baseRoute}/${key}`, key === current]),
  );
  return h(
    "div",
    { class: "detail" },
    h("div", { class: "heading" }, heading, renderMetrics(metrics)),
    h("div", { class: "toolbar" }, renderTabs("Views", tabItems), copyButton),
    views[current][1](),
  );
}

/** @param {string[]} route */
export function renderLoopView([id, tab, ordinal]) {
  const loop = loopsById.get(id);
  const functionRow = loop && functionsByIndex.get(loop.function_index);
  if (!loop || !functionRow) return renderNote("This profile has no such loop.");
  const detail = { functionRow, loop, baseRoute: buildRoute("loop", id) };
  const family = data.families.find((parts) => parts.some((part) => part.loop === id)) ?? [];
  const parts = family.map((part) => {
    const text = `${part.name} ${formatPercent(getSelfShare(part, part.cycles !== null))}`;
    return part.loop && part.loop !== id ? renderLink(buildRoute("loop", part.loop), text) : text;
  });
  const change = data.changes?.loops.find((change) => change.id.after === id);
  const relatedItems = [
    renderRelatedItems("in", [
      renderLink(buildRoute("function", functionRow.index), functionRow.short_name),
      ...renderLoopLinks(getLoopAncestry(loop).slice(1).reverse()),
    ]),
    renderRelatedItems("inner loops", renderLoopLinks(data.loops.filter((inner) => inner.parent === id))),
    renderRelatedItems("parts of the source loop", parts),
    change && renderLink(buildRoute("changes", change.key), "What changed"),
  ];
  /** @type {Metrics} */
  const metrics = [
    ...getCostMetrics(loop),
    ["Entries", formatCount(loop.entries)],
    ["Iterations", formatCount(loop.iterations)],
    ["Trips", formatDecimal(loop.trips)],
    ["Cycles/iter", formatCyclesPerIteration(loop)],
    ["Instr/iter", formatDecimal(loop.instructions_per_iteration)],
  ];
  /** @type {Parameters<typeof renderDetailPage>[4]} */
  const views = {
    code: ["Source and assembly", () => renderCodeView(detail, ordinal)],
    graph: ["Flow graph", () => renderGraphView(detail)],
    trips: ["Trips", () => renderHistogramsView(loop)],
    pipeline: ["Pipeline", () => renderPipelineView(loop)],
  };
  return renderDetailPage(detail, [renderId(id), loop.where], relatedItems, metrics, views, tab);
}

/** @param {string[]} route */
export function renderFunctionView([index, tab, ordinal]) {
  const functionRow = functionsByIndex.get(Number(index));
  if (!functionRow) return renderNote("This profile has no such function.");
  const detail = { functionRow, baseRoute: buildRoute("function", functionRow.index) };
  const relatedItems = [
    renderRelatedItems("in", [
      formatLocation(functionRow.file, functionRow.line) || "no known file",
      functionRow.exact === false && data.has_counts && "(inexact)",
    ]),
    renderRelatedItems(
      "loops",
      renderLoopLinks(data.loops.filter((loop) => loop.function_index === functionRow.index && !loop.parent)),
    ),
  ];
  /** @type {Parameters<typeof renderDetailPage>[4]} */
  const views = {
    code: ["Source and assembly", () => renderCodeView(detail, ordinal)],
    graph: ["Flow graph", () => renderGraphView(detail)],
  };
  return renderDetailPage(
    detail,
    [functionRow.short_name],
    relatedItems,
    [...getCostMetrics(functionRow), ["Calls", formatCount(functionRow.calls)]],
    views,
    tab,
  );
}
