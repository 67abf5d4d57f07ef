// Loads the embedded profile, indexes its rows, and computes their shares of the run.

/** @import {Cost, Data, Loop} from "#types" */

async function loadProfileData() {
  const bytes = Uint8Array.fromBase64(document.getElementById("data")?.textContent ?? "");
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** @type {Data} */
export const data = await loadProfileData();
export const loopsById = new Map(data.loops.map((loop) => [loop.id, loop]));
export const functionsByIndex = new Map(data.functions.map((functionRow) => [functionRow.index, functionRow]));

/** Whether functions and lines have times. Loops can have times from timestamps even if this is false. */
export const isCodeTimed = data.flames[0].measure === "cycles";
export const areLoopsTimed = data.loops.some((loop) => loop.cycles !== null);

/**
 * Returns `cost` as a fraction of the run's cycles if `isTimed`, and otherwise of its instructions.
 * @param {Cost} cost
 */
export function getSelfShare(cost, isTimed = isCodeTimed) {
  const [value, total] = isTimed
    ? [cost.cycles, data.profiled_cycles]
    : [cost.instructions, data.instructions_executed];
  return (value ?? 0) / (total || 1);
}

/**
 * Returns at least 0. Unlike `Math.max(...values)`, it accepts any number of `items`.
 * @template T @param {Iterable<T>} items @param {(item: T) => number} getValue
 */
export function findMaximum(items, getValue) {
  return Iterator.from(items).reduce((maximum, item) => Math.max(maximum, getValue(item)), 0);
}

/** @param {Loop} loop */
export function getLoopShare(loop) {
  return getSelfShare(loop, areLoopsTimed);
}

/** Maps each loop to the share of the run's time in library functions called from its own blocks. */
function computeLibraryShares() {
  /** @type {Map<Loop, number>} */
  const shares = new Map();
  if (!isCodeTimed) return shares;
  const { frames, nodes } = data.flames[0];
  const nodesById = new Map(nodes.map((node) => [node[0], node]));
  const childrenByParent = Map.groupBy(nodes, ([, parent]) => parent);
  for (const [id, parent, frame, total] of nodes) {
    if (frames[frame].kind !== "library") continue;
    let caller = nodesById.get(parent ?? -1);
    while (caller && frames[caller[2]].kind === "library") caller = nodesById.get(caller[1] ?? -1);
    if (!caller || frames[caller[2]].kind !== "loop") continue;
    const loop = data.loops[Number(frames[caller[2]].index)];
    const cycles = (childrenByParent.get(id) ?? []).reduce((remaining, node) => remaining - node[3], total);
    shares.set(loop, (shares.get(loop) ?? 0) + getSelfShare({ cycles }));
  }
  return shares;
}

export const librarySharesByLoop = computeLibraryShares();

/** Ranks a loop that calls `sin` or `memcmp` as hot even if its self time is small. @param {Loop} loop */
export function getShareWithLibraries(loop) {
  return getLoopShare(loop) + (librarySharesByLoop.get(loop) ?? 0);
}

export const hottestLoops = data.loops.toSorted(
  (a, b) => getShareWithLibraries(b) - getShareWithLibraries(a) || (b.instructions ?? 0) - (a.instructions ?? 0),
);

/**
 * Returns `loop` and its enclosing loops, innermost first.
 * @param {Loop | undefined} loop
 */
export function getLoopAncestry(loop) {
  const ancestry = [];
  for (; loop; loop = loopsById.get(loop.parent ?? "")) ancestry.push(loop);
  return ancestry;
}
