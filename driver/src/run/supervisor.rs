//! Runs the command of `instrcc run`, forwards signals to it, and waits for the processes that it leaves behind.

use super::gathering::Gatherer;
use crate::process::{SpawnError, print_error};
use anyhow::Result;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

const TERMINATION_SIGNALS: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/// Merging takes processor time from the command, so a short run has none.
const COLLECTION_PERIOD: Duration = Duration::from_secs(1);
/// How long a background process has to load instrcc's runtime after the command has ended.
const STARTUP_TIMEOUT: Duration = Duration::from_millis(200);
/// How long to wait for instrumented processes that outlive the command.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(10);
const DAEMON_NOTICE_DELAY: Duration = Duration::from_secs(1);
const DAEMON_POLL_PERIOD: Duration = Duration::from_millis(10);

/// Bit `n - 1` is set if this process ignores signal `n`.
fn read_ignored_signal_mask() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?.trim(), 16).ok()
}

/// Catches the signals that would end instrcc, until [`Self::restore_signals`].
pub struct Supervisor {
    signals: Receiver<i32>,
    /// Those of [`TERMINATION_SIGNALS`] that were not ignored at the start.
    termination_signals: Vec<i32>,
    /// The last termination signal that instrcc received, or 0.
    interruption: Arc<AtomicUsize>,
}

impl Supervisor {
    pub fn new() -> Result<Self> {
        // The command inherits an ignored signal, as under nohup, only if instrcc installs no handler for it.
        let ignored_mask = read_ignored_signal_mask().unwrap_or_default();
        let termination_signals =
            TERMINATION_SIGNALS.into_iter().filter(|signal| (ignored_mask >> (signal - 1)) & 1 == 0);
        let mut caught_signals = Signals::new(termination_signals.clone().chain([SIGCHLD]))?;
        let (interruption, (sender, signals)) = (Arc::<AtomicUsize>::default(), channel());
        for signal in termination_signals.clone() {
            signal_hook::flag::register_usize(signal, interruption.clone(), signal as usize)?;
        }
        std::thread::spawn(move || caught_signals.forever().try_for_each(|number| sender.send(number)));
        // Orphans, such as daemons and recovery processes, become children of instrcc. An emulator may refuse that.
        let _ = set_child_subreaper(Some(getpid()));
        Ok(Self { signals, termination_signals: termination_signals.collect(), interruption })
    }

    /// Returns the command's process id and status.
    pub fn run_command(&self, command: &mut Command, gatherer: &mut Gatherer) -> Result<(u32, ExitStatus)> {
        let child = command.spawn().map_err(|error| SpawnError::new(command.get_program(), error))?;
        let (pid, mut next_collection) = (Pid::from_child(&child), Instant::now() + COLLECTION_PERIOD);
        let mut status = None;
        let status = loop {
            reap_children(|child_pid, child_status| status = status.or((child_pid == pid).then_some(child_status)))?;
            if let Some(status) = status {
                break status;
            }
            if Instant::now() >= next_collection {
                gatherer.collect_ended_processes(child.id())?;
                next_collection = Instant::now() + COLLECTION_PERIOD;
            }
            // The terminal sends the other two signals to the command as well.
            if let Some(number @ (SIGTERM | SIGHUP)) = self.receive_termination_signal(COLLECTION_PERIOD)
                && let Some(signal) = Signal::from_named_raw(number)
            {
                let _ = kill_process(pid, signal);
            }
        };
        self.wait_for_descendants(gatherer)?;
        Ok((child.id(), status))
    }

    /// Returns early on SIGCHLD.
    fn receive_termination_signal(&self, timeout: Duration) -> Option<i32> {
        self.signals.recv_timeout(timeout).ok().filter(|&number| number != SIGCHLD)
    }

    fn wait_for_descendants(&self, gatherer: &Gatherer) -> Result<()> {
        let (start, mut has_printed_notice) = (Instant::now(), false);
        while start.elapsed() < DAEMON_TIMEOUT {
            let may_start = self.has_running_descendant()? && start.elapsed() < STARTUP_TIMEOUT;
            if !may_start && !gatherer.has_running_process()? {
                break;
            }
            if start.elapsed() >= DAEMON_NOTICE_DELAY && !std::mem::replace(&mut has_printed_notice, true) {
                print_error(format_args!(
                    "instrcc: waiting up to {DAEMON_TIMEOUT:?} for instrumented processes in the background; Ctrl-C ends the wait"
                ));
            }
            // The signal that ended the command may arrive only now.
            if self.receive_termination_signal(DAEMON_POLL_PERIOD).is_some() && start.elapsed() >= STARTUP_TIMEOUT {
                break;
            }
        }
        Ok(())
    }

    pub fn has_running_descendant(&self) -> Result<bool> {
        reap_children(|_, _| ())
    }

    /// If instrcc received a termination signal, the status of a process that it killed.
    pub fn get_interruption(&self) -> Option<ExitStatus> {
        let number = self.interruption.load(Ordering::SeqCst);
        (number != 0).then(|| ExitStatus::from_raw(number as i32))
    }

    /// Lets the termination signals end instrcc again.
    pub fn restore_signals(self) -> Result<()> {
        for signal in self.termination_signals {
            signal_hook::flag::register_conditional_default(signal, Arc::new(true.into()))?;
        }
        Ok(())
    }
}

/// Passes each child that has ended to `handle_status`. Returns whether any is still running.
fn reap_children(mut handle_status: impl FnMut(Pid, ExitStatus)) -> Result<bool> {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => handle_status(pid, ExitStatus::from_raw(status.as_raw())),
            Ok(None) => return Ok(true),
            Err(Errno::CHILD) => return Ok(false),
            Err(error) => return Err(error.into()),
        }
    }
}
