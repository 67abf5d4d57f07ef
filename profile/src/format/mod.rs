//! The profile file format: reading, validation and writing.

mod migrate;
mod read;
mod records;
mod validate;

pub use read::{ReadError, ReadErrorKind};
pub use records::{DATA_LINE, FORMAT_VERSION, SIGNATURE};
