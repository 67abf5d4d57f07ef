//! Each MPI rank writes its own profile, and the merged profile shows the load imbalance.

use super::{BAD_INPUT_STATUS, WORK_PROGRAM, ensure_rejected, ensure_work_iterations};
use crate::sandbox::Sandbox;
use anyhow::{Context, Result};
use serde_json::{Value, json};

scenarios![
    profiles_open_mpi_ranks,
    profiles_mpich_ranks,
    merges_ranks_when_run_wraps_mpirun,
    separates_ranks_when_mpirun_wraps_run,
    reads_rank_from_slurm,
    reads_rank_from_other_launchers,
];

/// Restricts communication to shared memory and the loopback device.
const OPEN_MPI: &str = "mpirun.openmpi --allow-run-as-root --oversubscribe --host localhost:3 -n 3 \
    --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo --mca plm isolated";
const MPICH: &str = "env UCX_TLS=self,sm mpirun.mpich -launcher fork -iface lo -hosts 127.0.0.1 -n 3";
const RANK_PROFILES: [&str; 3] = ["prof.out.rank0", "prof.out.rank1", "prof.out.rank2"];

fn build_with_mpi(sandbox: &Sandbox, mpi: &str) -> Result<()> {
    sandbox.run_checked(&format!("instrcc mpicc.{mpi} -O2 -fno-unroll-loops uneven_ranks.c work.c -o app")).map(drop)
}

/// Returns the minimum, mean and maximum iterations of the loop in `symbol`, the busiest rank, and the imbalance.
fn get_rank_statistics(sandbox: &Sandbox, profile: &str, symbol: &str) -> Result<Value> {
    let report = super::read_json_report(sandbox, profile)?;
    let rows = report["ranks"].as_array().context("expected a `ranks` array in the report")?;
    let row =
        rows.iter().find(|row| row["symbol"] == symbol).with_context(|| format!("`ranks` has no row for {symbol}"))?;
    Ok(["least", "mean", "most", "busiest", "imbalance"].map(|field| row[field].clone()).into())
}

fn ensure_imbalance(sandbox: &Sandbox, profile: &str) -> Result<()> {
    assert_eq!(get_rank_statistics(sandbox, profile, "work")?, json!([1000, 2000.0, 3000, 2, 1.5]));
    assert_eq!(get_rank_statistics(sandbox, profile, "run_on_last_rank")?, json!([0, 100.0, 300, 2, 3.0]));
    Ok(())
}

fn ensure_profile_per_rank(sandbox: &Sandbox, launch_command: &str) -> Result<()> {
    assert_eq!(sandbox.run_checked(launch_command)?, "6997000\n");
    assert_eq!(sandbox.list_files("prof.out")?, RANK_PROFILES);
    for (name, iterations) in RANK_PROFILES.into_iter().zip([1000, 2000, 3000]) {
        ensure_work_iterations(sandbox, name, iterations)?;
    }
    sandbox.run_script_checked("instrcc merge prof.out.rank* -o job")?;
    ensure_work_iterations(sandbox, "job", 6000)?;
    ensure_imbalance(sandbox, "job")
}

fn profiles_open_mpi_ranks(sandbox: &Sandbox) -> Result<()> {
    build_with_mpi(sandbox, "openmpi")?;
    ensure_profile_per_rank(sandbox, &format!("{OPEN_MPI} ./app"))?;
    let overview = sandbox.run_checked("instrcc report job")?;
    assert!(overview.contains("3 MPI ranks") && overview.contains("1.50x"), "{overview}");
    assert!(sandbox.run_checked("instrcc report job --ranks --format csv")?.contains(",1000,2000,3000,2,1.5,"));
    ensure_rejected(sandbox, "instrcc report prof.out.rank0 --ranks", BAD_INPUT_STATUS, &["merge"])?;

    sandbox.run_checked("instrcc merge prof.out.rank0 prof.out.rank2 -o part")?;
    assert!(sandbox.run_checked("instrcc report part")?.contains("2 MPI ranks (1 MISSING)"));

    sandbox.run_checked(&format!("{OPEN_MPI} ./app"))?;
    assert_eq!(sandbox.list_files("prof.out.rank")?, RANK_PROFILES);
    assert_eq!(sandbox.list_files("prof.out.old.rank")?.len(), 3);
    let outcome = sandbox.run_script("instrcc merge prof.out.*rank* -o jobs")?;
    assert_eq!(outcome.stderr, "jobs: 2 runs, 6 processes, 3 MPI ranks\n");
    ensure_imbalance(sandbox, "jobs")
}

fn profiles_mpich_ranks(sandbox: &Sandbox) -> Result<()> {
    build_with_mpi(sandbox, "mpich")?;
    ensure_profile_per_rank(sandbox, &format!("{MPICH} ./app"))?;
    // With this option, a rank has `PMI_ID` and no `PMI_RANK`.
    sandbox.run_script_checked("rm prof.out*")?;
    ensure_profile_per_rank(sandbox, &format!("{MPICH} -pmi-port ./app"))
}

fn merges_ranks_when_run_wraps_mpirun(sandbox: &Sandbox) -> Result<()> {
    build_with_mpi(sandbox, "openmpi")?;
    sandbox.run_checked(&format!("instrcc run --repeat 2 {OPEN_MPI} ./app"))?;
    assert_eq!(sandbox.list_files("prof.out")?, ["prof.out"]);
    ensure_work_iterations(sandbox, "prof.out", 12_000)?;
    ensure_imbalance(sandbox, "prof.out")
}

fn separates_ranks_when_mpirun_wraps_run(sandbox: &Sandbox) -> Result<()> {
    build_with_mpi(sandbox, "openmpi")?;
    ensure_profile_per_rank(sandbox, &format!("{OPEN_MPI} instrcc run ./app"))
}

fn reads_rank_from_slurm(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    // A batch script has `SLURM_PROCID`, but is not a job step.
    sandbox.run_checked("env SLURM_PROCID=0 ./app 1")?;
    sandbox.run_checked("env SLURM_PROCID=7 SLURM_STEP_NUM_TASKS=8 ./app 1")?;
    sandbox.run_checked("env SLURM_PROCID=7 SLURM_STEP_NUM_TASKS=8 INSTRCC_OUT=prof.%r ./app 1")?;
    assert_eq!(sandbox.list_files("prof")?, ["prof.7", "prof.out", "prof.out.rank7"]);
    Ok(())
}

fn reads_rank_from_other_launchers(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    for (variables, expected_count) in [
        ("MV2_COMM_WORLD_RANK=3 MV2_COMM_WORLD_SIZE=4", 4),
        ("MPI_RANKID=3 MPI_NRANKS=4", 4),
        ("MP_CHILD=3 MP_PROCS=4", 4),
        ("JSM_NAMESPACE_RANK=3 JSM_NAMESPACE_SIZE=4", 4),
        ("FLUX_TASK_RANK=3 FLUX_JOB_SIZE=4", 4),
        ("PMI_RANK=3", 0),
        ("PALS_RANKID=3", 0),
        ("ALPS_APP_PE=3", 0),
    ] {
        // The enclosing Slurm step has another rank.
        sandbox
            .run_script_checked(&format!("rm -f prof*; SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 {variables} ./app 1"))?;
        assert_eq!(sandbox.list_files("prof")?, ["prof.out.rank3"], "{variables}");
        let rank = sandbox.read_profile("prof.out.rank3")?.processes[0].rank;
        assert_eq!(json!(rank), json!([3, expected_count]), "{variables}");
    }
    Ok(())
}
