//! The phases that instrumenting assembly and instrumenting LLVM IR have in common.
//!
//! | Module | Provides |
//! |---|---|
//! | [`options`] | the instrumentation options, and the functions that they exclude |
//! | [`flow`] | loop analysis, counter placement, and the expressions that derive all other counts |
//! | [`plan`] | the probes of each block and edge of a function, and the interface to a back end |
//! | [`metadata`] | a function's static metadata for the profile |
//! | [`source_paths`] | the recorded names of source files |
//! | [`labels`] | the labels that probes and records share |
//! | [`address_map`] | the map from instrumented code to original instructions |
//! | [`record`] | the records for the runtime, as assembler directives |
//! | [`uninstrumented`] | the records of code that instrcc does not compile |
//! | [`processor`] | the supported targets |
//! | [`job`] | the driver's request to `instrcc-llvm` |

pub mod address_map;
mod cpp_scopes;
pub mod flow;
pub mod job;
pub mod labels;
pub mod metadata;
pub mod options;
pub mod plan;
mod probe_costs;
pub mod processor;
pub mod record;
pub mod source_paths;
pub mod uninstrumented;

pub use instrcc_abi::hooks::{Hook, MAPPED_SYMBOL, OWNER_SYMBOL, SLOT_BASE_SYMBOL};
pub use instrcc_abi::records::LoopTimer;
