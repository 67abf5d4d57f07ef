//! Walks random flow graphs. The counts that the runtime reconstructs from the counters must equal those of the walk.

use super::block_frequency::BlockFrequencies;
use super::counters::{Counters, FlowEdge, InductionCounter};
use super::expressions::{ValueLayout, build_expressions, find_iteration_edges};
use super::graph::{Block, Edge, Graph, ProbeSite, Source, VirtualNode};
use super::loops::LoopForest;
use super::runtime_evaluator::evaluate_in_runtime;
use super::trip_counts::TripCountExpression;
use instrcc_profile::model::code::{BlockId, LoopId};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const STEP: i64 = -24;

fn generate_graphs() -> impl Strategy<Value = Graph> {
    (1..24_usize).prop_flat_map(|block_count| {
        let block =
            (0..10_u8, vec(proptest::option::weighted(0.93, (0..block_count).prop_map(BlockId::new)), 1..3), 0.0..1.0);
        (vec(block, block_count), vec((0..block_count).prop_map(BlockId::new), 0..3)).prop_map(|(blocks, cases)| {
            let mut graph = Graph { virtual_nodes: vec![VirtualNode::default()], ..Graph::default() };
            graph.edges.push(Edge { from: Source::External, to: Some(BlockId(0)), probability: 1.0 });
            graph.edges.extend(cases.iter().map(|&to| Edge {
                from: Source::Virtual(0),
                to: Some(to),
                probability: 0.5,
            }));
            for (id, (kind, targets, probability)) in (0..).map(BlockId).zip(blocks) {
                graph.blocks.push(Block { has_implicit_exit: kind < 3, is_condition_only: kind % 2 == 0 });
                match kind {
                    0 => {}
                    1 if !cases.is_empty() => graph.virtual_nodes[0].predecessors.push(id),
                    _ => graph.edges.extend(targets.into_iter().map(|to| Edge {
                        from: Source::Block(id),
                        to,
                        probability,
                    })),
                }
            }
            graph
        })
    })
}

/// The expected values, indexed by `layout`. A walk exits the function, or is interrupted after its last choice.
fn simulate_walks(graph: &Graph, forest: &LoopForest, layout: ValueLayout, walks: &[Vec<u8>]) -> Vec<i64> {
    let mut expected = vec![0; layout.get_entries_index(LoopId::new(forest.loops.len()))];
    for choices in walks {
        let (mut arc, mut choices) = (&forest.arcs[0], choices.iter());
        loop {
            if let ProbeSite::Edge(edge) = arc.site {
                expected[layout.get_count_index(FlowEdge::Edge(edge))] += 1;
            }
            for id in forest.iterate_loops().filter(|&id| forest.contains(id, arc.to) && !forest.contains(id, arc.from))
            {
                expected[layout.get_entries_index(id)] += 1;
            }
            let Some(node) = arc.to else { break };
            let (successors, choice) = (&forest.outgoing[node], choices.next());
            if let Some(block) = graph.to_block_id(node) {
                expected[layout.get_count_index(FlowEdge::Block(block))] += 1;
                let has_indirect_jump = graph.virtual_nodes[0].predecessors.contains(&block);
                if successors.is_empty() || (choice.is_none() && !has_indirect_jump) {
                    expected[layout.get_interruptions_index(block)] +=
                        i64::from(!graph.blocks[block].has_implicit_exit);
                    break;
                }
            }
            if choice.is_none() && graph.to_block_id(node).is_none() {
                break;
            }
            arc = &forest.arcs[successors[usize::from(*choice.unwrap_or(&0)) % successors.len()]];
        }
    }
    expected
}

fn place_counters(graph: &Graph, forest: &LoopForest, counts_every_block: bool) -> Counters {
    let countable = forest.iterate_loops().filter(|&id| !forest.loops[id].has_children && forest.is_closed(graph, id));
    let inductions = countable
        .map(|id| InductionCounter { loop_id: id, block: BlockId::new(forest.loops[id].nodes[0]), step: STEP })
        .collect();
    match counts_every_block {
        true => Counters::place_in_every_block(graph),
        false => Counters::place_with_spanning_tree(
            graph,
            forest,
            &BlockFrequencies::new(forest),
            inductions,
            &forest.find_closed_nests(graph),
            |_| 1.0,
        ),
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn derives_exact_counts(
        graph in generate_graphs(),
        walks in vec(vec(any::<u8>(), 0..60), 1..6),
        counts_every_block in proptest::bool::weighted(0.2),
    ) {
        let forest = LoopForest::new(&graph);
        let counters = place_counters(&graph, &forest, counts_every_block);
        let layout = ValueLayout::new(&graph, &forest, &counters);
        let expected = simulate_walks(&graph, &forest, layout, &walks);

        let first_result = layout.get_count_index(FlowEdge::Block(BlockId(0)));
        let mut values = expected.clone();
        values[first_result..].fill(0);
        let flow_edges = FlowEdge::iterate_all(&graph).zip(counters.by_block.iter().chain(&counters.by_edge));
        for (flow_edge, counter) in flow_edges {
            counter.inspect(|&counter| values[counter] = expected[layout.get_count_index(flow_edge)]);
        }
        for (counter, induction) in counters.inductions.iter().enumerate() {
            values[counter] = STEP * expected[layout.get_count_index(FlowEdge::Block(induction.block))];
        }
        prop_assert!(evaluate_in_runtime(layout, &build_expressions(&graph, &forest, &counters), &mut values));

        prop_assert_eq!(
            &values[first_result..layout.get_entries_index(LoopId(0))],
            &expected[first_result..layout.get_entries_index(LoopId(0))]
        );
        for id in forest.iterate_loops() {
            prop_assert_eq!(values[layout.get_entries_index(id)], expected[layout.get_entries_index(id)]);
        }
    }

    #[test]
    fn computes_trip_count_of_each_entry(
        graph in generate_graphs(),
        choices in vec(any::<u8>(), 0..200),
        counts_every_block in any::<bool>(),
    ) {
        let forest = LoopForest::new(&graph);
        let counters = place_counters(&graph, &forest, counts_every_block);
        for (id, expression) in forest.iterate_loops().zip(TripCountExpression::build_all(&graph, &forest, &counters)) {
            let Some(expression) = expression else { continue };
            let get_coefficient = |flow_edge| {
                find_iteration_edges(&graph, &forest, id)
                    .unwrap()
                    .filter(|entry| entry.0 == flow_edge)
                    .map(|entry| entry.1)
                    .sum::<i64>()
            };
            let evaluate_terms = |values: &[i64]| {
                expression.terms.iter().map(|term| term.factor * (values[term.counter] / term.step)).sum::<i64>()
            };
            let traverse_edge = |values: &mut [i64], flow_edge| {
                counters.get_counter(flow_edge).inspect(|&counter| values[counter] += 1);
                counters
                    .inductions
                    .iter()
                    .position(|entry| FlowEdge::Block(entry.block) == flow_edge)
                    .inspect(|&counter| values[counter] += STEP);
            };
            let (mut arc, mut values, mut start, mut trip_count) = (&forest.arcs[0], vec![0; counters.count], 0, 0);
            for &choice in &choices {
                let edge = FlowEdge::from_site(arc.site).filter(|flow_edge| matches!(flow_edge, FlowEdge::Edge(_)));
                trip_count += edge.map_or(0, get_coefficient);
                if let Some(offset) = expression.get_exit_offset(arc.site) {
                    prop_assert_eq!(evaluate_terms(&values) + offset - start, trip_count);
                }
                edge.inspect(|&edge| traverse_edge(&mut values, edge));
                if let Some(offset) = expression.get_entry_offset(arc.site) {
                    (start, trip_count) = (evaluate_terms(&values) + offset, 0);
                }
                let Some(node) = arc.to.filter(|&node| !forest.outgoing[node].is_empty()) else { break };
                if let Some(block) = graph.to_block_id(node) {
                    traverse_edge(&mut values, FlowEdge::Block(block));
                    trip_count += get_coefficient(FlowEdge::Block(block));
                }
                arc = &forest.arcs[forest.outgoing[node][usize::from(choice) % forest.outgoing[node].len()]];
            }
        }
    }

    #[test]
    fn puts_every_cycle_in_a_loop(graph in generate_graphs()) {
        let forest = LoopForest::new(&graph);
        for arc in forest.arcs.iter().filter(|arc| arc.probability > 0.0) {
            let (Some(from), Some(to)) = (arc.from, arc.to) else { continue };
            if forest.rank[from].is_some() && forest.rank[to] <= forest.rank[from] {
                prop_assert!(
                    forest.iterate_loops().any(|id| forest.contains(id, arc.from) && forest.contains(id, arc.to))
                );
            }
        }
    }
}
