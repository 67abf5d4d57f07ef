//! `diff --asm`: the code of one loop, before and after, side by side.

use super::{collect_names, describe_loop, describe_region, factors, format_compact_count, thresholds, write_lines};
use crate::text::names::format_short_name;
use crate::text::table::{Style, Table};
use instrcc_profile::diff::{Bodies, BodyInstruction, BodyLine, Diff, LoopChange, RegionCost};
use std::io::{self, Write};

pub fn write_bodies(
    diff: &Diff,
    row: &LoopChange,
    bodies: &[Bodies],
    style: Style,
    output: &mut dyn Write,
) -> io::Result<()> {
    let title = ("loop", format!("{} {}", row.get_id(), describe_loop(row, &collect_names([row]))));
    write_lines(thresholds::collect_results(diff).into_iter().chain([title]), style, output)?;
    factors::build_factor_table(&[row], &mut Vec::new()).write_after_blank_line(style, output)?;
    for body in bodies {
        let table = add_side_columns(Table::new(&body.lines), 0, format_heading("BEFORE", body.parts[0]));
        let table = table.with_text("", |line| {
            if body.parts.iter().any(Option::is_none) { "" } else { get_change_marker(line) }.into()
        });
        add_side_columns(table, 1, format_heading("AFTER", body.parts[1])).write_after_blank_line(style, output)?;
    }
    Ok(())
}

fn format_heading(side: &str, region: Option<&RegionCost>) -> String {
    region
        .map(|region| format!("{side}: {} in {}", describe_region(region), format_short_name(&region.symbol)))
        .unwrap_or_default()
}

fn add_side_columns(table: Table<'_, BodyLine>, side: usize, heading: String) -> Table<'_, BodyLine> {
    let create_cell_formatter = |format_value: fn(&BodyInstruction) -> String| {
        move |line: &BodyLine| line.sides[side].as_ref().map(format_value).unwrap_or_default()
    };
    table
        .with_number("count", create_cell_formatter(|instruction| format_compact_count(instruction.count)))
        .with_number(
            "line",
            create_cell_formatter(|instruction| instruction.line.map(|line| line.to_string()).unwrap_or_default()),
        )
        .with_text(
            "",
            create_cell_formatter(|instruction| {
                if instruction.label.is_empty() {
                    String::new()
                } else {
                    format!("{}:", format_short_name(&instruction.label))
                }
            }),
        )
        .with_text(&heading, create_cell_formatter(|instruction| instruction.text.clone()))
}

/// The markers are those of `diff --side-by-side`.
fn get_change_marker(line: &BodyLine) -> &'static str {
    match line.sides {
        [Some(_), None] => "<",
        [None, _] => ">",
        _ if line.has_same_mnemonic => "",
        _ => "|",
    }
}
