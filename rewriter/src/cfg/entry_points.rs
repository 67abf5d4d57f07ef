//! Adds the edges into a function's blocks other than its own direct branches.

use super::branch_targets::BranchTargets;
use super::function_cfg::FunctionCfg;
use super::jump_tables::{self, IndirectTargets};
use crate::analysis::FileAnalysis;
use crate::disassembly::InstructionId;
use crate::functions::Function;
use crate::layout::Address;
use instrcc_planner::flow::graph::{Graph, Source, VirtualNode};
use instrcc_profile::model::code::{BlockId, EdgeKind};
use std::ops::Range;

/// Adds the edges from callers, landing pads, jump tables and computed gotos to `cfg`.
pub fn add_entry_edges(file: &FileAnalysis, function: &Function, targets: &BranchTargets, cfg: &mut FunctionCfg) {
    let mut indirect_targets = IndirectTargets::default();
    for block in cfg.graph.iterate_blocks() {
        let (id, is_entry) = (cfg.blocks[block].instructions.start, block == BlockId(0));
        let (label_range, predecessors) =
            (file.disassembly.instructions[id].get_label_address_range(), targets.by_instruction[id]);
        let address_uses = file.references.get_address_uses_in(label_range.clone());
        let call_sites = file.references.get_landing_pads_in(label_range.clone());
        let is_global = file.layout.get_symbols_in(label_range).iter().any(|symbol| symbol.is_global);
        let is_address_taken = address_uses.iter().any(|usage| usage.table.is_none());

        // Only one entry edge can use the block's own label. Jump table entries can be redirected.
        let label_edge = if is_entry || is_global || predecessors.has_call {
            cfg.blocks[block].is_external_entry = is_global || is_address_taken || predecessors.has_uninstrumented;
            Some((Source::External, EdgeKind::Call))
        } else if !call_sites.is_empty() {
            let predecessors = call_sites.iter().flat_map(|sites| find_call_blocks(file, cfg, &sites.calls)).collect();
            let node = cfg.graph.add_virtual_node(VirtualNode { predecessors, is_landing_pad: true });
            Some((Source::Virtual(node), EdgeKind::Landing))
        } else if is_address_taken {
            cfg.blocks[block].is_external_entry = !function.is_compiled;
            let node = indirect_targets
                .computed_goto
                .get_or_insert_with(|| cfg.graph.add_virtual_node(VirtualNode::default()));
            Some((Source::Virtual(*node), EdgeKind::Indirect))
        } else {
            cfg.blocks[block].is_external_entry = predecessors.has_uninstrumented;
            predecessors.has_external_branch.then_some((Source::External, EdgeKind::Indirect))
        };
        label_edge.inspect(|&(source, kind)| cfg.add_edge(source, Some(block), 1.0, kind));

        // For unreachable cases, the table of the previous function may point past its end, to this entry block.
        let table_entries: Vec<_> = address_uses.iter().filter(|usage| usage.table.is_some() && !is_entry).collect();
        for (index, entries) in table_entries.chunk_by(|a, b| a.table == b.table).enumerate() {
            let node = *(indirect_targets.by_table.entry(entries[0].table.unwrap_or_default()))
                .or_insert_with(|| cfg.graph.add_virtual_node(VirtualNode::default()));
            cfg.add_edge(Source::Virtual(node), Some(block), entries.len() as f64, EdgeKind::Indirect);
            if let Some(edge) = cfg.edges.last_mut().filter(|_| index > 0 || label_edge.is_some()) {
                edge.table_entries = entries.iter().map(|entry| entry.span.clone()).collect();
            }
        }
    }
    jump_tables::resolve_indirect_jumps(file, &indirect_targets, cfg);
    normalize_probabilities(&mut cfg.graph);
}

/// The blocks that end in a call within `addresses`.
fn find_call_blocks(file: &FileAnalysis, cfg: &FunctionCfg, addresses: &Range<Address>) -> Vec<BlockId> {
    let calls = (file.disassembly.get_instructions_in(addresses.clone()))
        .filter(|&id| file.disassembly.instructions[id].decoded.flow.is_call());
    // Blocks are in instruction order, except that a cold part may precede the entry block.
    let entry = cfg.blocks[0].instructions.start;
    let get_key = |id: InstructionId| id.wrapping_sub(entry);
    let find_block =
        |call| cfg.blocks.binary_search_by_key(&get_key(call), |block| get_key(block.instructions.end - 1));
    calls.flat_map(find_block).map(BlockId::new).collect()
}

/// Scales the probabilities of each virtual node's edges so that they sum to 1.
fn normalize_probabilities(graph: &mut Graph) {
    let mut sums = vec![0.0; graph.virtual_nodes.len()];
    for edge in &graph.edges {
        if let Source::Virtual(node) = edge.from {
            sums[node] += edge.probability;
        }
    }
    for edge in &mut graph.edges {
        if let Source::Virtual(node) = edge.from {
            edge.probability /= sums[node];
        }
    }
}
