//! The layout of the uninstrumented code, read from its object file. Code sections get consecutive address
//! ranges, so that an address is unique in the file.

use crate::asm_parser::{ParsedAsm, StatementId, StatementKind};
use crate::statement_labels::{self, LABEL_PREFIX};
use object::{Object, ObjectComdat, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind, SymbolKind};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// An offset in the combined address space of all code sections.
pub type Address = u64;

/// Separates the end of one section from the start of the next, and both from 0.
const SECTION_GAP: u64 = 64;

/// An executable section, and the address assigned to it.
pub struct CodeSection<'a> {
    pub name: &'a str,
    pub start: Address,
    pub bytes: &'a [u8],
    /// The COMDAT group that the linker keeps or drops as a whole.
    pub group: Option<&'a str>,
}

/// A symbol in code that is visible to the linker.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub address: Address,
    pub size: u64,
    pub is_function: bool,
    /// See [`crate::object::ObjectFormat::is_resolver`].
    pub is_resolver: bool,
    pub is_data: bool,
    pub is_global: bool,
}

/// A relocation in code.
#[derive(Clone, Copy, Debug)]
pub struct Relocation<'a> {
    /// Empty for a section's symbol.
    pub symbol: &'a str,
    /// The symbol's address plus the addend, if no other file can define the symbol.
    pub local_target: Option<Address>,
    pub flags: object::RelocationFlags,
}

/// The addresses of a file's code sections, symbols, statements and relocations.
pub struct CodeLayout<'a> {
    /// In order of address.
    pub sections: Vec<CodeSection<'a>>,
    /// In order of address.
    pub symbols: Vec<Symbol<'a>>,
    /// `None` for statements that are not in code, or that conditional assembly excluded.
    pub statement_addresses: Vec<Option<Address>>,
    /// Every symbol in code, local labels included.
    pub labels: FxHashMap<&'a str, Address>,
    relocations: Vec<(Address, Relocation<'a>)>,
    section_starts: FxHashMap<usize, Address>,
}

/// Whether two objects have the same contents and relocations, apart from debug information.
pub fn is_same_program(objects: [&[u8]; 2]) -> bool {
    let [first, second] = objects.map(|bytes| {
        let object = object::File::parse(bytes).ok()?;
        let get_name = |target| match target {
            RelocationTarget::Symbol(index) => object.symbol_by_index(index).and_then(|symbol| symbol.name()).ok(),
            _ => None,
        };
        let sections = object.sections().filter(|section| section.kind() != SectionKind::Metadata);
        let contents =
            sections.filter(|section| !section.name().is_ok_and(|name| name.starts_with(".debug"))).map(|section| {
                let references = section.relocations().map(|(offset, relocation)| {
                    (offset, get_name(relocation.target()), relocation.addend(), relocation.flags())
                });
                (section.name().ok(), section.size(), section.data().ok(), references.collect::<Vec<_>>())
            });
        Some(contents.collect::<Vec<_>>())
    });
    first.is_some() && first == second
}

/// Reads an implicit addend, as 32-bit objects have, from `section` at `offset`.
pub fn read_addend(relocation: &object::Relocation, section: &[u8], offset: u64) -> i64 {
    let implicit_addend =
        section.get(offset as usize..).and_then(|rest| rest.first_chunk()).filter(|_| relocation.has_implicit_addend());
    implicit_addend.map_or(relocation.addend(), |&bytes| i32::from_le_bytes(bytes).into())
}

impl CodeSection<'_> {
    pub fn get_end(&self) -> Address {
        self.start + self.bytes.len() as u64
    }
}

impl<'a> CodeLayout<'a> {
    /// `object` was assembled from `asm` with [`statement_labels`] added.
    pub fn from_object(object: &object::File<'a>, asm: &ParsedAsm<'a>) -> object::Result<Self> {
        let mut layout = CodeLayout {
            sections: Vec::new(),
            symbols: Vec::new(),
            statement_addresses: vec![None; asm.statements.len()],
            labels: FxHashMap::default(),
            relocations: Vec::new(),
            section_starts: FxHashMap::default(),
        };
        layout.read_sections(object)?;
        layout.read_symbols(object, asm);
        layout.read_address_table(object, asm)?;
        layout.read_relocations(object)?;
        Ok(layout)
    }

    fn read_sections(&mut self, object: &object::File<'a>) -> object::Result<()> {
        let mut groups = FxHashMap::default();
        for group in object.comdats() {
            let name = group.name()?;
            groups.extend(group.sections().map(|section| (section, name)));
        }
        let mut start = SECTION_GAP;
        for section in object.sections().filter(|section| section.kind() == SectionKind::Text) {
            let (name, group) = (section.name().unwrap_or_default(), groups.get(&section.index()).copied());
            self.section_starts.insert(section.index().0, start);
            self.sections.push(CodeSection { name, start, bytes: section.data()?, group });
            start += section.size() + SECTION_GAP;
        }
        Ok(())
    }

    fn read_symbols(&mut self, object: &object::File<'a>, asm: &ParsedAsm) {
        for symbol in object.symbols().filter(|symbol| symbol.kind() != SymbolKind::Section) {
            let (Some(address), Ok(name)) = (self.get_symbol_address(&symbol), symbol.name()) else { continue };
            let statement_id = name.strip_prefix(LABEL_PREFIX).and_then(|id| id.parse::<StatementId>().ok());
            if let Some(slot) = statement_id.and_then(|id| self.statement_addresses.get_mut(id)) {
                *slot = Some(address);
                continue;
            }
            self.labels.insert(name, address);
            let is_function = symbol.kind() == SymbolKind::Text;
            if is_function || symbol.is_global() || !name.starts_with(".L") {
                let (is_data, is_global) = (symbol.kind() == SymbolKind::Data, symbol.is_global());
                let is_resolver = asm.format.is_resolver(&symbol);
                self.symbols.push(Symbol {
                    name,
                    address,
                    size: symbol.size(),
                    is_function,
                    is_resolver,
                    is_data,
                    is_global,
                });
            }
        }
        self.symbols.sort_by_key(|symbol| symbol.address);
    }

    fn read_address_table(&mut self, object: &object::File<'a>, asm: &ParsedAsm<'a>) -> object::Result<()> {
        let Some(table) = object.section_by_name(statement_labels::ADDRESS_TABLE_SECTION) else { return Ok(()) };
        let (bytes, statements) = (table.data()?, Vec::from_iter(statement_labels::iterate_table_entries(asm)));
        for (offset, relocation) in table.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let start = self.get_symbol_address(&object.symbol_by_index(index)?);
            let (Some(start), Some(&(id, statement))) = (start, statements.get(offset as usize / 4)) else { continue };
            let address = start.wrapping_add_signed(read_addend(&relocation, bytes, offset));
            if statement_labels::is_local_label(statement) {
                self.labels.insert(statement.text, address);
            } else {
                self.statement_addresses[id] = Some(address);
            }
        }
        Ok(())
    }

    fn read_relocations(&mut self, object: &object::File<'a>) -> object::Result<()> {
        for section in object.sections() {
            let Some(&start) = self.section_starts.get(&section.index().0) else { continue };
            let bytes = section.data()?;
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(index) = relocation.target() else { continue };
                let symbol = object.symbol_by_index(index)?;
                let local = self.get_symbol_address(&symbol).filter(|_| symbol.is_local());
                let relocation = Relocation {
                    symbol: symbol.name().unwrap_or_default(),
                    local_target: local
                        .map(|address| address.wrapping_add_signed(read_addend(&relocation, bytes, offset))),
                    flags: relocation.flags(),
                };
                self.relocations.push((start + offset, relocation));
            }
        }
        self.relocations.sort_by_key(|(address, _)| *address);
        Ok(())
    }

    /// `None` for a symbol that is not in code.
    pub fn get_symbol_address(&self, symbol: &object::Symbol) -> Option<Address> {
        Some(self.section_starts.get(&symbol.section_index()?.0)?.wrapping_add(symbol.address()))
    }

    /// `None` unless statement `id` is a label in code.
    pub fn get_label_address(&self, asm: &ParsedAsm, id: StatementId) -> Option<Address> {
        let statement = &asm.statements[id];
        let find_by_name = || self.labels.get(statement.text.trim_matches('"')).copied();
        self.statement_addresses[id].filter(|_| statement.kind == StatementKind::Label).or_else(find_by_name)
    }

    /// The first relocation in `addresses`, with its address.
    pub fn find_relocation(&self, addresses: Range<Address>) -> Option<&(Address, Relocation<'a>)> {
        let first = self.relocations.partition_point(|(address, _)| *address < addresses.start);
        self.relocations.get(first).filter(|(address, _)| *address < addresses.end)
    }

    pub fn get_symbols_in(&self, addresses: Range<Address>) -> &[Symbol<'a>] {
        let find_index = |limit| self.symbols.partition_point(|symbol| symbol.address < limit);
        &self.symbols[find_index(addresses.start)..find_index(addresses.end)]
    }
}
