//! Values that follow directly from a function's code and counts.

use super::counts::{Count, is_executed, sum_counts};
use super::measurements::{Function, Module, Process, Profile, ThreadSlot, TimestampEstimate};
use crate::model::code::{
    Code, DebugLocation, DebugLocationId, EdgeKind, Instruction, InstructionId, Level, LoopId, Unit,
};
use std::ops::Range;
use std::path::Path;

impl Profile {
    /// The thread slots of all processes, in the order that [`SlotCounts::slot`](super::SlotCounts::slot) indexes.
    pub fn iter_thread_slots(&self) -> impl Iterator<Item = (&Process, &ThreadSlot)> {
        let processes = self.processes.iter();
        processes.flat_map(|process| process.thread_slots.iter().map(move |slot| (process, slot)))
    }
}

impl Unit {
    /// `None` for a unit that gcc's link-time optimizer created from several files.
    pub fn get_source_file(&self) -> Option<&str> {
        (!self.source.ends_with("<artificial>")).then_some(&self.source)
    }
}

impl Instruction {
    /// The first word of the text, ignoring a `lock` prefix.
    pub fn get_mnemonic(&self) -> &str {
        self.text.split(' ').find(|&word| word != "lock").unwrap_or_default()
    }
}

impl Code {
    pub(crate) fn get_line_digest(&self, debug_location: DebugLocationId) -> Option<u16> {
        self.line_digests.get(debug_location as usize).copied().filter(|&digest| digest != 0)
    }

    /// The instructions of a block.
    pub fn get_block_range(&self, block: usize) -> Range<usize> {
        let next = self.blocks.get(block + 1);
        let end = next.map_or(self.instructions.len(), |next| next.first_instruction as usize);
        self.blocks[block].first_instruction as usize..end
    }

    /// The index of the block that contains the instruction.
    pub fn find_block(&self, instruction_index: usize) -> usize {
        self.blocks.partition_point(|block| block.first_instruction as usize <= instruction_index) - 1
    }

    /// The instruction that caused a sample at `next`. That is the preceding one, unless `next` starts a block. At IR
    /// levels the build has already applied the correction, since only machine code has an execution order.
    pub(crate) fn correct_skid(&self, next: InstructionId, level: Level) -> usize {
        let starts_block = self.blocks.binary_search_by_key(&next, |block| block.first_instruction).is_ok();
        next as usize - usize::from(!starts_block && level == Level::Asm)
    }

    /// The innermost loop around an instruction.
    pub fn find_innermost_loop(&self, instruction_index: usize) -> Option<usize> {
        self.blocks[self.find_block(instruction_index)].innermost_loop.map(|id| id.to_index())
    }

    /// The loops that contain an instruction, innermost first.
    pub fn iter_enclosing_loops(&self, instruction_index: usize) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.blocks[self.find_block(instruction_index)].innermost_loop, |&inner| {
            self.loops[inner].parent
        })
    }

    /// For each loop, whether it is one of `outer` or lies in one.
    pub(crate) fn mark_nested_loops(&self, outer: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut inside = vec![false; self.loops.len()];
        outer.into_iter().for_each(|id| inside[id] = true);
        for (id, nested_loop) in self.loops.iter().enumerate() {
            inside[id] |= nested_loop.parent.is_some_and(|parent| inside[parent]);
        }
        inside
    }

    /// A debug location, and then the calls through which it was inlined, from the inside out.
    pub(crate) fn iter_debug_location_ids(
        &self,
        innermost: Option<DebugLocationId>,
    ) -> impl Iterator<Item = DebugLocationId> {
        std::iter::successors(innermost, |&id| self.debug_locations[id as usize].caller)
    }

    /// Like `iter_debug_location_ids`, but yields the debug locations.
    pub fn iter_inline_chain(&self, innermost: Option<DebugLocationId>) -> impl Iterator<Item = &DebugLocation> {
        self.iter_debug_location_ids(innermost).map(|id| &self.debug_locations[id as usize])
    }

    /// For each block, the label that it has or continues.
    pub fn get_block_labels(&self) -> Vec<&str> {
        let mut current = self.symbol.as_str();
        let blocks = self.blocks.iter();
        blocks
            .map(|block| {
                if !block.label.is_empty() {
                    current = &block.label;
                }
                current
            })
            .collect()
    }
}

impl Function {
    /// How often the function was entered at one of its symbols.
    pub fn get_call_count(&self) -> Count {
        self.count_entries(EdgeKind::Call)
    }

    pub(crate) fn count_entries(&self, kind: EdgeKind) -> Count {
        let edges = self.code.edges.iter().zip(&self.edges);
        sum_counts(edges.filter(|(edge, _)| edge.kind == kind).map(|(_, &count)| count))
    }

    /// The execution count of each instruction: its block's count, minus the interruptions at or before it.
    pub fn get_instruction_counts(&self) -> Vec<Count> {
        let mut partial_blocks = self.partial_blocks.clone();
        partial_blocks.sort_by_key(|partial_block| partial_block.instruction);
        let mut partial_blocks = partial_blocks.into_iter().peekable();
        let mut counts = Vec::with_capacity(self.code.instructions.len());
        for (block, &block_count) in self.blocks.iter().enumerate() {
            let mut count = block_count;
            for instruction in self.code.get_block_range(block) {
                while let Some(partial_block) =
                    partial_blocks.next_if(|partial_block| partial_block.instruction as usize == instruction)
                {
                    count = count.map(|n| n.saturating_add_signed(partial_block.interruption_count.saturating_neg()));
                }
                counts.push(count);
            }
        }
        counts
    }

    pub(crate) fn get_timestamps_by_loop(&self) -> Vec<Option<TimestampEstimate>> {
        let mut by_loop: Vec<Option<TimestampEstimate>> = vec![None; self.loops.len()];
        for timestamps in &self.timestamp_estimates {
            match &mut by_loop[timestamps.loop_id] {
                Some(sum) => sum.add_values(timestamps),
                none => *none = Some(*timestamps),
            }
        }
        by_loop
    }

    /// For each loop, whether any block in it or in its inner loops ran.
    pub(crate) fn mark_executed_loops(&self) -> Vec<bool> {
        let mut executed = vec![false; self.loops.len()];
        for (block, &count) in self.code.blocks.iter().zip(&self.blocks) {
            if let Some(id) = block.innermost_loop {
                executed[id] |= is_executed(count);
            }
        }
        for (id, nested_loop) in self.code.loops.iter().enumerate().rev() {
            if let Some(parent) = nested_loop.parent {
                executed[parent] |= executed[id];
            }
        }
        executed
    }
}

impl Module {
    pub fn get_file_name(&self) -> &str {
        Path::new(&self.path).file_name().and_then(|name| name.to_str()).unwrap_or(&self.path)
    }

    pub(crate) fn is_library(&self) -> bool {
        self.get_file_name().split('.').skip(1).any(|part| part == "so")
    }
}
