//! One kind of row as CSV.

use super::fields::{self, Fields, Value};
use crate::options::{GroupBy, ReportOptions};
use instrcc_profile::names::escape_unprintable;
use instrcc_profile::query::Analysis;
use std::borrow::Cow;
use std::io::{self, Write};

pub fn write_report(analysis: &Analysis, options: ReportOptions, output: &mut dyn Write) -> io::Result<()> {
    let result = match options.group_by.unwrap_or(GroupBy::Loop) {
        _ if options.show_threads => {
            write_table(fields::get_thread_fields(&analysis.get_thread_rows(&analysis.get_loop_rows())), output)
        }
        _ if options.show_ranks => {
            write_table(fields::get_rank_fields(&analysis.get_rank_rows(&analysis.get_loop_rows())), output)
        }
        _ if options.show_callers => write_table(fields::get_call_fields(analysis, &analysis.get_call_rows()), output),
        GroupBy::Library => write_table(fields::get_library_fields(analysis, &analysis.get_library_rows()), output),
        GroupBy::Loop => write_table(fields::get_loop_fields(analysis, &analysis.get_loop_rows()), output),
        GroupBy::Family => write_table(
            fields::get_loop_version_fields(&fields::flatten_loop_versions(
                &analysis.get_versioned_loops(&analysis.get_loop_rows()),
            )),
            output,
        ),
        GroupBy::Label => write_table(fields::get_label_fields(&analysis.get_label_rows()), output),
        GroupBy::Line => write_table(fields::get_line_fields(analysis, &analysis.get_line_rows()), output),
        GroupBy::Function => write_table(fields::get_function_fields(analysis, &analysis.get_function_rows()), output),
        GroupBy::Instruction => write_table(fields::get_instruction_fields(&analysis.get_instruction_rows()), output),
    };
    // The crate's own conversion would hide that the error is a closed pipe.
    result.map_err(|error| match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    })
}

fn write_table<R>(table: Fields<R>, output: &mut dyn Write) -> csv::Result<()> {
    let mut writer = csv::Writer::from_writer(output);
    writer.write_record(table.getters.iter().map(|(name, _)| name))?;
    for row in table.rows {
        for (_, get) in &table.getters {
            writer.write_field(format_cell(get(row)).as_bytes())?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(writer.flush()?)
}

fn format_cell(value: Value<'_>) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::Boolean(flag) => flag.to_string().into(),
        Value::Integer(number) => number.to_string().into(),
        Value::Float(number) => number.to_string().into(),
        Value::Bins(bins) => {
            let bins = bins.iter().map(|bin| format!("{} to {}: {}", bin.min, bin.max, bin.entries));
            bins.collect::<Vec<_>>().join("; ").into()
        }
        // A spreadsheet would run such a cell as a formula.
        Value::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{}", escape_unprintable(text)).into()
        }
        Value::Text(text) => escape_unprintable(text),
    }
}
