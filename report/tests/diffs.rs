#[allow(dead_code, reason = "the random profiles are for other tests")]
#[path = "../../profile/tests/common/mod.rs"]
mod common;

use common::{create_example, create_samples};
use instrcc_profile::Profile;
use instrcc_profile::diff::Diff;
use instrcc_profile::merge::Merger;
use instrcc_profile::model::code::{Call, traits};
use instrcc_report::{DiffFormat, RowLimit, write_bodies, write_diff};

fn create_vectorized_profile() -> Profile {
    let mut profile = create_example();
    profile.units[0].flags = "-O3".into();
    profile.modules[0].build = "2".into();
    profile.processes[0].cpu_ns.0 = 17_500;
    let function = &mut profile.functions[0];
    function.code.instructions[2].text = "vpmulld %ymm0, %ymm0, %ymm0".into();
    function.code.instructions[2].traits = traits::VECTOR_256;
    function.blocks[2] = Some(250);
    function.loops[1].iterations = Some(250);
    function.samples[0].1 = create_samples(15);
    profile
}

fn repeat_profile(profile: &Profile) -> Profile {
    let mut merger = Merger::default();
    (0..5).for_each(|run| merger.add_profile(profile.clone(), run));
    merger.into_profile()
}

fn render_diff(profiles: [&Profile; 2], limits: &[&str], format: DiffFormat) -> String {
    let thresholds: Vec<_> = limits.iter().map(|limit| limit.parse().unwrap()).collect();
    let mut text = Vec::new();
    write_diff(&Diff::with_thresholds(profiles, &thresholds).unwrap(), format, RowLimit::Default, None, &mut text)
        .unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn explains_changes_in_text() {
    insta::assert_snapshot!(render_diff([&create_example(), &create_vectorized_profile()], &[], DiffFormat::Text));
}

#[test]
fn starts_markdown_with_thresholds() {
    let profiles = [&repeat_profile(&create_vectorized_profile()), &repeat_profile(&create_example())];
    insta::assert_snapshot!(render_diff(profiles, &["instructions=2%", "work:cycles=500%"], DiffFormat::Markdown));
}

#[test]
fn lists_library_calls_and_kernel_time() {
    let mut after = create_example();
    let function = &mut after.functions[0];
    function.code.strings.push("puts".into());
    function.code.calls = vec![Call { instruction: 7, callee: 3 }];
    function.samples[0].1.parts.kernel.0 = 60_000;
    let profiles = [&repeat_profile(&create_example()), &repeat_profile(&after)];
    let [text, markdown, json] = [DiffFormat::Text, DiffFormat::Markdown, DiffFormat::Json]
        .map(|format| render_diff(profiles, &["instructions=2%"], format));
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let fields = [&json["gates"][0]["library_calls"], &json["library_functions"], &json["kernel"]];
    insta::assert_snapshot!(format!("{text}\n{markdown}\n{}", fields.map(ToString::to_string).join("\n")));
}

#[test]
fn writes_every_json_field() {
    let profiles = [&repeat_profile(&create_vectorized_profile()), &repeat_profile(&create_example())];
    let json: serde_json::Value =
        serde_json::from_str(&render_diff(profiles, &["instructions=2%"], DiffFormat::Json)).unwrap();
    let ratio = ["least", "most"].map(|end| format!("{:.2}", json["ratio"][end].as_f64().unwrap()));
    assert_eq!(ratio, ["2.80", "2.91"]);
    let fields = json.as_object().unwrap().iter().filter(|(name, _)| *name != "ratio");
    insta::assert_snapshot!(fields.map(|(name, value)| format!("{name}: {value}\n")).collect::<String>());
}

#[test]
fn aligns_loop_bodies() {
    let profiles = [&create_example(), &create_vectorized_profile()];
    let (diff, mut text) = (Diff::new(profiles), Vec::new());
    write_bodies(&diff, diff.find_loop("demo.c:3").unwrap(), profiles, DiffFormat::Text, None, &mut text).unwrap();
    insta::assert_snapshot!(String::from_utf8(text).unwrap());
}

#[test]
fn escapes_names_in_markdown() {
    let mut after = create_vectorized_profile();
    after.processes[0].command[1] = "@all <b>|[x](y)\n# z".into();
    let text = render_diff([&create_example(), &after], &[], DiffFormat::Markdown);
    assert!(text.contains(r"@&#8203;all \<b>\|\[x\](y)\\n\# z"), "{text}");
}
