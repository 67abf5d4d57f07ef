//! Reads the source files of a profile, and detects those that changed after the build.

use crate::Profile;
use crate::model::code::Code;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

const MAX_FILE_SIZE: u64 = 64 << 20;
/// Bounds the time for listing the files under the current directory and the modules' directories.
const MAX_LISTED_ENTRIES: usize = 100_000;

/// Whether a file is a header of the system or the compiler, or in Rust's library, and therefore not user code.
pub fn is_system_file(file: &str) -> bool {
    let is_installed_header = file.starts_with("/usr/") && !file.starts_with("/usr/src/") && file.contains("/include/");
    let is_rust_library = ["/rustc/", "/rust/deps/"].iter().any(|prefix| file.starts_with(prefix))
        || file.contains("/rustlib/src/rust/library/");
    is_installed_header || is_rust_library || file.contains("/include/c++/")
}

/// `bytes` as text, with `\xNN` for each byte that is not UTF-8.
pub fn encode_bytes(bytes: &[u8]) -> Cow<'_, str> {
    let escape_chunk = |chunk: std::str::Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    str::from_utf8(bytes).map_or_else(|_| bytes.utf8_chunks().map(escape_chunk).collect(), Cow::from)
}

/// `path` as a profile records it; see [`encode_bytes`].
pub fn encode_path(path: impl AsRef<Path>) -> String {
    encode_bytes(path.as_ref().as_os_str().as_bytes()).into_owned()
}

/// The inverse of [`encode_path`]. A path that exists with a literal `\xNN` in it stays as it is.
pub fn decode_path(name: &str) -> PathBuf {
    if !name.contains("\\x") || Path::new(name).exists() {
        return name.into();
    }
    let mut parts = name.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte @ 0x80..) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            _ => bytes.extend(b"\\x".iter().chain(part.as_bytes())),
        }
    }
    OsString::from_vec(bytes).into()
}

/// `path` without `.` components, and with `..` only at its start. The file system is not consulted.
pub fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normalized.file_name().is_some() => drop(normalized.pop()),
            _ => normalized.push(component),
        }
    }
    normalized
}

/// A file's text with no byte order mark, and `\n` for every kind of line end.
pub fn read_source_text(path: &Path) -> Option<String> {
    // A compiler may have read from a pipe or a device, where reading again would block.
    let size = path.metadata().ok().filter(|metadata| metadata.is_file())?.len().min(MAX_FILE_SIZE);
    let mut bytes = Vec::with_capacity(size as usize);
    File::open(path).ok()?.take(size).read_to_end(&mut bytes).ok()?;
    let mut text =
        String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Some(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

fn compute_digest(text: &str) -> u32 {
    crc32fast::hash(text.trim_end().as_bytes())
}

/// The entry of [`Unit::digests`](crate::model::code::Unit::digests) for the file at `path`, if it can be read.
pub fn compute_file_digest(path: &Path) -> Option<u32> {
    read_source_text(path).map(|text| compute_digest(&text))
}

/// The result of comparing a source file with its digest from the build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceState {
    Unchanged,
    /// The profile has no digest of it, as for a system header.
    Unchecked,
    Changed,
    Missing,
}

impl SourceState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Unchecked => "unchecked",
            Self::Changed => "changed",
            Self::Missing => "missing",
        }
    }
}

/// The text of a source file, indexed by line.
pub struct SourceFile {
    pub state: SourceState,
    /// Empty for a changed file, whose lines may no longer be the ones that were built.
    text: String,
    line_starts: Vec<usize>,
}

impl SourceFile {
    pub fn new(state: SourceState, text: String) -> Self {
        let line_ends = text.match_indices('\n').map(|(end, _)| end + 1);
        let line_starts = [0].into_iter().chain(line_ends).filter(|&start| start < text.len()).collect();
        Self { state, text, line_starts }
    }

    /// The line with the 1-based `number`, without its line ending.
    pub fn get_line(&self, number: u32) -> Option<&str> {
        let start = *self.line_starts.get((number as usize).checked_sub(1)?)?;
        self.text[start..].lines().next()
    }

    pub fn get_text(&self) -> &str {
        &self.text
    }

    pub fn get_line_count(&self) -> u32 {
        self.line_starts.len() as u32
    }
}

/// A source file, shared by all units that refer to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolvedFile {
    /// The unit directory joined with the file name, in the first spelling that the profile has. If different files
    /// were recorded under that path, it is where this one was found, or else has the suffix `#DIGEST`.
    pub path: PathBuf,
    /// The shortest suffix of the normalized path that no other file of the profile ends with.
    pub display_name: String,
    /// Its distinct digests in the units. There are several if it changed between the builds of two units.
    pub digests: Vec<u32>,
}

/// Reads each file once.
#[derive(Default)]
pub struct SourceCache {
    files: BTreeMap<PathBuf, SourceFile>,
    /// By recorded path, for use during a build.
    real_paths: FxHashMap<PathBuf, PathBuf>,
    /// Where to look for a file that is not at its recorded path, nearest first.
    search_directories: Vec<PathBuf>,
    /// The current directory and the directories of the modules.
    roots: Vec<PathBuf>,
    /// The files under `roots`, in breadth-first order. They are listed on first use.
    descendants: OnceCell<Vec<PathBuf>>,
}

impl SourceCache {
    /// A cache that also searches near the current directory and the modules of `profile`.
    pub fn from_profile(profile: &Profile) -> Self {
        let mut sources = Self::default();
        let modules = profile.modules.iter().filter_map(|module| Some(Path::new(&module.path).parent()?.to_owned()));
        for start in std::env::current_dir().into_iter().chain(modules) {
            if !sources.roots.contains(&start) {
                sources.roots.push(start.clone());
            }
            for directory in start.ancestors() {
                if !sources.search_directories.iter().any(|existing| existing == directory) {
                    sources.search_directories.push(directory.to_owned());
                }
            }
        }
        sources
    }

    /// Makes [`Self::get_file`] read `real_path` for the file recorded as `file` in `directory`.
    pub fn set_real_path(&mut self, directory: &str, file: &str, real_path: PathBuf) {
        self.real_paths.insert(Path::new(directory).join(file), real_path);
    }

    fn list_descendants(&self) -> Vec<PathBuf> {
        let (mut directories, mut files) = (VecDeque::from(self.roots.clone()), Vec::new());
        let mut remaining = MAX_LISTED_ENTRIES;
        while let Some(directory) = directories.pop_front().filter(|_| remaining > 0) {
            for entry in directory.read_dir().into_iter().flatten().flatten().take(remaining) {
                remaining -= 1;
                match entry.file_type() {
                    _ if entry.file_name().as_bytes().starts_with(b".") => {}
                    Ok(file_type) if file_type.is_dir() => directories.push_back(entry.path()),
                    _ => files.push(entry.path()),
                }
            }
        }
        files
    }

    /// Joins each suffix of `recorded`, longest first, to each search directory.
    fn iter_suffix_candidates(&self, recorded: &Path) -> impl Iterator<Item = PathBuf> {
        let components: Vec<_> = recorded.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let suffixes: Vec<_> =
            (0..components.len()).map(|skipped| PathBuf::from_iter(&components[skipped..])).collect();
        suffixes
            .into_iter()
            .flat_map(|suffix| self.search_directories.iter().map(move |directory| directory.join(&suffix)))
    }

    /// The path and text of the file that was `recorded` with `digest`, even if it has moved or was built under a
    /// prefix map or in a sandbox. A mapped prefix can stand for any subdirectory, so those are searched last.
    pub(crate) fn find_by_digest(&self, recorded: &Path, digest: u32) -> Option<(PathBuf, String)> {
        let descendants = std::iter::once(recorded)
            .filter(|recorded| recorded.is_relative() || !recorded.is_file())
            .flat_map(|_| self.descendants.get_or_init(|| self.list_descendants()))
            .filter(|path| path.file_name() == recorded.file_name());
        let mut candidates =
            [recorded.to_owned()].into_iter().chain(self.iter_suffix_candidates(recorded)).chain(descendants.cloned());
        candidates.find_map(|path| {
            read_source_text(&path).filter(|text| compute_digest(text) == digest).map(|text| (path, text))
        })
    }

    fn load_file(&self, path: &Path, digests: &[u32]) -> SourceFile {
        let recorded = self.real_paths.get(path).cloned().unwrap_or_else(|| decode_path(&path.to_string_lossy()));
        let exists_nearby = || {
            let mut at_full_path = self.iter_suffix_candidates(&recorded).take(self.search_directories.len());
            recorded.is_file() || (recorded.is_relative() && at_full_path.any(|path| path.is_file()))
        };
        let (state, text) = match *digests {
            [] => read_source_text(&recorded)
                .map_or((SourceState::Missing, String::new()), |text| (SourceState::Unchecked, text)),
            [digest] if let Some((_, text)) = self.find_by_digest(&recorded, digest) => (SourceState::Unchanged, text),
            _ if exists_nearby() => (SourceState::Changed, String::new()),
            _ => (SourceState::Missing, String::new()),
        };
        SourceFile::new(state, text)
    }

    fn get_or_load(&mut self, path: &Path, digests: &[u32]) -> &SourceFile {
        if !self.files.contains_key(path) {
            self.files.insert(path.to_owned(), self.load_file(path, digests));
        }
        &self.files[path]
    }

    /// The file recorded as `file` in `directory`, without verification. For use during a build.
    pub fn get_file(&mut self, directory: &str, file: &str) -> &SourceFile {
        self.get_or_load(&Path::new(directory).join(file), &[])
    }

    /// The text of `file`, if it still has the digest from the build.
    pub fn get_verified_file(&mut self, file: &ResolvedFile) -> &SourceFile {
        self.get_or_load(&file.path, &file.digests)
    }

    /// The value of [`Code::line_digests`].
    pub fn compute_line_digests(&mut self, directory: &str, code: &Code) -> Vec<u16> {
        let mut digests = Vec::new();
        for debug_locations in code.debug_locations.chunk_by(|a, b| a.file == b.file) {
            let name = &code.strings[debug_locations[0].file as usize];
            let file = (!is_system_file(name)).then(|| self.get_file(directory, name));
            let strip_line = |line| Some(file?.get_line(line)?.split_whitespace().collect::<String>());
            digests.extend(
                debug_locations.iter().map(|debug_location| {
                    strip_line(debug_location.line).map_or(0, |text| compute_digest(&text) as u16)
                }),
            );
        }
        if digests.iter().all(|&digest| digest == 0) { Vec::new() } else { digests }
    }

    /// The files that have been requested.
    pub fn iter_states(&self) -> impl Iterator<Item = (&Path, SourceState)> {
        self.files.iter().map(|(path, file)| (path.as_path(), file.state))
    }
}
