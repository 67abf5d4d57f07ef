//! Random edits of a function with consecutive loops. Each loop has a unique trip count, which identifies it in the
//! result because matching never compares counts.

use crate::common::{create_profile, random};
use instrcc_profile::Profile;
use instrcc_profile::diff::{Diff, Presence};
use instrcc_profile::model::code::{Block, BlockId, Code, DebugLocation, Instruction, Loop, LoopId};
use instrcc_profile::model::{Function, LoopCounts};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, subsequence};

const MNEMONICS: [&str; 12] =
    ["movl", "addl", "imull", "xorl", "shrl", "leaq", "mulsd", "divsd", "andl", "subq", "movzbl", "cmovl"];

/// The trips of a loop, and the mnemonics on each line of its body.
type SourceLoop = (u64, Vec<Vec<&'static str>>);

fn generate_source_loops() -> impl Strategy<Value = Vec<SourceLoop>> {
    let bodies = vec(vec(subsequence(&MNEMONICS, 2..5), 2..5), 2..7);
    bodies.prop_map(|bodies| (100..).zip(bodies).collect())
}

/// How many lines without code come before each line.
fn generate_gaps() -> impl Strategy<Value = Vec<u32>> {
    vec(prop_oneof![3 => Just(0), 1 => 1..6_u32], 40)
}

fn build_profile(file: &str, loops: &[SourceLoop], gaps: &[u32]) -> Profile {
    let strings = vec![file.into(), "work".into()];
    let mut function =
        Function { code: Code { symbol: "work".into(), strings, ..Code::default() }, ..Function::default() };
    let mut add_block = |lines: &[Vec<&str>], trips: Option<u64>| {
        let code = &mut function.code;
        let innermost_loop = trips.map(|_| LoopId::new(code.loops.len()));
        if let Some(trips) = trips {
            let (header, debug_location) = (BlockId::new(code.blocks.len()), Some(code.debug_locations.len() as u32));
            code.loops.push(Loop { parent: None, header, debug_location, is_irreducible: false });
            function.loops.push(LoopCounts { entries: Some(1), iterations: Some(trips) });
        }
        code.blocks.push(Block {
            label: String::new(),
            first_instruction: code.instructions.len() as u32,
            innermost_loop,
        });
        function.blocks.push(trips.or(Some(1)));
        for mnemonics in lines {
            let debug_location = Some(code.debug_locations.len() as u32);
            let line = code.debug_locations.last().map_or(0, |last| last.line) + 1 + gaps[code.debug_locations.len()];
            code.debug_locations.push(DebugLocation { file: 0, line, function: 1, caller: None });
            code.instructions.extend(mnemonics.iter().map(|&text| Instruction {
                text: text.into(),
                debug_location,
                ..Instruction::default()
            }));
        }
    };
    add_block(&[vec!["pushq"]], None);
    for (trips, body) in loops {
        add_block(&[&[vec!["cmpl", "jne"]], &body[..]].concat(), Some(*trips));
    }
    add_block(&[vec!["ret"]], None);
    create_profile(vec![function])
}

/// The trips on both sides of each row, in ascending order.
fn get_matched_trips(before: &Profile, after: &Profile) -> Vec<[Option<u64>; 2]> {
    let rows = Diff::new([before, after]).loops;
    assert!(rows.iter().all(|row| (row.presence == Presence::Both) == row.sides.iter().all(Option::is_some)));
    let mut pairs: Vec<_> = rows.into_iter().map(|row| row.sides.map(|side| side?.iterations)).collect();
    pairs.sort_by_key(|[before, after]| before.or(*after));
    pairs
}

fn expect_all_matched(loops: &[SourceLoop]) -> Vec<[Option<u64>; 2]> {
    loops.iter().map(|&(trips, _)| [Some(trips); 2]).collect()
}

proptest! {
    #![proptest_config(random::get_config())]

    #[test]
    fn ignores_inserted_lines_and_renamed_file(loops in generate_source_loops(), before in generate_gaps(), after in generate_gaps()) {
        prop_assert_eq!(get_matched_trips(&build_profile("a.c", &loops, &before), &build_profile("b.c", &loops, &after)), expect_all_matched(&loops));
    }

    #[test]
    fn matches_other_loops_when_one_is_added_or_removed(loops in generate_source_loops(), gaps in generate_gaps(), which: Index) {
        let (mut fewer, mut expected) = (loops.clone(), expect_all_matched(&loops));
        let which = which.index(loops.len());
        fewer.remove(which);
        let [with, without] = [&loops, &fewer].map(|loops| build_profile("a.c", loops, &gaps));
        expected[which][1] = None;
        prop_assert_eq!(&get_matched_trips(&with, &without), &expected);
        expected[which].reverse();
        prop_assert_eq!(&get_matched_trips(&without, &with), &expected);
    }

    #[test]
    fn matches_loop_with_new_statement(loops in generate_source_loops(), before in generate_gaps(), after in generate_gaps(), which: Index) {
        let mut edited = loops.clone();
        which.get_mut(&mut edited).1.insert(1, vec!["popcntl"]);
        prop_assert_eq!(get_matched_trips(&build_profile("a.c", &loops, &before), &build_profile("a.c", &edited, &after)), expect_all_matched(&loops));
    }

    #[test]
    fn matches_reordered_loops(loops in generate_source_loops(), gaps in generate_gaps(), first: Index, second: Index) {
        let mut swapped = loops.clone();
        swapped.swap(first.index(loops.len()), second.index(loops.len()));
        prop_assert_eq!(get_matched_trips(&build_profile("a.c", &loops, &gaps), &build_profile("a.c", &swapped, &gaps)), expect_all_matched(&loops));
    }
}
