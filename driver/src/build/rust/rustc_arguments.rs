//! The parts of rustc's command line that instrcc needs.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Options whose value can be the next argument.
const OPTIONS_WITH_VALUE: &str = "-o -l -L -C -Z -A -W -D -F --out-dir --crate-name --crate-type --emit --print --extern \
    --codegen --cfg --check-cfg --edition --target --sysroot --cap-lints --error-format --json --color --explain --allow \
    --warn --deny --forbid --force-warn --remap-path-prefix --remap-path-scope --diagnostic-width";
const CODE_AFFECTING_OPTIONS: [&str; 6] =
    ["opt-level", "target-cpu", "target-feature", "lto", "codegen-units", "panic"];

pub struct RustcArguments {
    /// Each option's name and value, which may be empty. An input file has an empty name.
    options: Vec<(String, OsString)>,
}

fn expand_argument_file(argument: &OsString) -> Vec<OsString> {
    let path = argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
    match path.and_then(|path| std::fs::read_to_string(path).ok()) {
        Some(text) => text.lines().map(OsString::from).collect(),
        None => vec![argument.clone()],
    }
}

impl RustcArguments {
    pub fn parse(given_arguments: &[OsString]) -> Self {
        let (mut arguments, mut options) = (given_arguments.iter().flat_map(expand_argument_file), Vec::new());
        while let Some(argument) = arguments.next() {
            let (text, bytes) = (argument.to_string_lossy(), argument.as_bytes());
            let get_suffix = |start: usize| OsStr::from_bytes(bytes.get(start..).unwrap_or_default()).to_owned();
            let (name, value) = match text.as_ref() {
                name if OPTIONS_WITH_VALUE.split_whitespace().any(|option| option == name) => {
                    (name, arguments.next().unwrap_or_default())
                }
                "-O" => ("-C", "opt-level=3".into()),
                "-g" => ("-C", "debuginfo=2".into()),
                long if long.starts_with("--") => {
                    let name = long.split('=').next().unwrap_or(long);
                    (name, get_suffix(name.len() + 1))
                }
                short if short.starts_with('-') && short.len() >= 2 && short.is_char_boundary(2) => {
                    (&short[..2], get_suffix(2))
                }
                _ => ("", argument.clone()),
            };
            options.push((if name == "--codegen" { "-C" } else { name }.to_owned(), value));
        }
        RustcArguments { options }
    }

    fn get_raw_values(&self, option: &str) -> impl DoubleEndedIterator<Item = &OsStr> {
        self.options.iter().filter(move |(name, _)| name == option).map(|(_, value)| value.as_os_str())
    }

    pub fn get_values(&self, option: &str) -> impl DoubleEndedIterator<Item = &str> {
        self.get_raw_values(option).filter_map(OsStr::to_str)
    }

    pub fn get_value(&self, option: &str) -> Option<&str> {
        self.get_values(option).next_back()
    }

    pub fn get_list_items(&self, option: &str) -> impl Iterator<Item = &str> {
        self.get_values(option).flat_map(|list| list.split(','))
    }

    /// Every value of the `-C` option `name`.
    pub fn get_codegen_values(&self, name: &str) -> impl DoubleEndedIterator<Item = &str> {
        let options = self.get_values("-C").map(|option| option.split_once('=').unwrap_or((option, "")));
        options.filter(move |(given_name, _)| given_name.replace('_', "-") == name).map(|(_, value)| value)
    }

    pub fn get_codegen_value(&self, name: &str) -> Option<&str> {
        self.get_codegen_values(name).next_back()
    }

    pub fn get_source(&self) -> Option<&Path> {
        self.get_raw_values("").find(|argument| !argument.as_bytes().starts_with(b"+")).map(Path::new)
    }

    /// Whether rustc writes this kind of `--emit`.
    pub fn has_output(&self, kind: &str) -> bool {
        let is_default = kind == "link" && self.get_value("--emit").is_none();
        is_default || self.get_list_items("--emit").any(|item| item.split('=').next() == Some(kind))
    }

    pub fn has_crate_type(&self, crate_type: &str) -> bool {
        self.get_list_items("--crate-type").any(|item| item == crate_type)
    }

    pub fn get_output_path(&self) -> Option<&Path> {
        self.get_raw_values("-o").next_back().map(Path::new)
    }

    /// The path of `--emit=KIND=PATH`, or else that of `-o` if `kind` is the only output.
    pub fn get_explicit_output(&self, kind: &str) -> Option<&Path> {
        let emit_path = self.get_list_items("--emit").find_map(|item| item.strip_prefix(kind)?.strip_prefix('='));
        let unnamed_count = self.get_list_items("--emit").filter(|item| !item.contains('=')).count();
        emit_path.map(Path::new).or(self.get_output_path().filter(|_| unnamed_count <= 1 && self.has_output(kind)))
    }

    pub fn get_output_directory(&self) -> PathBuf {
        let beside_output = self.get_output_path().map(|path| path.with_file_name(""));
        let out_dir = self.get_raw_values("--out-dir").next_back().map(PathBuf::from);
        Path::new(".").join(beside_output.or(out_dir).unwrap_or_default())
    }

    /// The pairs of `--remap-path-prefix`: a real prefix, and what rustc writes for it.
    pub fn get_prefix_maps(&self) -> Vec<(String, String)> {
        let pairs = self.get_values("--remap-path-prefix").filter_map(|mapping| mapping.rsplit_once('='));
        pairs.map(|(real, mapped)| (real.into(), mapped.into())).collect()
    }

    /// The options that affect the code, as a profile records them.
    pub fn format_flags(&self) -> String {
        let flags = CODE_AFFECTING_OPTIONS
            .iter()
            .filter_map(|name| Some(format!("-C{name}={}", self.get_codegen_value(name)?)));
        flags.map(|flag| flag.trim_end_matches('=').to_owned()).collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_every_spelling_of_an_option() {
        let line = "+stable -O --crate-type lib,cdylib --cfg x a.rs -Copt_level=s --codegen lto --emit=link=out -o d/x";
        let arguments = RustcArguments::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>());
        assert_eq!(arguments.get_source(), Some(Path::new("a.rs")));
        assert_eq!(arguments.format_flags(), "-Copt-level=s -Clto");
        assert!(arguments.has_crate_type("cdylib") && arguments.has_output("link") && !arguments.has_output("obj"));
        assert_eq!(arguments.get_output_directory(), Path::new("./d"));
        assert_eq!(arguments.get_explicit_output("link"), Some(Path::new("out")));
    }
}
