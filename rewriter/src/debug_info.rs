//! Reads source lines and inline chains from the DWARF sections of the assembled object.

use crate::layout::{Address, CodeLayout, read_addend};
use crate::object::ObjectFormat;
use crate::path_reader::PathReader;
use gimli::{Dwarf, Reader};
use instrcc_planner::metadata::Frame;
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};

/// The offset of a unit's first entry in DWARF 5. It is 1 less in earlier versions.
const FIRST_DIE_OFFSET: u64 = 12;

/// Maps addresses to source locations.
pub struct DebugInfo {
    /// Without valid DWARF, code has counts and no lines.
    context: Option<addr2line::Context<PathReader>>,
}

impl DebugInfo {
    /// Without `object`, no address has a location.
    pub fn new(object: Option<&object::File>, format: &dyn ObjectFormat, layout: &CodeLayout) -> Self {
        let Some(object) = object else { return DebugInfo { context: None } };
        let load_section = |id: gimli::SectionId| {
            // Under -fdebug-types-section, each type has a section of the same name, in a group.
            let section =
                object.sections().find(|section| section.name() == Ok(id.name()) && !format.is_in_group(section));
            let bytes = section.and_then(|section| apply_relocations(object, &section, layout));
            Ok::<_, std::convert::Infallible>(PathReader::new(bytes.unwrap_or_default()))
        };
        let Ok(mut dwarf) = Dwarf::load(load_section);
        if let Some(ranges) = build_placeholder_aranges(&dwarf) {
            dwarf.debug_aranges = PathReader::new(ranges).into();
        }
        DebugInfo { context: addr2line::Context::from_dwarf(dwarf).ok() }
    }

    /// The location of the instruction at `address`, followed by the call site of each inlined frame.
    pub fn find_frames(&self, address: Address) -> Vec<Frame> {
        let mut frames = Vec::new();
        let mut iterator = self.context.as_ref().and_then(|context| context.find_frames(address).skip_all_loads().ok());
        while let Some(frame) = iterator.as_mut().and_then(|iterator| iterator.next().ok().flatten()) {
            if let Some(addr2line::Location { file: Some(file), line: Some(line @ 1..), .. }) = frame.location {
                let function =
                    frame.function.and_then(|function| Some(function.name.to_string_lossy().ok()?.into_owned()));
                let function = function.filter(|name| name != "<artificial>");
                frames.push(Frame { file: file.to_owned(), line, function });
            } else if frames.is_empty() {
                // Line 0 marks code that has no single source line. It does not belong to the call site either.
                break;
            }
        }
        frames
    }
}

/// After LLVM's link-time optimization, all units share one line table. addr2line would give that whole table
/// to a unit that has no code, and find no inlined calls there. So such a unit gets a range at an unused address.
fn build_placeholder_aranges(dwarf: &Dwarf<PathReader>) -> Option<Vec<u8>> {
    const UNUSED_ADDRESS: u64 = 1 << 62;
    let (mut headers, mut table, mut has_code) = (dwarf.units(), Vec::new(), false);
    while let Some(header) = headers.next().ok()? {
        let abbreviations = dwarf.abbreviations(&header).ok()?;
        let mut entries = header.entries_raw(&abbreviations, None).ok()?;
        let mut names = entries.read_abbreviation().ok()??.attributes().iter().map(|attribute| attribute.name());
        if names.any(|name| name == gimli::DW_AT_low_pc || name == gimli::DW_AT_ranges) {
            has_code = true;
            continue;
        }
        // The length, version 2, the unit, 8-byte addresses and padding; then one range, and the end.
        let unit = (header.debug_info_offset()?.0 as u32).to_le_bytes();
        table.extend([&44u32.to_le_bytes()[..], &[2, 0], &unit, &[8, 0, 0, 0, 0, 0]].concat());
        table.extend([UNUSED_ADDRESS, 1, 0, 0].map(u64::to_le_bytes).concat());
    }
    (has_code && !table.is_empty()).then_some(table)
}

fn apply_relocations(object: &object::File, section: &object::Section, layout: &CodeLayout) -> Option<Vec<u8>> {
    let mut bytes = section.data().ok()?.to_vec();
    for (offset, relocation) in
        section.relocations().filter(|(_, relocation)| relocation.kind() == RelocationKind::Absolute)
    {
        let RelocationTarget::Symbol(index) = relocation.target() else { continue };
        let symbol = object.symbol_by_index(index).ok()?;
        let value = layout.get_symbol_address(&symbol).unwrap_or(symbol.address()).wrapping_add_signed(read_addend(
            &relocation,
            &bytes,
            offset,
        ));
        // Under gcc's -flto, functions are described in another object. The unit's own entry is substituted.
        let value = if symbol.is_undefined() { FIRST_DIE_OFFSET - u64::from(bytes.get(4) < Some(&5)) } else { value };
        let size = usize::from(relocation.size() / 8);
        bytes.get_mut(offset as usize..)?.get_mut(..size)?.copy_from_slice(value.to_le_bytes().get(..size)?);
    }
    Some(bytes)
}
