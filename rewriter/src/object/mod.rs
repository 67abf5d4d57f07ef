//! The interface to an object file format, for what the `object` crate does not abstract.

pub mod elf;

/// The role of a section in the analysis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SectionKind {
    #[default]
    Code,
    Data,
    /// Tables for debuggers, tracers and unwinders. The addresses in them are not branch targets.
    Debug,
    /// The tables that map call sites to landing pads.
    Exceptions,
}

/// The section conventions and symbol attributes of one object file format.
pub trait ObjectFormat {
    /// `is_executable` is true if a directive has given the section `name` the executable flag.
    fn classify_section(&self, name: &str, is_executable: bool) -> SectionKind;

    /// Returns the line that switches to the section `name`, which the linker omits from its output.
    fn format_excluded_section(&self, name: &str) -> String;

    /// Returns the directives to append to `text`, which defines the program's entry point, so that linking the
    /// runtime does not change the attributes of the process.
    fn format_program_attributes(&self, text: &str) -> String;

    /// Whether the dynamic loader calls `symbol` to select a function, possibly before threads are initialized.
    fn is_resolver(&self, symbol: &object::Symbol) -> bool;

    /// Whether `section` belongs to a COMDAT group.
    fn is_in_group(&self, section: &object::Section) -> bool;
}
