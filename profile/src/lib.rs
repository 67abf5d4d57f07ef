//! The model of an instrcc profile, and all analysis of it. Each layer depends only on those above it.
//!
//! | Module | Contents |
//! |---|---|
//! | [`names`] | Demangling and shortening of symbols |
//! | [`model`] | The static description of each function, its measurements, and the [`Profile`] with both |
//! | [`source`] | Source files, and whether they have changed since the build |
//! | `estimate` | Every estimated time and its error; `query` and `diff` export its types |
//! | [`query`] | Rows by function, label, loop, line, instruction and thread |
//! | [`merge`] | Sums of processes, MPI ranks and runs |
//! | [`diff`] | The matched rows of two profiles, and regression thresholds |
//! | `format` | [`Profile::read`], which validates every index, and [`Profile::write_records`] |
//!
//! ```no_run
//! use instrcc_profile::{Profile, query::Analysis};
//!
//! let profile = Profile::read("prof.out")?;
//! for row in Analysis::new(&profile).get_loop_rows() {
//!     println!("{}: {:?} iterations", row.id, row.iterations);
//! }
//! # Ok::<(), instrcc_profile::ReadError>(())
//! ```

pub mod diff;
mod estimate;
mod format;
pub mod merge;
pub mod model;
pub mod names;
pub mod query;
pub mod source;

pub use format::{DATA_LINE, FORMAT_VERSION, ReadError, ReadErrorKind, SIGNATURE};
pub use model::Profile;
