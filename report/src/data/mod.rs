//! Machine-readable reports. JSON and CSV share the fields that `fields` defines for each kind of row.

pub mod annotation;
pub mod csv;
pub mod diff;
pub mod fields;
pub mod json;
