//! Resolves the addresses of library functions to names, from the files that a profile refers to.

use super::stacks::{Library, Site, Stacks};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::MetadataExt;

/// The name that is shown for all stubs of the procedure linkage table.
pub(crate) const PLT_NAME: &str = "(PLT)";

/// The directory of separate debug files, by build id.
const DEBUG_FILE_DIRECTORY: &str = "/usr/lib/debug/.build-id";

impl Stacks {
    /// The libraries, with every symbol that the frames need and that can still be found.
    pub(crate) fn symbolize_libraries(&self) -> Vec<Library> {
        let mut requested = vec![BTreeSet::new(); self.libraries.len()];
        for frame in &self.frames {
            if let Site::Library(library, address @ 1..) = frame.site {
                requested[library as usize].insert(address);
            }
        }
        let named = self.libraries.iter().zip(requested).map(|(library, mut requested)| {
            let mut symbols: BTreeMap<_, _> = library.symbols.iter().cloned().collect();
            requested.retain(|address| !symbols.contains_key(address));
            if !requested.is_empty() {
                symbols.extend(read_symbols(library, &requested).unwrap_or_default());
            }
            Library { symbols: symbols.into_iter().collect(), ..library.clone() }
        });
        named.collect()
    }
}

fn read_symbols(library: &Library, requested: &BTreeSet<u64>) -> Option<BTreeMap<u64, String>> {
    let metadata = std::fs::metadata(&library.path).ok()?;
    if !metadata.is_file() || metadata.len() != library.size || metadata.mtime() as u64 != library.modified {
        return None;
    }
    let bytes = ReadCache::new(File::open(&library.path).ok()?);
    let file = object::File::parse(&bytes).ok()?;
    let mut names = BTreeMap::new();
    // Exported names take precedence, since users know those.
    add_names(file.dynamic_symbols(), requested, &mut names);
    add_names(file.symbols(), requested, &mut names);
    for stubs in file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".plt"))) {
        let addresses = requested.range(stubs.address()..stubs.address().saturating_add(stubs.size()));
        names.extend(addresses.map(|&address| (address, PLT_NAME.to_owned())));
    }
    if names.len() < requested.len()
        && let Ok(Some([first, rest @ ..])) = file.build_id()
    {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        let bytes = File::open(format!("{DEBUG_FILE_DIRECTORY}/{first:02x}/{rest}.debug")).map(ReadCache::new);
        if let Ok(Ok(debug)) = bytes.as_ref().map(object::File::parse) {
            add_names(debug.symbols(), requested, &mut names);
        }
    }
    Some(names)
}

/// Adds a name for each `requested` address. Among aliases it prefers few leading underscores, then a short name:
/// `malloc` rather than `__libc_malloc`.
fn add_names<'data>(
    symbols: impl Iterator<Item = impl ObjectSymbol<'data>>,
    requested: &BTreeSet<u64>,
    names: &mut BTreeMap<u64, String>,
) {
    let is_unresolved = |address| requested.contains(&address) && !names.contains_key(&address);
    let functions = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && is_unresolved(symbol.address()));
    let mut aliases: Vec<_> = functions.filter_map(|symbol| Some((symbol.address(), symbol.name().ok()?))).collect();
    aliases.sort_by_key(|&(_, name)| (name.len() - name.trim_start_matches('_').len(), name.len(), name));
    for (address, name) in aliases {
        names.entry(address).or_insert_with(|| name.split('@').next().unwrap_or_default().to_owned());
    }
}
