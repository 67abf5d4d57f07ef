//! The static cost of a function's probes. With the counts, it lets the runtime estimate how much they slowed the code.

use crate::flow::counters::FlowEdge;
use crate::flow::expressions::ValueLayout;
use crate::flow::graph::{Graph, Source};
use crate::plan::{Backend, Plan, Probe};
use instrcc_abi::records::{PROBE_COST_SCALE, ProbeCost};

/// These are relative to a counter increment. A check is a load and a branch, and the owner check loads two words.
const CHECK_COST: f64 = 0.6;
const OWNER_CHECK_COST: f64 = 0.8;
const COUNTDOWN_COST: f64 = 1.3;

/// One item for each block and edge that has inline probes. The time in hooks is measured instead.
pub fn list_probe_costs<B: Backend>(graph: &Graph, plan: &Plan<B::Variable>, backend: &B) -> Vec<ProbeCost> {
    let layout = ValueLayout::new(graph, &plan.forest, &plan.counters);
    let compute_cost = |flow_edge| {
        let (block, increment, other_probes, has_owner_check) = match flow_edge {
            FlowEdge::Block(block) => {
                let probes = &plan.block_probes[block];
                (block, probes.increment, &probes.exit, false)
            }
            FlowEdge::Edge(id) => {
                let edge = &graph.edges[id];
                let block = edge.to.or(edge.get_source_block())?;
                (block, None, &plan.edge_probes[id], edge.from == Source::External && backend.has_owner_check(block))
            }
        };
        let (mut cost, mut has_update) = (if has_owner_check { OWNER_CHECK_COST } else { 0.0 }, false);
        for probe in increment.iter().chain(other_probes) {
            let (probe_cost, is_update) = match probe {
                Probe::Increment(_) => (backend.get_probe_cost(&plan.forest, flow_edge), true),
                Probe::InductionStart { is_elided: false, .. } | Probe::InductionEnd(_) => (1.0, true),
                Probe::EnterLoop(..) => (COUNTDOWN_COST, true),
                Probe::ExitLoop(..) => (CHECK_COST, false),
                Probe::InductionStart { is_elided: true, .. } | Probe::Label(_) | Probe::Call(_) => (0.0, false),
            };
            cost += probe_cost;
            has_update |= is_update;
        }
        let cost = (cost * f64::from(PROBE_COST_SCALE)).round() as usize;
        let value_index = layout.get_count_index(flow_edge);
        (cost > 0).then_some(ProbeCost { value_index, block: block.to_index(), cost, has_update })
    };
    FlowEdge::iterate_all(graph).filter_map(compute_cost).collect()
}
