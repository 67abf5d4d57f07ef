//! Finds the input files on the command line of a linker, or of a compiler that links.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

const STATIC_MODE_OPTIONS: [&str; 4] = ["Bstatic", "static", "dn", "non_shared"];
const DYNAMIC_MODE_OPTIONS: [&str; 3] = ["Bdynamic", "dy", "call_shared"];
/// Options whose value is the next argument.
const OPTIONS_WITH_VALUE: [&str; 9] =
    ["o", "l", "L", "library", "library-path", "plugin", "plugin-opt", "dynamic-linker", "thinlto-cache-dir"];

/// An input file, or an option with its value.
pub struct Item<'a> {
    pub arguments: &'a [OsString],
}

impl Item<'_> {
    /// The option without its dashes or `-Wl,`, joined to its value by `=`. `None` for a file.
    pub fn get_option(&self) -> Option<String> {
        let joined = self.arguments.join(OsStr::new("=")).to_string_lossy().into_owned();
        joined.starts_with('-').then(|| joined.trim_start_matches("-Wl,").trim_start_matches('-').to_owned())
    }

    fn get_value(&self, short_name: &str, long_name: &str) -> Option<String> {
        let option = self.get_option()?;
        let is_long = self.arguments[0].as_encoded_bytes().starts_with(b"--");
        let value = option.strip_prefix(long_name).or(option.strip_prefix(short_name).filter(|_| !is_long))?;
        Some(value.trim_start_matches('=').to_owned())
    }
}

pub fn parse_items(mut arguments: &[OsString]) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    while let Some(first) = arguments.first() {
        let name = Item { arguments: &arguments[..1] }.get_option();
        let has_value = name.is_some_and(|name| OPTIONS_WITH_VALUE.contains(&name.as_str())) && first != "-";
        let (item, rest) = arguments.split_at(arguments.len().min(1 + usize::from(has_value)));
        items.push(Item { arguments: item });
        arguments = rest;
    }
    items
}

/// For each item, the object or archive that it makes the linker read. Shared libraries found by `-l` are left out.
pub fn find_input_files(items: &[Item]) -> Vec<Option<PathBuf>> {
    let directories =
        Vec::from_iter(items.iter().filter_map(|item| item.get_value("L", "library-path=")).map(PathBuf::from));
    let mut is_static = false;
    let find_file = |item: &Item| {
        let Some(option) = item.get_option() else {
            return Some(PathBuf::from(&item.arguments[0])).filter(|path| path.is_file());
        };
        is_static = (is_static || STATIC_MODE_OPTIONS.contains(&option.as_str()))
            && !DYNAMIC_MODE_OPTIONS.contains(&option.as_str());
        let library = item.get_value("l", "library=")?;
        let names = match library.strip_prefix(':') {
            Some(name) => vec![name.to_owned()],
            None => Vec::from_iter(
                ["so", "a"][usize::from(is_static)..].iter().map(|suffix| format!("lib{library}.{suffix}")),
            ),
        };
        let mut paths = directories.iter().flat_map(|directory| names.iter().map(|name| directory.join(name)));
        paths.find(|path| path.is_file()).filter(|path| path.extension().is_none_or(|extension| extension != "so"))
    };
    items.iter().map(find_file).collect()
}
