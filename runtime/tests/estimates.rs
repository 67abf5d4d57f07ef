//! Compiles `estimates.c` with the runtime's own estimators and tables, and runs each of its tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const MODULES: &str = "arch/risc/support.c arch/x86/support.c base/sort.c base/text.c core/process.c dump/arena.c \
    dump/estimates.c dump/probe_effect.c dump/sample_correction.c dump/tables.c dump/writer.c os/linux/cpu/risc.c os/linux/cpu/x86_64.c os/linux/kernel.c \
    os/linux/seccomp.c";

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let source_directory = tempfile::tempdir().unwrap();
    instrcc_runtime::SOURCE.extract(&source_directory).unwrap();
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime-estimates");
    let mut command = Command::new("cc");
    command.current_dir(&source_directory).args(["-I.", "-Wall", "-Werror=unused-function"]);
    // The linker drops the functions of these modules that need the shared state.
    command.args(["-ffunction-sections", "-Wl,--gc-sections"]).args(MODULES.split(' '));
    command.arg(format!("-DFOR_EACH_TEST(X)={TEST_LIST}"));
    command.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/estimates.c"), "-lm", "-o"]).arg(&program);
    run_command(&mut command);
    program
});

fn run_command(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
}

macro_rules! define_tests {
    ($($test:ident,)*) => {
        const TEST_LIST: &str = concat!($("X(", stringify!($test), ") "),*);

        $(#[test]
        fn $test() {
            run_command(Command::new(&*PROGRAM).arg(stringify!($test)));
        })*
    };
}

define_tests! {
    extrapolates_timed_entries,
    subtracts_inner_loops,
    fits_inner_loop_into_parent,
    ignores_incomplete_timers,
    bounds_one_sample_by_timestamps,
    subtracts_probes_from_throughput_bound_loop,
    bounds_probes_in_latency_bound_loop,
    widens_error_where_counter_limits_loop,
    allows_for_alignment_of_tight_loop,
    scales_samples_to_each_thread_clock,
    keeps_label_of_one_cycle,
    adds_rounding_variance_of_slow_clock,
    orders_short_run_by_nest_time,
    takes_cycles_per_iteration_from_total_time,
}
