//! Exports to the formats of other viewers. All use the same weighted samples, and so have the same totals.

mod callgrind;
mod folded;
mod pprof;

pub use callgrind::{write_callgrind, write_listing};
pub use folded::write_folded_stacks;
pub use pprof::write_pprof;
