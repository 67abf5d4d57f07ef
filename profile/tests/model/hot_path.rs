//! Compares the hot path of a loop with the paths that random executions of a random flow graph really took.

use crate::common::{create_example, random};
use instrcc_profile::model::LoopCounts;
use instrcc_profile::model::code::{Block, BlockId, Edge, EdgeKind, Instruction, InstructionKind, Loop, LoopId};
use instrcc_profile::query::{Analysis, HotPath, MIN_HOT_PATH_SHARE, NoHotPath};
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use std::collections::BTreeMap;

/// Blocks below this index are the loop's own, and block 0 is its header.
const INNER_LOOP_BLOCK: usize = 7;
const EXIT_BLOCK: usize = 8;
const TOLERANCE: f64 = 1e-9;

/// A sequence of blocks that `count` iterations executed, of which `exit_count` then left the loop.
#[derive(Clone, Debug)]
struct ExecutedPath {
    blocks: Vec<usize>,
    count: u64,
    exit_count: u64,
}

/// Whole paths are generated, so that their branches are correlated. The inner loop is in the middle of the body.
fn generate_paths() -> impl Strategy<Value = Vec<ExecutedPath>> {
    let body = (btree_set(1..INNER_LOOP_BLOCK, 0..6), proptest::bool::weighted(0.25));
    let counts = (prop_oneof![1..20_u64, 1..1_000_u64], prop_oneof![2 => Just(0), 1 => 0..=100_u64]);
    btree_map(body, counts, 1..12).prop_map(|paths| {
        let create_path = |((body, has_inner_loop), (count, exit_percent)): ((_, bool), (u64, u64))| {
            let mut blocks: Vec<_> = [0].into_iter().chain(body).collect();
            if has_inner_loop {
                blocks.insert(blocks.partition_point(|&block| block < INNER_LOOP_BLOCK / 2), INNER_LOOP_BLOCK);
            }
            ExecutedPath { blocks, count, exit_count: count * exit_percent / 100 }
        };
        paths.into_iter().map(create_path).collect()
    })
}

/// Returns the hot path of the profile of `paths`, and the count of each block. If `is_threaded`, each path is a
/// handler that is entered and left by an indirect jump.
fn find_hot_path(paths: &[ExecutedPath], is_threaded: bool) -> (Result<HotPath, NoHotPath>, Vec<u64>) {
    let mut block_counts = vec![0; EXIT_BLOCK + 1];
    let mut edge_counts = BTreeMap::<_, u64>::new();
    for path in paths {
        let mut add_edge = |from, to, count| *edge_counts.entry((from, to)).or_default() += count;
        path.blocks.iter().for_each(|&block| block_counts[block] += path.count);
        path.blocks.array_windows().for_each(|&[from, to]| add_edge(Some(from), to, path.count));
        if is_threaded {
            add_edge(None, path.blocks[0], path.count);
        } else {
            add_edge(path.blocks.last().copied(), 0, path.count - path.exit_count);
            add_edge(path.blocks.last().copied(), EXIT_BLOCK, path.exit_count);
            block_counts[EXIT_BLOCK] += path.exit_count;
        }
    }

    let mut profile = create_example();
    let function = &mut profile.functions[0];
    let to_id = |block: usize| BlockId(block as u32);
    let create_edge = |&(from, to): &(Option<usize>, usize)| Edge {
        from: from.map(to_id),
        to: Some(to_id(to)),
        kind: if from.is_some() { EdgeKind::Jump } else { EdgeKind::Indirect },
    };
    let create_block = |block: usize| Block {
        label: String::new(),
        first_instruction: block as u32,
        innermost_loop: (block != EXIT_BLOCK).then_some(LoopId(u32::from(block == INNER_LOOP_BLOCK))),
    };
    let create_loop =
        |parent, header| Loop { parent, header: to_id(header), debug_location: None, is_irreducible: false };
    let instruction =
        Instruction { text: "jmp *%rax".into(), kind: InstructionKind::IndirectJump, ..Instruction::default() };
    function.code.edges = edge_counts.keys().map(create_edge).collect();
    function.code.blocks = (0..=EXIT_BLOCK).map(create_block).collect();
    function.code.instructions = vec![instruction; EXIT_BLOCK + 1];
    function.code.instructions[EXIT_BLOCK].kind = InstructionKind::Return;
    function.code.loops = vec![create_loop(None, 0), create_loop(Some(LoopId(0)), INNER_LOOP_BLOCK)];
    function.edges = edge_counts.into_values().map(Some).collect();
    function.blocks = block_counts.iter().copied().map(Some).collect();
    function.loops = vec![
        LoopCounts { entries: Some(block_counts[EXIT_BLOCK].max(1)), iterations: Some(count_iterations(paths)) },
        LoopCounts { entries: Some(block_counts[INNER_LOOP_BLOCK]), iterations: Some(block_counts[INNER_LOOP_BLOCK]) },
    ];
    function.samples.clear();
    (Analysis::new(&profile).get_loop_rows()[0].find_hot_path(), block_counts)
}

fn count_iterations(paths: &[ExecutedPath]) -> u64 {
    paths.iter().map(|path| path.count).sum()
}

fn check_hot_path(paths: &[ExecutedPath], is_threaded: bool) -> Result<(), TestCaseError> {
    let (result, block_counts) = find_hot_path(paths, is_threaded);
    let to_share = |count: u64| count as f64 / count_iterations(paths) as f64;
    let candidates =
        paths.iter().filter(|path| !path.blocks.contains(&INNER_LOOP_BLOCK) && path.exit_count < path.count);
    let hottest = candidates.max_by_key(|path| path.count);
    let hottest_share = hottest.map_or(0.0, |path| to_share(path.count));
    match result {
        Err(NoHotPath::NoCycle) => prop_assert!(hottest.is_none()),
        Err(NoHotPath::OnlyRarePaths { max_share }) => {
            prop_assert!(hottest_share <= max_share && max_share < MIN_HOT_PATH_SHARE);
        }
        Ok(path) => {
            prop_assert!(!path.blocks.contains(&INNER_LOOP_BLOCK));
            let rarest_count = path.blocks.iter().map(|&block| block_counts[block]).min().unwrap_or(0);
            prop_assert!(path.min_share <= path.share && path.share <= path.max_share, "{path:?}");
            prop_assert!((MIN_HOT_PATH_SHARE..=to_share(rarest_count)).contains(&path.max_share), "{path:?}");
            let executed = paths.iter().find(|executed| executed.blocks == path.blocks);
            let true_share = executed.map_or(0.0, |executed| to_share(executed.count));
            prop_assert!(path.min_share - TOLERANCE <= true_share, "{path:?} has the share {true_share}");
            prop_assert!(hottest_share.max(true_share) <= path.max_share, "{path:?}, expected {hottest:?}");
            prop_assert!(hottest_share <= 0.5 || true_share == hottest_share, "{path:?}, expected {hottest:?}");
            if is_threaded || paths.len() == 1 {
                prop_assert_eq!([path.min_share, path.max_share], [hottest_share; 2]);
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, ..random::get_config() })]

    #[test]
    fn finds_hottest_path_and_bounds_its_share(paths in generate_paths()) {
        check_hot_path(&paths, false)?;
    }

    #[test]
    fn finds_hottest_handler_of_threaded_interpreter(counts in vec(1..1_000_u64, 2..=EXIT_BLOCK)) {
        let create_handler = |(block, count)| ExecutedPath { blocks: vec![block], count, exit_count: 0 };
        check_hot_path(&counts.into_iter().enumerate().map(create_handler).collect::<Vec<_>>(), true)?;
    }
}

#[test]
fn rejects_rare_path_around_inner_loop() {
    let paths = [(vec![0, INNER_LOOP_BLOCK, 5], 996), (vec![0, 5], 4)];
    let paths = paths.map(|(blocks, count)| ExecutedPath { blocks, count, exit_count: 0 });
    assert_eq!(find_hot_path(&paths, false).0, Err(NoHotPath::OnlyRarePaths { max_share: 0.004 }));
}
