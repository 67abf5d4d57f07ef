//! Resolves a name such as `L2.1`, `compress` or `sort.c:40` to code in the profile.

use super::ResolvedFile;
use super::{Analysis, AnalyzedFunction, LoopRow, SourceLocation};
use crate::names::{escape_unprintable, matches_name, shorten_symbol};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

const MAX_SUGGESTIONS: usize = 5;
/// The least normalized Damerau-Levenshtein similarity of a name that is suggested.
const MIN_SIMILARITY: f64 = 0.6;

/// The code that a name refers to.
pub enum Target<'a> {
    Loop(&'a LoopRow<'a>),
    Function(&'a AnalyzedFunction<'a>),
    /// The symbols of a function that exists only as inlined code.
    Inlined(BTreeSet<&'a str>),
    /// A whole source file, or one line of it.
    Source {
        file: &'a ResolvedFile,
        line: Option<u32>,
    },
}

/// Why a name does not resolve to exactly one target, with suggestions.
#[derive(Debug, thiserror::Error)]
#[error("{}", escape_unprintable(.0))]
pub struct TargetError(String);

impl AnalyzedFunction<'_> {
    fn iter_locations(&self) -> impl Iterator<Item = SourceLocation<'_>> {
        let code = &self.function.code;
        code.debug_locations.iter().map(|debug_location| SourceLocation::new(self, debug_location))
    }
}

impl<'a> Analysis<'a> {
    /// The loop with the most self time, or without any loop the hottest function.
    pub fn find_hottest_target(&'a self, loops: &'a [LoopRow<'a>]) -> Result<Target<'a>, TargetError> {
        let find_hottest_function = || self.get_function_rows().first().map(|row| Target::Function(row.analyzed));
        let target = loops.iter().min_by_key(|row| row.get_hotness()).map(Target::Loop).or_else(find_hottest_function);
        target.ok_or_else(|| TargetError("no instrumented code ran".into()))
    }

    /// Accepts a loop id, `FUNCTION`, `FILE:FUNCTION`, `FILE` or `FILE:LINE`. A line on which a loop begins resolves to
    /// that loop.
    pub fn resolve_target(&'a self, name: &str, loops: &'a [LoopRow<'a>]) -> Result<Target<'a>, TargetError> {
        if let Some(row) = loops.iter().find(|row| row.id == name) {
            return Ok(Target::Loop(row));
        }
        if let Some(matches) = self.find_function(name, None)? {
            return Ok(matches);
        }
        if let Some(file) = self.find_file(name)? {
            return Ok(Target::Source { file, line: None });
        }
        for (colon, _) in name.match_indices(':') {
            let (file, rest) = (&name[..colon], &name[colon + 1..]);
            if let Ok(line) = rest.parse() {
                return self.resolve_line(
                    self.find_file(file)?.ok_or_else(|| self.create_unknown_error(file, loops))?,
                    line,
                    loops,
                );
            }
            if let Some(matches) = self.find_function(rest, Some(file))? {
                return Ok(matches);
            }
        }
        self.find_inlined_function(name).ok_or_else(|| self.create_unknown_error(name, loops))
    }

    fn find_function(&'a self, name: &str, file: Option<&str>) -> Result<Option<Target<'a>>, TargetError> {
        let is_in_file =
            |analyzed: &&AnalyzedFunction| file.is_none_or(|file| is_path_suffix(file, &get_defining_file(analyzed)));
        let iter_candidates = || self.analyzed_functions.iter().filter(is_in_file);
        let mut matches: Vec<_> = iter_candidates().filter(|analyzed| analyzed.get_symbol() == name).collect();
        if matches.is_empty() {
            matches = iter_candidates().filter(|analyzed| matches_name(analyzed.get_symbol(), name)).collect();
        }
        if matches.len() < 2 {
            return Ok(matches.pop().map(Target::Function));
        }
        let format_distinct = |format_name: &dyn Fn(&AnalyzedFunction) -> String| {
            Some(matches.iter().map(|analyzed| format_name(analyzed)).collect::<BTreeSet<_>>())
                .filter(|all| all.len() == matches.len())
        };
        let format_with_file = |analyzed: &AnalyzedFunction| {
            format!("{}:{}", get_defining_file(analyzed).display(), analyzed.get_symbol())
        };
        let spellings = format_distinct(&|analyzed| analyzed.name.clone())
            .or_else(|| format_distinct(&|analyzed| analyzed.get_symbol().into()))
            .or_else(|| format_distinct(&format_with_file));
        match spellings {
            Some(spellings) => Err(create_ambiguity_error(name, "functions", spellings)),
            // The same function was built several times, for example into two libraries. Selects the hottest copy.
            None => {
                let mut rows = self.get_function_rows().into_iter();
                let hottest = rows.find(|row| matches.iter().any(|&analyzed| std::ptr::eq(analyzed, row.analyzed)));
                Ok(hottest.map(|row| Target::Function(row.analyzed)))
            }
        }
    }

    fn collect_function_symbols(&'a self) -> BTreeSet<&'a str> {
        let inlined = self.analyzed_functions.iter().flat_map(|analyzed| {
            let code = &analyzed.function.code;
            let ids: BTreeSet<_> = code.debug_locations.iter().map(|debug_location| debug_location.function).collect();
            ids.into_iter().map(|id| code.strings[id as usize].as_str())
        });
        inlined.chain(self.analyzed_functions.iter().map(AnalyzedFunction::get_symbol)).collect()
    }

    fn find_inlined_function(&'a self, name: &str) -> Option<Target<'a>> {
        let mut symbols = self.collect_function_symbols();
        symbols.retain(|symbol| matches_name(symbol, name));
        (!symbols.is_empty()).then_some(Target::Inlined(symbols))
    }

    fn collect_files(&self) -> BTreeMap<&Path, &ResolvedFile> {
        let files = self.analyzed_functions.iter().flat_map(|analyzed| analyzed.files.iter().flatten());
        files.map(|file| (file.path.as_path(), &**file)).collect()
    }

    fn find_file(&self, name: &str) -> Result<Option<&ResolvedFile>, TargetError> {
        let canonical_path = Path::new(name).canonicalize().ok();
        let files = self.collect_files();
        let same = files.keys().find(|path| canonical_path.is_some() && path.canonicalize().ok() == canonical_path);
        let mut matches: Vec<_> = files.keys().filter(|path| is_path_suffix(name, path)).collect();
        if same.is_none() && matches.len() > 1 {
            return Err(create_ambiguity_error(
                name,
                "files",
                matches.iter().map(|path| path.display().to_string()).collect(),
            ));
        }
        Ok(same.or(matches.pop()).map(|path| files[path]))
    }

    fn resolve_line(
        &'a self,
        file: &'a ResolvedFile,
        line: u32,
        loops: &'a [LoopRow<'a>],
    ) -> Result<Target<'a>, TargetError> {
        let starts_on_line = |row: &&LoopRow| {
            [row.location, row.user_location.or(row.called_from)]
                .into_iter()
                .flatten()
                .any(|location| location.line == line && location.resolved_file.path == file.path)
        };
        if let Some(row) = loops.iter().filter(starts_on_line).min_by_key(|row| row.get_hotness()) {
            return Ok(Target::Loop(row));
        }
        let locations = self.analyzed_functions.iter().flat_map(|analyzed| {
            analyzed.iter_locations().filter(|&location| location.resolved_file.path == file.path)
        });
        let lines: BTreeSet<_> = locations.map(|location| location.line).collect();
        if lines.contains(&line) {
            return Ok(Target::Source { file, line: Some(line) });
        }
        let nearest = [lines.range(..line).next_back(), lines.range(line..).next()];
        let nearest: Vec<_> = nearest.into_iter().flatten().map(u32::to_string).collect();
        Err(TargetError(format!(
            "no function that ran has code from line {line} of {}; try line {}",
            file.path.display(),
            nearest.join(" or ")
        )))
    }

    fn create_unknown_error(&'a self, name: &str, loops: &[LoopRow]) -> TargetError {
        if let Some((_, code)) = self.profile.uninstrumented.iter().find(|(_, code)| matches_name(&code.symbol, name)) {
            return TargetError(format!("{name} was not instrumented: {}", code.reason));
        }
        let files =
            self.collect_files().into_keys().filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        let functions = self.collect_function_symbols().into_iter().map(shorten_symbol);
        let known: BTreeSet<_> = functions.chain(files).chain(loops.iter().map(|row| row.id.clone())).collect();
        let query = name.to_lowercase();
        let get_similarity = |known: &str| {
            let known = known.to_lowercase();
            let similarity = strsim::normalized_damerau_levenshtein(&known, &query);
            if query.len() > 2 && known.contains(&query) {
                MIN_SIMILARITY + (1.0 - MIN_SIMILARITY) * similarity
            } else {
                similarity
            }
        };
        let mut suggestions: Vec<_> = known.iter().map(|known| (get_similarity(known), known.as_str())).collect();
        suggestions.retain(|&(similarity, _)| similarity >= MIN_SIMILARITY);
        suggestions.sort_by(|a, b| b.0.total_cmp(&a.0));
        let suggestions: Vec<_> = suggestions.iter().take(MAX_SUGGESTIONS).map(|&(_, known)| known).collect();
        let advice = match suggestions.is_empty() {
            true => "`instrcc report --all` lists them".into(),
            false => format!("did you mean {}?", suggestions.join(", ")),
        };
        TargetError(format!("no loop, function or file that ran is called `{name}`; {advice}"))
    }
}

/// The file that a function is defined in.
fn get_defining_file(analyzed: &AnalyzedFunction) -> PathBuf {
    analyzed.get_source_file().map_or_else(|| analyzed.module.path.clone().into(), |file| file.path.clone())
}

fn is_path_suffix(name: &str, path: &Path) -> bool {
    let suffix: PathBuf = Path::new(name).components().filter(|part| *part != Component::CurDir).collect();
    suffix.file_name().is_some() && path.ends_with(suffix)
}

fn create_ambiguity_error(name: &str, kind: &str, spellings: BTreeSet<String>) -> TargetError {
    let shown: Vec<_> = spellings.iter().take(MAX_SUGGESTIONS).map(|spelling| format!("'{spelling}'")).collect();
    let ellipsis = if spellings.len() > shown.len() { ", …" } else { "" };
    TargetError(format!("`{name}` fits {} {kind}; name one of {}{ellipsis}", spellings.len(), shown.join(", ")))
}
