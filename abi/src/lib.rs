//! The binary interface between instrumented code and the runtime. Each layout is defined once, here. The
//! planner writes it through these types, and the runtime reads it through [`generate_c_header`].
//!
//! | Module | Defines |
//! |---|---|
//! | [`records`] | sections, index entries, function records and loop timers |
//! | [`hooks`] | the runtime's entry points |
//! | [`layout`] | fixed-size structs, as C declarations and as assembler directives |
//! | [`encoding`] | variable-length items, as a Rust encoder and a C decoder |
//! | [`gathering`] | the files of `instrcc run` |

pub mod encoding;
pub mod gathering;
mod header;
pub mod hooks;
pub mod layout;
pub mod records;

pub use header::generate_c_header;

/// The highest value of `INSTRCC_RATE`, in samples a second. In a virtual machine, samples then take a third of the time.
pub const MAX_SAMPLE_RATE: u32 = 10_000;
