//! A fat object is a plain object with additional sections, from which the linker wrapper makes its instrumented form.
//! The sections are marked `SHF_EXCLUDE`, so any other linker ignores them.

use anyhow::{Context, Result};
use object::{Object, ObjectSection};
use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;
use std::os::fd::AsRawFd;

#[derive(Clone, Copy)]
pub enum Section {
    /// A `codegen::UnitHeader`, as JSON.
    Header,
    /// The two parts of an `assembly::SplitAssembly`.
    Code,
    Metadata,
    /// For `--level=ir`.
    Bitcode,
    /// The complete instrumented object, for code that a build script compiled.
    InstrumentedObject,
}

impl Section {
    fn get_name(self) -> &'static str {
        match self {
            Section::Header => ".instrcc.fat.header",
            Section::Code => ".instrcc.fat.code",
            Section::Metadata => ".instrcc.fat.metadata",
            Section::Bitcode => ".instrcc.fat.bitcode",
            Section::InstrumentedObject => ".instrcc.fat.object",
        }
    }

    /// Returns `None` if `object` is not an object file or lacks the section.
    pub fn read(self, object: &[u8]) -> Option<&[u8]> {
        object::File::parse(object).ok()?.section_by_name(self.get_name())?.data().ok()
    }
}

/// Assembler directives that add sections. They include a temporary file, which lives as long as this value.
pub struct Embedding {
    pub directives: String,
    _contents: File,
}

impl Embedding {
    pub fn new(sections: &[(Section, &[u8])]) -> Result<Self> {
        // A file without a name is not left behind when the build is interrupted.
        let mut contents = tempfile::tempfile().context("cannot create a temporary file")?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), contents.as_raw_fd());
        let (mut directives, mut offset) = (String::new(), 0);
        for (section, bytes) in sections.iter().filter(|(_, bytes)| !bytes.is_empty()) {
            contents.write_all(bytes).context("cannot write a temporary file")?;
            writeln!(directives, "\t.pushsection\t{},\"e\",@progbits\n\t.balign\t8", section.get_name())?;
            writeln!(directives, "\t.incbin\t\"{path}\", {offset}, {}\n\t.popsection", bytes.len())?;
            offset += bytes.len();
        }
        Ok(Embedding { directives, _contents: contents })
    }
}
