//! Finds the table that each indirect jump uses, by propagating the table's address through registers.

use super::function_cfg::FunctionCfg;
use crate::analysis::FileAnalysis;
use crate::asm_parser::{StatementId, StatementKind, hints};
use crate::disassembly::Instruction;
use crate::isa::{MAX_REGISTER_COUNT, RegisterSet};
use crate::object::SectionKind;
use instrcc_planner::flow::graph::{Source, VirtualNodeId};
use rustc_hash::FxHashMap;

/// The virtual nodes that a function's indirect jumps may reach.
#[derive(Default)]
pub struct IndirectTargets {
    /// By the label of the jump table.
    pub by_table: FxHashMap<StatementId, VirtualNodeId>,
    /// For all labels whose address is taken outside a jump table.
    pub computed_goto: Option<VirtualNodeId>,
}

/// The table that each register's value was derived from.
type Origins = [Option<VirtualNodeId>; MAX_REGISTER_COUNT];

/// Adds each block that ends in an indirect jump to the predecessors of one of `targets`, if one matches.
pub fn resolve_indirect_jumps(file: &FileAnalysis, targets: &IndirectTargets, cfg: &mut FunctionCfg) {
    if targets.by_table.is_empty() && targets.computed_goto.is_none() {
        return;
    }
    let block_count = cfg.blocks.len();
    let mut successors = vec![Vec::new(); cfg.graph.get_node_count()];
    let mut roots = Vec::new();
    for edge in cfg.graph.edges.iter().filter(|edge| edge.probability > 0.0) {
        match edge.from {
            Source::Block(from) => successors[from].extend(edge.to),
            Source::Virtual(node) => successors[block_count + node].extend(edge.to),
            Source::External => roots.extend(edge.to),
        }
    }
    let mut is_visited = vec![false; block_count];
    let mut unresolved_jumps = Vec::new();
    for root in roots.into_iter().chain(cfg.graph.iterate_blocks()) {
        let mut stack = vec![(root, Origins::default())];
        while let Some((block, mut origins)) = stack.pop() {
            if std::mem::replace(&mut is_visited[block], true) {
                continue;
            }
            let origin = (cfg.get_instructions(file, block).iter())
                .fold(None, |_, instruction| propagate_origin(file, targets, instruction, &mut origins));
            let (last, mut source_node) = (cfg.get_last_instruction(file, block), block.to_index());
            if last.decoded.flow.is_indirect_jump() {
                let adjacent =
                    find_adjacent_table(file, last.last_statement).and_then(|table| targets.by_table.get(&table));
                let Some(node) = adjacent.copied().or(origin).or(targets.computed_goto) else {
                    unresolved_jumps
                        .extend((!hints::is_marked_tail_call(file.asm, last.last_statement)).then_some(block));
                    continue;
                };
                cfg.graph.virtual_nodes[node].predecessors.push(block);
                source_node = block_count + node;
            }
            stack.extend(std::mem::take(&mut successors[source_node]).into_iter().map(|to| (to, origins)));
        }
    }
    // The addresses of the remaining tables were spilled to the stack. Tables are in the order of their jumps.
    let mut unused_tables: Vec<_> =
        targets.by_table.iter().filter(|(_, node)| cfg.graph.virtual_nodes[**node].predecessors.is_empty()).collect();
    unused_tables.sort();
    unresolved_jumps.sort();
    for ((_, &node), block) in unused_tables.into_iter().zip(unresolved_jumps) {
        cfg.graph.virtual_nodes[node].predecessors.push(block);
    }
}

/// Updates `origins`, and returns the table that the result of `instruction` is derived from.
fn propagate_origin(
    file: &FileAnalysis,
    targets: &IndirectTargets,
    instruction: &Instruction,
    origins: &mut Origins,
) -> Option<VirtualNodeId> {
    let table = file.references.table_uses.get(&instruction.last_statement);
    let operand = table.and_then(|table| targets.by_table.get(table)).copied();
    if !instruction.decoded.has_exact_writes {
        let (sources, destination) = file.isa.parse_register_operands(&file.asm.statements[instruction.last_statement]);
        let origin = operand.or_else(|| sources.into_iter().find_map(|register| origins[register]));
        destination.inspect(|&register| origins[register] = origin);
        return origin;
    }
    let registers = file.isa.get_registers();
    let iterate_registers = |set: RegisterSet| {
        (0..MAX_REGISTER_COUNT).filter(move |register| set & registers.general & (1 << register) != 0)
    };
    let origin =
        operand.or_else(|| iterate_registers(instruction.decoded.reads).find_map(|register| origins[register]));
    iterate_registers(instruction.decoded.writes & !registers.stack_pointer)
        .for_each(|register| origins[register] = origin);
    origin
}

/// gcc emits a table immediately after its jump.
fn find_adjacent_table(file: &FileAnalysis, jump: StatementId) -> Option<StatementId> {
    let table = (file.asm.statements.iter().enumerate().skip(jump + 1))
        .take_while(|(_, statement)| !matches!(statement.kind, StatementKind::Instruction | StatementKind::Data))
        .find(|(_, statement)| statement.kind == StatementKind::Label && statement.section == SectionKind::Data);
    table.filter(|(_, label)| !label.text.starts_with(".LJTI")).map(|(id, _)| id)
}
