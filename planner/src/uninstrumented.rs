//! Records code that instrcc does not compile, such as a prebuilt library.

use crate::labels::LabelGenerator;
use crate::processor::Processor;
use crate::record::{RecordWriter, SectionRef};
use instrcc_profile::model::code::Unit;

/// Returns assembly that has only a record for each of `entries`: a name, and the reason why it has no probes.
pub fn format_records(unit: &Unit, processor: Processor, entries: &[(String, &str)]) -> String {
    const ANCHOR: &str = ".Li_anchor";
    let mut records = RecordWriter::new(unit, false, processor);
    for (index, (name, reason)) in entries.iter().enumerate() {
        records.add_uninstrumented_code(
            SectionRef { index: 0, group: None },
            name,
            ANCHOR,
            reason,
            LabelGenerator(index),
        );
    }
    // No code refers to the records, so they are anchored in a section that the linker must retain.
    let anchor = format!("\t.section\t.instrcc.anchor,\"aR\",@progbits\n{ANCHOR}:\n\t.byte\t0\n");
    format!("{anchor}{}\t.section\t.note.GNU-stack,\"\",@progbits\n", records.into_text())
}
