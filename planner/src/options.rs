//! The instrumentation options, and the functions that they exclude.

use globset::{GlobBuilder, GlobSet};
use instrcc_profile::model::code::Unit;
use instrcc_profile::names::shorten_symbol;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// Applies to one translation unit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// The source and the compiler are filled in from the input, where it names them.
    pub unit: Unit,
    /// Put a counter in every block. It is slower, and serves as a check on the default.
    pub counter_per_block: bool,
    /// The code may run in an uninstrumented host, whose signal handlers the runtime cannot intercept.
    pub for_library: bool,
    /// If not empty, only functions whose name or file matches are instrumented.
    pub only: Patterns,
    pub skip: Patterns,
    /// Instrument no function, and record this reason for each.
    pub skip_reason: Option<String>,
    /// Put inserted statements on existing lines, because the assembler will record line numbers.
    pub keep_line_numbers: bool,
    /// The `(real prefix, mapped prefix)` pairs that the compiler applied to the paths in its debug information, in
    /// command-line order. The last match wins. `unit.directory` is the real working directory.
    pub prefix_maps: Vec<(String, String)>,
    /// The `-I` directories of a Fortran compiler, which names an included file without its directory.
    pub include_directories: Vec<String>,
}

/// Globs that match function names and file paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Patterns {
    texts: Vec<String>,
    set: GlobSet,
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = globset::Error;

    /// In a pattern without a slash, `*` matches no slash: `ma*` must not match every file in a directory `main`.
    fn try_from(texts: Vec<String>) -> Result<Self, Self::Error> {
        let build_glob = |text: &String| GlobBuilder::new(text).literal_separator(!text.contains('/')).build();
        let globs = texts.iter().filter(|text| !text.is_empty()).map(build_glob).collect::<Result<Vec<_>, _>>()?;
        Ok(Patterns { set: GlobSet::new(globs)?, texts })
    }
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Self {
        patterns.texts
    }
}

impl Options {
    /// The reason why the options exclude the function `symbol`, if they do. `find_file` returns its source file.
    pub fn find_exclusion(
        &self,
        symbol: &str,
        unit: &Unit,
        find_file: impl FnOnce() -> Option<String>,
    ) -> Option<String> {
        if self.skip_reason.is_some() || (self.only.set.is_empty() && self.skip.set.is_empty()) {
            return self.skip_reason.clone();
        }
        let mut names = vec![symbol.to_owned(), shorten_symbol(symbol)];
        for path in find_file().iter().chain([&unit.source]) {
            // A pattern may name the file relative to any ancestor directory.
            let path = Path::new(&unit.directory).join(path).to_string_lossy().into_owned();
            names.extend(path.match_indices('/').map(|(slash, _)| path[slash + 1..].to_owned()));
            names.push(path);
        }
        let is_match = |patterns: &Patterns| names.iter().any(|name| patterns.set.is_match(name));
        if is_match(&self.skip) {
            Some("left out by --skip".to_owned())
        } else {
            (!self.only.set.is_empty() && !is_match(&self.only)).then(|| "left out by --only".to_owned())
        }
    }
}
