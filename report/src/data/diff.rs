//! A diff as JSON.

use instrcc_profile::diff::{
    Bodies, Change, Diff, DiffMetric, FunctionChange, LibraryChange, LoopChange, LoopSide, Presence, RegionCost,
    ThresholdResult, Verdict, compute_delta,
};
use instrcc_profile::names::demangle_symbol;
use serde::{Serialize, Serializer};
use serde_json::{Number, Value, json};
use std::io::{self, Write};

/// Serializes one row at a time, because a JSON value of all rows would take more memory than the profiles.
struct Rows<'a, T>(&'a [T], fn(&T) -> Value);

impl<T> Serialize for Rows<'_, T> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_seq(self.0.iter().map(self.1))
    }
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    summary: Value,
    functions: Rows<'a, FunctionChange>,
    loops: Rows<'a, LoopChange>,
}

pub fn write_diff(diff: &Diff, output: &mut dyn Write) -> io::Result<()> {
    let (metric, [before, after]) = diff.get_matched_shares();
    let summary = json!({
        "exact": diff.exact,
        "runs": encode_delta(diff.runs.map(Some)),
        "differences": diff.differences,
        "gates": encode_thresholds(diff),
        "total": encode_costs(&diff.total),
        "kernel": { "cycles": encode_cycles(&diff.kernel) },
        "ratio": diff.ratio.map(|[min, max]| json!({ "least": min, "most": max })),
        "matched": { "of": metric.as_str(), "before": before, "after": after },
        "outside_functions": encode_costs(&diff.outside_functions),
        "library_functions": Value::from_iter(diff.library_functions.iter().map(encode_library_function)),
        "outside_library_functions": { "cycles": encode_cycles(&diff.outside_library_functions) },
        "outside_loops": encode_costs(&diff.outside_loops),
    });
    super::json::write_json(
        &Document { summary, functions: Rows(&diff.functions, encode_function), loops: Rows(&diff.loops, encode_loop) },
        output,
    )
}

pub fn write_bodies(diff: &Diff, row: &LoopChange, bodies: &[Bodies], output: &mut dyn Write) -> io::Result<()> {
    let encode_body = |body: &Bodies| {
        let lines = body
            .lines
            .iter()
            .map(|line| json!({ "before": line.sides[0], "after": line.sides[1], "alike": line.has_same_mnemonic }));
        json!({ "role": body.role.as_str(), "lines": lines.collect::<Value>() })
    };
    let bodies = Value::from_iter(bodies.iter().map(encode_body));
    super::json::write_json(
        &json!({ "gates": encode_thresholds(diff), "loop": encode_loop(row), "bodies": bodies }),
        output,
    )
}

fn encode_number(value: Option<i128>) -> Option<Number> {
    value.and_then(Number::from_i128)
}

fn encode_delta<T: Into<i128> + Copy>(pair: [Option<T>; 2]) -> Value {
    let [before, after] = pair.map(|side| encode_number(side.map(Into::into)));
    json!({ "before": before, "after": after, "change": encode_number(compute_delta(pair)) })
}

fn encode_pair<T: Serialize>([before, after]: [T; 2]) -> Value {
    json!({ "before": before, "after": after })
}

fn encode_cycles(change: &Change) -> Value {
    let mut cycles = encode_delta(change.cycles);
    cycles["error"] = json!(compute_delta(change.cycles).map(|_| change.error));
    cycles["verdict"] = json!(change.verdict.map(Verdict::as_str));
    cycles
}

fn encode_costs(change: &Change) -> Value {
    json!({ "cycles": encode_cycles(change), "instructions": encode_delta(change.instructions) })
}

fn get_status(presence: Presence) -> &'static str {
    match presence {
        Presence::Both => "matched",
        Presence::New => "new",
        Presence::Removed => "gone",
    }
}

fn encode_thresholds(diff: &Diff) -> Value {
    let encode_threshold = |result: &ThresholdResult| {
        let loops = result.loops.iter().map(|&(index, growth)| {
            let mut contributor = encode_site(&diff.loops[index]);
            contributor["growth"] = json!(encode_number(Some(growth)));
            contributor
        });
        let library_calls = result.library_calls.iter().map(|(symbol, calls)| encode_calls(symbol, *calls));
        json!({
            "function": result.threshold.function,
            "measure": result.threshold.metric.as_str(),
            "percent": result.threshold.percent,
            "failed": result.failed,
            "cycles": encode_cycles(&result.change),
            "instructions": encode_delta(result.change.instructions),
            "culprits": loops.collect::<Value>(),
            "library_calls": library_calls.collect::<Value>(),
        })
    };
    diff.thresholds.iter().map(encode_threshold).collect()
}

fn encode_function(row: &FunctionChange) -> Value {
    json!({
        "name": demangle_symbol(&row.symbol),
        "symbol": row.symbol,
        "source": row.source,
        "status": get_status(row.presence),
        "events": row.events,
        "calls": encode_delta(row.calls),
        "cycles": encode_cycles(&row.change),
        "instructions": encode_delta(row.change.instructions),
    })
}

fn encode_calls(symbol: &str, calls: [Option<u64>; 2]) -> Value {
    json!({ "name": demangle_symbol(symbol), "symbol": symbol, "calls": encode_delta(calls) })
}

fn encode_library_function(row: &LibraryChange) -> Value {
    let mut object = encode_calls(&row.symbol, row.calls);
    object["status"] = json!(get_status(row.presence));
    object["cycles"] = encode_cycles(&row.change);
    object
}

fn encode_site(row: &LoopChange) -> Value {
    json!({
        "function": demangle_symbol(&row.symbol),
        "symbol": row.symbol,
        "file": row.location.as_ref().map(|location| &location.file),
        "line": row.location.as_ref().map(|location| location.line),
        "label": row.label,
        "id": encode_pair(row.sides.each_ref().map(|side| side.as_ref()?.id.as_ref())),
    })
}

fn encode_loop(row: &LoopChange) -> Value {
    let sides = row.sides.each_ref().map(Option::as_ref);
    let encode_count = |get: fn(&LoopSide) -> Option<u64>| encode_delta(sides.map(|side| side.map_or(Some(0), get)));
    let encode_factors = |metric| {
        let split = row.split_by_factor(metric)?;
        let [entries, trips, per_iteration] =
            [split.entries, split.trips, split.per_iteration].map(|value| encode_number(Some(value)));
        Some(json!({ "entries": entries, "trips": trips, "per_iteration": per_iteration }))
    };
    let [by_cycles, by_instructions] = [DiffMetric::Cycles, DiffMetric::Instructions].map(encode_factors);
    let mut object = encode_site(row);
    for (name, value) in [
        ("status", json!(get_status(row.presence))),
        ("events", json!(row.events)),
        ("cycles", encode_cycles(&row.change)),
        ("instructions", encode_delta(row.change.instructions)),
        ("entries", encode_count(|side| side.entries)),
        ("iterations", encode_count(|side| side.iterations)),
        ("trips", encode_pair(sides.map(|side| side?.get_mean_trips()))),
        ("cycles_per_iteration", encode_pair(row.get_cost_per_iteration(DiffMetric::Cycles))),
        ("instructions_per_iteration", encode_pair(row.get_cost_per_iteration(DiffMetric::Instructions))),
        ("vector_bits", encode_pair(sides.map(|side| side?.vector_bits))),
        ("split", json!({ "cycles": by_cycles, "instructions": by_instructions })),
        (
            "parts",
            encode_pair(
                sides.map(|side| Value::from_iter(side.iter().flat_map(|side| &side.parts).map(encode_region))),
            ),
        ),
    ] {
        object[name] = value;
    }
    object
}

fn encode_region(part: &RegionCost) -> Value {
    json!({
        "id": part.id,
        "symbol": part.symbol,
        "role": part.role.as_str(),
        "vector_bits": part.vector_bits,
        "entries": part.entries,
        "iterations": part.iterations,
        "instructions": part.instructions,
        "cycles": encode_number(part.cycles),
    })
}
