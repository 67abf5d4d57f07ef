#[path = "../../profile/tests/common/mod.rs"]
mod common;

use clap::ValueEnum;
use common::{create_example, random};
use instrcc_profile::Profile;
use instrcc_profile::diff::Diff;
use instrcc_profile::model::code::{Block, BlockId, DebugLocation, Instruction, Loop, LoopId, TimeMode};
use instrcc_profile::model::{Cycles, LoopCounts, TimestampEstimate};
use instrcc_profile::names::is_unprintable;
use instrcc_profile::query::Analysis;
use instrcc_report::{
    DiffFormat, Format, GroupBy, PageOptions, ReportOptions, RowLimit, export, save_profile, write_diff, write_page,
    write_report,
};
use proptest::prelude::*;
use serde_json::{Value, json};
use std::io;

fn render_report(profile: &Profile, group_by: Option<GroupBy>, format: Format) -> String {
    let mut text = Vec::new();
    write_report(profile, ReportOptions { group_by, format, ..ReportOptions::default() }, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn render_diff(before: &Profile, after: &Profile, format: DiffFormat) -> String {
    let mut text = Vec::new();
    write_diff(&Diff::new([before, after]), format, RowLimit::Top(10), None, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn starts_overview_with_nested_loops() {
    insta::assert_snapshot!(render_report(&create_example(), None, Format::Text));
}

#[test]
fn suggests_label_timing_for_short_run() {
    let mut profile = create_example();
    profile.functions[0].samples.clear();
    let text = render_report(&profile, None, Format::Text);
    assert!(text.contains("too short") && text.contains("--time=labels"));
}

/// The first line of `text` that holds `key`, with single spaces.
fn find_row(text: &str, key: &str) -> String {
    let line = text.lines().find(|line| line.contains(key)).unwrap_or_else(|| panic!("no {key} in {text}"));
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn reports_unsampled_time_in_header() {
    let mut profile = create_example();
    profile.processes[0].unsampled_cycles.0 = 300_000;
    profile.processes[0].cpu_ns.0 *= 4;
    let shares = find_row(&render_report(&profile, None, Format::Text), "libraries");
    assert!(shares.contains("your code 25%") && shares.contains("no sample covers 75%"), "{shares}");
}

#[test]
fn shows_precision_and_clock_of_inclusive_time() {
    let mut profile = create_example();
    profile.functions[0].code.instructions[5].traits = instrcc_profile::model::code::traits::CALL;
    profile.functions[0].timestamp_estimates = vec![TimestampEstimate {
        loop_id: LoopId(0),
        timed_entries: 1,
        cycles: Cycles(90_000),
        variance: 0.0,
        bias: Cycles(40_000),
        parts: Default::default(),
    }];
    let text = render_report(&profile, None, Format::Text);
    assert_eq!(find_row(&text, "L1 "), "L1 19.0 7.9 19.0k *90.0 1 10 10.0 *9,000 samp/stamp demo.c:2 work");
}

#[test]
fn marks_label_too_short_to_time() {
    let mut profile = create_example();
    profile.units[0].time_mode = TimeMode::Labels;
    profile.processes[0].probe_cycles.0 = 80;
    profile.processes[0].probe_error.0 = 3_969;
    profile.functions[0].block_cycles = [0, 9_900, 100, 0, 0, 0].map(Cycles).into();
    let text = render_report(&profile, Some(GroupBy::Label), Format::Text);
    // Of 10,000 cycles: 100 of probe error, and 1.96 * sqrt(10) = 6 of rounding to a 2-cycle clock step.
    // Without fences, each of its 10 executions may overlap with other code for 400 * 127 / 128 cycles.
    assert!(find_row(&text, ".L2 ").starts_with(".L2 10 !99.0 39.7 9,900"), "{text}");
    assert!(find_row(&text, ".L3 ").starts_with(".L3 1,000 !1.0 short 100"), "{text}");
}

#[test]
fn disambiguates_equal_short_names() {
    let create_long_symbol = |letter: &str| format!("_Z1fI60{}Evv", letter.repeat(60));
    for (symbols, names) in [
        (["_Z3sumIiEvv".into(), "_Z3sumIdEvv".into()], ["sum<int>", "sum<double>"]),
        (["_Z1fi".into(), "_Z1fd".into()], ["f(int)", "f(double)"]),
        ([create_long_symbol("a"), create_long_symbol("b")], ["f #1", "f #2"]),
    ] {
        let profile = common::create_profile(Vec::from(symbols.map(|symbol: String| {
            let mut function = create_example().functions.remove(0);
            function.code.strings[1].clone_from(&symbol);
            function.code.symbol = symbol;
            function
        })));
        let tables = [GroupBy::Loop, GroupBy::Function, GroupBy::Label]
            .map(|group_by| render_report(&profile, Some(group_by), Format::Text));
        for text in tables.into_iter().chain([render_diff(&profile, &profile, DiffFormat::Text)]) {
            assert!(names.iter().all(|name| text.contains(name)), "{text}");
        }
    }
}

#[test]
fn gives_clone_and_inlined_original_one_name() {
    let mut profile = create_example();
    let code = &mut profile.functions[0].code;
    code.symbol += ".isra.0";
    code.strings[2].clone_from(&code.symbol);
    code.debug_locations[1].function = 2;
    let text = render_report(&profile, Some(GroupBy::Loop), Format::Text);
    assert!(text.contains("demo.c:2 work\n") && text.contains("demo.c:3 work\n"), "{text}");
}

#[test]
fn names_loop_without_lines_by_label() {
    let mut profile = create_example();
    profile.functions[0].code.loops[1].debug_location = None;
    assert!(render_diff(&profile, &profile, DiffFormat::Text).contains("work at .L3"));
}

#[test]
fn finds_source_file_of_link_time_code() {
    let mut profile = create_example();
    profile.units[0].source = "<artificial>".into();
    assert_eq!(parse_json(&render_report(&profile, None, Format::Json))["functions"][0]["source"], "demo.c");
    profile.functions[0].code.instructions.iter_mut().for_each(|item| item.debug_location = None);
    assert!(find_row(&render_report(&profile, Some(GroupBy::Function), Format::Text), "work").ends_with("work demo"));
}

#[test]
fn shows_source_text_of_line() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("demo.c"), "void work(int) {\n\tfor (;;)  // \x1b\n").unwrap();
    let mut profile = create_example();
    profile.units[0].directory = directory.path().to_str().unwrap().into();
    let text = render_report(&profile, Some(GroupBy::Line), Format::Text);
    assert!(find_row(&text, "demo.c:2 ").ends_with(r"for (;;) // \u{1b}"), "{text}");
    assert!(find_row(&text, "demo.c:20").ends_with("in square"), "{text}");
}

#[test]
fn writes_all_json_rows_with_null_for_unmeasured() {
    let mut profile = create_example();
    profile.units[0].time_mode = TimeMode::Off;
    profile.processes[0].core_hz = 0;
    let json = parse_json(&render_report(&profile, Some(GroupBy::Line), Format::Json));
    for (path, value) in [
        ("/cycles", Value::Null),
        ("/functions/0/name", json!("work(int)")),
        ("/functions/0/instructions", json!(3_033)),
        ("/labels/0/label", json!(".L3")),
        ("/labels/0/clock", Value::Null),
        ("/loops/1/id", json!("L1.1")),
        ("/loops/1/parent", json!("L1")),
        ("/loops/1/trips", json!(100.0)),
        ("/lines/0/total_cycles", Value::Null),
    ] {
        assert_eq!(json.pointer(path), Some(&value), "{path}");
    }
    assert_eq!(json.get("instructions"), None);
    let json = parse_json(&render_report(&profile, Some(GroupBy::Instruction), Format::Json));
    assert_eq!(json["instructions"][0]["ordinal"], 2);
}

#[test]
fn escapes_formulas_in_csv() {
    let mut profile = create_example();
    profile.functions[0].code.symbol = "=SUM(1,2)".into();
    let text = render_report(&profile, Some(GroupBy::Function), Format::Csv);
    assert!(text.lines().nth(1).unwrap().starts_with("\"'=SUM(1,2)\","));
}

#[test]
fn reports_broken_pipe_in_every_format() {
    for &format in Format::value_variants() {
        let (_, mut pipe) = io::pipe().unwrap();
        let error = write_report(&create_example(), ReportOptions { format, ..ReportOptions::default() }, &mut pipe)
            .unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::BrokenPipe);
    }
}

#[test]
fn saves_report_and_records() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("prof.out");
    save_profile(&create_example(), &path).unwrap();
    assert_eq!(Profile::read(&path).unwrap(), create_example());
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(text.contains("\nLOOPS") && text.contains("\nLABELS"));
    assert!(save_profile(&create_example(), directory.path()).is_err());
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}

/// Anything quadratic or recursive would hang or overflow here.
#[test]
fn handles_very_deep_loops_and_inlining() {
    const DEPTH: u32 = 30_000;
    let mut profile = create_example();
    let function = &mut profile.functions[0];
    let code = &mut function.code;
    let iter_levels = || (0..DEPTH).map(|i| (i, i.checked_sub(1)));
    code.debug_locations =
        iter_levels().map(|(line, caller)| DebugLocation { file: 0, line, function: 1, caller }).collect();
    code.instructions = iter_levels()
        .map(|(i, _)| Instruction { text: "nop".into(), debug_location: Some(i), ..Instruction::default() })
        .collect();
    code.blocks = iter_levels()
        .map(|(first, _)| Block { label: String::new(), first_instruction: first, innermost_loop: Some(LoopId(first)) })
        .collect();
    code.loops = iter_levels()
        .map(|(header, parent)| Loop {
            parent: parent.map(LoopId),
            header: BlockId(header),
            debug_location: Some(header),
            is_irreducible: false,
        })
        .collect();
    function.blocks = vec![Some(1); DEPTH as usize];
    function.loops = vec![LoopCounts::default(); DEPTH as usize];
    assert!(render_report(&profile, None, Format::Csv).contains("\nL1.1.1.1.1.1.1.1-29992,"));
    assert!(render_report(&profile, None, Format::Text).contains("more lines"));
    assert!(!render_diff(&profile, &profile, DiffFormat::Text).contains("(new)"));
}

proptest! {
    #![proptest_config(random::get_config())]

    #[test]
    fn exports_any_valid_file(file in random::generate_mutated_file()) {
        if let Ok(profile) = Profile::from_bytes(file.as_bytes()) {
            let (analysis, mut text, mut compressed) = (Analysis::new(&profile), Vec::new(), Vec::new());
            export::write_callgrind(&analysis, None, &mut text).unwrap();
            export::write_listing(&analysis, &mut text).unwrap();
            for metric in analysis.get_metrics() {
                export::write_folded_stacks(&analysis, metric, &mut text).unwrap();
            }
            export::write_pprof(&analysis, &mut compressed).unwrap();
            write_page(&profile, &PageOptions { baseline: Some(&create_example()), ..PageOptions::default() }, &mut text).unwrap();
            prop_assert!(!String::from_utf8(text).unwrap().contains(|c| c != '\n' && is_unprintable(c)));
        }
    }

    #[test]
    fn reports_any_valid_file_printably(file in random::generate_mutated_file()) {
        if let Ok(profile) = Profile::from_bytes(file.as_bytes()) {
            let mut output = Vec::new();
            for &format in Format::value_variants() {
                for &group_by in GroupBy::value_variants() {
                    let options = ReportOptions { group_by: Some(group_by), format, show_threads: group_by == GroupBy::Loop, show_ranks: group_by == GroupBy::Line, show_callers: group_by == GroupBy::Function, show_trips: group_by == GroupBy::Label, sort: instrcc_report::SortKey::Total, limit: RowLimit::All, ..ReportOptions::default() };
                    write_report(&profile, options, &mut output).unwrap();
                }
            }
            for &format in DiffFormat::value_variants() {
                write_diff(&Diff::new([&create_example(), &profile]), format, RowLimit::Top(1), None, &mut output).unwrap();
            }
            let text = String::from_utf8(output).unwrap();
            prop_assert!(!text.contains(|c| c != '\n' && is_unprintable(c)));
        }
    }
}
