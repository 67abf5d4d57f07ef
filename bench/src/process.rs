//! Runs child processes with a timeout.

use anyhow::{Context, Result, ensure};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// Long enough for a release build, or for SQLite under callgrind, on a loaded machine.
const TOOL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The exit status and output of a process. Those of an instrumented program must equal those of its plain build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Fails unless status, stdout and stderr all equal those of `plain`.
    pub fn ensure_same_as(&self, plain: &Outcome) -> Result<()> {
        ensure!(
            self == plain,
            "the status or output differs from the plain build's\n  expected: {plain:?}\n  actual: {self:?}"
        );
        Ok(())
    }

    /// Returns stdout, or an error with stderr if the exit status is not 0.
    pub fn into_stdout(self) -> Result<String> {
        ensure!(self.status.success(), "{}\n{}", self.status, self.stderr);
        Ok(self.stdout)
    }
}

/// Spawns `command` with stdout and stderr piped.
pub fn spawn_piped_child(command: &mut Command) -> Result<Child> {
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {:?}", command.get_program()))
}

/// Waits for `child` to exit. If `timeout` expires first, kills it and returns `None`.
pub fn wait_with_timeout(child: Child, timeout: Duration) -> Result<Option<Outcome>> {
    let pid = child.id();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = receiver.recv_timeout(timeout) else {
        send_signal(pid, libc::SIGKILL);
        return Ok(None);
    };
    let output = output?;
    Ok(Some(Outcome {
        status: output.status,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }))
}

/// Sends `signal` to a child. It must not have been reaped, or `pid` could belong to another process.
pub fn send_signal(pid: u32, signal: libc::c_int) {
    // SAFETY: `kill` accesses no memory.
    unsafe { libc::kill(pid as libc::pid_t, signal) };
}

/// Runs `command` and accepts any exit status. Fails if `timeout` expires.
pub fn run_with_timeout(command: &mut Command, timeout: Duration) -> Result<Outcome> {
    wait_with_timeout(spawn_piped_child(command)?, timeout)?
        .with_context(|| format!("{command:?} did not exit within {timeout:?}"))
}

/// Runs `command`, requires exit status 0, and returns its stdout.
pub fn run_checked(command: &mut Command) -> Result<String> {
    run_with_timeout(command, TOOL_TIMEOUT)?.into_stdout().with_context(|| format!("{command:?} failed"))
}
