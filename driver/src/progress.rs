//! Progress on standard error, if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar that clears itself when it is dropped. A single step gets none.
pub fn create_bar(activity: &'static str, step_count: u64) -> ProgressBar {
    if step_count < 2 {
        return ProgressBar::hidden();
    }
    let style =
        ProgressStyle::with_template("{prefix} {pos}/{len} {bar:30} {eta} left").expect("the template is valid");
    ProgressBar::new(step_count).with_style(style).with_prefix(activity).with_finish(ProgressFinish::AndClear)
}
