// The data that `report/src/page` writes. Loops, functions and changes have the fields of the JSON reports.

/** @typedef {number | null} MaybeNumber `null` where it was withheld or not measured. */
/** @typedef {[entries: number, sum: number, minimum: number, maximum: number]} Bin */
/** @typedef {[x: number, y: number]} Point */
/** @typedef {[x: number, y: number, width: number, height: number]} Bounds `x` and `y` are the centre. */
/** @typedef {{cycles: MaybeNumber, instructions?: MaybeNumber}} Cost */
/**
 * @typedef {Cost & {
 *   error: MaybeNumber, total_cycles: MaybeNumber, total_error: MaybeNumber, exact?: boolean,
 *   kernel_cycles: MaybeNumber, total_kernel_cycles: MaybeNumber, perturbed: boolean | null, total_perturbed: boolean | null,
 * }} TimedCost
 */
/** @typedef {TimedCost & {instructions: MaybeNumber, file: string | null, line: MaybeNumber}} Located */

/**
 * @typedef {Located & {
 *   id: string, parent: string | null, depth: number, function: string, function_index: number, where: string,
 *   vector_bits: MaybeNumber, entries: MaybeNumber, iterations: MaybeNumber, trips: MaybeNumber, clock: string | null,
 *   cycles_per_iteration: MaybeNumber, instructions_per_iteration: MaybeNumber,
 *   observed_entries: MaybeNumber, trips_histogram: Bin[] | null, cycles_histogram: Bin[] | null,
 * }} Loop
 */
/** @typedef {Located & {index: number, name: string, short_name: string, calls: MaybeNumber}} FunctionRow */
/** @typedef {TimedCost & {name: string, short_name: string, library: string | null, calls: MaybeNumber}} LibraryFunction */
/** @typedef {Cost & {path: string, line: number, text: string, count: MaybeNumber}} Line */
/** @typedef {Cost & {name: string, loop: string | null}} LoopVersion */

/**
 * A function's instructions, as parallel arrays indexed by ordinal.
 * @typedef {{
 *   text: string[], count: MaybeNumber[], file: MaybeNumber[], line: number[], in_loop: MaybeNumber[],
 *   label: Sparse<string>, cycles: Sparse<number>, total_cycles: Sparse<number>, taken: Sparse<number>,
 *   callee: Sparse<number>, callee_name: Sparse<string>, inlined: Sparse<string>,
 * }} Listing
 */
/** @template T @typedef {Record<string | number, T | undefined>} Sparse */
/** @typedef {{path: string, state: string, text: Sparse<string>, count: Sparse<MaybeNumber>}} SourceFile */

/** @typedef {{name: string, kind: "function" | "loop" | "library" | "other", index?: number}} Frame */
/**
 * @typedef {{
 *   measure: string, has_stacks: boolean, frames: Frame[],
 *   nodes: [id: number, parent: number | null, frame: number, total: number][],
 * }} FlameGraph
 */

/** @typedef {Cost & {bounds: Bounds, ordinals: [start: number, end: number], count: MaybeNumber}} GraphNode */
/** @typedef {{from: number, to: number, count: number, points: Point[], label: Point}} GraphEdge */
/** @typedef {{nodes: GraphNode[], edges: GraphEdge[], loops: Record<string, Bounds>, left_out: number}} Graph */

/**
 * @typedef {{
 *   tool: string, model: string, processor: string | null, path: number[], path_share_text: string, calls: number,
 *   predicted: number, measured: MaybeNumber, measured_error: MaybeNumber, micro_operations: number, dispatch_width: number,
 *   ports: {name: string, cycles: number}[],
 *   chain: {cycles: number, links: {ordinal: number, waits_for: "value" | "address" | "store"}[]} | null,
 *   hint: {text: string} | null,
 * }} Pipeline
 */

/** @template T @typedef {{before: T, after: T}} Pair */
/** @typedef {Pair<MaybeNumber> & {change: MaybeNumber}} Delta */
/**
 * @typedef {{
 *   cycles: Delta & {error: MaybeNumber, verdict: string | null}, instructions?: Delta, calls?: Delta,
 * }} Change
 */
/** @typedef {Change & {where: string, news: string[], status: string}} RowChange */
/** @typedef {{metric: string, rows: (Pair<string> & {name: string, effect: number})[]}} Factors */
/** @typedef {{label: string, text: string, count: MaybeNumber}} ListedInstruction */
/** @typedef {{role: string, lines: (Pair<ListedInstruction | null> & {alike: boolean})[]}} CodeDiff */
/**
 * @typedef {RowChange & {
 *   key: string, id: Pair<string | null>, factors: Factors | null,
 *   parts: Pair<(Cost & {name: string, entries: MaybeNumber, iterations: MaybeNumber})[]>, bodies?: CodeDiff[],
 * }} LoopChange
 */
/**
 * @typedef {{
 *   facts: [string, string][], total: Change, outside_loops: Change, outside_functions: Change,
 *   loops: LoopChange[], functions: RowChange[], library_functions: RowChange[],
 *   outside_library_functions: Change, kernel: Change,
 * }} Changes
 */

/**
 * @typedef {{
 *   program: string, path: string | null, facts: [string, string[]][], exact: boolean, has_counts: boolean,
 *   cpu_ns: number, profiled_cycles: MaybeNumber, instructions_executed: MaybeNumber,
 *   loops: Loop[], functions: FunctionRow[], library_functions: LibraryFunction[], lines: Line[], families: LoopVersion[][],
 *   untouched: [name: string, reason: string][], flames: FlameGraph[], listings: Listing[], files: SourceFile[],
 *   graphs: Sparse<Graph>, pipelines: Sparse<{Ok: Pipeline} | {Err: string}>, changes: Changes | null,
 * }} Data
 */

export {};
