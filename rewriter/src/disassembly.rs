//! Decodes the instructions of a file, and maps each to its statements.

use crate::asm_parser::{ParsedAsm, StatementId, StatementKind, macros};
use crate::isa::{ControlFlow, Decoded, Decoder, Isa, Target};
use crate::layout::{Address, CodeLayout, CodeSection};
use crate::references::References;
use std::ops::Range;

/// An index into [`Disassembly::instructions`].
pub type InstructionId = usize;

/// A machine instruction, and its position in the text.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub address: Address,
    /// The start of the alignment padding before it. A label anywhere in the padding refers to this instruction.
    pub padding_start: Address,
    /// The statements that hold its first and last byte. They differ after a prefix on its own.
    pub first_statement: StatementId,
    pub last_statement: StatementId,
    /// Whether a line can be inserted before it.
    pub starts_statement: bool,
    pub ends_statement: bool,
    pub decoded: Decoded<'a>,
}

/// The instructions of all code sections, without padding and data.
pub struct Disassembly<'a> {
    /// In order of address.
    pub instructions: Vec<Instruction<'a>>,
    /// In ascending order. A function that contains one is not instrumented.
    pub undecodable_addresses: Vec<Address>,
}

/// The bytes of one statement.
struct StatementExtent<'a> {
    statement: StatementId,
    kind: StatementKind,
    bytes: Range<Address>,
    /// The text, if it is certain to be a single instruction and not a macro invocation.
    instruction: Option<&'a str>,
}

impl Instruction<'_> {
    pub fn get_end(&self) -> Address {
        self.address + u64::from(self.decoded.length)
    }

    /// The addresses of the labels that refer to it.
    pub fn get_label_address_range(&self) -> Range<Address> {
        self.padding_start..self.address + 1
    }
}

impl<'a> Disassembly<'a> {
    pub fn new(isa: &dyn Isa, asm: &ParsedAsm, layout: &CodeLayout<'a>, references: &References) -> Self {
        let statements = asm.statements.iter().zip(&layout.statement_addresses).enumerate();
        let mut starts: Vec<(Address, StatementId)> = statements
            .filter_map(|(id, (statement, address))| Some((address.filter(|_| statement.may_emit_bytes())?, id)))
            .collect();
        starts.sort();
        let mut disassembly =
            Disassembly { instructions: Vec::with_capacity(starts.len()), undecodable_addresses: Vec::new() };
        let mut decoder = isa.create_decoder();
        let macro_names = macros::MacroNames::new(asm);
        let mut rest = &starts[..];
        for section in &layout.sections {
            let (section_starts, later) =
                rest.split_at(rest.partition_point(|(address, _)| *address <= section.get_end()));
            rest = later;
            let ends = section_starts.iter().skip(1).map(|(address, _)| *address).chain([section.get_end()]);
            let extents = section_starts.iter().zip(ends).map(|(&(start, statement), end)| StatementExtent {
                statement,
                kind: asm.statements[statement].kind,
                bytes: start..end,
                instruction: Some(&asm.statements[statement])
                    .filter(|statement| {
                        statement.kind == StatementKind::Instruction && !macro_names.may_be_invocation(statement)
                    })
                    .map(|statement| statement.text),
            });
            let extents: Vec<StatementExtent> = extents.filter(|extent| !extent.bytes.is_empty()).collect();
            disassembly.decode_section(section, &extents, layout, references, &mut *decoder);
        }
        disassembly.undecodable_addresses.sort();
        disassembly
    }

    fn decode_section(
        &mut self,
        section: &CodeSection,
        extents: &[StatementExtent],
        layout: &CodeLayout<'a>,
        references: &References,
        decoder: &mut dyn Decoder,
    ) {
        let mut address = extents.first().map_or(section.get_end(), |first| first.bytes.start);
        let mut padding_start = address;
        let mut is_fallthrough_target = false;
        let mut index = 0;
        while let Some(extent) = extents.get(index) {
            if address >= extent.bytes.end {
                index += 1;
                continue;
            }
            let starts_statement = address == extent.bytes.start;
            if starts_statement && extent.kind == StatementKind::Align {
                address = extent.bytes.end;
                continue;
            }
            if starts_statement && extent.kind == StatementKind::Data {
                let follows_call = self.instructions.last().is_some_and(|last| last.decoded.flow.is_call());
                let label_range = padding_start..address + 1;
                let is_separated =
                    padding_start < address || !references.get_address_uses_in(label_range.clone()).is_empty();
                let is_fallthrough_target = is_fallthrough_target && !(follows_call && is_separated);
                if let Some(end) = (!is_fallthrough_target)
                    .then(|| find_data_end(&extents[index..], label_range, layout, references))
                    .flatten()
                {
                    (address, padding_start) = (end, end);
                    continue;
                }
            }
            let bytes = &section.bytes[(address - section.start) as usize..];
            let decoded = decoder.decode_instruction(bytes, address, layout).or_else(|| {
                let text = extent.instruction.filter(|_| starts_statement)?;
                decoder.decode_statement(text, &bytes[..(extent.bytes.end - address) as usize])
            });
            let Some(mut decoded) = decoded else {
                self.undecodable_addresses.push(address);
                (address, padding_start) = (extent.bytes.end, extent.bytes.end);
                continue;
            };
            let end = address + u64::from(decoded.length);
            let last = extents[index..].iter().find(|extent| extent.bytes.end >= end).unwrap_or(extent);
            let previous = self.instructions.last().filter(|last| last.get_end() == address).map(|last| last.decoded);
            let is_bundled =
                decoded.is_relative_to_previous_label || previous.is_some_and(|previous| previous.is_bundled_with_next);
            if previous.is_some_and(|previous| previous.calls_pc_thunk) && decoded.flow == ControlFlow::Next {
                decoded.flow = ControlFlow::Call(Target::Indirect);
            }
            self.instructions.push(Instruction {
                address,
                padding_start,
                first_statement: extent.statement,
                last_statement: last.statement,
                starts_statement: starts_statement && !is_bundled,
                ends_statement: last.bytes.end == end && !decoded.is_bundled_with_next,
                decoded,
            });
            (address, padding_start, is_fallthrough_target) = (end, end, decoded.flow.may_fall_through());
        }
    }

    /// The instruction that runs first after a jump to `address`.
    pub fn find_instruction(&self, address: Address) -> Option<InstructionId> {
        let id = self.instructions.partition_point(|instruction| instruction.address < address);
        self.instructions.get(id).filter(|instruction| instruction.padding_start <= address).map(|_| id)
    }

    pub fn get_instructions_in(&self, addresses: Range<Address>) -> Range<InstructionId> {
        let find_index = |limit| self.instructions.partition_point(|instruction| instruction.address < limit);
        find_index(addresses.start)..find_index(addresses.end)
    }
}

/// Returns the end of the data at the start of `extents`, or `None` if the directives encode instructions: that is,
/// if a branch or function symbol refers to them, or they fall through to an unlabeled instruction.
fn find_data_end(
    extents: &[StatementExtent],
    label_range: Range<Address>,
    layout: &CodeLayout,
    references: &References,
) -> Option<Address> {
    let is_branch_target = |address: Address| {
        let symbols = layout.get_symbols_in(address..address + 1);
        references.branch_targets.contains(&address) || symbols.iter().any(|symbol| symbol.is_function)
    };
    let is_labeled = |address: Address| {
        let range = address..address + 1;
        is_branch_target(address)
            || !references.get_address_uses_in(range.clone()).is_empty()
            || !layout.get_symbols_in(range).is_empty()
    };
    if is_branch_target(label_range.start) || is_branch_target(label_range.end - 1) {
        return None;
    }
    let mut end = extents[0].bytes.end;
    for extent in &extents[1..] {
        match extent.kind {
            _ if is_labeled(extent.bytes.start) => break,
            StatementKind::Data => end = extent.bytes.end,
            StatementKind::Instruction => return None,
            _ => break,
        }
    }
    Some(end)
}
