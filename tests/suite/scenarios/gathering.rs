//! `instrcc run` keeps the work of every process, however it ends, or says that some is missing.

use super::{BAD_INPUT_STATUS, WORK_PROGRAM, ensure_rejected, ensure_work_iterations};
use crate::sandbox::{M32, Sandbox};
use anyhow::Result;
use instrcc_bench::toolchain::Probes;

scenarios![
    recovers_python_workers,
    recovers_killed_and_cloned_children,
    recovers_plain_host_after_fatal_signal,
    withholds_count_of_killed_loop,
    waits_for_daemon_and_background_job,
    gathers_child_with_cleared_environment,
    reports_missing_process,
    reports_late_background_process,
    gathers_process_of_other_user,
    sends_no_sample_after_exec,
    gives_subreaper_no_extra_child,
    records_command_failure,
    merges_processes_as_they_end,
];

fn build_library(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 -shared -fPIC work.c -o libwork.so")
}

fn write_python_host(sandbox: &Sandbox, statements: &str) -> Result<()> {
    let prelude = "import ctypes, multiprocessing, os, signal, subprocess\nlibrary = ctypes.CDLL('./libwork.so')\n\
                   def work(iterations): library.work(ctypes.c_long(iterations))\n";
    sandbox.write_file("host.py", &format!("{prelude}{statements}\n"))
}

/// The profile must have all the work, and say that its counts may be off by one.
fn ensure_recovered(sandbox: &Sandbox, calls: u64, iterations: Option<u64>) -> Result<()> {
    let report = sandbox.read_report("prof.out")?;
    assert_eq!(report.sum_calls("work"), Some(calls));
    assert!(iterations.is_none() || report.sum_iterations("work") == iterations, "{:?}", report.loops);
    assert!(report.inexact_reasons.iter().any(|reason| reason.contains("was killed")), "{:?}", report.inexact_reasons);
    assert!(sandbox.read_profile("prof.out")?.processes.iter().all(|process| process.missing_process_count == 0));
    Ok(())
}

/// Workers end by `_exit` after `close`, and may get SIGTERM after `terminate`.
fn recovers_python_workers(sandbox: &Sandbox) -> Result<()> {
    build_library(sandbox)?;
    for ending in ["close", "terminate"] {
        let statements = format!(
            "work(10)\npool = multiprocessing.get_context('fork').Pool(3)\npool.map(work, [1000] * 8)\n\
             pool.{ending}()\npool.join()\nsubprocess.run(['true'], preexec_fn=os.getpid)"
        );
        write_python_host(sandbox, &statements)?;
        sandbox.run_checked("instrcc run python3 host.py")?;
        ensure_recovered(sandbox, 9, Some(8010))?;
        assert!(sandbox.read_profile("prof.out")?.processes.len() <= 4);
    }
    Ok(())
}

fn recovers_killed_and_cloned_children(sandbox: &Sandbox) -> Result<()> {
    for word_size in ["-m64", M32] {
        sandbox.build_instrumented_program(&format!("-O2 -fPIC {word_size} unobserved_endings.c -o app"))?;
        for kind in ["kill", "clone"] {
            sandbox.run_checked(&format!("instrcc run ./app {kind}"))?;
            ensure_recovered(sandbox, 2, Some(1200))?;
        }
    }
    Ok(())
}

fn recovers_plain_host_after_fatal_signal(sandbox: &Sandbox) -> Result<()> {
    build_library(sandbox)?;
    write_python_host(sandbox, "work(1000)\nos.kill(os.getpid(), signal.SIGTERM)")?;
    let outcome = sandbox.run_command("instrcc run python3 host.py")?;
    assert_eq!(outcome.status.code(), Some(128 + libc::SIGTERM));
    assert!(outcome.stderr.contains("unobserved (the command: signal 15)"), "{outcome:?}");
    ensure_recovered(sandbox, 1, Some(1000))
}

/// The loop is counted by its induction register, whose final value is lost.
fn withholds_count_of_killed_loop(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 rendezvous.c -o app")?;
    sandbox.run_command("instrcc run prlimit --cpu=1:1 ./app 1000000000000")?;
    ensure_recovered(sandbox, 1, None)?;
    let report = sandbox.read_report("prof.out")?;
    assert!(report.get_loops("work").all(|row| !row.exact && row.iterations.is_none()), "{:?}", report.loops);
    let cpu_ns = sandbox.read_profile("prof.out")?.processes[0].cpu_ns;
    assert!((500_000_000..1_500_000_000).contains(&cpu_ns.0), "{cpu_ns:?}");
    Ok(())
}

fn waits_for_daemon_and_background_job(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program("-O2 unobserved_endings.c -o app")?;
    for command in
        ["./app daemon", "sh -c '(./app daemon; true) & until test -n \"$(ls \"${INSTRCC_OUT%/*}\")\"; do :; done'"]
    {
        sandbox.run_checked(&format!("instrcc run {command}"))?;
        ensure_work_iterations(sandbox, "prof.out", 1200)?;
    }
    Ok(())
}

fn gathers_child_with_cleared_environment(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("./app 7")?;
    sandbox.run_checked("instrcc run --repeat 2 sh -c \"./app 1000; env -i /bin/sh -c './app 200; true'\"")?;
    assert_eq!(sandbox.list_files("prof")?, ["prof.out", "prof.out.old"]);
    ensure_work_iterations(sandbox, "prof.out.old", 7)?;
    ensure_work_iterations(sandbox, "prof.out", 2400)
}

/// A subreaper has no recovery process.
fn reports_missing_process(sandbox: &Sandbox) -> Result<()> {
    build_library(sandbox)?;
    let statements = format!(
        "work(10)\nif os.fork() == 0:\n ctypes.CDLL(None).prctl({}, 1)\n work(1000)\n os._exit(0)\nos.wait()",
        libc::PR_SET_CHILD_SUBREAPER
    );
    write_python_host(sandbox, &statements)?;
    let outcome = sandbox.run_command("instrcc run python3 host.py")?;
    assert!(outcome.status.success() && outcome.stderr.contains("Work is MISSING: 1 process"), "{outcome:?}");
    sandbox.run_checked("instrcc merge prof.out -o merged")?;
    assert!(!sandbox.read_report("merged")?.exact);
    let gate = "instrcc diff merged merged --fail-above instructions=2%";
    ensure_rejected(sandbox, gate, BAD_INPUT_STATUS, &["lacks some processes"])
}

/// The first run leaves a process behind, which starts the program only during the second.
fn reports_late_background_process(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("mkfifo start end")?;
    sandbox.write_file(
        "script",
        "./app 10; if mkdir first; then (cat start; ./app 20; : >end) & else : >start; cat end; fi",
    )?;
    let outcome = sandbox.run_command("instrcc run --repeat 2 sh script")?;
    assert!(outcome.status.success() && outcome.stderr.contains("Work is MISSING: 1 process"), "{outcome:?}");
    let outcome = sandbox.run_script("instrcc run sh -c './app 10; cat start &'; : >start")?;
    assert!(outcome.stderr.contains("a background process is still running"), "{outcome:?}");
    Ok(())
}

/// Only root can change the user, so other users check the permissions that allow it.
fn gathers_process_of_other_user(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.write_file(
        "script",
        "directory=${INSTRCC_OUT%/*}; stat --format=%a \"$directory\" \"$directory/..\"
         test $(id -u) != 0 || set -- setpriv --reuid=65534 --regid=65534 --clear-groups
         \"$@\" ./app 10",
    )?;
    let stdout = sandbox.run_script_checked("chmod 755 . .. $TMPDIR app; instrcc run sh script")?;
    assert_eq!(stdout, "733\n711\n45\n");
    ensure_work_iterations(sandbox, "prof.out", 10)
}

/// The recovery process keeps the host's mappings, and with them its perf events.
fn sends_no_sample_after_exec(sandbox: &Sandbox) -> Result<()> {
    build_library(sandbox)?;
    sandbox.build_with_probes(Probes::None, &format!("{WORK_PROGRAM} -o plain"))?;
    write_python_host(sandbox, "work(30_000_000)\nos.execv('./plain', ['plain', '30000000'])")?;
    assert_eq!(sandbox.run_checked("instrcc run python3 host.py")?, "449999985000000\n");
    ensure_recovered(sandbox, 1, Some(30_000_000))
}

fn gives_subreaper_no_extra_child(sandbox: &Sandbox) -> Result<()> {
    build_library(sandbox)?;
    let statements = format!(
        "ctypes.CDLL(None).prctl({}, 1)\nif os.fork() == 0:\n work(10)\n exit()\nos.wait()\n\
         try: os.wait()\nexcept ChildProcessError: print('one child')",
        libc::PR_SET_CHILD_SUBREAPER
    );
    write_python_host(sandbox, &statements)?;
    assert_eq!(sandbox.run_checked("instrcc run python3 host.py")?, "one child\n");
    ensure_work_iterations(sandbox, "prof.out", 10)
}

fn records_command_failure(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("instrcc run sh -c './app 1000; ./app 1000'")?;
    assert_eq!(sandbox.run_command("instrcc run sh -c './app 1000; exit 3'")?.status.code(), Some(3));
    assert!(sandbox.run_checked("instrcc report")?.contains("exit 0 (the command: exit 3)"));
    ensure_rejected(
        sandbox,
        "instrcc diff --fail-above instructions=2%",
        BAD_INPUT_STATUS,
        &["terminated differently"],
    )?;
    sandbox.run_command("instrcc run ./app 1000 3")?;
    assert!(!sandbox.run_checked("instrcc report")?.contains("the command"));
    Ok(())
}

/// The command ends only once the run directory is empty again.
fn merges_processes_as_they_end(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.write_file(
        "script",
        "for i in $(seq 20); do ./app 10; done; until test -z \"$(ls \"${INSTRCC_OUT%/*}\")\"; do sleep 0.1; done; exec ./app 5",
    )?;
    sandbox.run_checked("instrcc run sh script")?;
    assert_eq!(sandbox.read_profile("prof.out")?.processes[0].command, ["./app", "5"]);
    ensure_work_iterations(sandbox, "prof.out", 205)
}
