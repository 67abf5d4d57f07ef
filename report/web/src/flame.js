// The flame graph, drawn from the top down. Both functions and loops are frames.

import { h, renderNote, renderSearchBox } from "#dom";
import { formatCompactNumber, formatDuration, formatPercent } from "#format";
import { data } from "#profile";
import { buildRoute, renderLink, renderTabs, replaceRoute } from "#routes";

/** @import {FlameGraph, Frame} from "#types" */
/** @typedef {{id: number, frame: Frame, total: number, parent?: FlameNode, children: FlameNode[]}} FlameNode */

/** A fraction of the zoomed frame. Narrower frames are not drawn. */
const MIN_FRAME_WIDTH = 0.001;

/** @param {FlameGraph} flames */
function buildFlameTree(flames) {
  /** @type {FlameNode} */
  const root = { id: -1, frame: { name: "all", kind: "other" }, total: 0, children: [] };
  const byId = new Map([[-1, root]]);
  for (const [id, parentId, frame, total] of flames.nodes) {
    const parent = byId.get(parentId ?? -1) ?? root;
    const flame = { id, frame: flames.frames[frame], total, parent, children: [] };
    parent.children.push(flame);
    byId.set(id, flame);
    if (parent === root) root.total += total;
  }
  byId.forEach((flame) => flame.children.sort((a, b) => b.total - a.total));
  return { root, byId };
}

/** @param {Frame} frame */
function getCodeRoute({ kind, index = 0 }) {
  return kind === "loop"
    ? buildRoute("loop", data.loops[index].id)
    : kind === "function" && buildRoute("function", index);
}

/** Counts nested matches once. @param {FlameNode} root @param {(flame: FlameNode) => boolean} isMatch */
function sumMatchingFrames(root, isMatch) {
  let sum = 0;
  for (let worklist = [...root.children], flame; (flame = worklist.pop());) {
    if (isMatch(flame)) sum += flame.total;
    else flame.children.forEach((child) => worklist.push(child));
  }
  return sum;
}

/** @param {FlameNode} flame @param {string} key */
function findNeighbour(flame, key) {
  const siblings = flame.parent?.children ?? [];
  const [ArrowLeft, ArrowRight] = [-1, 1].map((step) => siblings[siblings.indexOf(flame) + step]);
  return { ArrowUp: flame.parent, ArrowDown: flame.children[0], ArrowLeft, ArrowRight }[key];
}

/** @param {string[]} route */
export function renderFlameView([measure, zoomedId]) {
  const measureIndex = Math.max(
    0,
    data.flames.findIndex((graph) => encodeURIComponent(graph.measure) === measure),
  );
  const flames = data.flames[measureIndex];
  const getMeasureRoute = (/** @type {FlameGraph} */ graph) => buildRoute("flame", encodeURIComponent(graph.measure));
  const { root, byId } = buildFlameTree(flames);
  const [canvas, status, matchSummary] = [
    h("div", { class: "flame-graph" }),
    h("p", { class: "status" }),
    renderNote(),
  ];
  /** @type {Map<FlameNode | undefined, HTMLElement>} */
  const buttons = new Map();
  let [zoomRoot, query] = [byId.get(Number(zoomedId ?? -1)) ?? root, ""];
  const isMatch = (/** @type {FlameNode} */ flame) => flame.frame.name.toLowerCase().includes(query);

  /** @param {number} value */
  function formatAmount(value) {
    return `${formatPercent(value / (root.total || 1))} (${flames.measure === "wait" ? formatDuration(value) : `${formatCompactNumber(value)} ${flames.measure}`})`;
  }

  /** @param {FlameNode} flame */
  function showStatus(flame) {
    const selfValue = flame.children.reduce((remaining, child) => remaining - child.total, flame.total);
    const codeRoute = getCodeRoute(flame.frame);
    const name = h("b", {}, codeRoute ? renderLink(codeRoute, flame.frame.name) : flame.frame.name);
    status.replaceChildren(name, ` total ${formatAmount(flame.total)}, self ${formatAmount(selfValue)}`);
  }

  /** @param {FlameNode} flame */
  function zoomToFrame(flame) {
    zoomRoot = flame;
    replaceRoute(`${getMeasureRoute(flames)}/${flame.id}`);
    drawGraph();
    buttons.get(flame)?.focus();
  }

  /** @param {FlameNode} flame @param {number} depth @param {number} left @param {number} width */
  function drawFrame(flame, depth, left, width) {
    const button = h(
      "button",
      {
        class: `${flame.frame.kind} ${query && !isMatch(flame) ? "dim" : ""}`,
        style: `--depth: ${depth}; left: ${100 * left}%; width: ${100 * width}%`,
        title: `${flame.frame.name}: ${formatAmount(flame.total)}`,
        tabindex: flame === zoomRoot ? 0 : -1,
        click: () => {
          const codeRoute = flame === zoomRoot && getCodeRoute(flame.frame);
          if (codeRoute) location.hash = codeRoute;
          else zoomToFrame(flame);
        },
        focus: () => showStatus(flame),
        mouseenter: () => showStatus(flame),
        keydown: (/** @type {KeyboardEvent} */ event) => {
          if (event.key === "Escape") zoomToFrame(root);
          if (event.key.startsWith("Arrow")) event.preventDefault();
          buttons.get(findNeighbour(flame, event.key))?.focus();
        },
      },
      width > 0.015 && flame.frame.name,
    );
    buttons.set(flame, button);
    canvas.append(button);
  }

  function drawGraph() {
    buttons.clear();
    canvas.replaceChildren();
    const callers = [];
    for (let caller = zoomRoot.parent; caller; caller = caller.parent) callers.push(caller);
    callers.reverse().forEach((caller, depth) => drawFrame(caller, depth, 0, 1));
    const worklist = [{ flame: zoomRoot, depth: callers.length, left: 0 }];
    for (const { flame, depth, left } of worklist) {
      drawFrame(flame, depth, left, flame.total / (zoomRoot.total || 1));
      let childLeft = left;
      for (const child of flame.children.filter((child) => child.total > MIN_FRAME_WIDTH * zoomRoot.total)) {
        worklist.push({ flame: child, depth: depth + 1, left: childLeft });
        childLeft += child.total / zoomRoot.total;
      }
    }
    canvas.style.setProperty("--depth", String(Number(worklist.at(-1)?.depth) + 1));
    matchSummary.textContent = query && `Matches: ${formatAmount(sumMatchingFrames(root, isMatch))}`;
    showStatus(zoomRoot);
  }

  drawGraph();
  canvas.addEventListener("mouseleave", () => showStatus(zoomRoot));
  const legend = ["function", "loop", "library"].map((kind) => h("span", { class: kind }, kind));
  return h(
    "div",
    {},
    h(
      "div",
      { class: "toolbar" },
      renderSearchBox("Highlight frames", (text) => ((query = text), drawGraph())),
      renderTabs(
        "Measure",
        data.flames.map((graph) => [graph.measure, getMeasureRoute(graph), graph === flames]),
      ),
      matchSummary,
      h("span", { class: "legend" }, legend),
    ),
    h("section", { class: "card" }, status, canvas),
    renderNote(
      "Click a frame to zoom in, and again for its code. The arrow keys move, and Escape zooms out.",
      !flames.has_stacks && " This measure has no call stacks, so each function stands alone.",
    ),
  );
}
