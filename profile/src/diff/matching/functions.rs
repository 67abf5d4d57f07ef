//! Matches the functions of two builds.

use super::pairing::{Pair, Pairing};
use crate::names::{get_original_symbol, is_clone, strip_lambda_numbers};
use crate::query::{AnalyzedFunction, FunctionRow};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::path::Path;

/// A function with its clones and outlined parts, hottest first.
pub(crate) struct Clones<'a> {
    pub symbol: String,
    pub members: Vec<FunctionRow<'a>>,
    /// `Some` if `symbol` contains the number of a lambda.
    unnumbered_name: Option<String>,
}

impl<'a> Clones<'a> {
    pub fn get_hottest_clone(&self) -> &'a AnalyzedFunction<'a> {
        self.members[0].analyzed
    }

    pub fn has_clone(&self) -> bool {
        self.members.iter().any(|row| is_clone(row.analyzed.get_symbol()))
    }

    /// The digests of the text of its source lines. `None` if the source could not be read at the build.
    fn collect_line_digests(&self) -> Option<BTreeSet<u16>> {
        let code = &self.get_hottest_clone().function.code;
        let digests =
            BTreeSet::from_iter((0..code.debug_locations.len() as u32).filter_map(|id| code.get_line_digest(id)));
        (!digests.is_empty()).then_some(digests)
    }

    fn get_mnemonics(&self) -> Vec<&'a str> {
        let instructions = self.get_hottest_clone().function.code.instructions.iter();
        instructions.map(|instruction| instruction.get_mnemonic()).collect()
    }
}

pub(crate) fn match_functions<'a>(sides: [Vec<FunctionRow<'a>>; 2]) -> Vec<Pair<Clones<'a>>> {
    let get_source = |clones: &Clones<'a>| clones.get_hottest_clone().get_source_name().unwrap_or_default();
    let get_program = |clones: &Clones<'a>| Path::new(&clones.get_hottest_clone().module.path).file_name();
    let mut pairing = Pairing::new(sides.map(group_clones));
    // The symbol of a lambda may have been that of another one, so its text and its code take precedence.
    pairing.pair_by_unique_key(|f| Some((f.unnumbered_name.clone()?, get_source(f), f.collect_line_digests()?)));
    pairing.pair_by_unique_key(|f| Some((f.unnumbered_name.clone()?, get_source(f), f.get_mnemonics())));
    pairing.pair_all(|f| Some((f.symbol.clone(), get_source(f), get_program(f))));
    pairing.pair_all(|f| Some((f.symbol.clone(), Path::new(get_source(f)).file_name())));
    pairing.pair_all(|f| Some((f.symbol.clone(), f.get_mnemonics())));
    pairing.pair_all(|f| Some(f.symbol.clone()));
    pairing.pair_by_unique_key(|f| Some((f.unnumbered_name.clone()?, get_source(f))));
    // Equal mnemonics under a different symbol indicate a renamed function.
    pairing
        .pair_by_unique_key(|f| Some(f.get_mnemonics()).filter(|body| body.len() >= super::MIN_DISTINCTIVE_BODY_SIZE));
    pairing.into_pairs()
}

fn group_clones(rows: Vec<FunctionRow>) -> Vec<Clones> {
    let mut all = Vec::new();
    let mut known = FxHashMap::default();
    for row in rows {
        let symbol = get_original_symbol(row.analyzed.get_symbol());
        let function = row.analyzed.function;
        let key = (function.module, function.unit, symbol.clone());
        let index = *known.entry(key).or_insert_with(|| {
            let members = Vec::new();
            all.push(Clones { unnumbered_name: strip_lambda_numbers(&symbol), symbol, members });
            all.len() - 1
        });
        all[index].members.push(row);
    }
    all
}
