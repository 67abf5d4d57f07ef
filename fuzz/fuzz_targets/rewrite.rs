//! Any text that the assembler accepts can be rewritten, in every time mode.
#![no_main]

use instrcc_planner::processor::Processor;
use instrcc_profile::model::code::TimeMode;
use instrcc_rewriter::{LabeledText, Options, Platform, Source, to_text};
use libfuzzer_sys::Corpus;
use std::process::{Command, Stdio};

/// A few bytes of text can request gigabytes of output.
const LIMITS: [&str; 3] = ["--fsize=200000", "--as=300000000", "--cpu=1"];

fn assemble_text(LabeledText { text, needs_local_symbols }: &LabeledText) -> Option<Vec<u8>> {
    let directory = tempfile::tempdir().ok()?;
    std::fs::write(directory.path().join("in.s"), text).ok()?;
    let mut command = Command::new("prlimit");
    command
        .args(LIMITS)
        .args(["as", "in.s"])
        .args(needs_local_symbols.then_some("--keep-locals"))
        .current_dir(&directory);
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().expect("prlimit and as are installed");
    std::fs::read(directory.path().join("a.out")).ok().filter(|_| status.success())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> Corpus {
    let text = to_text(bytes);
    // The input must not read other files.
    if text.to_lowercase().contains(".inc") {
        return Corpus::Reject;
    }
    let platform = Platform::from_processor(Processor::X86_64).expect("the rewriter supports x86-64");
    let source = Source::new(bytes, &text, platform);
    let Some(object) = assemble_text(&source.add_labels()) else { return Corpus::Reject };
    for time_mode in [TimeMode::Auto, TimeMode::Labels, TimeMode::Off] {
        let mut options = Options::default();
        options.unit.time_mode = time_mode;
        let _ = source.instrument_text(&object, &options);
    }
    Corpus::Keep
});
