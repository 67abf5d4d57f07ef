#[path = "../common/mod.rs"]
mod common;
mod diff;
mod estimates;
mod files;
mod hot_path;
mod instruction_kinds;
mod matching;
mod merge;
mod moved_code;
mod names;
mod rows;
mod stacks;
mod verdicts;
