//! Flow graphs, loops and counter placement, independent of the target.
//!
//! [`graph`] → [`loops`] → [`block_frequency`] → [`counters`] → [`expressions`] → [`trip_counts`]

pub mod block_frequency;
pub mod counters;
pub mod expressions;
pub mod graph;
pub mod loops;
pub mod trip_counts;

#[cfg(test)]
mod random_walks;
#[cfg(test)]
mod runtime_evaluator;
