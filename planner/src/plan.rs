//! Selects the probes of a function and assigns each to a block or an edge, for assembly and LLVM IR alike.
//!
//! A [`Backend`] supplies what depends on the instructions. It then emits the probes of the resulting [`Plan`].

use crate::Hook;
use crate::flow::block_frequency::BlockFrequencies;
use crate::flow::counters::{CounterId, Counters, FlowEdge, InductionCounter};
use crate::flow::expressions::{CounterExpression, build_expressions};
use crate::flow::graph::{EdgeId, Graph, ProbeSite};
use crate::flow::loops::LoopForest;
use crate::flow::trip_counts::TripCountExpression;
use crate::options::Options;
use crate::probe_costs::list_probe_costs;
use instrcc_abi::records::{LoopTimer, ProbeCost};
use instrcc_profile::model::code::{BlockId, LoopId, TimeMode};
use std::borrow::Cow;

/// An induction counter costs up to two probes for each loop entry, so the estimated trip count must exceed that.
pub const MIN_INDUCTION_TRIP_COUNT: f64 = 2.5;
/// Keeps an induction counter within 63 bits for weeks of iterations.
pub const MAX_INDUCTION_STEP: u64 = 1 << 12;
/// The cost of a jump that exists only to reach a probe, in counter increments.
pub const EXTRA_JUMP_COST: f64 = 2.0;
/// Breaks ties in favor of block counters, which need no new label or edge split.
pub const EDGE_PENALTY: f64 = 0.01;

/// The properties of one function's instructions that a plan depends on.
pub trait Backend {
    /// Identifies an induction variable, so that the back end can emit its probes.
    type Variable;

    /// The cost of one counter update on `flow_edge`, relative to a plain increment.
    fn get_probe_cost(&self, forest: &LoopForest, flow_edge: FlowEdge) -> f64;

    /// Selects an induction variable of the innermost, closed loop `id`, subject to [`MIN_INDUCTION_TRIP_COUNT`] and
    /// [`MAX_INDUCTION_STEP`].
    fn find_induction(
        &self,
        forest: &LoopForest,
        frequencies: &BlockFrequencies,
        id: LoopId,
    ) -> Option<(InductionCounter, Self::Variable)>;

    /// Whether the value of `variable` on the entry edge `edge` is known at compile time, and needs no subtraction.
    fn is_start_known(&self, variable: &Self::Variable, edge: EdgeId) -> bool;

    /// Whether an entry to `block` from outside the function checks the owner of the thread slot.
    fn has_owner_check(&self, block: BlockId) -> bool;

    fn get_block_exit(&self, block: BlockId) -> BlockExit<'_>;
}

/// Describes the last instruction of a block.
pub struct BlockExit<'a> {
    /// The symbol that a direct call or tail call refers to.
    pub callee: Option<Cow<'a, str>>,
    /// It is a jump, so `callee` does not return to this function.
    pub is_jump: bool,
    /// It may transfer control to uninstrumented code.
    pub may_reach_library: bool,
    /// It is a system call instruction, before which a hook can be called.
    pub is_system_call: bool,
}

/// An operation to insert into the function.
#[derive(Clone, Copy, Debug)]
pub enum Probe {
    Increment(CounterId),
    /// Subtracts the induction variable from its counter, on entry to the loop.
    InductionStart {
        counter: CounterId,
        /// [`Backend::is_start_known`] holds, so no instruction is needed. A fixup must still include the probe,
        /// because a hook that precedes it may be using the variable's register.
        is_elided: bool,
    },
    /// Adds the induction variable to its counter, on exit from the loop.
    InductionEnd(CounterId),
    /// Decrements the loop's sample countdown, and starts timing this entry if it expires.
    EnterLoop(LoopId, ProbeSite),
    /// Stops timing this entry, if it is being timed.
    ExitLoop(LoopId, ProbeSite),
    /// Starts charging time to the block.
    Label(BlockId),
    Call(Hook),
}

/// The probes of one block, in execution order.
#[derive(Debug, Default)]
pub struct BlockProbes {
    /// Must be at the start of the block.
    pub label: Option<Probe>,
    /// May be anywhere in the block.
    pub increment: Option<Probe>,
    /// Must immediately precede the call, return or jump that ends the block.
    pub exit: Vec<Probe>,
}

/// The probes of a function, and the analyses that its record is built from.
pub struct Plan<Variable> {
    pub forest: LoopForest,
    pub frequencies: BlockFrequencies,
    pub counters: Counters,
    pub expressions: Vec<CounterExpression>,
    /// By loop. It is empty unless loops are timed.
    pub trip_counts: Vec<Option<TripCountExpression>>,
    /// Variable `i` has counter `i`.
    pub induction_variables: Vec<Variable>,
    pub block_probes: Vec<BlockProbes>,
    pub edge_probes: Vec<Vec<Probe>>,
    pub(crate) probe_costs: Vec<ProbeCost>,
    /// The function may be called before its module's constructor has mapped the counters of every thread.
    pub is_for_library: bool,
    time_mode: TimeMode,
}

impl<Variable> Plan<Variable> {
    /// `backend` describes the function whose control-flow graph is `graph`.
    pub fn new(graph: &Graph, backend: &impl Backend<Variable = Variable>, options: &Options) -> Self {
        let time_mode = options.unit.time_mode;
        let forest = LoopForest::new(graph);
        let frequencies = BlockFrequencies::new(&forest);
        if options.unit.is_probe_free {
            return Self::without_probes(graph, forest, frequencies);
        }
        // The runtime cannot recover an induction register from inside a label probe.
        let may_use_inductions = !options.counter_per_block && time_mode != TimeMode::Labels;
        let (inductions, induction_variables) = (forest.iterate_loops())
            .filter(|&id| may_use_inductions && !forest.loops[id].has_children && forest.is_closed(graph, id))
            .filter_map(|id| backend.find_induction(&forest, &frequencies, id))
            .unzip();
        let counters = if options.counter_per_block {
            Counters::place_in_every_block(graph)
        } else {
            let guarded_loops = if options.for_library { forest.find_closed_nests(graph) } else { Vec::new() };
            let get_probe_cost = |flow_edge| backend.get_probe_cost(&forest, flow_edge);
            Counters::place_with_spanning_tree(graph, &forest, &frequencies, inductions, &guarded_loops, get_probe_cost)
        };
        let mut plan = Plan {
            expressions: build_expressions(graph, &forest, &counters),
            trip_counts: match time_mode {
                TimeMode::Auto => TripCountExpression::build_all(graph, &forest, &counters),
                TimeMode::Labels | TimeMode::Off => Vec::new(),
            },
            block_probes: Vec::new(),
            edge_probes: Vec::new(),
            probe_costs: Vec::new(),
            forest,
            frequencies,
            counters,
            induction_variables,
            is_for_library: options.for_library,
            time_mode,
        };
        let exits: Vec<_> = graph.iterate_blocks().map(|block| backend.get_block_exit(block)).collect();
        plan.block_probes =
            graph.iterate_blocks().map(|block| plan.select_block_probes(block, &exits[block])).collect();
        plan.edge_probes = (graph.edges.iter().enumerate())
            .map(|(id, edge)| plan.select_edge_probes(backend, id, edge.get_source_block().map(|from| &exits[from])))
            .collect();
        if time_mode == TimeMode::Auto {
            plan.probe_costs = list_probe_costs(graph, &plan, backend);
        }
        plan
    }

    fn without_probes(graph: &Graph, forest: LoopForest, frequencies: BlockFrequencies) -> Self {
        Plan {
            forest,
            frequencies,
            counters: Counters::new(graph, Vec::new()),
            expressions: Vec::new(),
            trip_counts: Vec::new(),
            induction_variables: Vec::new(),
            block_probes: graph.iterate_blocks().map(|_| BlockProbes::default()).collect(),
            edge_probes: vec![Vec::new(); graph.edges.len()],
            probe_costs: Vec::new(),
            is_for_library: false,
            time_mode: TimeMode::Off,
        }
    }

    /// The counter, step and variable of the innermost loop that contains `block`, if an induction variable counts it.
    pub fn find_enclosing_induction(&self, block: BlockId) -> Option<(CounterId, &InductionCounter, &Variable)> {
        let counter = self.counters.find_induction_counter(self.forest.innermost[block]?)?;
        Some((counter, &self.counters.inductions[counter], &self.induction_variables[counter]))
    }

    /// The index of the loop's timer among the function's counter words.
    pub fn get_timer_word(&self, id: LoopId) -> usize {
        self.counters.count + LoopTimer::WORD_COUNT * id.to_index()
    }

    /// The index of the word that accumulates the time of `block` under [`TimeMode::Labels`].
    pub fn get_label_word(&self, block: BlockId) -> usize {
        self.counters.count + block.to_index()
    }

    /// The number of words for the counters, followed by the timers or label times.
    pub fn get_word_count(&self) -> usize {
        match self.time_mode {
            TimeMode::Auto => self.get_timer_word(LoopId::new(self.forest.loops.len())),
            TimeMode::Labels => self.get_label_word(BlockId::new(self.block_probes.len())),
            TimeMode::Off => self.counters.count,
        }
    }

    /// The offset of the loop's trip count expression at an `EnterLoop` or `ExitLoop` probe, if the loop has one.
    pub fn get_trip_count_offset(&self, probe: Probe) -> Option<i64> {
        match probe {
            Probe::EnterLoop(id, site) => self.trip_counts[id].as_ref()?.get_entry_offset(site),
            Probe::ExitLoop(id, site) => self.trip_counts[id].as_ref()?.get_exit_offset(site),
            _ => None,
        }
    }

    fn filter_timed_loops(&self, loops: &[LoopId]) -> impl Iterator<Item = LoopId> {
        loops.iter().copied().filter(|&id| self.time_mode == TimeMode::Auto && self.forest.loops[id].is_timed)
    }

    /// An induction counter is invalid between its two probes, so the timer probes are outside that interval.
    fn select_edge_probes(
        &self,
        backend: &impl Backend<Variable = Variable>,
        edge: EdgeId,
        source_exit: Option<&BlockExit>,
    ) -> Vec<Probe> {
        let (exited, entered) = self.forest.get_crossed_loops(&self.forest.arcs[edge]);
        let find_counter = |&id: &LoopId| self.counters.find_induction_counter(id);
        let callee = source_exit.filter(|exit| !exit.is_jump).and_then(|exit| exit.callee.as_deref());
        let mut probes = Vec::from_iter(callee.and_then(Hook::find_after_call).map(Probe::Call));
        probes.extend(exited.iter().filter_map(find_counter).map(Probe::InductionEnd));
        probes.extend(self.filter_timed_loops(&exited).map(|id| Probe::ExitLoop(id, ProbeSite::Edge(edge))));
        probes.extend(self.counters.by_edge[edge].map(Probe::Increment));
        probes.extend(self.filter_timed_loops(&entered).map(|id| Probe::EnterLoop(id, ProbeSite::Edge(edge))));
        probes.extend(entered.iter().filter_map(find_counter).map(|counter| Probe::InductionStart {
            counter,
            is_elided: backend.is_start_known(&self.induction_variables[counter], edge),
        }));
        if let [Probe::InductionStart { is_elided: true, .. }] = probes[..] {
            probes.clear();
        }
        probes
    }

    fn select_block_probes(&self, block: BlockId, exit: &BlockExit) -> BlockProbes {
        let (site, times_labels) = (ProbeSite::BlockEnd(block), self.time_mode == TimeMode::Labels);
        let mut probes = Vec::new();
        // An indirect jump within the function has no edge that could hold the timer probes.
        if let Some(arc) = self.forest.iterate_outgoing(block.to_index()).find(|arc| arc.site == site) {
            let (exited, entered) = self.forest.get_crossed_loops(arc);
            probes.extend(self.filter_timed_loops(&exited).map(|id| Probe::ExitLoop(id, site)));
            probes.extend(self.filter_timed_loops(&entered).map(|id| Probe::EnterLoop(id, site)));
        } else if times_labels && exit.may_reach_library {
            probes.push(Probe::Call(Hook::LeaveLabel));
        }
        probes.extend(exit.is_system_call.then_some(Probe::Call(Hook::SystemCall)));
        let hook = exit.callee.as_deref().and_then(Hook::find_before_call);
        probes.extend(hook.filter(|&hook| !hook.reads_call_arguments() || !exit.is_jump).map(Probe::Call));
        BlockProbes {
            label: times_labels.then_some(Probe::Label(block)),
            increment: self.counters.by_block[block].map(Probe::Increment),
            exit: probes,
        }
    }
}
