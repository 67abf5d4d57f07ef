//! Profiles that a released version wrote keep every field. The reader ignores unknown keys and defaults missing ones,
//! so a renamed field would otherwise lose data without an error.

use crate::get_tests_directory;
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, bail, ensure};
use instrcc_profile::{DATA_LINE, Profile};
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;

scenarios![keeps_format_1_records_in_round_trip, keeps_every_field_of_format_1_reports];

const PROFILE_NAMES: [&str; 5] = ["threads", "labels", "repeats", "ranks", "events"];

fn get_fixture_path(name: &str, extension: &str) -> PathBuf {
    get_tests_directory().join(format!("profiles/format1/{name}.{extension}"))
}

/// Fails unless `actual` has every value of `expected`. An object may have additional keys.
fn ensure_contains(actual: &Value, expected: &Value, path: &str) -> Result<()> {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected.iter().try_for_each(|(key, expected)| {
            let path = format!("{path}.{key}");
            ensure_contains(actual.get(key).with_context(|| format!("{path} is missing"))?, expected, &path)
        }),
        (Value::Array(actual), Value::Array(expected)) => {
            ensure!(actual.len() == expected.len(), "{path} has {} items, expected {}", actual.len(), expected.len());
            let mut pairs = actual.iter().zip(expected).enumerate();
            pairs.try_for_each(|(index, (actual, expected))| {
                ensure_contains(actual, expected, &format!("{path}[{index}]"))
            })
        }
        // The runtime writes a whole floating-point number without a fraction.
        (Value::Number(actual), Value::Number(expected)) if actual.as_f64() == expected.as_f64() => Ok(()),
        _ if actual == expected => Ok(()),
        _ => bail!("{path} is {actual}, expected {expected}"),
    }
}

fn parse_records(profile_text: &str) -> Result<Vec<Value>> {
    let lines = profile_text.lines().skip_while(|line| *line != DATA_LINE).skip(1);
    Ok(lines.map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// Removes what the reader normalizes in the runtime's records. It decompresses `code`, whose contents the report test
/// compares, and it sorts and joins the bins of each histogram, which leaves their totals and extremes.
fn normalize_function(record: &Value) -> Value {
    let mut record = record.clone();
    let Some(Value::Object(function)) = record.get_mut("function") else { return record };
    function.remove("code");
    for histograms in function.get_mut("histograms").and_then(Value::as_array_mut).into_iter().flatten() {
        for index in [2, 3] {
            let bins = histograms[index].as_array().cloned().unwrap_or_default();
            let get_column = |column: usize| bins.iter().filter_map(move |bin| bin[column].as_u64());
            histograms[index] = json!([
                get_column(0).sum::<u64>(),
                get_column(1).sum::<u64>(),
                get_column(2).min(),
                get_column(3).max()
            ]);
        }
    }
    record
}

fn keeps_format_1_records_in_round_trip(_: &Sandbox) -> Result<()> {
    for name in PROFILE_NAMES {
        let path = get_fixture_path(name, "out");
        let mut written = Vec::new();
        Profile::read(&path)?.write_records(&mut written)?;
        let written = parse_records(&String::from_utf8(written)?)?;
        let saved = parse_records(&fs::read_to_string(&path)?)?;
        ensure!(saved.len() >= 8, "{name} has only {} records", saved.len());
        for record in saved {
            let is_from_runtime = record["function"]["code"].is_string();
            let normalize = |record: &Value| if is_from_runtime { normalize_function(record) } else { record.clone() };
            let is_kept =
                written.iter().any(|actual| ensure_contains(&normalize(actual), &normalize(&record), name).is_ok());
            ensure!(is_kept, "{name}: no written record contains {record}");
        }
    }
    Ok(())
}

/// Under `--time=labels`, the saved report's errors lack the margin for rounding to clock steps that its profile's own
/// table has. This adds to each error the margin that `actual` has, after checking it against the largest possible one.
/// The profile crate's estimator tests check the exact values.
fn add_rounding_margins(expected: &mut Value, actual: &Value) -> Result<()> {
    // 1.96 * sqrt(executions) * 1.197 / 2 for all 57,500 or so block executions of the run.
    const MAX_MARGIN: u64 = 282;
    for table in ["functions", "labels", "loops", "families", "lines", "instructions"] {
        for (index, row) in expected[table].as_array_mut().into_iter().flatten().enumerate() {
            for key in ["error", "total_error"] {
                let (Some(saved), Some(current)) = (row[key].as_u64(), actual[table][index][key].as_u64()) else {
                    continue;
                };
                ensure!(
                    (saved..=saved + MAX_MARGIN).contains(&current),
                    "{table}[{index}].{key} is {current}, and was {saved}"
                );
                row[key] = current.into();
            }
        }
    }
    Ok(())
}

fn keeps_every_field_of_format_1_reports(sandbox: &Sandbox) -> Result<()> {
    for name in PROFILE_NAMES {
        fs::copy(get_fixture_path(name, "out"), sandbox.get_path("prof.out"))?;
        let mut expected = serde_json::from_slice(&fs::read(get_fixture_path(name, "report.json"))?)?;
        let actual = sandbox.run_json("report --by instruction --threads --callers")?;
        if name == "labels" {
            add_rounding_margins(&mut expected, &actual)?;
        }
        ensure_contains(&actual, &expected, name)?;
    }
    Ok(())
}
