//! The parts of a compiler's command line that instrcc needs. It is parsed, and never rewritten.

use super::macros::Macros;
use instrcc_profile::source::encode_path;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// Options whose value is the next argument.
const OPTIONS_WITH_VALUE: &[&str] = &[
    "-o",
    "-x",
    "-A",
    "-B",
    "-D",
    "-F",
    "-I",
    "-J",
    "-L",
    "-T",
    "-U",
    "-e",
    "-l",
    "-u",
    "-z",
    "-MF",
    "-MJ",
    "-MQ",
    "-MT",
    "-Xassembler",
    "-Xclang",
    "-Xlinker",
    "-Xpreprocessor",
    "-Xanalyzer",
    "-Xopenmp-target",
    "-arch",
    "-aux-info",
    "-dumpbase",
    "-dumpbase-ext",
    "-dumpdir",
    "-fdebug-compilation-dir",
    "-idirafter",
    "-imacros",
    "-imultiarch",
    "-imultilib",
    "-include",
    "-include-pch",
    "-iprefix",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-isystem-after",
    "-ivfsoverlay",
    "-iwithprefix",
    "-iwithprefixbefore",
    "-mllvm",
    "-rpath",
    "-specs",
    "-target",
    "-wrapper",
    "--config",
    "--include",
    "--language",
    "--output",
    "--param",
    "--serialize-diagnostics",
    "--specs",
    "--sysroot",
];
const NO_CODE_OPTIONS: &[&str] = &[
    "-E",
    "-M",
    "-MM",
    "-fsyntax-only",
    "--preprocess",
    "--version",
    "--help",
    "--target-help",
    "-dumpversion",
    "-dumpfullversion",
    "-dumpmachine",
    "-dumpspecs",
    "--analyze",
    "--precompile",
    "-emit-ast",
];
const QUERY_PREFIXES: &[&str] = &["-print-", "--print-", "--help=", "--showme", "-showme"];
/// Options that select the target or the assembler.
const TOOLCHAIN_PREFIXES: &[&str] = &["-B", "--target=", "--gcc-toolchain=", "--gcc-install-dir=", "--sysroot="];
const CODEGEN_PREFIXES: &[&str] = &["-O", "-m", "-f", "-std="];
/// Options that do not affect the code, and can contain long paths.
const NON_CODEGEN_PREFIXES: &[&str] = &["-fdiagnostics", "-fcolor", "-fmessage", "-fuse-ld"];
/// With these in its name, an option's value depends on the build directory.
const PATH_OPTION_SUFFIXES: [&str; 2] = ["-prefix-map=", "-compilation-dir"];
/// The same limit as gcc's.
const MAX_RESPONSE_FILES: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    NoCode,
    Assembly,
    Object,
    PartialLink,
    SharedLibrary,
    #[default]
    Executable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Fortran,
    Assembly,
    Header,
    /// LLVM IR, as text or bitcode.
    Ir,
    /// An object, a library, or a file of unknown type.
    Other,
}

#[derive(Debug, Default)]
pub struct Arguments {
    pub goal: Goal,
    pub inputs: Vec<(PathBuf, Language)>,
    pub output: Option<PathBuf>,
    pub codegen_flags: Vec<String>,
    pub macros: Macros,
    pub toolchain_options: Vec<OsString>,
    /// `-m32`, `-mx32` or `-m16`, if in force.
    pub word_size_option: Option<String>,
    pub uses_lto: bool,
    pub emits_llvm: bool,
    /// lld accepts bitcode even without `-flto`.
    pub names_linker: bool,
    pub saves_temporaries: bool,
    pub links_static_libc: bool,
    /// The value of [`Options::prefix_maps`](instrcc_planner::options::Options::prefix_maps).
    pub prefix_maps: Vec<(String, String)>,
    /// The values of `-I`, if an input is Fortran.
    pub include_directories: Vec<String>,
    /// The options that clang's integrated assembler acts on, as by [`encode_path`].
    pub clang_assembler_options: Vec<String>,
    /// clang is told not to use its integrated assembler.
    pub uses_external_assembler: bool,
}

impl Language {
    pub fn from_path(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
            "c" | "i" => Language::C,
            "cc" | "cpp" | "cxx" | "c++" | "cp" | "C" | "CPP" | "ii" => Language::Cpp,
            "f" | "for" | "f90" | "f95" | "f03" | "f08" | "F" | "FOR" | "F90" | "F95" | "F03" | "F08" => {
                Language::Fortran
            }
            "s" | "S" | "sx" => Language::Assembly,
            "h" | "hh" | "hpp" | "hxx" | "h++" | "hp" | "H" | "HPP" | "tcc" => Language::Header,
            "ll" | "bc" => Language::Ir,
            _ => Language::Other,
        }
    }

    fn from_name(name: &str) -> Option<Self> {
        match name {
            "none" => None,
            _ if name.ends_with("-header") => Some(Language::Header),
            _ if name.starts_with("assembler") => Some(Language::Assembly),
            _ => Some(Language::C),
        }
    }
}

pub fn expand_response_files(given_arguments: &[OsString]) -> Vec<OsString> {
    let mut pending: Vec<OsString> = given_arguments.iter().rev().cloned().collect();
    let (mut expanded, mut file_count) = (Vec::new(), 0);
    while let Some(argument) = pending.pop() {
        // A pipe can be read only once, and the compiler must read it.
        let path = argument
            .as_bytes()
            .strip_prefix(b"@")
            .map(|path| Path::new(std::ffi::OsStr::from_bytes(path)))
            .filter(|path| path.is_file());
        match path.filter(|_| file_count < MAX_RESPONSE_FILES).and_then(|path| std::fs::read(path).ok()) {
            Some(text) => {
                file_count += 1;
                let text: Vec<u8> = text.into_iter().map(|byte| if byte == b'\r' { b' ' } else { byte }).collect();
                let inner: Vec<Vec<u8>> = shlex::bytes::Shlex::new(&text).collect();
                pending.extend(inner.into_iter().rev().map(OsString::from_vec));
            }
            None => expanded.push(argument),
        }
    }
    expanded
}

fn parse_linker_goal(option: &str) -> Goal {
    match option {
        "-r" | "-Ur" | "-i" | "--relocatable" | "-relocatable" => Goal::PartialLink,
        "-shared" | "--shared" | "-Bshareable" => Goal::SharedLibrary,
        _ => Goal::Executable,
    }
}

impl Arguments {
    pub fn parse(given_arguments: &[OsString]) -> Self {
        let mut arguments = Self::default();
        let (mut language, mut has_libraries, mut has_libc) = (None, false, true);
        let mut expanded = expand_response_files(given_arguments).into_iter();
        while let Some(argument) = expanded.next() {
            let option = argument.to_string_lossy();
            let option = option.as_ref();
            let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| option.starts_with(prefix));
            let value = OPTIONS_WITH_VALUE.contains(&option).then(|| expanded.next().unwrap_or_default());
            let get_value = || value.clone().unwrap_or_else(|| OsString::from_vec(argument.as_bytes()[2..].to_vec()));
            let mut goal = Goal::Executable;
            arguments.record_assembler_option(encode_path(&argument), value.as_ref().map(encode_path));
            match option {
                _ if option == "-" || !option.starts_with('-') => {
                    arguments.inputs.push((
                        PathBuf::from(&argument),
                        language.unwrap_or(Language::from_path(Path::new(&argument))),
                    ));
                }
                _ if NO_CODE_OPTIONS.contains(&option) || has_prefix(QUERY_PREFIXES) => goal = Goal::NoCode,
                "-S" | "--assemble" => goal = Goal::Assembly,
                "-c" | "--compile" => goal = Goal::Object,
                "-r" | "-shared" | "--shared" => goal = parse_linker_goal(option),
                "-Xlinker" => goal = parse_linker_goal(&get_value().to_string_lossy()),
                _ if has_prefix(&["-Wl,"]) => goal = option.split(',').map(parse_linker_goal).min().unwrap_or(goal),
                "-static" | "--static" | "-static-pie" => arguments.links_static_libc = true,
                "-nostdlib" | "-nodefaultlibs" | "-nolibc" => has_libc = false,
                "-m32" | "-mx32" | "-m16" => arguments.word_size_option = Some(option.to_owned()),
                "-m64" => arguments.word_size_option = None,
                "-D" | "-U" => arguments.macros.record_option(&format!("{option}{}", get_value().display())),
                _ if has_prefix(&["-I"]) => arguments.include_directories.push(encode_path(get_value())),
                "-emit-llvm" => arguments.emits_llvm = true,
                _ if option == "-flto" || has_prefix(&["-flto="]) => arguments.uses_lto = true,
                "-fno-lto" => arguments.uses_lto = false,
                _ if has_prefix(&["-fuse-ld=", "--ld-path="]) => arguments.names_linker = true,
                _ if has_prefix(&["-save-temps", "--save-temps"]) => arguments.saves_temporaries = true,
                _ if option == "-target" || has_prefix(TOOLCHAIN_PREFIXES) => {
                    arguments.toolchain_options.extend([argument.clone()].into_iter().chain(value.clone()))
                }
                _ if option == "--output" || has_prefix(&["-o"]) => arguments.output = Some(get_value().into()),
                _ if option == "--language" || has_prefix(&["-x"]) => {
                    language = Language::from_name(&get_value().to_string_lossy())
                }
                _ => arguments.macros.record_option(option),
            }
            has_libraries |= has_prefix(&["-l", "-Wl,", "-Xlinker"]);
            arguments.goal = arguments.goal.min(goal);
            let is_path_option = PATH_OPTION_SUFFIXES.iter().any(|suffix| option.contains(suffix));
            if has_prefix(CODEGEN_PREFIXES) && !has_prefix(NON_CODEGEN_PREFIXES) && !is_path_option && value.is_none() {
                arguments.codegen_flags.push(option.to_owned());
            }
        }
        let only_headers = arguments.inputs.iter().all(|(_, language)| *language == Language::Header);
        if arguments.inputs.is_empty() && !has_libraries {
            arguments.goal = Goal::NoCode;
        } else if only_headers && !arguments.inputs.is_empty() {
            // A precompiled header is valid only with the options of the code that uses it.
            arguments.goal = arguments.goal.min(Goal::Object);
        }
        if arguments.inputs.iter().all(|(_, language)| *language != Language::Fortran) {
            arguments.include_directories.clear();
        }
        arguments.links_static_libc &= has_libc;
        arguments
    }

    /// Records `option`, whose separate value is `value`, if it affects the assembler or the debug information.
    fn record_assembler_option(&mut self, option: String, value: Option<String>) {
        let (name, joined) = option.split_once('=').unwrap_or((&option, ""));
        match name {
            "-fno-integrated-as" | "-no-integrated-as" => self.uses_external_assembler = true,
            "-fintegrated-as" | "-integrated-as" => self.uses_external_assembler = false,
            _ => {}
        }
        match name {
            "-ffile-prefix-map" | "-fdebug-prefix-map" => {
                self.prefix_maps.extend(joined.split_once('=').map(|(real, mapped)| (real.into(), mapped.into())))
            }
            "-ffile-compilation-dir" | "-fdebug-compilation-dir" => {
                let directory = encode_path(std::env::current_dir().unwrap_or_default());
                self.prefix_maps.insert(0, (directory, value.clone().unwrap_or(joined.to_owned())));
            }
            "-Xassembler" | "-gz" | "-g" | "-g0" | "-g1" | "-g2" | "-g3" | "-gdwarf64" => {}
            _ if name.starts_with("-Wa,") || name.starts_with("-gdwarf-") => {}
            _ => return,
        }
        self.clang_assembler_options.extend([option].into_iter().chain(value));
    }

    /// The values of `-BFOLDER` options.
    pub fn iter_program_directories(&self) -> impl Iterator<Item = &Path> {
        let directories = self.toolchain_options.iter().filter_map(|option| option.as_bytes().strip_prefix(b"-B"));
        directories
            .filter(|directory| !directory.is_empty())
            .map(|directory| Path::new(std::ffi::OsStr::from_bytes(directory)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_goal(line: &str) -> Goal {
        Arguments::parse(&line.split_whitespace().map(OsString::from).collect::<Vec<_>>()).goal
    }

    #[test]
    fn selects_earliest_requested_stage() {
        assert_eq!(parse_goal("-O2 a.c -o a"), Goal::Executable);
        assert_eq!(parse_goal("-c -S a.c"), Goal::Assembly);
        assert_eq!(parse_goal("-c a.c -MD -MF -E"), Goal::Object);
        assert_eq!(parse_goal("-x c-header config.in -o config.gch"), Goal::Object);
        assert_eq!(parse_goal("a.o -Wl,-soname,x,-shared"), Goal::SharedLibrary);
        assert_eq!(parse_goal("a.o -nostdlib -Xlinker -r"), Goal::PartialLink);
        for line in ["", "-v", "-v -o x", "-E a.c", "-print-prog-name=ld", "--version a.c"] {
            assert_eq!(parse_goal(line), Goal::NoCode, "{line}");
        }
    }
}
