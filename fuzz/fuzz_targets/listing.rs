//! Any bytes can be parsed into statements, and labeling them only adds labels.
#![no_main]

use instrcc_planner::processor::Processor;
use instrcc_rewriter::{Platform, Source, to_text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = to_text(bytes);
    assert_eq!(text.len(), bytes.len());
    let platform = Platform::from_processor(Processor::X86_64).expect("the rewriter supports x86-64");
    let labeled = Source::new(bytes, &text, platform).add_labels();
    let mut rest = labeled.text.iter();
    // Location lists are removed.
    assert!(text.contains(".debug_loc") || bytes.iter().all(|byte| rest.any(|output| output == byte)));
});
