//! Checks a report against the directives of a case.

use super::TestCase;
use super::directive::Directive;
use anyhow::{Context, Result, bail, ensure};
use instrcc_bench::report::{self, Count, Loop, Report};
use instrcc_bench::toolchain::Probes;

/// Exceeds every count of any case. A count that wrapped below zero is far greater.
const MAX_PLAUSIBLE_COUNT: u64 = 1 << 40;

/// The results of running one instrumented build of a case.
pub struct CaseResult<'a> {
    pub case: &'a TestCase,
    pub probes: Probes,
    pub report: &'a Report,
    /// The `name value` lines that the program wrote with `record_value`.
    pub recorded_values: &'a str,
}

impl CaseResult<'_> {
    pub fn check_expectations(&self) -> Result<()> {
        self.check_exactness()?;
        self.check_uninstrumented_code()?;
        let failures: Vec<_> = (self.case.directives.iter())
            .filter_map(|directive| {
                let error = self.check_directive(directive).err()?;
                let Directive { line, key, .. } = directive;
                Some(format!("{}:{line}: {key}: {error:#}", self.case.get_file_name()))
            })
            .collect();
        report::ensure_no_differences(&failures)
    }

    fn check_exactness(&self) -> Result<()> {
        let report = self.report;
        let allowed_symbols: Vec<_> = self.case.get_tokens("may-be-marked").collect();
        for row in report.functions.iter().filter(|row| !row.exact) {
            let inexact_reasons = &report.inexact_reasons;
            let is_allowed = allowed_symbols.contains(&row.symbol.as_str());
            ensure!(is_allowed, "{} is not exact: {inexact_reasons:?}", row.symbol);
            ensure!(!report.exact, "the profile is marked exact, but has an inexact function");
        }
        ensure!(
            report.exact == report.inexact_reasons.is_empty() && (report.exact || !allowed_symbols.is_empty()),
            "`exact` is {}, which conflicts with the directives or with `doubts` {:?}",
            report.exact,
            report.inexact_reasons
        );

        let loops = report.loops.iter();
        let counts = (report.labels.iter().map(|row| (&row.symbol, row.count)))
            .chain(report.functions.iter().map(|row| (&row.symbol, row.calls)))
            .chain(loops.flat_map(|row| [(&row.symbol, row.entries), (&row.symbol, row.iterations)]));
        for (symbol, count) in counts {
            let is_plausible = count.map_or(self.is_inexact(symbol), |count| count < MAX_PLAUSIBLE_COUNT);
            ensure!(is_plausible, "{symbol} has count {count:?}, expected less than {MAX_PLAUSIBLE_COUNT}");
        }
        Ok(())
    }

    fn check_uninstrumented_code(&self) -> Result<()> {
        for row in &self.report.uninstrumented {
            let is_allowed = row.is_pc_thunk()
                || self.case.get_tokens("may-be-uninstrumented").any(|symbol| symbol == row.symbol)
                || (self.case.get_values("uninstrumented")).any(|value| value.split(' ').next() == Some(&row.symbol));
            ensure!(is_allowed && !row.reason.is_empty(), "expected a directive and a reason for {row:?}");
        }
        Ok(())
    }

    fn is_inexact(&self, symbol: &str) -> bool {
        let mut functions = self.report.functions.iter();
        functions.any(|row| row.symbol == symbol && !row.exact)
    }

    /// Whether the profile reports the function `symbol` as inexact or uninstrumented.
    fn has_unknown_counts(&self, symbol: &str) -> bool {
        self.is_inexact(symbol) || self.report.uninstrumented.iter().any(|row| row.symbol == symbol)
    }

    fn check_directive(&self, directive: &Directive) -> Result<()> {
        let (value, line) = (directive.value.as_str(), directive.line);
        match directive.key.as_str() {
            "count" => self.check_line(line, value),
            "calls" => parse_pairs(value).try_for_each(|pair| self.check_calls(pair?)),
            "label" => parse_pairs(value).try_for_each(|pair| self.check_label(pair?)),
            "loop" => self.check_loops(line, value),
            "timed" => value.split(' ').try_for_each(|name| self.check_timed_functions(name)),
            "uninstrumented" => {
                let (symbol, reason) = value.split_once(' ').unwrap_or((value, ""));
                let rows = &self.report.uninstrumented;
                let is_listed = rows.iter().any(|row| row.symbol == symbol && row.reason.contains(reason));
                ensure!(is_listed, "expected {symbol} to be uninstrumented with reason {reason:?}, found {rows:?}");
                Ok(())
            }
            key if super::SETTING_KEYS.contains(&key) => Ok(()),
            _ => bail!("unknown directive"),
        }
    }

    fn is_case_file(&self, file: &str) -> bool {
        self.case.source.ends_with(file)
    }

    fn check_line(&self, line: u32, expected: &str) -> Result<()> {
        let rows = self.report.lines.iter();
        let rows = rows.filter(|row| row.line == line && self.is_case_file(&row.file));
        self.check_count(rows.map(|row| row.count).sum(), expected)
    }

    fn check_calls(&self, (symbol, expected): (&str, &str)) -> Result<()> {
        if self.has_unknown_counts(symbol) {
            return Ok(());
        }
        self.check_count(self.report.sum_calls(symbol), expected).context(symbol.to_owned())
    }

    fn check_label(&self, (label, expected): (&str, &str)) -> Result<()> {
        let rows = self.report.labels.iter().filter(|row| row.label == label);
        self.check_count(rows.map(|row| row.count).sum(), expected).context(label.to_owned())
    }

    /// Checks the loops of the function named at the start of `value`, or, if there is none, the loops on `line`.
    fn check_loops(&self, line: u32, value: &str) -> Result<()> {
        let symbol_and_fields = value.split_once(' ').filter(|(token, _)| !token.contains('='));
        let (rows, fields): (Vec<&Loop>, _) = match symbol_and_fields {
            Some((symbol, _)) if self.has_unknown_counts(symbol) => return Ok(()),
            Some((symbol, fields)) => (self.report.get_loops(symbol).collect(), fields),
            None => {
                let is_on_line = |row: &&Loop| {
                    row.line == Some(line) && row.file.as_deref().is_some_and(|file| self.is_case_file(file))
                };
                (self.report.loops.iter().filter(is_on_line).collect(), value)
            }
        };
        parse_pairs(fields).try_for_each(|pair| {
            let (field, expected) = pair?;
            let actual = match field {
                "loops" => Some(rows.len() as u64),
                "entries" => rows.iter().map(|row| row.entries).sum(),
                "iterations" => rows.iter().map(|row| row.iterations).sum(),
                _ => bail!("unknown field {field}, expected loops, entries or iterations"),
            };
            self.check_count(actual, expected).context(field.to_owned())
        })
    }

    fn check_timed_functions(&self, symbol: &str) -> Result<()> {
        let rows = self.report.functions.iter();
        let cycles: Vec<_> = (rows.filter(|row| row.symbol == symbol)).map(|row| row.cycles).collect();
        let is_as_expected = |cycles: &Option<f64>| match self.probes {
            Probes::TimeAuto => cycles.is_some_and(|cycles| cycles > 0.0),
            // A label that takes one cycle can measure 0 after the probe cost is subtracted.
            Probes::TimeLabels => cycles.is_some(),
            _ => cycles.is_none(),
        };
        ensure!(!cycles.is_empty() && cycles.iter().all(is_as_expected), "{symbol} has {cycles:?} cycles");
        Ok(())
    }

    /// `expected` is a number or an inclusive range, such as `5`, `5..9` or `$seen..`.
    fn check_count(&self, actual: Count, expected: &str) -> Result<()> {
        let (min_count, max_count) = expected.split_once("..").unwrap_or((expected, expected));
        let min_count = self.parse_bound(min_count)?;
        let max_count = match max_count {
            "" => MAX_PLAUSIBLE_COUNT,
            _ => self.parse_bound(max_count)?,
        };
        let actual = actual.context("the count is null, expected a number")?;
        ensure!((min_count..=max_count).contains(&actual), "count is {actual}, expected {min_count}..{max_count}");
        Ok(())
    }

    fn parse_bound(&self, text: &str) -> Result<u64> {
        let digits = match text.strip_prefix('$') {
            Some(name) => (self.recorded_values.lines())
                .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
                .with_context(|| format!("the program did not record {name}"))?,
            None => text,
        };
        digits.parse().with_context(|| format!("`{text}` is not an unsigned integer"))
    }
}

fn parse_pairs(text: &str) -> impl Iterator<Item = Result<(&str, &str)>> {
    let tokens = text.split_whitespace();
    tokens.map(|token| (token.split_once('=')).with_context(|| format!("expected NAME=COUNT, found `{token}`")))
}
