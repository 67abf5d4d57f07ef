//! Files and static functions that share a name, and one file under several spellings.

#[path = "../../profile/tests/common/mod.rs"]
#[allow(dead_code, reason = "these tests use no random profiles")]
mod common;

use common::{create_example, create_samples, serialize_profile};
use instrcc_profile::Profile;
use instrcc_profile::diff::Diff;
use instrcc_profile::model::stacks::{Frame, SampledEvent, Site, TIME};
use instrcc_profile::query::{Analysis, Target};
use instrcc_profile::source::compute_file_digest;
use instrcc_report::{DiffFormat, GroupBy, ReportOptions, RowLimit, write_diff, write_report};

/// One copy of the example function for each `[directory, header]`, in a unit `read.c`. Line 20 is in the header.
fn create_profile(units: &[[&str; 2]]) -> Profile {
    let mut profile = create_example();
    let (unit_template, function_template) = (profile.units.remove(0), profile.functions.remove(0));
    profile.stacks.events.push(SampledEvent { name: TIME.into(), ..SampledEvent::default() });
    for (&[directory, header], index) in units.iter().zip(0..) {
        let (mut unit, mut function) = (unit_template.clone(), function_template.clone());
        (unit.directory, unit.source) = (directory.into(), "read.c".into());
        unit.digests.insert("read.c".into(), index);
        function.unit = index as usize;
        function.code.strings[0] = "read.c".into();
        function.code.strings.push(header.into());
        function.code.debug_locations[6].file = 3;
        profile.units.push(unit);
        profile.functions.push(function);
        profile.stacks.frames.push(Frame { caller: None, site: Site::Code(index, 3) });
        profile.stacks.events[0].samples.push((index, create_samples(100)));
    }
    // Reading a file adds up duplicate functions, which these are not.
    Profile::from_bytes(serialize_profile(&profile).as_bytes()).unwrap()
}

fn get_line_counts(profile: &Profile, line: u32) -> Vec<(String, u64)> {
    let analysis = Analysis::new(profile);
    let rows = analysis.get_line_rows().into_iter().filter(|row| row.location.line == line);
    let mut counts: Vec<_> =
        rows.map(|row| (row.location.resolved_file.display_name.clone(), row.count.unwrap())).collect();
    counts.sort();
    counts
}

#[test]
fn joins_spellings_of_one_header() {
    let profile = create_profile(&[["/p/x", "../inc/h.h"], ["/p/y", "/p/inc/h.h"], ["/p", "./inc//h.h"]]);
    assert_eq!(get_line_counts(&profile, 20), [("h.h".into(), 3_000)]);
    let analysis = Analysis::new(&profile);
    let loops = analysis.get_loop_rows();
    let target = analysis.resolve_target("h.h:20", &loops).unwrap();
    assert!(matches!(target, Target::Source { line: Some(20), .. }));
    assert_eq!(analysis.get_excerpts(&target, &loops).len(), 3);
}

#[test]
fn names_each_file_by_its_shortest_unique_suffix() {
    let profile = create_profile(&[["/p/a/src", "h.h"], ["/p/b/src", "h.h"], ["/p/y", "h.h"]]);
    let expected = ["a/src/read.c", "b/src/read.c", "y/read.c"].map(|name| (name.to_owned(), 1_000));
    assert_eq!(get_line_counts(&profile, 3), expected);
}

#[test]
fn distinguishes_static_functions_in_text_reports() {
    let profile = create_profile(&[["/p/x", "/p/h.h"], ["/p/y", "/p/h.h"]]);
    let assert_both_shown = |text: Vec<u8>, pattern: &str| {
        let text = String::from_utf8(text).unwrap();
        for expected in ["x/read.c", "y/read.c"].map(|file| pattern.replace("FILE", file)) {
            assert!(text.contains(&expected), "expected {expected} in {text}");
        }
    };
    for (group_by, show_callers, pattern) in [
        (Some(GroupBy::Function), false, " FILE:1"),
        (Some(GroupBy::Line), false, " FILE:3"),
        (Some(GroupBy::Loop), false, " FILE:3 work"),
        (None, true, " work in FILE"),
    ] {
        let mut text = Vec::new();
        write_report(&profile, ReportOptions { group_by, show_callers, ..ReportOptions::default() }, &mut text)
            .unwrap();
        assert_both_shown(text, pattern);
    }
    let mut text = Vec::new();
    write_diff(&Diff::new([&profile, &profile]), DiffFormat::Text, RowLimit::All, None, &mut text).unwrap();
    assert_both_shown(text, " work in FILE");
}

#[test]
fn separates_files_that_a_prefix_map_gives_one_name() {
    let root = tempfile::tempdir().unwrap();
    let mut profile = create_profile(&[["x", "h.h"], ["y", "h.h"], ["z", "h.h"]]);
    profile.modules[0].path = root.path().join("demo").to_str().unwrap().into();
    // The file of the third unit no longer exists.
    for unit in &mut profile.units[..2] {
        let path = root.path().join(&unit.directory).join("read.c");
        std::fs::create_dir(path.parent().unwrap()).unwrap();
        std::fs::write(&path, format!("\n\nfor_in_{}();\n", unit.directory)).unwrap();
        unit.digests.insert("read.c".into(), compute_file_digest(&path).unwrap());
    }
    profile.units.iter_mut().for_each(|unit| unit.directory = ".".into());

    let expected = ["read.c#00000002", "x/read.c", "y/read.c"].map(|name| (name.to_owned(), 1_000));
    assert_eq!(get_line_counts(&profile, 3), expected);
    let mut text = Vec::new();
    write_report(&profile, ReportOptions { group_by: Some(GroupBy::Line), ..ReportOptions::default() }, &mut text)
        .unwrap();
    let text = String::from_utf8(text).unwrap();
    for (location, source) in [("x/read.c:3", "for_in_x();"), ("y/read.c:3", "for_in_y();")] {
        assert!(text.lines().any(|line| line.contains(location) && line.ends_with(source)), "{text}");
    }
}
