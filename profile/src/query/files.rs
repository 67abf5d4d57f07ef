//! The identity of source files. Units may use one name for different files, and different names for one file.

use crate::model::Profile;
use crate::model::code::Unit;
use crate::source::{ResolvedFile, SourceCache, decode_path, encode_path};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file as one unit records it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Spelling<'p> {
    directory: &'p str,
    file: &'p str,
    digest: Option<u32>,
}

impl<'p> Spelling<'p> {
    fn new(unit: &'p Unit, file: &'p str) -> Self {
        Self { directory: &unit.directory, file, digest: unit.digests.get(file).copied() }
    }
}

/// Resolves the file names in the units and functions of one profile.
pub(super) struct FileTable<'p> {
    files_by_spelling: FxHashMap<Spelling<'p>, Arc<ResolvedFile>>,
}

impl<'p> FileTable<'p> {
    pub fn new(profile: &'p Profile) -> Self {
        let in_code = profile.functions.iter().flat_map(|function| {
            let (code, unit) = (&function.code, &profile.units[function.unit]);
            let runs = code.debug_locations.chunk_by(|a, b| a.file == b.file);
            runs.map(move |run| Spelling::new(unit, &code.strings[run[0].file as usize]))
        });
        let sources = profile.units.iter().map(|unit| Spelling::new(unit, &unit.source));
        let mut seen = FxHashSet::default();
        let spellings: Vec<_> = in_code.chain(sources).filter(|&spelling| seen.insert(spelling)).collect();
        let paths = assign_paths(profile, &spellings);
        let mut entries: Vec<_> = (paths.iter().zip(spellings))
            .map(|(path, spelling)| (get_reversed_components("", path), path, spelling))
            .collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));

        // In this order, the path that shares the longest suffix with a path is adjacent to it.
        let groups: Vec<_> = entries.chunk_by(|a, b| a.0 == b.0).collect();
        let mut files_by_spelling = FxHashMap::default();
        for (index, group) in groups.iter().enumerate() {
            let (components, path, _) = &group[0];
            let neighbors = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|index| groups.get(index));
            let shared_lengths =
                neighbors.map(|other| other[0].0.iter().zip(components).take_while(|(a, b)| a == b).count());
            let suffix = components.iter().copied().take(shared_lengths.max().unwrap_or(0) + 1).rev();
            let digests: BTreeSet<_> = group.iter().filter_map(|(.., spelling)| spelling.digest).collect();
            let resolved = Arc::new(ResolvedFile {
                path: PathBuf::from(path),
                display_name: Vec::from_iter(suffix).join("/"),
                digests: Vec::from_iter(digests),
            });
            files_by_spelling.extend(group.iter().map(|&(.., spelling)| (spelling, Arc::clone(&resolved))));
        }
        Self { files_by_spelling }
    }

    /// `file` must be the source of `unit`, or the file of a debug location in it.
    pub fn get_file(&self, unit: &'p Unit, file: &'p str) -> Arc<ResolvedFile> {
        Arc::clone(&self.files_by_spelling[&Spelling::new(unit, file)])
    }
}

/// The [`ResolvedFile::path`] of each spelling. A prefix map can give different files one path, and their digests then
/// separate them. An absolute path that exists is always one file.
fn assign_paths(profile: &Profile, spellings: &[Spelling]) -> Vec<String> {
    let mut digests_by_path = FxHashMap::<_, FxHashSet<u32>>::default();
    for Spelling { directory, file, digest } in spellings {
        digests_by_path.entry(get_reversed_components(directory, file)).or_default().extend(digest);
    }
    let sources = LazyCell::new(|| SourceCache::from_profile(profile));
    let assign_path = |&Spelling { directory, file, digest }: &Spelling| {
        let recorded = Path::new(directory).join(file).to_string_lossy().into_owned();
        let is_shared = digests_by_path[&get_reversed_components(directory, file)].len() > 1
            && !(recorded.starts_with('/') && decode_path(&recorded).is_file());
        let Some(digest) = digest.filter(|_| is_shared) else { return recorded };
        let found = sources.find_by_digest(&decode_path(&recorded), digest);
        let absolute = found.and_then(|(path, _)| std::path::absolute(path).ok());
        absolute.map_or_else(|| format!("{recorded}#{digest:08x}"), encode_path)
    };
    spellings.iter().map(assign_path).collect()
}

/// The components of `file` relative to `directory`, from the file name upwards. `.` and `..` are resolved
/// lexically, because the files need not exist on this machine.
pub(crate) fn get_reversed_components<'a>(directory: &'a str, file: &'a str) -> Vec<&'a str> {
    let mut components = Vec::new();
    for component in if file.starts_with('/') { "" } else { directory }.split('/').chain(file.split('/')) {
        match component {
            "" | "." => {}
            ".." if components.last().is_some_and(|&last| last != "..") => drop(components.pop()),
            _ => components.push(component),
        }
    }
    components.reverse();
    components
}
