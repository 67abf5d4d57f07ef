//! Benchmarks and differential tests of instrcc on real programs. The `instrcc-bench` command runs them in full, and
//! the test suite runs short versions.
//!
//! - [`process`], [`workspace`], [`toolchain`] and [`report`] run the tools and parse their output.
//! - [`workload`] defines the programs, and [`cache`] builds them.
//! - [`timing`] measures overhead, [`oracle`] compares counts with callgrind's, and [`csmith`] compares random programs
//!   with their plain builds.

pub mod cache;
pub mod csmith;
pub mod oracle;
pub mod process;
pub mod report;
pub mod timing;
pub mod toolchain;
pub mod workload;
pub mod workspace;
