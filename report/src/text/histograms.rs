//! How trips and time vary among the entries of a loop.

use super::loops::{collect_names, describe_loop_row, select_hottest_loops};
use super::numbers::{compute_percent, format_count, format_thousands};
use super::table::{Style, Table};
use super::writer::ReportWriter;
use instrcc_profile::model::Bin;
use instrcc_profile::query::LoopRow;
use std::io::{self, Write};

const MAX_BAR_WIDTH: f64 = 20.0;
/// Timestamps have limited resolution, and prevent an entry from overlapping with adjacent code.
const MIN_PRECISE_ENTRY_CYCLES: u64 = 300;

impl ReportWriter<'_> {
    pub fn write_histograms(&mut self, limit: usize) -> io::Result<()> {
        let all_rows = self.analysis.get_loop_rows();
        let shown = select_hottest_loops(&all_rows, limit);
        let names = collect_names(&shown);
        for row in &shown {
            writeln!(self.output)?;
            self.style.write_line(&format!("{}  ", row.id), &describe_loop_row(row, &names), self.output)?;
            write_histograms(row, self.style, self.output)?;
        }
        self.write_table(Table::<()>::new(&[]), shown.len(), all_rows.len(), "loop")
    }
}

pub fn write_histograms(row: &LoopRow, style: Style, output: &mut dyn Write) -> io::Result<()> {
    let Some(histograms) = row.histograms else {
        let requirements = match row.analyzed.unit.is_probe_free {
            true => "probes, which --counters=none omits",
            false => {
                "--time=auto, and a loop that ends, does not recurse and is no inner cycle of a threaded interpreter"
            }
        };
        return style.write_line("", &format!("no entry was observed: that takes {requirements}"), output);
    };
    let (trips, cycles) = (&histograms.trips, &histograms.cycles);
    let mut notes = vec![match row.entries == Some(histograms.timed_entries) {
        true => format!("entries observed: all {}", format_thousands(histograms.timed_entries)),
        false => {
            format!("entries observed: {} of {}", format_thousands(histograms.timed_entries), format_count(row.entries))
        }
    }];
    notes.extend(trips.is_empty().then(|| "the trips of single entries are not known".into()));
    let is_imprecise = cycles.iter().any(|bin| bin.min < MIN_PRECISE_ENTRY_CYCLES);
    notes.extend(is_imprecise.then(|| format!("times under {MIN_PRECISE_ENTRY_CYCLES} cycles are rough")));
    style.write_line("", &notes.join("; "), output)?;

    let lines: Vec<_> = (0..trips.len().max(cycles.len())).collect();
    let mut table = Table::new(&lines);
    for (heading, bins) in [("trips", trips), ("~cycles an entry", cycles)] {
        let total_entries = bins.iter().fold(0, |sum: u64, bin| sum.saturating_add(bin.entries));
        let format_cell =
            |line: usize, format_value: &dyn Fn(&Bin) -> String| bins.get(line).map(format_value).unwrap_or_default();
        let draw_bar = |bin: &Bin| {
            "█".repeat((compute_percent(bin.entries, total_entries) * MAX_BAR_WIDTH / 100.0).round() as usize)
        };
        table = table
            .with_number(heading, |&line| format_cell(line, &format_range))
            .with_number("~entries%", |&line| {
                format_cell(line, &|bin| format!("{:.1}", compute_percent(bin.entries, total_entries)))
            })
            .with_text("", |&line| format_cell(line, &draw_bar))
            .with_drop_priority(1);
    }
    table.write_table(style, output)
}

fn format_range(bin: &Bin) -> String {
    if bin.min == bin.max {
        format_thousands(bin.max)
    } else {
        format!("{} to {}", format_thousands(bin.min), format_thousands(bin.max))
    }
}
