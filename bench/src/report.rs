//! The output of `instrcc report --format json`, as an external consumer parses it. Field names are the JSON keys.

use crate::process::run_checked;
use crate::workspace;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

/// `None` if the report withholds the count as inexact.
pub type Count = Option<u64>;

/// The tables and fields that the checks use.
#[derive(Debug, Deserialize)]
pub struct Report {
    pub exact: bool,
    #[serde(rename = "doubts")]
    pub inexact_reasons: Vec<String>,
    pub profiled_cycles: Option<f64>,
    pub processes: Vec<Process>,
    #[serde(rename = "untouched")]
    pub uninstrumented: Vec<UninstrumentedCode>,
    pub functions: Vec<Function>,
    pub labels: Vec<Label>,
    pub loops: Vec<Loop>,
    pub lines: Vec<Line>,
    pub instructions: Vec<Instruction>,
}

#[derive(Debug, Deserialize)]
pub struct Process {
    /// 0 if the process measured no time.
    pub core_hz: u64,
}

/// A function or file that has no probes.
#[derive(Debug, Deserialize)]
pub struct UninstrumentedCode {
    pub symbol: String,
    pub reason: String,
}

#[derive(Debug, Deserialize)]
pub struct Function {
    pub name: String,
    pub symbol: String,
    pub exact: bool,
    pub calls: Count,
    pub cycles: Option<f64>,
    pub error: Option<f64>,
    pub total_cycles: Option<f64>,
    pub total_error: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct Label {
    pub symbol: String,
    pub label: String,
    pub count: Count,
    pub cycles: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct Loop {
    pub symbol: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// 1 for an outermost loop.
    pub depth: usize,
    pub exact: bool,
    pub entries: Count,
    pub iterations: Count,
    pub total_cycles: Option<f64>,
    pub total_error: Option<f64>,
    pub cycles_per_iteration: Option<f64>,
    pub observed_entries: Option<u64>,
    /// Each bin is the number of entries, followed by the sum, minimum and maximum of their trip counts.
    pub trips_histogram: Option<Vec<[u64; 4]>>,
}

#[derive(Debug, Deserialize)]
pub struct Line {
    pub file: String,
    pub line: u32,
    pub count: Count,
}

#[derive(Debug, Deserialize)]
pub struct Instruction {
    pub symbol: String,
    /// The source file of the translation unit.
    pub source: String,
    pub ordinal: usize,
    pub text: String,
    pub count: Count,
}

impl UninstrumentedCode {
    /// Whether this is a thunk that 32-bit code calls to read the program counter. Those are never instrumented.
    pub fn is_pc_thunk(&self) -> bool {
        self.symbol.starts_with("__x86.get_pc_thunk.")
    }
}

impl Report {
    /// Runs `instrcc report` on the file `profile`.
    pub fn from_profile(profile: &Path) -> Result<Self> {
        let mut command = Command::new(workspace::get_instrcc_path()?);
        command.arg("report").arg(profile);
        let json = run_checked(command.args(["--format=json", "--by=instruction"]))?;
        serde_json::from_str(&json).with_context(|| format!("cannot parse the JSON report of {}", profile.display()))
    }

    /// Adds the rows of another process.
    pub fn append(&mut self, other: Self) {
        self.exact &= other.exact;
        self.inexact_reasons.extend(other.inexact_reasons);
        self.uninstrumented.extend(other.uninstrumented);
        self.functions.extend(other.functions);
        self.labels.extend(other.labels);
        self.loops.extend(other.loops);
        self.lines.extend(other.lines);
        self.instructions.extend(other.instructions);
    }

    /// Sums the calls of all functions named `symbol`. A function without a row has 0 calls.
    pub fn sum_calls(&self, symbol: &str) -> Count {
        let rows = self.functions.iter().filter(|row| row.symbol == symbol);
        rows.map(|row| row.calls).sum()
    }

    pub fn get_loops<'a>(&'a self, symbol: &'a str) -> impl Iterator<Item = &'a Loop> {
        self.loops.iter().filter(move |row| row.symbol == symbol)
    }

    /// Sums the iterations of all loops in the function `symbol`.
    pub fn sum_iterations(&self, symbol: &str) -> Count {
        self.get_loops(symbol).map(|row| row.iterations).sum()
    }

    /// Fails unless all code was instrumented and all counts are exact.
    pub fn ensure_complete(&self) -> Result<()> {
        ensure!(self.exact, "the profile is not exact: {:?}", self.inexact_reasons);
        ensure!(
            self.uninstrumented.iter().all(UninstrumentedCode::is_pc_thunk),
            "expected no uninstrumented code, found {:?}",
            self.uninstrumented
        );
        Ok(())
    }

    /// For each loop whose entries were all observed, the trip histogram must sum to its entries and iterations.
    fn check_trip_histograms(&self) -> Result<()> {
        for row in self.loops.iter().filter(|row| row.observed_entries == row.entries) {
            let Some(bins) = &row.trips_histogram else { continue };
            let sums = [0, 1].map(|field| Some(bins.iter().map(|bin| bin[field]).sum()));
            ensure!(
                sums == [row.entries, row.iterations],
                "the trip histogram sums to {sums:?}, expected the entries and iterations of {row:?}"
            );
        }
        Ok(())
    }

    /// Fails unless all call, label, loop and instruction counts equal those of `reference`.
    pub fn ensure_same_counts_as(&self, reference: &Self) -> Result<()> {
        let (actual, expected) = (self.collect_counts(), reference.collect_counts());
        let rows: BTreeSet<_> = actual.keys().chain(expected.keys()).collect();
        let differences: Vec<_> = rows
            .into_iter()
            .map(|row| (row, actual.get(row), expected.get(row)))
            .filter(|(_, actual, expected)| actual != expected)
            .map(|(row, actual, expected)| format!("{row}: {actual:?}, expected {expected:?}"))
            .collect();
        ensure_no_differences(&differences)?;
        self.check_trip_histograms()
    }

    /// Returns every count, keyed by a description of its row. Several rows can have the same description.
    fn collect_counts(&self) -> BTreeMap<String, Vec<Count>> {
        let mut counts = BTreeMap::<_, Vec<_>>::new();
        let mut add_count = |row: String, count| counts.entry(row).or_default().push(count);
        for row in &self.functions {
            add_count(format!("{} calls", row.symbol), row.calls);
        }
        for row in &self.labels {
            add_count(format!("{} label {}", row.symbol, row.label), row.count);
        }
        for row in &self.loops {
            let name = format!("{} loop at line {}", row.symbol, row.line.unwrap_or(0));
            add_count(format!("{name} entries"), row.entries);
            add_count(format!("{name} iterations"), row.iterations);
        }
        for row in &self.instructions {
            let name = format!("{} #{} `{}`", row.symbol, row.ordinal, row.text);
            add_count(name, row.count);
        }
        // Rows are sorted by time, so their order varies between runs.
        counts.values_mut().for_each(|row_counts| row_counts.sort_unstable());
        counts
    }
}

/// Fails with the first few of `differences`, if there are any.
pub fn ensure_no_differences(differences: &[String]) -> Result<()> {
    const MAX_PRINTED: usize = 12;
    ensure!(
        differences.is_empty(),
        "{} differences\n  {}",
        differences.len(),
        differences[..differences.len().min(MAX_PRINTED)].join("\n  ")
    );
    Ok(())
}
