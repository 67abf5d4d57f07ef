//! How `instrcc run` and the runtime find each other's files in the run directory.

/// The name of a process's profile, as a pattern for `INSTRCC_OUT`. `%u` expands to a number that tells processes with
/// one id apart. It also tells the runtime that it is under `instrcc run`.
pub const PROFILE_PATTERN: &str = "%p.%u";
/// Appended to a profile's name, for the file that exists until the profile is complete.
pub const MARKER_SUFFIX: &str = ".running";
/// Every process that may still write a profile holds a shared lock on this file.
pub const RUN_LOCK_NAME: &str = ".instrcc-run";
/// `instrcc run` has the run directory open as this descriptor, for descendants without `INSTRCC_OUT`.
pub const RUN_DIRECTORY_DESCRIPTOR: i32 = 213;
