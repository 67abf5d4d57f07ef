//! Writes the model's prediction and the measurement.

use super::super::numbers::{format_decimal, format_plural};
use super::AnnotationWriter;
use crate::pipeline::{DependencyKind, Pipeline};
use instrcc_profile::query::LoopRow;
use std::io;

const MAX_PORTS: usize = 4;
const MAX_LINKS: usize = 8;

impl AnnotationWriter<'_> {
    pub(super) fn write_pipeline(&mut self, row: &LoopRow) -> io::Result<()> {
        let pipeline = match &self.annotation.pipeline {
            Some(Ok(pipeline)) => pipeline,
            Some(Err(reason)) => return self.write_property("pipeline", &format!("none: {reason}")),
            None => return Ok(()),
        };
        writeln!(self.writer.output)?;
        let length = format_plural(pipeline.path.len() as u64, "instruction");
        let caveat = if pipeline.calls > 0 { "; the figures below leave out what it calls" } else { "" };
        self.write_property("hot path", &format!("{length}, in {}{caveat}", pipeline.path_share_text))?;
        self.write_property("pipeline", &format_comparison(pipeline))?;
        self.write_property("model", &describe_model(pipeline))?;

        let ports = pipeline.ports.iter().take(MAX_PORTS);
        let ports: Vec<_> = ports.map(|port| format!("{} {}", port.name, format_decimal(port.cycles))).collect();
        let dispatch = format_decimal(f64::from(pipeline.micro_operations) / f64::from(pipeline.dispatch_width));
        self.write_property("ports", &format!("cycles busy: {}; dispatch {dispatch}", ports.join(", ")))?;
        if let Some(chain) = &pipeline.chain {
            let instructions = &row.analyzed.function.code.instructions;
            let mut links: Vec<_> =
                chain.links.iter().map(|link| instructions[link.instruction_index].get_mnemonic()).collect();
            if links.len() > MAX_LINKS {
                links.splice(MAX_LINKS.., ["…"]);
            }
            let qualifier = if chain.has_dependency(DependencyKind::Store) {
                " through memory, which the prediction leaves out"
            } else {
                ""
            };
            self.write_property(
                "chain",
                &format!("{} cycles{qualifier}: {}", format_decimal(chain.cycles), links.join(" > ")),
            )?;
        }
        pipeline.hint.iter().try_for_each(|hint| self.write_property("hint", &hint.text))
    }
}

fn format_comparison(pipeline: &Pipeline) -> String {
    let predicted = format!("predicted {} cycles/iteration if every load hits L1", format_decimal(pipeline.predicted));
    let Some((measured, error)) = pipeline.measured.zip(pipeline.measured_error) else { return predicted };
    let ratio = format_decimal(measured / pipeline.predicted);
    format!("{predicted}; measured ~{} ± {}, {ratio}x that", format_decimal(measured), format_decimal(error))
}

fn describe_model(pipeline: &Pipeline) -> String {
    let reason = match pipeline.processor {
        Some(processor) if processor == pipeline.model => "the profiled processor".into(),
        Some(processor) => format!("in place of the profiled {processor}"),
        None => "as the profiled processor is not a known one".into(),
    };
    format!("{} of {}, {reason}", pipeline.model, pipeline.tool)
}
