// Draws a control-flow graph from precomputed coordinates. An edge's width grows with its count.

import { createSvg, h, renderNote } from "#dom";
import { formatCompactNumber, formatCount, formatLocation, formatPercent, formatPlural } from "#format";
import { data, findMaximum, getSelfShare } from "#profile";
import { buildRoute } from "#routes";

/** @import {DetailTarget} from "#detail" */
/** @import {Bounds, Graph, GraphEdge, GraphNode, Point} from "#types" */

const MARGIN = 24;
/** The smallest scale at which labels are legible. */
const MIN_INITIAL_SCALE = 0.7;
const MAX_LABEL_LENGTH = 22;

/** @param {Bounds} bounds */
function toRectAttributes([x, y, width, height]) {
  return { x: x - width / 2, y: y - height / 2, width, height, rx: 6 };
}

/** Returns an SVG path along `points`, with rounded corners. @param {Point[]} points */
function buildCurvePath(points) {
  const bends = points.slice(1, -1).map(([x, y], index) => {
    const [nextX, nextY] = points[index + 2];
    return `Q${x},${y} ${(x + nextX) / 2},${(y + nextY) / 2}`;
  });
  return `M${points[0]} ${bends.join(" ")} L${points.at(-1)}`;
}

/**
 * Returns a point on the top or bottom of `node`. An edge attached to a side would pass behind adjacent nodes.
 * @param {GraphNode} node @param {Point} target @returns {Point}
 */
function getEdgeEndpoint({ bounds: [x, y, width, height] }, target) {
  const maxOffset = width / 2 - 10;
  return [x + Math.max(-maxOffset, Math.min(maxOffset, target[0] - x)), y + (Math.sign(target[1] - y) * height) / 2];
}

/** @param {GraphEdge} edge @param {Graph} graph @param {number} maximum */
function drawEdge(edge, graph, maximum) {
  let { points, label } = edge;
  if (edge.from === edge.to) {
    const [x, y, width] = graph.nodes[edge.from].bounds;
    const right = x + width / 2;
    points = [
      [right, y + 14],
      [right + 16, y + 18],
      [right + 26, y],
      [right + 16, y - 18],
      [right, y - 14],
    ];
    label = [right + 50, y];
  } else {
    const bends = points.slice(1, -1);
    const [first, last] = [bends[0] ?? label, bends.at(-1) ?? label];
    points = [getEdgeEndpoint(graph.nodes[edge.from], first), ...bends, getEdgeEndpoint(graph.nodes[edge.to], last)];
  }
  const share = edge.count / maximum;
  return createSvg(
    "g",
    { class: `edge ${share > 0.3 ? "hot" : ""}` },
    createSvg("title", {}, `taken ${formatPlural(edge.count, "time")}`),
    createSvg("path", { d: buildCurvePath(points), "stroke-width": 1 + 4 * share, "marker-end": "url(#arrow)" }),
    createSvg("rect", toRectAttributes([...label, 7 * formatCompactNumber(edge.count).length + 6, 14])),
    createSvg("text", { x: label[0], y: label[1] + 4 }, formatCompactNumber(edge.count)),
  );
}

/** @param {GraphNode} node @param {DetailTarget} detail @param {number} maximum */
function drawNode(node, detail, maximum) {
  const [listing, [start, end], rect] = [
    data.listings[detail.functionRow.index],
    node.ordinals,
    toRectAttributes(node.bounds),
  ];
  const [left, right, share] = [rect.x + 8, rect.x + rect.width - 8, getSelfShare(node)];
  const isVirtualNode = start === end;
  const label = isVirtualNode ? "indirect jumps" : (listing.label[start] ?? "");
  const location = isVirtualNode
    ? ""
    : formatLocation(data.files[listing.file[start] ?? -1]?.path ?? null, listing.line[start]);
  const line = location && `:${listing.line[start]}`;
  const maxLength = MAX_LABEL_LENGTH - line.length;
  const size = isVirtualNode ? "" : ` × ${end - start} instr`;
  return createSvg(
    "a",
    { class: "node", href: isVirtualNode ? undefined : `${detail.baseRoute}/code/${start}` },
    createSvg("title", {}, `${label} ${location}, reached ${formatCount(node.count)} times`),
    createSvg("rect", { ...rect, style: `--length: ${(share / maximum || 0).toFixed(3)}` }),
    createSvg(
      "text",
      { x: left, y: rect.y + 18, class: "name" },
      label.length > maxLength ? `${label.slice(0, maxLength - 1)}…` : label,
    ),
    createSvg("text", { x: right, y: rect.y + 18, class: "end" }, line),
    createSvg("text", { x: left, y: rect.y + 36 }, formatCompactNumber(node.count) + size),
    createSvg("text", { x: right, y: rect.y + 36, class: "end name" }, share > 0 && formatPercent(share)),
  );
}

/** @param {Graph} graph @param {DetailTarget} detail */
function drawGraph(graph, detail) {
  const maxEdgeCount = findMaximum(graph.edges, (edge) => edge.count);
  const maxShare = findMaximum(graph.nodes, (node) => getSelfShare(node));
  const arrow = { id: "arrow", viewBox: "0 0 10 10", refX: 8, refY: 5, markerWidth: 11, markerHeight: 11 };
  const loops = Object.entries(graph.loops).map(([row, bounds]) => {
    const [loop, rect] = [data.loops[Number(row)], toRectAttributes(bounds)];
    return createSvg(
      "g",
      { class: `loop-outline ${loop === detail.loop ? "current" : ""}` },
      createSvg("rect", rect),
      createSvg(
        "a",
        { href: buildRoute("loop", loop.id, "graph") },
        createSvg("text", { x: rect.x + 8, y: rect.y + 4 }, loop.id),
      ),
    );
  });
  return createSvg(
    "svg",
    { role: "group", "aria-label": "Flow graph" },
    createSvg(
      "marker",
      { ...arrow, markerUnits: "userSpaceOnUse", orient: "auto" },
      createSvg("path", { d: "M0,0 L10,5 L0,10z" }),
    ),
    loops,
    graph.edges.map((edge) => drawEdge(edge, graph, maxEdgeCount)),
    graph.nodes.map((node) => drawNode(node, detail, maxShare)),
  );
}

/** @param {DetailTarget} detail */
export function renderGraphView(detail) {
  const graph = data.graphs[detail.loop?.id ?? ""] ?? data.graphs[detail.functionRow.index];
  if (!graph) return renderNote("Only the hottest functions, and those of the hottest loops, have a flow graph.");
  const image = drawGraph(graph, detail);
  const viewport = h("div", { class: "graph", tabindex: 0, "aria-label": "Flow graph" }, image);
  let scale = 1;

  /** @param {number} factor */
  function zoomGraph(factor) {
    const { x, y, width, height } = image.getBBox();
    const size = [width + 2 * MARGIN, height + 2 * MARGIN];
    const [centerX, centerY] = [
      viewport.scrollLeft + viewport.clientWidth / 2,
      viewport.scrollTop + viewport.clientHeight / 2,
    ];
    const previousScale = scale;
    scale = factor ? scale * factor : Math.min(1, viewport.clientWidth / size[0], viewport.clientHeight / size[1]);
    image.setAttribute("viewBox", `${x - MARGIN} ${y - MARGIN} ${size.join(" ")}`);
    image.setAttribute("style", `width: ${size[0] * scale}px; height: ${size[1] * scale}px`);
    viewport.scrollTo(
      (centerX * scale) / previousScale - viewport.clientWidth / 2,
      (centerY * scale) / previousScale - viewport.clientHeight / 2,
    );
  }

  queueMicrotask(() => {
    zoomGraph(Math.max(MIN_INITIAL_SCALE, Math.min(1, viewport.clientWidth / (image.getBBox().width + 4 * MARGIN))));
    const { in_loop } = data.listings[detail.functionRow.index];
    const getFocusPriority = (/** @type {GraphNode} */ node) =>
      getSelfShare(node) + Number(!!detail.loop && data.loops[in_loop[node.ordinals[0]] ?? -1] === detail.loop);
    const priorities = graph.nodes.map(getFocusPriority);
    const start = image.querySelectorAll(".node")[priorities.indexOf(Math.max(...priorities))];
    start?.scrollIntoView({ block: "center", inline: "center" });
  });
  const toolbar = h(
    "div",
    { class: "toolbar" },
    h("button", { click: () => zoomGraph(1 / 1.25), "aria-label": "Zoom out" }, "−"),
    h("button", { click: () => zoomGraph(1.25), "aria-label": "Zoom in" }, "+"),
    h("button", { click: () => zoomGraph(0) }, "Fit"),
    renderNote(
      "Dashed frames are loops. Click a block for its code.",
      graph.left_out > 0 && ` Left out: ${formatPlural(graph.left_out, "colder block")}.`,
    ),
  );
  return h("section", { class: "card pane" }, toolbar, viewport);
}
