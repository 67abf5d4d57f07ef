//! Converts the file names in a compiler's debug information to the names that a profile records.
//!
//! A name is first traced back through the prefix maps to a file, so that the file can be read. Its canonical path is
//! then recorded, which gives it one identity under every spelling. The prefix maps are applied to that path again, so
//! an object stays independent of its build directory. [`SourceCache`] finds a mapped file by its digest.

use crate::cpp_scopes::CppScopes;
use crate::options::Options;
use instrcc_profile::model::code::{Code, Unit};
use instrcc_profile::source::{self, SourceCache, decode_path, encode_path, is_system_file, normalize_path};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The source files of one translation unit.
pub struct SourcePaths<'a> {
    /// Reads files by their recorded directory and name.
    pub sources: SourceCache,
    prefix_maps: &'a [(String, String)],
    /// `prefix_maps` with canonical real prefixes.
    canonical_maps: Vec<(PathBuf, PathBuf)>,
    /// Where Fortran's `include` looks, in order.
    include_directories: Vec<PathBuf>,
    real_directory: PathBuf,
    /// The working directory as the debug information gives it.
    compiler_directory: PathBuf,
    recorded_directory: PathBuf,
    /// The recorded name and the real path, by the name in the debug information.
    files: FxHashMap<String, (String, Option<PathBuf>)>,
    /// By recorded name.
    scopes: FxHashMap<String, CppScopes>,
}

impl<'a> SourcePaths<'a> {
    /// Uses `options.prefix_maps`, and `options.unit.directory` as the real working directory.
    pub fn new(options: &'a Options) -> Self {
        let real_directory = decode_path(&options.unit.directory);
        // Compilers prefer $PWD to the canonical path. Bazel sets it to /proc/self/cwd, to hide its sandbox.
        let logical_directory = std::env::var_os("PWD")
            .map(PathBuf::from)
            .filter(|path| path.is_absolute() && path.canonicalize().is_ok_and(|path| path == real_directory))
            .unwrap_or_else(|| real_directory.clone());
        let mut canonical_maps = Vec::new();
        if logical_directory.starts_with("/proc") {
            canonical_maps.push((real_directory.clone(), ".".into()));
        }
        canonical_maps.extend(options.prefix_maps.iter().map(|(real, mapped)| {
            let real = real_directory.join(decode_path(real));
            (real.canonicalize().unwrap_or(real), decode_path(mapped))
        }));
        let logical_name = encode_path(&logical_directory);
        let mut prefix_maps = options.prefix_maps.iter().rev();
        let mapped_name =
            prefix_maps.find_map(|(real, mapped)| Some(format!("{mapped}{}", logical_name.strip_prefix(real)?)));
        let recorded_directory = match apply_maps(&canonical_maps, &real_directory) {
            Some(mapped) if mapped.is_absolute() => mapped,
            // Relative names then start from the mapped prefix in every unit, whatever its working directory.
            Some(_) => ".".into(),
            None => real_directory.clone(),
        };
        SourcePaths {
            sources: SourceCache::default(),
            prefix_maps: &options.prefix_maps,
            canonical_maps,
            include_directories: options.include_directories.iter().map(|name| decode_path(name)).collect(),
            compiler_directory: mapped_name.map_or(logical_directory, |name| decode_path(&name)),
            real_directory,
            recorded_directory,
            files: FxHashMap::default(),
            scopes: FxHashMap::default(),
        }
    }

    /// The existing file that `name`, a name from the debug information, refers to.
    pub fn find_file(&self, name: &str) -> Option<PathBuf> {
        // A mapped name may be relative although the real one was absolute. It then has been joined to the
        // compiler's directory by mistake, and twice if its own directory entry repeats that one.
        let strip_directory = |path: &PathBuf| Some(path.strip_prefix(&self.compiler_directory).ok()?.to_owned());
        let spellings = std::iter::successors(Some(decode_path(name)), strip_directory).take(3);
        let candidates = spellings.flat_map(|path| {
            let name = encode_path(&path);
            let unmapped = self.prefix_maps.iter().rev().filter_map(|(real, mapped)| {
                let rest = name.strip_prefix(mapped).or(name.strip_prefix(mapped.strip_prefix("./")?));
                Some(decode_path(&format!("{real}{}", rest?)))
            });
            let under_prefix = self.prefix_maps.iter().rev().filter_map(|(real, mapped)| {
                let rest = normalize_path(&path);
                Some(decode_path(real).join(rest.strip_prefix(normalize_path(&decode_path(mapped))).ok()?))
            });
            unmapped.chain(under_prefix).chain([path.clone()]).collect::<Vec<_>>()
        });
        let path = decode_path(name);
        let included_name = strip_directory(&path).or(Some(path).filter(|path| path.is_relative()));
        let included =
            self.include_directories.iter().filter_map(|directory| Some(directory.join(included_name.as_ref()?)));
        included.chain(candidates).map(|path| self.real_directory.join(path)).find(|path| path.is_file())
    }

    /// The path to record for the existing file `path`, before it is made relative to the recorded directory.
    fn map_file(&self, path: &Path) -> PathBuf {
        let canonical = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if is_system_file(&encode_path(path)) && !is_system_file(&encode_path(&canonical)) {
            return path.to_owned();
        }
        // In a sandbox, each file is a symbolic link that leads out of the mapped directory.
        let resolve_parent = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        apply_maps(&self.canonical_maps, &canonical)
            .or_else(|| apply_maps(&self.canonical_maps, &resolve_parent()?))
            .or_else(|| apply_maps(&self.canonical_maps, path))
            .unwrap_or(canonical)
    }

    /// The recorded name of `name`, and its real path if the file exists.
    fn resolve_name(&mut self, name: &str) -> (String, Option<PathBuf>) {
        if let Some(known) = self.files.get(name) {
            return known.clone();
        }
        let real_path = self.find_file(name);
        let (path, directory) = match &real_path {
            Some(real_path) => (self.map_file(real_path), &self.recorded_directory),
            None => (decode_path(name), &self.compiler_directory),
        };
        let recorded_name = encode_path(path.strip_prefix(directory).unwrap_or(&path));
        if let Some(real_path) = &real_path {
            self.sources.set_real_path(&encode_path(&self.recorded_directory), &recorded_name, real_path.clone());
        }
        self.files.entry(name.to_owned()).or_insert((recorded_name, real_path)).clone()
    }

    /// `unit` with the recorded directory, and the digests of the files in `names`.
    pub fn map_unit(&mut self, unit: &Unit, names: impl IntoIterator<Item = String>) -> Unit {
        let source_name = encode_path(self.compiler_directory.join(&unit.source));
        // The source itself is not looked up like an include.
        let include_directories = std::mem::take(&mut self.include_directories);
        let (mapped_source, source_path) = self.resolve_name(&source_name);
        self.include_directories = include_directories;
        if is_fortran_file(&unit.source) {
            let source_directory = source_path.and_then(|path| Some(path.parent()?.to_owned()));
            self.include_directories.splice(..0, source_directory);
        }
        let files: BTreeSet<_> = names.into_iter().map(|name| self.resolve_name(&name)).collect();
        let digests = files
            .into_iter()
            .filter(|(name, _)| !is_system_file(name))
            .filter_map(|(name, real_path)| Some((name, source::compute_file_digest(&real_path?)?)));
        let source = if self.canonical_maps.is_empty() { unit.source.clone() } else { mapped_source };
        Unit { source, directory: encode_path(&self.recorded_directory), digests: digests.collect(), ..unit.clone() }
    }

    /// Replaces each file name in `code` with its recorded name, and qualifies the names of inlined C++ functions.
    pub fn map_code(&mut self, code: &mut Code) {
        let (mut index_by_name, mut new_indexes) = (FxHashMap::default(), FxHashMap::default());
        for position in &mut code.debug_locations {
            position.file = *new_indexes.entry(position.file).or_insert_with(|| {
                let name = &mut code.strings[position.file as usize];
                *name = self.resolve_name(name).0;
                *index_by_name.entry(name.clone()).or_insert(position.file)
            });
        }
        self.qualify_inlined_names(code);
    }

    fn qualify_inlined_names(&mut self, code: &mut Code) {
        let (directory, mut index_by_name) = (encode_path(&self.recorded_directory), FxHashMap::default());
        for location in code.debug_locations.iter_mut().filter(|location| location.caller.is_some()) {
            let [file, name] = [location.file, location.function].map(|index| &code.strings[index as usize]);
            let is_other_language = file.ends_with(".c") || file.ends_with(".rs") || is_fortran_file(file);
            if name.starts_with("_Z") || is_other_language || is_system_file(file) {
                continue;
            }
            let parse_file = || CppScopes::new(self.sources.get_file(&directory, file).get_text());
            let scopes = self.scopes.entry(file.clone()).or_insert_with(parse_file);
            if let Some(name) = scopes.qualify_name(name, location.line) {
                location.function = *index_by_name.entry(name).or_insert_with_key(|name| {
                    code.strings.push(name.clone());
                    code.strings.len() as u32 - 1
                });
            }
        }
    }
}

fn is_fortran_file(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| matches!(extension.as_encoded_bytes(), [b'f' | b'F', ..]))
}

/// `path` under the last of `maps` whose real prefix contains it.
fn apply_maps(maps: &[(PathBuf, PathBuf)], path: &Path) -> Option<PathBuf> {
    maps.iter().rev().find_map(|(real, mapped)| Some(normalize_path(&mapped.join(path.strip_prefix(real).ok()?))))
}
