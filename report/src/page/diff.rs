//! A diff for the page: the JSON of `instrcc diff`, with the descriptions of its text format.

use crate::data;
use crate::text::diff::factors::Factors;
use crate::text::diff::{collect_names, describe_region, get_loop_site, header};
use crate::text::names::FunctionNames;
use instrcc_profile::Profile;
use instrcc_profile::diff::{Diff, Event};
use serde_json::{Value, json};
use std::io;

/// The number of loops, largest change first, whose code is included.
const COMPARED_LOOPS: usize = 30;

pub fn build_diff_data(profiles: [&Profile; 2]) -> io::Result<Value> {
    let diff = Diff::new(profiles);
    let mut data = capture_json(|output| data::diff::write_diff(&diff, output))?;
    data["facts"] = json!(header::collect_properties(&diff));
    let format_events = |events: &[Event]| Value::from_iter(events.iter().map(Event::to_string));

    let names = collect_names(&diff.loops);
    for (index, row) in diff.loops.iter().enumerate() {
        let row_data = &mut data["loops"][index];
        row_data["key"] = json!(row.get_id());
        row_data["where"] = json!(get_loop_site(row).format_site(&names));
        row_data["news"] = format_events(&row.events);
        row_data["factors"] = json!(Factors::from_loop(row).map(encode_factors));
        for (name, side) in ["before", "after"].into_iter().zip(&row.sides) {
            for (index, region) in side.iter().flat_map(|side| &side.parts).enumerate() {
                row_data["parts"][name][index]["name"] = json!(describe_region(region));
            }
        }
        if index < COMPARED_LOOPS {
            let bodies = diff.align_bodies(row, profiles);
            row_data["bodies"] =
                capture_json(|output| data::diff::write_bodies(&diff, row, &bodies, output))?["bodies"].take();
        }
    }
    let names = FunctionNames::new(diff.functions.iter().map(|row| row.symbol.as_str()));
    for (index, row) in diff.functions.iter().enumerate() {
        data["functions"][index]["where"] = json!(names.get_name(&row.symbol));
        data["functions"][index]["news"] = format_events(&row.events);
    }
    let names = FunctionNames::new(diff.library_functions.iter().map(|row| row.symbol.as_str()));
    for (index, row) in diff.library_functions.iter().enumerate() {
        data["library_functions"][index]["where"] = json!(names.get_name(&row.symbol));
        data["library_functions"][index]["news"] = json!([]);
    }
    Ok(data)
}

fn encode_factors(Factors { metric, factors, .. }: Factors) -> Value {
    let rows = ["Entries", "Trips", "Cost of an iteration"].into_iter().zip(factors).map(|(name, factor)| {
        let [before, after] = factor.values;
        json!({ "name": name, "before": before, "after": after, "effect": factor.effect as f64 })
    });
    json!({ "metric": metric.as_str(), "rows": Value::from_iter(rows) })
}

fn capture_json(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<Value> {
    let mut text = Vec::new();
    write(&mut text)?;
    Ok(serde_json::from_slice(&text)?)
}
