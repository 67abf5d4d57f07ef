//! A function's control-flow graph. IR blocks are split after each call, because a call may return never or twice.

use crate::{ffi, instruction_info};
use inkwell::basic_block::BasicBlock;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::values::{BasicValue, BasicValueEnum, FunctionValue, InstructionOpcode as Op, InstructionValue};
use instrcc_planner::flow::graph::{self, Edge, EdgeId, Graph, Source, VirtualNode};
use instrcc_profile::model::code::{BlockId, EdgeKind};
use rustc_hash::{FxHashMap, FxHashSet};

/// A range of an IR block in which only the last instruction may be a call.
pub struct Block<'c> {
    pub ir_block: BasicBlock<'c>,
    is_in_entry_block: bool,
    /// Excludes optimizer hints and the `ret` after a tail call.
    pub instructions: Vec<InstructionValue<'c>>,
    pub starts_ir_block: bool,
    pub ends_in_tail_call: bool,
}

pub struct EdgeInfo {
    pub kind: EdgeKind,
    /// The successors of the source's terminator that this edge represents.
    pub successor_indices: Vec<u32>,
}

/// `blocks` and `edges` have the same indices as those of `graph`.
pub struct FunctionCfg<'c> {
    pub blocks: Vec<Block<'c>>,
    pub edges: Vec<EdgeInfo>,
    pub graph: Graph,
}

impl<'c> Block<'c> {
    pub fn get_last_instruction(&self) -> InstructionValue<'c> {
        self.instructions[self.instructions.len() - 1]
    }

    /// The first instruction that a probe may precede.
    pub fn get_insertion_point(&self) -> InstructionValue<'c> {
        let must_precede_probes = |instruction: &InstructionValue| match instruction.get_opcode() {
            Op::Phi | Op::LandingPad => true,
            Op::Alloca => self.is_in_entry_block && has_fixed_size(*instruction),
            _ => false,
        };
        self.instructions
            .iter()
            .copied()
            .find(|instruction| !must_precede_probes(instruction))
            .unwrap_or(self.get_last_instruction())
    }
}

fn has_fixed_size(alloca: InstructionValue) -> bool {
    ffi::get_operand(alloca, 0).is_some_and(|count| count.into_int_value().is_const())
}

/// Moves fixed-size `alloca`s to the start of the entry block. They have a static frame offset only in that block,
/// which a probe may split.
pub fn hoist_allocas(context: &Context, function: FunctionValue) {
    let is_fixed =
        |instruction: &InstructionValue| instruction.get_opcode() == Op::Alloca && has_fixed_size(*instruction);
    let entry = function.get_first_basic_block().into_iter().flat_map(|entry| entry.get_instructions());
    let rest: Vec<_> = entry.skip_while(is_fixed).collect();
    let builder = context.create_builder();
    for alloca in rest.iter().filter(|instruction| is_fixed(instruction)) {
        let name = alloca.get_name().map(|name| name.to_string_lossy().into_owned());
        alloca.remove_from_basic_block();
        builder.position_before(&rest[0]);
        builder.unset_current_debug_location();
        builder.insert_instruction(alloca, name.as_deref());
    }
}

fn get_real_instructions<'c>(block: BasicBlock<'c>) -> Vec<InstructionValue<'c>> {
    block.get_instructions().filter(|&instruction| !instruction_info::is_optimizer_hint(instruction)).collect()
}

/// Whether `call` may be lowered to a jump if a `ret` follows it.
fn may_be_tail_call(module: &Module, call: InstructionValue, all_calls_may_be_tail: bool) -> bool {
    call.get_opcode() == Op::Call
        && (all_calls_may_be_tail || call.is_tail_call() == Ok(true))
        && instruction_info::may_call(module, call)
}

/// Gives each tail call its own `ret`, as the code generator would. A probe between the two would prevent the tail
/// call, and the stack would grow where that of the plain build does not.
pub fn duplicate_tail_returns(
    context: &Context,
    module: &Module,
    function: FunctionValue,
    all_calls_may_be_tail: bool,
) {
    let builder = context.create_builder();
    for block in function.get_basic_blocks() {
        let ([.., call, jump], [next]) = (&get_real_instructions(block)[..], &ffi::get_successors(block)[..]) else {
            continue;
        };
        if jump.is_conditional().is_err() || !may_be_tail_call(module, *call, all_calls_may_be_tail) {
            continue;
        }
        let Some(returned) = find_return_value(block, *next) else { continue };
        if returned.is_some_and(|value| value.as_instruction_value().is_some_and(|definition| definition != *call)) {
            continue;
        }
        builder.position_before(jump);
        if builder.build_return(returned.as_ref().map(|value| value as &dyn BasicValue)).is_ok() {
            let removed = FxHashMap::from_iter([(block, None)]);
            let phis =
                Vec::from_iter(next.get_instructions().take_while(|instruction| instruction.get_opcode() == Op::Phi));
            phis.into_iter().for_each(|phi| ffi::rebuild_phi(phi, &removed));
            jump.erase_from_basic_block();
        }
    }
}

/// If the edge from `from` to `block` reaches a `ret` through phis and unconditional branches only, returns its operand.
fn find_return_value<'c>(mut from: BasicBlock<'c>, mut block: BasicBlock<'c>) -> Option<Option<BasicValueEnum<'c>>> {
    const MAX_CHAIN_LENGTH: usize = 4;
    let mut path = Vec::new();
    for _ in 0..MAX_CHAIN_LENGTH {
        path.push((from, block));
        let last = block.get_instructions().find(|&instruction| {
            instruction.get_opcode() != Op::Phi && !instruction_info::is_optimizer_hint(instruction)
        })?;
        match (last.get_opcode(), &ffi::get_successors(block)[..]) {
            (_, &[next]) if last.is_conditional().is_ok() => (from, block) = (block, next),
            (Op::Return, _) => {
                let resolve_phi = |value: BasicValueEnum<'c>, &(from, block): &(BasicBlock, BasicBlock<'c>)| {
                    let phi = value.as_instruction_value().filter(|definition| definition.get_parent() == Some(block));
                    phi.and_then(|phi| ffi::get_incoming_value(phi, from)).unwrap_or(value)
                };
                return Some(ffi::get_operand(last, 0).map(|value| path.iter().rev().fold(value, resolve_phi)));
            }
            _ => break,
        }
    }
    None
}

impl<'c> FunctionCfg<'c> {
    /// The error is the reason to skip the function. If its entry block is only `unreachable`, the graph has no blocks.
    pub fn new(module: &Module, function: FunctionValue<'c>, all_calls_may_be_tail: bool) -> Result<Self, String> {
        let mut cfg = FunctionCfg { blocks: Vec::new(), edges: Vec::new(), graph: Graph::default() };
        let mut first_block_ids = FxHashMap::default();
        for ir_block in function.get_basic_block_iter() {
            let mut instructions = get_real_instructions(ir_block);
            let mut tail_call = None;
            match instructions[..] {
                [.., last] if last.get_opcode() == Op::Unreachable => _ = instructions.pop(),
                [.., call, last]
                    if last.get_opcode() == Op::Return && may_be_tail_call(module, call, all_calls_may_be_tail) =>
                {
                    tail_call = Some(call);
                    instructions.pop();
                }
                _ => {}
            }
            for (index, range) in
                instructions.split_inclusive(|&instruction| instruction_info::may_call(module, instruction)).enumerate()
            {
                first_block_ids.entry(ir_block).or_insert(BlockId::new(cfg.blocks.len()));
                let last = range[range.len() - 1];
                let has_no_successor = !last.is_terminator() || ffi::get_successors(ir_block).is_empty();
                let has_implicit_exit =
                    has_no_successor || last.get_opcode() == Op::Invoke || instruction_info::may_call(module, last);
                cfg.graph.blocks.push(graph::Block { has_implicit_exit, is_condition_only: false });
                cfg.blocks.push(Block {
                    ir_block,
                    is_in_entry_block: ir_block.get_previous_basic_block().is_none(),
                    instructions: range.to_vec(),
                    starts_ir_block: index == 0,
                    ends_in_tail_call: tail_call == Some(last),
                });
            }
        }
        if function.get_first_basic_block().is_some_and(|entry| first_block_ids.contains_key(&entry)) {
            cfg.add_edges(&first_block_ids)?;
        } else {
            cfg.blocks.clear();
        }
        Ok(cfg)
    }

    fn add_edge(&mut self, from: Source, to: BlockId, kind: EdgeKind) -> EdgeId {
        self.graph.edges.push(Edge { from, to: Some(to), probability: 1.0 });
        self.edges.push(EdgeInfo { kind, successor_indices: Vec::new() });
        self.edges.len() - 1
    }

    fn add_edges(&mut self, first_block_ids: &FxHashMap<BasicBlock<'c>, BlockId>) -> Result<(), String> {
        self.add_edge(Source::External, BlockId(0), EdgeKind::Call);
        let (mut landing_pads, mut indirect_targets) = (FxHashMap::default(), FxHashSet::default());
        for id in self.graph.iterate_blocks() {
            let (ir_block, last) = (self.blocks[id].ir_block, self.blocks[id].get_last_instruction());
            if self.blocks.get(id.to_index() + 1).is_some_and(|next| !next.starts_ir_block) {
                self.add_edge(Source::Block(id), BlockId(id.0 + 1), EdgeKind::Fall);
                continue;
            }
            let mut edges_by_target = FxHashMap::default();
            for (successor_index, successor) in (0..).zip(ffi::get_successors(ir_block)) {
                // A block that contains only `unreachable` is not in the graph.
                let Some(&to) = first_block_ids.get(&successor) else { continue };
                if last.get_opcode() == Op::Invoke && successor_index == 1 {
                    let virtual_node = *landing_pads.entry(to).or_insert_with(|| {
                        let node =
                            self.graph.add_virtual_node(VirtualNode { predecessors: Vec::new(), is_landing_pad: true });
                        self.add_edge(Source::Virtual(node), to, EdgeKind::Landing);
                        node
                    });
                    self.graph.virtual_nodes[virtual_node].predecessors.push(id);
                    continue;
                }
                if last.get_opcode() == Op::IndirectBr
                    && !edges_by_target.contains_key(&to)
                    && !indirect_targets.insert(to)
                {
                    return Err("two indirectbr instructions share a label".to_owned());
                }
                let edge =
                    *edges_by_target.entry(to).or_insert_with(|| self.add_edge(Source::Block(id), to, EdgeKind::Jump));
                self.edges[edge].successor_indices.push(successor_index);
            }
        }
        Ok(())
    }
}
