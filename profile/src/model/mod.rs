//! The data of a profile: what the runtime measured, attached to the static [`code`] of each function.

mod accessors;
pub mod code;
mod code_record;
mod counts;
mod ids;
mod measurements;
mod passes;
mod samples;
pub mod stacks;
pub(crate) mod symbols;
mod units;

pub use counts::Count;
pub(crate) use counts::{add_counts, divide_counts, is_executed, sum_counts, sum_saturating};
pub use measurements::*;
pub use passes::Pass;
pub use samples::{Samples, TimeParts};
pub use units::{Cycles, Nanoseconds};
