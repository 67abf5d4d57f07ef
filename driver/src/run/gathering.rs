//! The directory in which the processes of `instrcc run` write their profiles. `instrcc_abi::gathering` names its files.

use anyhow::{Context, Result};
use instrcc_abi::gathering::{MARKER_SUFFIX, PROFILE_PATTERN, RUN_DIRECTORY_DESCRIPTOR, RUN_LOCK_NAME};
use instrcc_profile::Profile;
use instrcc_profile::merge::Merger;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use std::collections::BTreeSet;
use std::fs::{self, File, Permissions, TryLockError};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// Identifies a process by the name of its profile.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ProfileName {
    pid: u32,
    text: String,
}

/// Collects the profiles of one run of the command.
pub struct Gatherer {
    directory: PathBuf,
    /// Keeps [`RUN_DIRECTORY_DESCRIPTOR`] open.
    descriptor: Option<OwnedFd>,
    /// The processes other than the command's own, which must be first in the profile.
    descendants: Merger,
    collected: BTreeSet<ProfileName>,
    /// The number of processes that left no complete profile.
    pub missing_count: u32,
}

/// Creates the parent of the run directories. Other users cannot list it, so only a process that is told the name of
/// a run directory can find it.
pub fn create_parent_directory() -> Result<TempDir> {
    let directory = tempfile::Builder::new().prefix("instrcc-").tempdir()?;
    fs::set_permissions(&directory, Permissions::from_mode(0o711))?;
    Ok(directory)
}

impl Gatherer {
    /// Creates a run directory in `parent`, in which a process of any user can write.
    pub fn new(parent: &Path) -> Result<Self> {
        let directory = tempfile::Builder::new().prefix("run-").rand_bytes(24).tempdir_in(parent)?.keep();
        let lock_path = directory.join(RUN_LOCK_NAME);
        File::create(&lock_path)?;
        for (path, mode) in [(&directory, 0o733), (&lock_path, 0o644)] {
            fs::set_permissions(path, Permissions::from_mode(mode))?;
        }
        // A lower limit on descriptors leaves only processes with a cleared environment ungathered.
        let descriptor = rustix::io::fcntl_dupfd_cloexec(File::open(&directory)?, RUN_DIRECTORY_DESCRIPTOR).ok();
        let (descendants, collected, missing_count) = Default::default();
        Ok(Self { directory, descriptor, descendants, collected, missing_count })
    }

    /// The value of `INSTRCC_OUT`.
    pub fn get_output_pattern(&self) -> String {
        format!("{}/{PROFILE_PATTERN}", self.directory.to_string_lossy().replace('%', "%%"))
    }

    /// Whether a process that has instrcc's runtime is still running.
    pub fn has_running_process(&self) -> Result<bool> {
        let path = self.directory.join(RUN_LOCK_NAME);
        let lock =
            File::options().write(true).open(&path).with_context(|| format!("cannot open {}", path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(true),
            result => Ok(result.map(|()| false)?),
        }
    }

    /// Merges and deletes the profiles of the descendants of `command_pid` that have ended, to bound the directory's size.
    pub fn collect_ended_processes(&mut self, command_pid: u32) -> Result<()> {
        for name in self.list_profiles()? {
            let has_ended =
                Pid::from_raw(name.pid.cast_signed()).is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH));
            if name.pid != command_pid && has_ended && self.is_complete(&name) {
                let profile = self.take_profile(name)?;
                profile.into_iter().for_each(|profile| self.descendants.add_profile(profile, 0));
            }
        }
        Ok(())
    }

    /// Returns the sum of all profiles, in which the process `command_pid` is first.
    pub fn collect_all_processes(&mut self, command_pid: u32) -> Result<Profile> {
        self.descriptor = None;
        let mut merger = Merger::default();
        for name in self.list_profiles()? {
            let is_command = name.pid == command_pid;
            if let Some(profile) = self.take_profile(name)? {
                if is_command { &mut merger } else { &mut self.descendants }.add_profile(profile, 0);
            }
        }
        merger.add_profile(std::mem::take(&mut self.descendants).into_profile(), 0);
        Ok(merger.into_profile())
    }

    /// The number of processes that started after [`Self::collect_all_processes`].
    pub fn count_late_processes(&self) -> Result<u32> {
        Ok(self.list_profiles()?.difference(&self.collected).count() as u32)
    }

    fn list_profiles(&self) -> Result<BTreeSet<ProfileName>> {
        let mut names = BTreeSet::new();
        for entry in
            fs::read_dir(&self.directory).with_context(|| format!("cannot read {}", self.directory.display()))?
        {
            let file_name = entry?.file_name().to_string_lossy().into_owned();
            let text = file_name.strip_suffix(MARKER_SUFFIX).unwrap_or(&file_name).to_owned();
            // Temporary files and the lock start with a period.
            names.extend(text.split('.').next().and_then(|pid| pid.parse().ok()).map(|pid| ProfileName { pid, text }));
        }
        Ok(names)
    }

    fn get_paths(&self, name: &ProfileName) -> [PathBuf; 2] {
        ["", MARKER_SUFFIX].map(|suffix| self.directory.join(name.text.clone() + suffix))
    }

    fn is_complete(&self, name: &ProfileName) -> bool {
        let [_, marker_path] = self.get_paths(name);
        !marker_path.exists() || read_recovered_profile(&marker_path).is_some()
    }

    /// Reads the latest profile of a process, and deletes its files. Counts it as missing if there is no complete one.
    fn take_profile(&mut self, name: ProfileName) -> Result<Option<Profile>> {
        let [path, marker_path] = self.get_paths(&name);
        let mut profile = read_recovered_profile(&marker_path);
        let is_marked = fs::remove_file(&marker_path).is_ok();
        let is_incomplete = is_marked && profile.is_none();
        if path.exists() {
            profile = profile.map_or_else(|| Profile::read(&path), Ok).map(Some)?;
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        // A process in another PID namespace can seem to have ended, and then write a profile that includes its first.
        let is_repeated = !self.collected.insert(name);
        self.missing_count += u32::from(is_incomplete || is_repeated);
        Ok(profile.filter(|_| !is_repeated))
    }
}

/// `None` unless the recovery process has finished writing the marker.
fn read_recovered_profile(marker_path: &Path) -> Option<Profile> {
    Profile::read(marker_path).ok()
}
