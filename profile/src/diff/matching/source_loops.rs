//! Collects the machine code of each loop statement: inlined copies, clones, vector bodies and remainders.

use super::source_functions::Line;
use super::{Build, MIN_DISTINCTIVE_BODY_SIZE, iter_inline_frames};
use crate::model::code::Code;
use crate::model::{Count, is_executed};
use crate::query::{AnalyzedFunction, LoopRow, Role};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A machine loop without its inner loops, or straight-line code that does part of a source loop's work.
#[derive(Clone)]
pub(crate) struct LoopRegion<'a> {
    pub analyzed: &'a AnalyzedFunction<'a>,
    /// `None` for straight-line code.
    pub row: Option<&'a LoopRow<'a>>,
    /// For a straight-line remainder, the loop that precedes it.
    pub follows: Option<&'a LoopRow<'a>>,
    pub role: Role,
    pub vector_bits: Option<u32>,
    pub entries: Count,
    /// Only executed instructions.
    pub instruction_indices: Vec<usize>,
}

pub(super) struct SourceLoop<'a> {
    /// The statement's line, and the number of enclosing loops on the same line.
    pub statement: Option<(Line, usize)>,
    /// The copy that executed most instructions. `parent` and `is_innermost` describe it.
    pub busiest: &'a LoopRow<'a>,
    pub parent: Option<usize>,
    pub is_innermost: bool,
    pub regions: Vec<LoopRegion<'a>>,
}

pub(super) struct SourceLoops<'a> {
    pub all: Vec<SourceLoop<'a>>,
    /// Maps a function index and loop index to an index into `all`.
    pub by_machine_loop: FxHashMap<(usize, usize), usize>,
}

pub(super) type Side<'s, 'a> = (&'s Build<'a>, &'s SourceLoops<'a>);

impl<'a> SourceLoops<'a> {
    pub fn new(build: &Build<'a>) -> Self {
        let rows = build.loops;
        let mut statements: Vec<Option<(Line, usize)>> = Vec::new();
        let mut is_outer = vec![false; rows.len()];
        for row in rows {
            let debug_location = row.analyzed.function.code.loops[row.index].debug_location;
            let line = debug_location
                .map(|debug_location| build.get_line(row.analyzed, debug_location))
                .filter(|line| line.number != 0);
            let outer = row.parent.and_then(|parent| statements[parent]).filter(|&(outer, _)| Some(outer) == line);
            statements.push(line.map(|line| (line, outer.map_or(0, |(_, rank)| rank + 1))));
            row.parent.into_iter().for_each(|parent| is_outer[parent] = true);
        }

        let mut by_instruction_count: Vec<_> = (0..rows.len()).collect();
        by_instruction_count.sort_by_key(|&id| (Reverse(rows[id].instructions), rows[id].get_key()));
        let (mut all, mut known, mut by_machine_loop) = (Vec::new(), FxHashMap::default(), FxHashMap::default());
        for id in by_instruction_count {
            let (statement, busiest) = (statements[id], &rows[id]);
            let index = *known.entry(statement.ok_or(id)).or_insert_with(|| {
                all.push(SourceLoop {
                    statement,
                    busiest,
                    parent: None,
                    is_innermost: !is_outer[id],
                    regions: Vec::new(),
                });
                all.len() - 1
            });
            by_machine_loop.insert(busiest.get_key(), index);
        }
        for source_loop in &mut all {
            source_loop.parent = source_loop.busiest.parent.map(|parent| by_machine_loop[&rows[parent].get_key()]);
        }
        for region in collect_regions(build) {
            if let Some(row) = region.row.or(region.follows) {
                all[by_machine_loop[&row.get_key()]].regions.push(region);
            }
        }
        Self { all, by_machine_loop }
    }
}

fn collect_regions<'a>(build: &Build<'a>) -> Vec<LoopRegion<'a>> {
    let (mut straight_line, mut roles) = (Vec::new(), FxHashMap::default());
    for versioned_loop in build.analysis.get_versioned_loops(build.loops) {
        let (analyzed, follows) = (versioned_loop.analyzed, versioned_loop.iter_loop_rows().next());
        for mut version in versioned_loop.versions {
            match version.row {
                Some(row) => drop(roles.insert(row.get_key(), version.role)),
                None if version.role == Role::Setup => {}
                None => {
                    version
                        .instruction_indices
                        .retain(|&instruction_index| is_executed(build.get_count(analyzed, instruction_index)));
                    let (role, vector_bits, entries) = (version.role, version.vector_bits, version.entries);
                    straight_line.push(LoopRegion {
                        analyzed,
                        row: None,
                        follows,
                        role,
                        vector_bits,
                        entries,
                        instruction_indices: version.instruction_indices,
                    });
                }
            }
        }
    }
    let mut bodies = FxHashMap::default();
    let loops = build.loops.iter().map(|row| {
        let function_bodies =
            bodies.entry(row.analyzed.index).or_insert_with(|| collect_own_instructions(&row.analyzed.function.code));
        let mut instruction_indices = std::mem::take(&mut function_bodies[row.index]);
        instruction_indices.retain(|&instruction_index| is_executed(build.get_count(row.analyzed, instruction_index)));
        LoopRegion {
            analyzed: row.analyzed,
            row: Some(row),
            follows: None,
            role: roles.get(&row.get_key()).copied().unwrap_or(Role::Body),
            vector_bits: row.vector_bits,
            entries: row.entries,
            instruction_indices,
        }
    });
    loops.chain(straight_line).collect()
}

fn collect_own_instructions(code: &Code) -> Vec<Vec<usize>> {
    let mut bodies = vec![Vec::new(); code.loops.len()];
    for (id, block) in code.blocks.iter().enumerate() {
        block.innermost_loop.into_iter().for_each(|in_loop| bodies[in_loop].extend(code.get_block_range(id)));
    }
    bodies
}

impl SourceLoop<'_> {
    pub fn has_distinctive_body(&self) -> bool {
        self.regions.iter().any(|region| region.instruction_indices.len() >= MIN_DISTINCTIVE_BODY_SIZE)
    }

    /// The digest of the statement's line.
    pub fn get_statement_digest(&self) -> Option<u16> {
        let code = &self.busiest.analyzed.function.code;
        code.get_line_digest(code.loops[self.busiest.index].debug_location?)
    }

    /// The id of the source function that contains the statement.
    pub fn get_source_function(&self, build: &Build) -> u32 {
        self.statement
            .map_or_else(|| build.get_source_function(self.busiest.analyzed), |(line, _)| line.source_function)
    }

    /// The instructions executed per run on each line of the loop, inlined lines included.
    pub fn get_work_by_line(&self, build: &Build) -> BTreeMap<Line, f64> {
        let source_function = self.get_source_function(build);
        let mut work = BTreeMap::new();
        for LoopRegion { analyzed, instruction_indices, .. } in &self.regions {
            for &instruction_index in instruction_indices {
                let lines: Vec<_> = iter_inline_frames(analyzed, instruction_index)
                    .map(|debug_location| build.get_line(analyzed, debug_location))
                    .collect();
                // Skips the callers' lines, since their code may have been scheduled into an inlined loop.
                let depth =
                    lines.iter().position(|line| line.source_function == source_function).map_or(0, |own| own + 1);
                for &line in lines[..depth].iter().filter(|line| line.number != 0) {
                    *work.entry(line).or_default() += build.get_weight(analyzed, instruction_index);
                }
            }
        }
        work
    }
}
