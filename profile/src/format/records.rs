//! The records of a profile file, and the serialization of a [`Profile`].

use crate::model::code::{UninstrumentedCode, Unit};
use crate::model::stacks::Stacks;
use crate::model::{Function, Module, Process, Profile};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::io::{self, Write};

/// The version of the file format, which a profile states on its first line.
pub const FORMAT_VERSION: u32 = 1;

/// The start of the first line of a profile. The format version follows it.
pub const SIGNATURE: &str = "instrcc profile, format ";
/// The line between the report and the records.
pub const DATA_LINE: &str = "DATA";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(clippy::large_enum_variant, reason = "one record lives at a time, and most are functions")]
pub(crate) enum Record<'a> {
    Process(Cow<'a, Process>),
    Module(Cow<'a, Module>),
    Unit(Cow<'a, Unit>),
    Function(Cow<'a, Function>),
    #[serde(rename = "untouched")]
    Uninstrumented(Cow<'a, UninstrumentedCode>),
    Stacks(Stacks),
    End {
        pid: u32,
        partial: bool,
    },
}

impl Profile {
    /// Writes the `DATA` line and all that follows it.
    pub fn write_records(&self, writer: &mut impl Write) -> io::Result<()> {
        writeln!(writer, "{DATA_LINE}")?;
        let mut write_record = |record: Record| {
            serde_json::to_writer(&mut *writer, &record)?;
            writeln!(writer)
        };
        for process in &self.processes {
            write_record(Record::Process(Cow::Borrowed(process)))?;
        }
        // Writes all modules and units first, so that those without an executed function are kept.
        for module in &self.modules {
            write_record(Record::Module(Cow::Borrowed(module)))?;
        }
        for unit in &self.units {
            write_record(Record::Unit(Cow::Borrowed(unit)))?;
        }
        let mut module = self.modules.len().checked_sub(1);
        let mut unit = self.units.len().checked_sub(1);
        for function in &self.functions {
            if module.replace(function.module) != module {
                let next = &self.modules[function.module];
                write_record(Record::Module(Cow::Borrowed(next)))?;
                unit = None;
            }
            if unit.replace(function.unit) != unit {
                write_record(Record::Unit(Cow::Borrowed(&self.units[function.unit])))?;
            }
            write_record(Record::Function(Cow::Borrowed(function)))?;
        }
        for (unit_index, uninstrumented) in &self.uninstrumented {
            if unit.replace(*unit_index) != unit {
                write_record(Record::Unit(Cow::Borrowed(&self.units[*unit_index])))?;
            }
            write_record(Record::Uninstrumented(Cow::Borrowed(uninstrumented)))?;
        }
        write_record(Record::Stacks(Stacks { libraries: self.stacks.symbolize_libraries(), ..self.stacks.clone() }))?;
        write_record(Record::End {
            pid: self.processes.first().map_or(0, |process| process.pid),
            partial: self.processes.iter().any(|process| process.partial),
        })
    }
}
