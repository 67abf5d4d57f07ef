//! Rewrites the members of rlibs and static libraries.

use super::build_script::find_instrumented_object;
use super::codegen::{Instrumenter, find_printed_ir};
use super::jobs::map_in_parallel;
use crate::build::archives::{Member, read_members, write_archive};
use anyhow::{Context, Result};
use instrcc_planner::OWNER_SYMBOL;
use jobserver::Client;
use memmap2::Mmap;
use object::{Object, ObjectSection, SectionKind};
use std::fs::{self, File};
use std::hash::{BuildHasher, Hash};
use std::path::{Path, PathBuf};

const CACHE_DIRECTORY: &str = ".instrcc";
pub const RUST_OBJECT_SUFFIX: &str = ".rcgu.o";

/// A memory-mapped input file.
pub struct Input {
    pub path: PathBuf,
    pub bytes: Mmap,
}

/// A name for code without probes, and the reason.
pub type Uninstrumented = (String, &'static str);

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: build outputs are replaced by renaming, and never modified while a link reads them.
        let bytes = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        Ok(Input { path: path.to_owned(), bytes: bytes.with_context(|| format!("cannot read {}", path.display()))? })
    }

    /// Empty for a file that is no archive.
    pub fn list_members(&self) -> Result<Vec<Member<'_>>> {
        Ok(read_members(&self.path, &self.bytes)?.unwrap_or_default())
    }

    /// Names the code in this archive that has no probes.
    pub fn find_uninstrumented_code(&self) -> Result<Vec<Uninstrumented>> {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = stem.strip_prefix("lib").unwrap_or(&stem).split('-').next().unwrap_or_default();
        let lacks_probes = |bytes: &[u8]| {
            let has_code = |object: object::File| {
                object.sections().any(|each| each.kind() == SectionKind::Text && each.size() > 0)
            };
            object::File::parse(bytes).is_ok_and(has_code)
                && memchr::memmem::find(bytes, OWNER_SYMBOL.as_bytes()).is_none()
        };
        let members = self.list_members()?.into_iter().filter(|member| lacks_probes(&member.bytes));
        Ok(Vec::from_iter(members.map(|member| match member.name.ends_with(RUST_OBJECT_SUFFIX) {
            true => (format!("crate {name}"), "it was built without this instrcc"),
            false => (format!("native code of {name}"), "it was not compiled by gcc or clang under instrcc"),
        })))
    }
}

/// Writes each archive to the path that is paired with it. `convert` returns a member's replacement, if it has one.
pub fn convert_members(
    jobserver: Option<&Client>,
    archives: &[(&Input, &Path)],
    convert: impl Fn(&[u8]) -> Result<Option<Vec<u8>>> + Sync,
) -> Result<()> {
    let member_lists = archives.iter().map(|(archive, _)| archive.list_members()).collect::<Result<Vec<_>>>()?;
    let contents = Vec::from_iter(member_lists.iter().flatten().map(|member| &*member.bytes));
    let mut replacements = map_in_parallel(jobserver, &contents, convert)?.into_iter();
    for ((_, output_path), mut members) in archives.iter().zip(member_lists) {
        for (member, replacement) in members.iter_mut().zip(&mut replacements) {
            if let Some(bytes) = replacement {
                member.bytes = bytes.into();
            }
        }
        write_archive(output_path, &members)?;
    }
    Ok(())
}

impl Instrumenter<'_> {
    /// Returns the instrumented form of printed IR or of a fat object, and `None` for any other file.
    pub fn instrument_file(&self, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        if let Some(ir) = find_printed_ir(bytes) {
            return self.instrument_ir(ir).map(Some).with_context(|| self.crate_info.get_source_name());
        }
        find_instrumented_object(bytes)
            .map_or_else(|| self.instrument_fat_object(bytes), |object| Ok(Some(object.to_vec())))
    }

    /// Returns the path of an instrumented copy of each library. The copies are cached beside the libraries, because
    /// Cargo links several programs with them, possibly at the same time.
    pub fn instrument_libraries(&self, libraries: &[Input]) -> Result<Vec<PathBuf>> {
        let key =
            (&self.config.settings, super::cargo::get_instrcc_id()?, self.is_for_library, std::env::current_dir()?);
        let mut entries = libraries.iter().map(|library| CacheEntry::new(library, &key)).collect::<Result<Vec<_>>>()?;
        let paths = Vec::from_iter(entries.iter().map(|entry| entry.path.clone()));
        // Locks are taken in the order of the paths, so concurrent links cannot deadlock.
        entries.sort_by(|first, second| first.path.cmp(&second.path));
        entries.dedup_by(|first, second| first.path == second.path);
        let (mut locks, mut missing) = (Vec::new(), Vec::new());
        for entry in entries.iter().filter(|entry| !entry.path.is_file()) {
            let lock = entry.acquire_lock().with_context(|| format!("cannot create {}", entry.path.display()))?;
            if !entry.path.is_file() {
                locks.push(lock);
                missing.push((entry.library, entry.path.as_path()));
            }
        }
        convert_members(None, &missing, |member| self.instrument_file(member))?;
        Ok(paths)
    }
}

/// The copy of `DIRECTORY/NAME` is `DIRECTORY/.instrcc/NAME/VERSION/SETTINGS/NAME`.
struct CacheEntry<'a> {
    library: &'a Input,
    library_directory: PathBuf,
    version_directory: PathBuf,
    path: PathBuf,
}

impl<'a> CacheEntry<'a> {
    fn new(library: &'a Input, key: &impl Hash) -> Result<Self> {
        let (path, metadata) = (fs::canonicalize(&library.path)?, library.path.metadata()?);
        let (name, hasher) = (library.path.file_name().unwrap_or_default(), rustc_hash::FxBuildHasher);
        let library_directory = path.with_file_name(CACHE_DIRECTORY).join(name);
        let version = hasher.hash_one((metadata.modified()?, metadata.len()));
        let version_directory = library_directory.join(format!("{version:016x}"));
        let path = version_directory.join(format!("{:016x}", hasher.hash_one(key))).join(name);
        Ok(CacheEntry { library, library_directory, version_directory, path })
    }

    /// Also removes the copies of the library's earlier versions.
    fn acquire_lock(&self) -> std::io::Result<File> {
        fs::create_dir_all(self.path.with_file_name(""))?;
        let lock = File::open(&self.library_directory)?;
        lock.lock()?;
        for entry in fs::read_dir(&self.library_directory)? {
            let directory = entry?.path();
            if directory != self.version_directory {
                fs::remove_dir_all(directory)?;
            }
        }
        Ok(lock)
    }
}
