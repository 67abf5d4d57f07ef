//! The functions of a plain build, decoded from its machine code.

use anyhow::{Context, Result};
use iced_x86::{Decoder, DecoderOptions, Instruction};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A function, or its `.cold` part.
pub struct CodeRange {
    /// For a local symbol, the base name of its source file.
    file: Option<String>,
    pub instructions: Vec<Instruction>,
}

/// Code ranges by symbol name. Static functions in different files can have the same name.
pub struct Disassembly(HashMap<String, Vec<CodeRange>>);

impl Disassembly {
    pub fn from_executable(program: &Path) -> Result<Self> {
        let bytes = fs::read(program)?;
        let elf = object::File::parse(&*bytes)?;
        let mut ranges = HashMap::<_, Vec<_>>::new();
        let mut file = "";
        for symbol in elf.symbols() {
            if symbol.kind() == SymbolKind::File {
                file = symbol.name()?;
            }
            let (SymbolKind::Text, Some(section)) = (symbol.kind(), symbol.section_index()) else {
                continue;
            };
            let section = elf.section_by_index(section)?;
            let code = (section.data_range(symbol.address(), symbol.size())?)
                .with_context(|| format!("the function at {:#x} extends beyond its section", symbol.address()))?;
            let decoder = Decoder::with_ip(64, code, symbol.address(), DecoderOptions::NONE);
            ranges.entry(strip_module_hash(symbol.name()?).into()).or_default().push(CodeRange {
                // The linker puts hidden symbols last, as locals of a file with no name.
                file: (symbol.is_local() && !file.is_empty()).then(|| get_file_name(file).into()),
                instructions: decoder.into_iter().collect(),
            });
        }
        Ok(Self(ranges))
    }

    /// The instructions of a function that was compiled from `source`, its `.cold` part last.
    pub fn find_function(&self, symbol: &str, source: &str) -> Option<Vec<Instruction>> {
        let symbol = strip_module_hash(symbol);
        let mut instructions = self.find_range(symbol, source)?.instructions.clone();
        if let Some(cold) = self.find_range(&format!("{symbol}.cold"), source) {
            instructions.extend(&cold.instructions);
        }
        Some(instructions)
    }

    fn find_range(&self, symbol: &str, source: &str) -> Option<&CodeRange> {
        let ranges = self.0.get(symbol)?;
        // rustc's file symbols name codegen units, not source files.
        if let ([only], true) = (&ranges[..], source.ends_with(".rs")) {
            return Some(only);
        }
        let find_in_file = |file| ranges.iter().find(|range| range.file.as_deref() == file);
        find_in_file(Some(get_file_name(source))).or_else(|| find_in_file(None))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &CodeRange)> {
        (self.0.iter()).flat_map(|(symbol, ranges)| ranges.iter().map(|range| (&**symbol, range)))
    }
}

/// The hash that ThinLTO appends to a local name also covers debug information, so it differs between the builds.
fn strip_module_hash(symbol: &str) -> &str {
    symbol.split(".llvm.").next().unwrap_or(symbol)
}

fn get_file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Returns the functions that `objects` define, which excludes startup code and libraries that the linker adds.
pub fn list_defined_functions(objects: &[PathBuf]) -> Result<HashSet<String>> {
    let mut symbols = HashSet::new();
    for path in objects {
        let bytes = fs::read(path)?;
        for symbol in object::File::parse(&*bytes)?.symbols() {
            if symbol.kind() == SymbolKind::Text && symbol.is_definition() {
                symbols.insert(symbol.name()?.to_owned());
            }
        }
    }
    Ok(symbols)
}
