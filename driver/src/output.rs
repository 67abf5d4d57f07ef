//! Output files and standard output of the commands.

use anyhow::{Context, Result, bail};
use instrcc_profile::Profile;
use instrcc_profile::model::Rank;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

pub const LATEST_PROFILE: &str = "prof.out";

#[derive(clap::Args)]
pub struct Output {
    /// Where the profile goes; the one that is there becomes FILE.old
    #[arg(short = 'o', long = "output", value_name = "FILE", default_value = LATEST_PROFILE)]
    pub path: PathBuf,
}

impl Output {
    /// Fails before any work is done that could not be saved.
    pub fn validate_options(&self) -> Result<()> {
        let directory = self.path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if self.path.is_dir() || !directory.is_dir() {
            bail!("cannot write {}: it is a directory, or its directory does not exist", self.path.display());
        }
        if self.is_special_file() { Ok(()) } else { self.resolve_paths(None).map(drop) }
    }

    /// Whether the output is a device or a pipe, which is written in place.
    fn is_special_file(&self) -> bool {
        self.path.exists() && !self.path.is_file()
    }

    /// The profile of one `rank` among others gets the name that the runtime would give it.
    pub fn get_rank_path(&self, rank: Option<Rank>) -> PathBuf {
        append_suffix(&self.path, &format_rank_suffix(rank))
    }

    /// Returns the paths for the new profile and for the previous one. Fails if either is a file of another kind.
    fn resolve_paths(&self, rank: Option<Rank>) -> Result<[PathBuf; 2]> {
        let path = self.get_rank_path(rank);
        let paths = match path.is_symlink() {
            true => [follow_links(&path), get_old_path(&path)],
            false => [path, append_suffix(&self.path, &format!(".old{}", format_rank_suffix(rank)))],
        };
        if let Some(path) = paths.iter().find(|path| !is_replaceable(path)) {
            bail!("{} is not a profile, and would be lost: move it, or choose another name with -o", path.display());
        }
        Ok(paths)
    }

    /// The existing profile is renamed only after the new one is completely written.
    pub fn save_profile(&self, profile: &Profile, rank: Option<Rank>) -> Result<()> {
        let describe_failure = || format!("cannot write {}", self.get_rank_path(rank).display());
        if self.is_special_file() {
            return instrcc_report::save_profile(profile, &self.path).with_context(describe_failure);
        }
        let target = follow_links(&self.get_rank_path(rank));
        let new_path = (std::process::id()..)
            .map(|number| append_suffix(&target, &format!(".{number}")))
            .find(|path| path.symlink_metadata().is_err())
            .with_context(describe_failure)?;
        instrcc_report::save_profile(profile, &new_path).with_context(describe_failure)?;
        // The program itself may have created a file at either path.
        let rename_profiles = || {
            let [path, old_path] = self.resolve_paths(rank)?;
            if path.exists() {
                std::fs::rename(&path, old_path)?;
            }
            anyhow::Ok(std::fs::rename(&new_path, path)?)
        };
        rename_profiles()
            .with_context(|| format!("{}, so the profile is in {}", describe_failure(), new_path.display()))
    }
}

fn append_suffix(path: &Path, suffix: &str) -> PathBuf {
    [path.as_os_str(), suffix.as_ref()].join("".as_ref()).into()
}

/// The target of the symbolic link `path`, which need not exist. It is `path` if that is no link, or the kernel refuses
/// to follow it.
fn follow_links(path: &Path) -> PathBuf {
    let is_refused = path.metadata().is_err_and(|error| error.kind() != ErrorKind::NotFound);
    match path.read_link() {
        Ok(target) if !is_refused => follow_links(&path.with_file_name(target)),
        _ => path.to_owned(),
    }
}

/// Where the previous profile at `path` is kept.
pub fn get_old_path(path: &Path) -> PathBuf {
    append_suffix(&follow_links(path), ".old")
}

/// Whether there is no file at `path`, or one that is empty or a profile.
fn is_replaceable(path: &Path) -> bool {
    let Ok(metadata) = path.symlink_metadata() else { return true };
    metadata.is_file() && (metadata.len() == 0 || Profile::is_profile_file(path))
}

/// Writes a file that is derived from a profile. Refuses a `path` that is itself a profile.
pub fn write_view(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    if path.is_file() && Profile::is_profile_file(path) {
        bail!("cannot write {}: it is a profile, which would be lost", path.display());
    }
    instrcc_report::replace_file(path, write).with_context(|| format!("cannot write {}", path.display()))
}

fn format_rank_suffix(rank: Option<Rank>) -> String {
    rank.map(|rank| format!(".rank{}", rank.number)).unwrap_or_default()
}

/// The argument for `profile` in a suggested command. `None` for the default profile.
pub fn format_profile_argument(profile: &Path) -> Option<String> {
    let name = profile.to_string_lossy();
    let name = if name.starts_with('-') { format!("./{name}").into() } else { name };
    Some(shlex::try_quote(&name).ok()?.into_owned()).filter(|name| name != LATEST_PROFILE)
}

pub fn print_output(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<ExitCode> {
    write_buffered_output(&mut io::stdout().lock(), write)
        .context("cannot write to standard output")
        .map(|()| ExitCode::SUCCESS)
}

/// A closed pipe, as after `head`, is not an error.
pub fn write_buffered_output(
    writer: &mut dyn Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(64 * 1024, writer);
    match write(&mut writer).and_then(|()| writer.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
