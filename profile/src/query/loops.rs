//! Rows by machine loop.

use super::stack_totals::{RowEvents, StackTotals};
use super::vectors::VectorWork;
use super::{Analysis, AnalyzedFunction, Hotness, InstructionMix, SourceLocation, Time, get_hotness};
use crate::estimate::loops::{LoopCost, LoopTimes, find_upper_bounds, reconcile_inclusive_times};
use crate::model::code::{LoopId, TimeMode};
use crate::model::{Count, Cycles, Histograms, TimestampEstimate, divide_counts};
use rustc_hash::FxHasher;
use std::cmp::Reverse;
use std::hash::{Hash, Hasher};

/// Deeper loops are numbered sequentially (`….1-1`, `….1-2`), so that ids stay short.
const MAX_DOTTED_ID_DEPTH: usize = 8;
/// The maximum number of inlined calls that are searched for a user line.
const MAX_INLINE_DEPTH: usize = 100;

/// The counts and times of one machine loop.
pub struct LoopRow<'a> {
    pub analyzed: &'a AnalyzedFunction<'a>,
    /// Its index in [`Code::loops`](crate::model::code::Code::loops).
    pub index: usize,
    /// `L1` for the hottest nest, `L1.1` for the hottest loop in it, and so on.
    pub id: String,
    /// The index of the enclosing loop's row.
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: usize,
    /// The header's label.
    pub label: &'a str,
    pub location: Option<SourceLocation<'a>>,
    /// For a loop in a system header, the user's line that it was inlined into.
    pub user_location: Option<SourceLocation<'a>>,
    /// For a loop in a function of a system header, the user's line that led to most of its samples.
    pub called_from: Option<SourceLocation<'a>>,
    pub irreducible: bool,
    /// The width of the vector arithmetic in the loop's own blocks, if that is a significant part of its instructions.
    pub vector_bits: Option<u32>,
    pub entries: Count,
    pub iterations: Count,
    /// Executed in its own blocks, without inner loops.
    pub instructions: Count,
    pub mix: InstructionMix,
    pub self_time: Option<Time>,
    /// With inner loops and callees.
    pub inclusive_time: Option<Time>,
    pub histograms: Option<&'a Histograms>,
    /// One for each of [`CallTree::events`](super::CallTree::events).
    pub events: Vec<RowEvents>,
    /// A hash of the mnemonics in the loop's own blocks. It does not depend on labels or lines.
    pub(crate) mnemonic_hash: u64,
}

/// These cover the loop's own blocks, without inner loops and callees.
impl LoopRow<'_> {
    pub fn get_loads_per_iteration(&self) -> Option<f64> {
        self.divide_by_iterations(self.mix.loads)
    }

    pub fn get_stores_per_iteration(&self) -> Option<f64> {
        self.divide_by_iterations(self.mix.stores)
    }

    pub fn get_calls_per_iteration(&self) -> Option<f64> {
        self.divide_by_iterations(self.mix.calls)
    }

    pub fn get_instructions_per_cycle(&self) -> Option<f64> {
        divide_counts(self.instructions, self.self_time.map(|time| time.cycles.0))
    }

    pub fn divide_by_iterations(&self, amount: Count) -> Option<f64> {
        divide_counts(amount, self.iterations)
    }
}

impl LoopRow<'_> {
    /// The function index and the loop index.
    pub(crate) fn get_key(&self) -> (usize, usize) {
        (self.analyzed.index, self.index)
    }

    /// Iterations per entry.
    pub fn get_mean_trips(&self) -> Option<f64> {
        divide_counts(self.iterations, self.entries)
    }

    /// The inclusive time if it is known, and the self time otherwise.
    pub fn get_inclusive_or_self_time(&self) -> Option<Time> {
        self.inclusive_time.or(self.self_time)
    }

    /// Uses the inclusive time if it is known. `None` for a sampled loop without a sample.
    pub fn get_cycles_per_iteration(&self) -> Option<f64> {
        divide_counts(
            self.get_inclusive_or_self_time().filter(|time| !time.has_no_sample()).map(|time| time.cycles.0),
            self.iterations,
        )
    }

    /// Counts only the loop's own blocks.
    pub fn get_instructions_per_iteration(&self) -> Option<f64> {
        divide_counts(self.instructions, self.iterations)
    }

    /// A key that sorts loops by self cost, hottest first.
    pub fn get_hotness(&self) -> impl Ord + use<> {
        get_hotness(self.self_time, self.instructions)
    }
}

impl Analysis<'_> {
    /// The loops that ran, each followed by its inner loops. Among siblings, the hottest nest is
    /// first.
    pub fn get_loop_rows(&self) -> Vec<LoopRow<'_>> {
        let (tree, mut rows) = (self.get_call_tree(), Vec::new());
        let iter_enclosing_loops = |code_location: Option<(usize, Option<usize>)>| {
            code_location.and_then(|(function, instruction)| Some((function, instruction?))).into_iter().flat_map(
                |(function, instruction)| {
                    self.analyzed_functions[function]
                        .function
                        .code
                        .iter_enclosing_loops(instruction)
                        .map(move |loop_id| (function, loop_id))
                },
            )
        };
        let totals = StackTotals::new(
            tree,
            |node| iter_enclosing_loops(tree.get_code_location(node)),
            |node| iter_enclosing_loops(tree.find_instrumented_frame(node)).next(),
        );
        for analyzed in &self.analyzed_functions {
            add_rows(self, analyzed, &totals, &mut rows);
        }
        let callers = self.find_dominant_callers();
        for row in rows
            .iter_mut()
            .filter(|row| row.user_location.is_none() && row.location.is_some_and(|location| location.is_system()))
        {
            row.called_from = callers.get(&row.analyzed.index).copied();
        }
        let get_times = |row: &LoopRow| LoopTimes {
            parent: row.parent,
            self_time: row.self_time,
            inclusive_time: row.inclusive_time,
        };
        let mut times: Vec<_> = rows.iter().map(get_times).collect();
        reconcile_inclusive_times(&mut times, self.summary.program_cycles);
        for (row, times) in rows.iter_mut().zip(times) {
            row.inclusive_time = times.inclusive_time.map(|time| time.with_probe_error(&self.summary));
        }
        sort_in_preorder(rows)
    }
}

/// The sums over the blocks of one loop.
struct LoopContents {
    cost: LoopCost,
    vectors: VectorWork,
    mix: InstructionMix,
    mnemonic_hash: FxHasher,
}

fn collect_loop_contents(
    analyzed: &AnalyzedFunction,
    executed: &[bool],
    timestamp_estimates: &[Option<TimestampEstimate>],
) -> Vec<LoopContents> {
    let code = &analyzed.function.code;
    let create_contents = |&timestamps| LoopContents {
        cost: LoopCost::new(timestamps),
        vectors: VectorWork::default(),
        mix: InstructionMix::ZERO,
        mnemonic_hash: FxHasher::default(),
    };
    let mut all: Vec<_> = timestamp_estimates.iter().map(create_contents).collect();
    for (id, block) in code.blocks.iter().enumerate() {
        let Some(in_loop) = block.innermost_loop else {
            continue;
        };
        let contents = &mut all[in_loop];
        contents.cost.exclusive.add_values(&analyzed.blocks[id].without_aliasing_error());
        for instruction_index in code.get_block_range(id) {
            let instruction = &code.instructions[instruction_index];
            contents.mix.add_instruction(instruction, analyzed.instructions[instruction_index].instructions);
            instruction.get_mnemonic().hash(&mut contents.mnemonic_hash);
            contents.vectors.add_instruction(instruction, analyzed.function.blocks[id]);
        }
    }
    for (id, machine_loop) in code.loops.iter().enumerate().rev() {
        let Some(parent) = machine_loop.parent.filter(|_| executed[id]) else {
            continue;
        };
        let inner = all[id].cost.clone();
        all[parent].cost.add_inner_loop(&inner);
    }
    all
}

fn add_rows<'a>(
    analysis: &Analysis,
    analyzed: &'a AnalyzedFunction,
    totals: &StackTotals<(usize, LoopId)>,
    rows: &mut Vec<LoopRow<'a>>,
) {
    let (function, code) = (analyzed.function, &analyzed.function.code);
    let executed = function.mark_executed_loops();
    let timestamp_estimates = match analyzed.unit.time_mode {
        TimeMode::Auto => function.get_timestamps_by_loop(),
        TimeMode::Labels | TimeMode::Off => vec![None; code.loops.len()],
    };
    let contents = collect_loop_contents(analyzed, &executed, &timestamp_estimates);
    let upper_bounds = find_upper_bounds(code, &timestamp_estimates);
    let labels = code.get_block_labels();
    let mut row_of_loop = vec![0; code.loops.len()];
    for (index, machine_loop) in code.loops.iter().enumerate().filter(|&(id, _)| executed[id]) {
        let (contents, nest_cost) = (&contents[index], contents[index].cost.get_nest_cost());
        let parent = machine_loop.parent.map(|parent| row_of_loop[parent]);
        let location = SourceLocation::from_debug_location_id(analyzed, machine_loop.debug_location);
        let chain = code.iter_inline_chain(machine_loop.debug_location).take(MAX_INLINE_DEPTH);
        let user_location = chain.map(|frame| SourceLocation::new(analyzed, frame)).find(|frame| !frame.is_system());
        let key = (analyzed.index, LoopId::new(index));
        let histograms = function.histograms.binary_search_by_key(&key.1, |histograms| histograms.loop_id);
        row_of_loop[index] = rows.len();
        rows.push(LoopRow {
            analyzed,
            index,
            id: String::new(),
            parent,
            depth: parent.map_or(1, |parent| rows[parent].depth + 1),
            label: labels[machine_loop.header],
            location,
            user_location: user_location.filter(|&user| Some(user) != location),
            called_from: None,
            irreducible: machine_loop.is_irreducible,
            vector_bits: contents.vectors.get_vector_bits(nest_cost.instructions),
            entries: function.loops[index].entries,
            iterations: function.loops[index].iterations,
            instructions: contents.cost.exclusive.instructions,
            mix: contents.mix,
            self_time: contents.cost.estimate_self_time(upper_bounds[index], &analysis.summary),
            inclusive_time: contents.cost.select_inclusive_time(analysis.estimate_inclusive_time(
                nest_cost,
                totals.get_time_samples(key).get_callee_samples(),
                Cycles::ZERO,
            )),
            histograms: histograms.ok().map(|found| &function.histograms[found]),
            events: totals.estimate_events(key),
            mnemonic_hash: contents.mnemonic_hash.finish(),
        });
    }
}

/// For each row, the sum of the self costs in its nest. Callees are excluded, or the program's outermost driver loop
/// would always come first.
fn sum_nest_hotness(rows: &[LoopRow]) -> Vec<Hotness> {
    let mut hotness: Vec<_> = rows.iter().map(|row| get_hotness(row.self_time, row.instructions)).collect();
    for (id, row) in rows.iter().enumerate().rev() {
        if let Some(parent) = row.parent {
            let (Reverse(outer), Reverse(inner)) = (hotness[parent], hotness[id]);
            hotness[parent] = Reverse((outer.0 + inner.0, outer.1.saturating_add(inner.1)));
        }
    }
    hotness
}

/// Sorts `rows` in preorder and assigns their ids. On input, a parent must precede its inner loops.
fn sort_in_preorder(rows: Vec<LoopRow>) -> Vec<LoopRow> {
    let hotness = sum_nest_hotness(&rows);
    let mut hottest_first: Vec<_> = (0..rows.len()).collect();
    hottest_first.sort_by_key(|&id| hotness[id]);
    let mut inner = vec![Vec::new(); rows.len()];
    let mut outermost = Vec::new();
    for id in hottest_first {
        rows[id].parent.map_or(&mut outermost, |parent| &mut inner[parent]).push(id);
    }

    let mut pending: Vec<_> = rows.into_iter().map(Some).collect();
    let mut ordered: Vec<LoopRow> = Vec::with_capacity(pending.len());
    let mut last_dotted = 0;
    let mut stack = vec![(None::<usize>, outermost.iter().zip(1..))];
    while let Some((parent, siblings)) = stack.last_mut() {
        let Some((&id, number)) = siblings.next() else {
            stack.pop();
            continue;
        };
        let mut row = pending[id].take().expect("a loop has one parent");
        let row_index = ordered.len();
        row.parent = *parent;
        row.id = match row.parent {
            None => format!("L{number}"),
            Some(parent) if row.depth <= MAX_DOTTED_ID_DEPTH => {
                format!("{}.{number}", ordered[parent].id)
            }
            Some(_) => format!("{}-{}", ordered[last_dotted].id, row_index - last_dotted),
        };
        if row.depth <= MAX_DOTTED_ID_DEPTH {
            last_dotted = row_index;
        }
        ordered.push(row);
        stack.push((Some(row_index), inner[id].iter().zip(1..)));
    }
    ordered
}
