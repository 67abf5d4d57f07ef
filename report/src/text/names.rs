//! The shortest distinct names for the functions in one table.

use instrcc_profile::names::{demangle_symbol, format_instance_name, format_original_instance_name, shorten_symbol};
use instrcc_profile::query::{Analysis, AnalyzedFunction, CallGraphNode};
use std::collections::{BTreeSet, HashMap, HashSet};

const MAX_NAME_LENGTH: usize = 72;
/// Functions with equal short names are numbered if distinct names would be longer than this.
const MAX_DISTINCT_NAME_LENGTH: usize = 48;

pub struct FunctionNames<'a>(HashMap<&'a str, String>);

impl<'a> FunctionNames<'a> {
    pub fn new(symbols: impl IntoIterator<Item = &'a str>) -> Self {
        let mut symbols_by_name = HashMap::<String, BTreeSet<&str>>::new();
        for symbol in symbols.into_iter().collect::<HashSet<_>>() {
            symbols_by_name.entry(format_short_name(symbol)).or_default().insert(symbol);
        }
        let named = symbols_by_name
            .iter()
            .flat_map(|(name, symbols)| symbols.iter().copied().zip(disambiguate_names(name, symbols)));
        Self(named.collect())
    }

    pub fn get_name(&self, symbol: &str) -> String {
        self.0.get(symbol).cloned().unwrap_or_else(|| format_short_name(symbol))
    }

    /// The function's name, followed by its source file if another file defines the same symbol: `read in x/io.c`.
    pub fn qualify_function(&self, analyzed: &AnalyzedFunction) -> String {
        let name = self.get_name(analyzed.get_symbol());
        if analyzed.has_ambiguous_symbol { format!("{name} in {}", analyzed.get_file_display_name()) } else { name }
    }

    /// Like [`Self::qualify_function`], for a function that need not be instrumented.
    pub fn qualify_node(&self, analysis: &Analysis, node: CallGraphNode) -> String {
        match node {
            CallGraphNode::Function(index) => self.qualify_function(analysis.get_analyzed_function(index)),
            CallGraphNode::Library(symbol) => self.get_name(symbol),
        }
    }
}

pub fn format_short_name(symbol: &str) -> String {
    let name = shorten_symbol(symbol);
    let excess = name.chars().count().saturating_sub(MAX_NAME_LENGTH);
    if excess == 0 {
        return name;
    }
    // The end of a qualified name is its most specific part.
    ['…'].into_iter().chain(name.chars().skip(excess + 1)).collect()
}

fn disambiguate_names(short_name: &str, symbols: &BTreeSet<&str>) -> Vec<String> {
    if symbols.len() == 1 {
        return vec![short_name.to_owned()];
    }
    let are_usable = |names: &Vec<String>| {
        let mut seen = HashSet::new();
        names.iter().all(|name| name.chars().count() <= MAX_DISTINCT_NAME_LENGTH && seen.insert(name))
    };
    let mut spellings = [format_original_instance_name, format_instance_name, demangle_symbol]
        .into_iter()
        .map(|format_name| symbols.iter().copied().map(format_name).collect());
    spellings
        .find(are_usable)
        .unwrap_or_else(|| (1..=symbols.len()).map(|number| format!("{short_name} #{number}")).collect())
}
