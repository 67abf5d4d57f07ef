//! Differential tests: short runs of the comparisons in `bench/`.

use crate::create_trial;
use crate::sandbox::TIMEOUT;
use anyhow::ensure;
use instrcc_bench::csmith::{self, Verdict};
use instrcc_bench::oracle;
use instrcc_bench::toolchain::Compiler;
use instrcc_bench::workload::Workload;
use instrcc_profile::model::code::Level;
use libtest_mimic::Trial;

/// SQLite and zstd take too long to compile.
const WORKLOADS: [&str; 7] = ["bzip2", "zlib", "lua", "stl", "stencil", "nbody", "sparse"];
const IR_WORKLOADS: [(&str, Level); 3] = [("stl", Level::Ir), ("sparse", Level::Ir), ("zlib", Level::Source)];
const SCALE_PERCENT: u32 = 10;
/// Seeds whose programs terminate quickly, and that cover each compiler, optimization level and time mode.
const SEEDS: [u32; 10] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];

pub fn create_trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for name in WORKLOADS {
        for compiler in Compiler::ALL {
            let run_check = move || oracle::check_workload(Workload::from_name(name)?, compiler, SCALE_PERCENT);
            let name = format!("callgrind::{name}::{}", compiler.get_name());
            trials.push(create_trial(name, move || run_check().map(drop)));
        }
    }
    for (name, level) in IR_WORKLOADS {
        let run_check =
            move || oracle::ir::check_workload(Workload::from_name(name)?, Compiler::Clang22, level, SCALE_PERCENT);
        trials.push(create_trial(format!("every_block::{name}::{}", level.as_str()), move || run_check().map(drop)));
    }
    for seed in SEEDS {
        trials.push(create_trial(format!("csmith::{seed}"), move || {
            let verdict = csmith::Trial::new(seed).run_comparison(tempfile::tempdir()?.path(), TIMEOUT)?;
            ensure!(
                verdict == Verdict::Matches,
                "the plain build of seed {seed} printed no checksum within {TIMEOUT:?}"
            );
            Ok(())
        }));
    }
    trials
}
