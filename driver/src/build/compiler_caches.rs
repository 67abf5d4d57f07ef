//! Compiler caches. One that instrcc starts sees the `-B` option, which keeps differently instrumented objects apart.
//! One that starts instrcc sees neither that, nor the `INSTRCC_*` variables, nor the real compiler, and must be told.

use super::toolchain::Toolchain;
use std::ffi::OsString;
use std::os::unix::process::parent_id;
use std::path::Path;
use std::process::Command;

/// Programs that run the compiler named after them.
const LAUNCHERS: [&str; 2] = ["ccache", "sccache"];

/// The index of the compiler in `command_line`, after any cache programs.
pub fn find_compiler_index(command_line: &[OsString]) -> usize {
    let is_launcher = |argument: &OsString| LAUNCHERS.iter().any(|launcher| Path::new(argument).ends_with(launcher));
    command_line.iter().position(|argument| !is_launcher(argument)).unwrap_or(0)
}

/// ccache is the parent only of the runs that it makes for itself. For the user's own `-E`, it becomes the compiler.
pub fn is_ccache_preprocessing(given_arguments: &[OsString]) -> bool {
    given_arguments.iter().any(|argument| argument == "-E")
        && std::fs::read_link(format!("/proc/{}/exe", parent_id())).is_ok_and(|parent| parent.ends_with("ccache"))
}

/// ccache hashes the preprocessor's messages, and does not show them. Its direct mode would later answer without asking
/// instrcc, but is not used for a source that includes a device.
pub fn add_to_hash(preprocessor: &mut Command, toolchain: &Toolchain) {
    crate::process::print_error(format_args!("{}", toolchain.get_directory().display()));
    preprocessor.args(["-include", "/dev/null"]);
}
