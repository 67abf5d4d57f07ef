//! Aligns the instructions of a loop in two profiles.

use super::{Diff, LoopChange, RegionCost};
use crate::Profile;
use crate::model::Count;
use crate::names::matches_name;
use crate::query::Role;
use serde::Serialize;
use similar::{Algorithm, capture_diff_slices};
use std::collections::BTreeSet;

/// Alignment is quadratic. Bodies whose lengths have a larger product are paired by index instead.
const MAX_ALIGNMENT_CELLS: usize = 50_000_000;

/// On each side, the hottest region that has `role`.
pub struct Bodies<'a> {
    pub role: Role,
    pub parts: [Option<&'a RegionCost>; 2],
    pub lines: Vec<BodyLine>,
}

/// One row of an alignment. A side is `None` where only the other has an instruction.
pub struct BodyLine {
    pub sides: [Option<BodyInstruction>; 2],
    /// Operands are not compared, because registers and labels change between almost any two builds.
    pub has_same_mnemonic: bool,
}

/// An instruction that ran.
#[derive(Clone, Serialize)]
pub struct BodyInstruction {
    /// Empty unless the instruction starts a labeled block.
    pub label: String,
    pub text: String,
    pub line: Option<u32>,
    pub count: Count,
}

impl Diff {
    /// The loop whose [id](LoopChange::get_id) is `name`, or else the loop with the largest change at the `FILE:LINE`
    /// or in the function that `name` gives.
    pub fn find_loop(&self, name: &str) -> Option<&LoopChange> {
        let (side, id) = name.strip_prefix("was:").map_or((1, name), |id| (0, id));
        let has_id = |row: &&LoopChange| {
            row.sides[side].iter().flat_map(|side| &side.parts).any(|part| part.id.as_deref() == Some(id))
        };
        let matches_location = |row: &&LoopChange| {
            let mut locations = row.location.iter().chain(&row.user_location);
            matches_name(&row.symbol, name)
                || locations.any(|location| {
                    [&location.file, &location.resolved_file.display_name]
                        .iter()
                        .any(|file| format!("/{file}:{}", location.line).ends_with(&format!("/{name}")))
                        || matches_name(&location.function, name)
                })
        };
        self.loops.iter().find(has_id).or_else(|| self.loops.iter().find(matches_location))
    }

    /// Aligns the regions of `row` by role. `row` and `profiles` must belong to this diff.
    pub fn align_bodies<'a>(&self, row: &'a LoopChange, profiles: [&Profile; 2]) -> Vec<Bodies<'a>> {
        let iter_parts = |side: usize| row.sides[side].iter().flat_map(|side| &side.parts);
        // An alternative version counts as the body, since it may be the one that executes.
        let get_role = |part: &RegionCost| if part.role == Role::Alternative { Role::Body } else { part.role };
        let roles: BTreeSet<_> = iter_parts(0).chain(iter_parts(1)).map(get_role).collect();
        let bodies = roles.into_iter().map(|body_role| {
            let parts = [0, 1].map(|side| iter_parts(side).find(|part| get_role(part) == body_role));
            let listed =
                [0, 1].map(|side| parts[side].map(|part| list_instructions(part, profiles[side], self.runs[side])));
            Bodies { role: body_role, parts, lines: align_instructions(&listed.map(Option::unwrap_or_default)) }
        });
        bodies.collect()
    }
}

fn list_instructions(part: &RegionCost, profile: &Profile, runs: u64) -> Vec<BodyInstruction> {
    let function = &profile.functions[part.function];
    let (code, counts) = (&function.code, function.get_instruction_counts());
    let listed = part.instruction_indices.iter().map(|&instruction_index| {
        let (instruction, block) =
            (&code.instructions[instruction_index], &code.blocks[code.find_block(instruction_index)]);
        BodyInstruction {
            label: if block.first_instruction as usize == instruction_index {
                block.label.clone()
            } else {
                String::new()
            },
            text: instruction.text.clone(),
            line: instruction.debug_location.map(|debug_location| code.debug_locations[debug_location as usize].line),
            count: counts[instruction_index].map(|count| count / runs),
        }
    });
    listed.collect()
}

fn align_instructions(sides: &[Vec<BodyInstruction>; 2]) -> Vec<BodyLine> {
    let [before, after] =
        sides.each_ref().map(|side| Vec::from_iter(side.iter().map(|instruction| instruction.text.split(' ').next())));
    let range_pairs: Vec<_> = if before.len() * after.len() <= MAX_ALIGNMENT_CELLS {
        let operations = capture_diff_slices(Algorithm::Myers, &before, &after);
        operations.iter().map(|operation| [operation.old_range(), operation.new_range()]).collect()
    } else {
        vec![[0..before.len(), 0..after.len()]]
    };
    let mut lines = Vec::new();
    for mut ranges in range_pairs {
        while let indices @ ([Some(_), _] | [_, Some(_)]) = ranges.each_mut().map(Iterator::next) {
            lines.push(BodyLine {
                sides: [0, 1].map(|side| indices[side].map(|index| sides[side][index].clone())),
                has_same_mnemonic: indices[0].map(|index| before[index]) == indices[1].map(|index| after[index]),
            });
        }
    }
    lines
}
