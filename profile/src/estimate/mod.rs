//! Every estimate and every error bound. The formulas take measurements and know nothing of rows or views.
//!
//! - `summary`: totals of the whole profile, which the other estimates are relative to.
//! - `time`: an estimated time with its 95% error, and the operations that clamp it.
//! - `cost`: self and inclusive time of any code, from samples or `--time=labels`.
//! - `loops`: the choice between samples and timestamps for a loop, and consistency within a nest.
//! - `timed_nests`: what the timestamps of loops say about the samples of their instructions and their function.
//! - `events`: event counts and off-CPU time.
//! - `mean_cost`, `noise` and `change`: the mean cost of a run, and whether two such means differ significantly.

mod change;
mod cost;
mod events;
pub(crate) mod loops;
mod mean_cost;
mod noise;
mod summary;
mod time;
mod timed_nests;

pub use change::{Change, Verdict, compute_delta};
pub(crate) use cost::{Cost, compute_function_costs};
pub use events::EventCount;
pub(crate) use mean_cost::MeanCost;
pub(crate) use noise::NoiseModel;
pub use summary::{MIN_SAMPLE_COUNT, Summary};
pub use time::{Clock, Time};
pub(crate) use timed_nests::{compute_stack_scales, retain_contradicting_timestamps, sum_function_cost};
