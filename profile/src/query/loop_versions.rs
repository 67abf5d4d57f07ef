//! The versions that the compiler made of one source loop, such as a vector body, an epilogue and a remainder.
//!
//! Machine loops are grouped if they have the same statement and the same parent. Straight-line code joins a group if
//! it has the group's source lines, and its role follows from the control flow graph.

use super::hot_path::collect_successors;
use super::vectors::VectorWork;
use super::{Analysis, AnalyzedFunction, LoopRow, SourceLocation, Time, get_hotness};
use crate::model::code::{Code, DebugLocationId, Instruction, LoopId, traits};
use crate::model::{Count, Cycles, is_executed, sum_counts};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

const MEMORY: u8 = traits::LOAD | traits::STORE;

/// The purpose of a version within its source loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The widest loop.
    Body,
    /// A loop that executes instead of the body, for example when arrays may overlap.
    Alternative,
    /// Vector code for the iterations that remain after the body.
    Epilogue,
    /// Scalar code for the remaining iterations.
    Remainder,
    /// Tests, broadcasts, reductions, and iterations that were peeled off the front.
    Setup,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Body => "body",
            Self::Alternative => "alternative",
            Self::Epilogue => "epilogue",
            Self::Remainder => "remainder",
            Self::Setup => "setup",
        }
    }
}

/// One copy of a source loop with all its versions. Reports call it a family.
pub struct VersionedLoop<'a> {
    pub analyzed: &'a AnalyzedFunction<'a>,
    /// The loop statement, or for one in a system header the user's line that leads to it.
    pub location: SourceLocation<'a>,
    /// The executed versions, sorted by role.
    pub versions: Vec<LoopVersion<'a>>,
}

/// A machine loop, or straight-line code, that does part of a source loop's work.
pub struct LoopVersion<'a> {
    pub role: Role,
    /// `None` for straight-line code, which is also part of the self time of the loop around it.
    pub row: Option<&'a LoopRow<'a>>,
    pub vector_bits: Option<u32>,
    /// Its instructions, without those of inner loops.
    pub instruction_indices: Vec<usize>,
    /// For straight-line code, the count of the block that ran most often.
    pub entries: Count,
    pub instructions: Count,
    pub self_time: Option<Time>,
}

impl<'a> VersionedLoop<'a> {
    /// Whether any version other than the body and its setup was executed.
    pub fn is_split(&self) -> bool {
        self.versions.iter().any(|version| !matches!(version.role, Role::Body | Role::Setup))
    }

    pub fn iter_loop_rows(&self) -> impl Iterator<Item = &'a LoopRow<'a>> {
        self.versions.iter().filter_map(|version| version.row)
    }

    /// The sum of the known self times of the versions.
    pub fn sum_cycles(&self) -> Cycles {
        self.versions.iter().filter_map(|version| version.self_time).map(|time| time.cycles).sum()
    }

    pub fn sum_instructions(&self) -> Count {
        sum_counts(self.versions.iter().map(|version| version.instructions))
    }
}

impl Analysis<'_> {
    /// All executed source loops, hottest first. `loops` must come from [`Self::get_loop_rows`].
    pub fn get_versioned_loops<'a>(&'a self, loops: &'a [LoopRow<'a>]) -> Vec<VersionedLoop<'a>> {
        let rows = index_loop_rows(loops);
        let with_loops = self.analyzed_functions.iter().filter(|analyzed| !analyzed.function.code.loops.is_empty());
        let mut all: Vec<_> = with_loops.flat_map(|analyzed| self.find_versioned_loops_in(analyzed, &rows)).collect();
        all.sort_by_cached_key(|versioned_loop| {
            (std::cmp::Reverse(versioned_loop.sum_cycles()), get_hotness(None, versioned_loop.sum_instructions()))
        });
        all
    }

    /// The source loop that `row`, one of `loops`, is a version of. `None` if `row` has no source line.
    pub fn find_versioned_loop<'a>(
        &'a self,
        row: &'a LoopRow<'a>,
        loops: &'a [LoopRow<'a>],
    ) -> Option<VersionedLoop<'a>> {
        let mut versioned_loops = self.find_versioned_loops_in(row.analyzed, &index_loop_rows(loops)).into_iter();
        versioned_loops.find(|versioned_loop| versioned_loop.iter_loop_rows().any(|member| member.index == row.index))
    }

    fn find_versioned_loops_in<'a>(
        &'a self,
        analyzed: &'a AnalyzedFunction<'a>,
        rows: &Rows<'a>,
    ) -> Vec<VersionedLoop<'a>> {
        let (function, code) = (analyzed.function, &analyzed.function.code);
        let bodies = collect_bodies(code);
        let mut groups = group_loops(code, &bodies);
        assign_straight_line_code(code, &bodies, &mut groups);
        let successors = collect_successors(function);
        let versioned_loops = groups.iter().map(|group| {
            let build_version = |(role, id, instruction_indices): (Role, Option<usize>, Vec<usize>)| {
                let iter_counts = || {
                    instruction_indices
                        .iter()
                        .map(|&instruction_index| analyzed.instructions[instruction_index].instructions)
                };
                let row = id.and_then(|id| rows.get(&(analyzed.index, id)).copied());
                let instructions = sum_counts(iter_counts());
                let max = instructions.and(iter_counts().max().flatten());
                (is_executed(instructions) && row.is_some() == id.is_some()).then(|| LoopVersion {
                    role,
                    row,
                    vector_bits: row.map_or_else(
                        || get_vector_width(code, &instruction_indices).filter(|_| role == Role::Epilogue),
                        |row| row.vector_bits,
                    ),
                    entries: row.map_or(max, |row| row.entries),
                    instructions,
                    self_time: row
                        .map_or_else(|| self.estimate_self_time(analyzed, &instruction_indices), |row| row.self_time),
                    instruction_indices,
                })
            };
            let mut versions: Vec<_> =
                group.assign_roles(analyzed, &bodies, &successors).into_iter().filter_map(build_version).collect();
            versions.sort_by_key(|version| version.role);
            let statement = SourceLocation::new(analyzed, &code.debug_locations[group.statement as usize]);
            let user_location =
                versions.iter().find_map(|version| version.row.and_then(|row| row.user_location.or(row.called_from)));
            VersionedLoop {
                analyzed,
                location: user_location.filter(|_| statement.is_system()).unwrap_or(statement),
                versions,
            }
        });
        versioned_loops
            .filter(|versioned_loop| versioned_loop.versions.iter().any(|version| version.role != Role::Setup))
            .collect()
    }
}

/// Keyed by function index and loop index.
type Rows<'a> = FxHashMap<(usize, usize), &'a LoopRow<'a>>;

fn index_loop_rows<'a>(loops: &'a [LoopRow<'a>]) -> Rows<'a> {
    loops.iter().map(|row| (row.get_key(), row)).collect()
}

/// The code of a loop without its inner loops.
#[derive(Clone, Default)]
struct Body {
    blocks: Vec<usize>,
    instruction_indices: Vec<usize>,
    vector_bits: Option<u32>,
    is_outer: bool,
}

fn collect_bodies(code: &Code) -> Vec<Body> {
    let mut bodies = vec![Body::default(); code.loops.len()];
    for (block, description) in code.blocks.iter().enumerate() {
        if let Some(id) = description.innermost_loop {
            bodies[id].blocks.push(block);
            bodies[id].instruction_indices.extend(code.get_block_range(block));
        }
    }
    for parent in code.loops.iter().filter_map(|machine_loop| machine_loop.parent) {
        bodies[parent].is_outer = true;
    }
    for body in bodies.iter_mut().filter(|body| !body.is_outer) {
        body.vector_bits = get_vector_width(code, &body.instruction_indices);
    }
    bodies
}

/// Uses static instruction counts, since the code may not have been executed.
fn get_vector_width(code: &Code, instruction_indices: &[usize]) -> Option<u32> {
    let mut data_accesses = VectorWork::default();
    instruction_indices
        .iter()
        .for_each(|&instruction_index| data_accesses.add_instruction(&code.instructions[instruction_index], Some(1)));
    data_accesses.get_vector_bits(Some(instruction_indices.len() as u64))
}

/// Whether `instruction` accesses memory other than the stack. Spills do not identify a source loop.
fn accesses_data(instruction: &Instruction) -> bool {
    instruction.traits & MEMORY != 0 && !instruction.accesses_stack
}

struct Group {
    statement: DebugLocationId,
    parent: Option<LoopId>,
    loops: Vec<usize>,
    /// The instructions outside its loops, by block.
    straight_line: BTreeMap<usize, Vec<usize>>,
}

fn group_loops(code: &Code, bodies: &[Body]) -> Vec<Group> {
    let get_site = |id: usize| Some((code.loops[id].debug_location?, code.loops[id].parent));
    let vectorized: FxHashSet<_> =
        (0..bodies.len()).filter(|&id| bodies[id].vector_bits.is_some()).filter_map(get_site).collect();
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (id, body) in bodies.iter().enumerate() {
        let Some(site) = get_site(id) else { continue };
        // A macro may put several loops on one line. Scalar copies of one loop have the same kinds of access.
        let instructions =
            body.instruction_indices.iter().map(|&instruction_index| &code.instructions[instruction_index]);
        let accesses = instructions.filter(|instruction| !vectorized.contains(&site) && accesses_data(instruction));
        let data_accesses: BTreeSet<_> = accesses.map(|instruction| instruction.traits & MEMORY).collect();
        // Branching loops with all code on the statement's line may be different loops, so each gets its own group.
        let is_opaque = !vectorized.contains(&site)
            && body.blocks.len() > 1
            && body.instruction_indices.iter().all(|&instruction_index| {
                code.instructions[instruction_index]
                    .debug_location
                    .is_none_or(|debug_location| debug_location == site.0)
            });
        groups.entry((site, body.is_outer, data_accesses, is_opaque.then_some(id))).or_default().push(id);
    }
    let sites = groups.into_iter().map(|((site, ..), loops)| (site, loops));
    sites
        .map(|((statement, parent), loops)| Group { statement, parent, loops, straight_line: BTreeMap::new() })
        .collect()
}

fn iter_inline_debug_locations(code: &Code, instruction_index: usize) -> impl Iterator<Item = DebugLocationId> {
    code.iter_debug_location_ids(code.instructions[instruction_index].debug_location)
}

fn assign_straight_line_code(code: &Code, bodies: &[Body], groups: &mut [Group]) {
    let mut owners = FxHashMap::default();
    for (index, group) in groups.iter().enumerate() {
        let statement = code.debug_locations[group.statement as usize];
        let is_within = |&id: &DebugLocationId| {
            let debug_location = code.debug_locations[id as usize];
            (debug_location.caller, debug_location.function) == (statement.caller, statement.function)
                && debug_location.line >= statement.line
        };
        let instruction_indices = group.loops.iter().flat_map(|&id| &bodies[id].instruction_indices);
        for debug_location in instruction_indices
            .filter_map(|&instruction_index| iter_inline_debug_locations(code, instruction_index).find(is_within))
        {
            owners.entry((group.parent, debug_location)).or_insert(index);
        }
        owners.insert((group.parent, group.statement), index);
    }
    // Ids decrease along an inline chain, so the search for an owner can stop below the lowest id that has one.
    let mut lowest_ids = FxHashMap::default();
    for &(parent, id) in owners.keys() {
        lowest_ids.entry(parent).and_modify(|lowest: &mut DebugLocationId| *lowest = id.min(*lowest)).or_insert(id);
    }
    for (block, description) in code.blocks.iter().enumerate() {
        let Some(&lowest_id) = lowest_ids.get(&description.innermost_loop) else { continue };
        for instruction_index in code.get_block_range(block) {
            if let Some(&owner) = iter_inline_debug_locations(code, instruction_index)
                .take_while(|&id| id >= lowest_id)
                .find_map(|debug_location| owners.get(&(description.innermost_loop, debug_location)))
            {
                groups[owner].straight_line.entry(block).or_default().push(instruction_index);
            }
        }
    }
}

impl Group {
    /// For each version: its role, its loop index unless it is straight-line code, and its instructions.
    fn assign_roles(
        &self,
        analyzed: &AnalyzedFunction,
        bodies: &[Body],
        successors: &[Vec<(usize, u64)>],
    ) -> Vec<(Role, Option<usize>, Vec<usize>)> {
        let code = &analyzed.function.code;
        let get_priority = |&id: &usize| {
            let body = &bodies[id];
            (
                analyzed.function.loops[id].entries != Some(0) || body.vector_bits.is_some(),
                body.vector_bits,
                body.instruction_indices.len(),
            )
        };
        let Some(main) = self.loops.iter().copied().max_by_key(get_priority) else { return Vec::new() };
        let later = self.find_following_blocks(code, &bodies[main], successors);
        let get_remainder_role =
            |vector_bits: Option<u32>| if vector_bits.is_some() { Role::Epilogue } else { Role::Remainder };

        // An unrolled outer loop has several copies of its inner one.
        let is_unrolled_copy = |id: usize| {
            let loops = &analyzed.function.loops;
            let iterations = self.parent.and_then(|parent| loops[parent].iterations);
            sum_counts([loops[id].entries, loops[main].entries])
                .zip(iterations)
                .is_some_and(|(both, iterations)| both > iterations)
        };
        let classify_loop = |&id: &usize| {
            let body = &bodies[id];
            // An unroller may put the remainder loop before the body.
            let is_rolled = bodies[main].vector_bits.is_none()
                && 3 * body.instruction_indices.len() <= 2 * bodies[main].instruction_indices.len();
            let role = match id == main {
                true => Role::Body,
                false if is_rolled || later.contains(&code.loops[id].header.to_index()) => {
                    get_remainder_role(body.vector_bits)
                }
                false if is_unrolled_copy(id) => Role::Body,
                false => Role::Alternative,
            };
            (role, Some(id), body.instruction_indices.clone())
        };
        let get_data_access = |&instruction_index: &usize| {
            Some(&code.instructions[instruction_index]).filter(|instruction| accesses_data(instruction))
        };
        let data_accesses: Vec<_> =
            self.loops.iter().flat_map(|&id| &bodies[id].instruction_indices).filter_map(get_data_access).collect();
        let lines: FxHashSet<_> = data_accesses.iter().map(|instruction| instruction.debug_location).collect();
        // A scalar loop has a remainder only if it was unrolled, and then it repeats its accesses.
        let may_have_remainder = bodies[main].vector_bits.is_some()
            || (!bodies[main].is_outer && bodies[main].blocks.len() == 1 && data_accesses.len() >= 2 * lines.len());
        let mut straight_line = BTreeMap::<Role, Vec<usize>>::new();
        for (block, instruction_indices) in &self.straight_line {
            let copies: Vec<_> = instruction_indices
                .iter()
                .copied()
                .filter(|instruction_index| {
                    get_data_access(instruction_index)
                        .is_some_and(|instruction| lines.contains(&instruction.debug_location))
                })
                .collect();
            let is_copy = may_have_remainder && later.contains(block) && !copies.is_empty();
            let role = if is_copy { get_remainder_role(get_vector_width(code, &copies)) } else { Role::Setup };
            straight_line.entry(role).or_default().extend(instruction_indices);
        }
        self.loops
            .iter()
            .map(classify_loop)
            .chain(straight_line.into_iter().map(|(role, instruction_indices)| (role, None, instruction_indices)))
            .collect()
    }

    /// The blocks of the group that are reachable from `body` within one iteration of the parent loop.
    fn find_following_blocks(&self, code: &Code, body: &Body, successors: &[Vec<(usize, u64)>]) -> FxHashSet<usize> {
        let outer_header = self.parent.map(|parent| code.loops[parent].header.to_index());
        let is_member = |block: usize| {
            let in_loop = code.blocks[block].innermost_loop;
            let has_no_line = || {
                in_loop == self.parent
                    && code.instructions[code.get_block_range(block)]
                        .iter()
                        .all(|instruction| instruction.debug_location.is_none())
            };
            self.straight_line.contains_key(&block)
                || in_loop.is_some_and(|id| self.loops.binary_search(&id.to_index()).is_ok())
                || has_no_line()
        };
        let mut later = FxHashSet::default();
        let mut worklist = body.blocks.clone();
        while let Some(block) = worklist.pop() {
            let next = successors[block]
                .iter()
                .map(|&(to, _)| to)
                .filter(|&to| to < code.blocks.len() && Some(to) != outer_header);
            worklist.extend(next.filter(|&to| is_member(to) && later.insert(to)));
        }
        later
    }
}
