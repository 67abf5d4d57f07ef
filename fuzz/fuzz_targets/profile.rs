//! Whatever reads as a profile can be shown in every view, compared and merged.
#![no_main]

use instrcc_profile::Profile;
use instrcc_profile::diff::Diff;
use instrcc_report::{DiffFormat, Format, GroupBy, ReportOptions, RowLimit, write_diff, write_report};
use std::io::sink;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(profile) = Profile::from_bytes(bytes) else { return };
    let mut doubled = profile.clone();
    doubled.merge_profile(profile.clone());
    for format in [Format::Text, Format::Json, Format::Csv] {
        for group_by in [
            None,
            Some(GroupBy::Loop),
            Some(GroupBy::Label),
            Some(GroupBy::Line),
            Some(GroupBy::Function),
            Some(GroupBy::Instruction),
        ] {
            write_report(&profile, ReportOptions { group_by, format, ..ReportOptions::default() }, &mut sink())
                .unwrap();
        }
        write_report(&doubled, ReportOptions { show_threads: true, format, ..ReportOptions::default() }, &mut sink())
            .unwrap();
    }
    let diff = Diff::new([&profile, &doubled]);
    for format in [DiffFormat::Text, DiffFormat::Markdown, DiffFormat::Json] {
        write_diff(&diff, format, RowLimit::All, None, &mut sink()).unwrap();
    }
});
