//! Simulates a loop's hot path with llvm-mca, and compares the prediction with the measurement.
//!
//! - `processors` names the model of the profiled machine.
//! - `mca` finds and runs llvm-mca, and `mca_output` parses its output.
//! - `chain` finds the longest loop-carried dependency chain.
//! - `hints` names the likely bottleneck.

mod chain;
mod hints;
mod mca;
mod mca_output;
mod processors;

pub use hints::{Hint, HintKind};
pub use mca::Mca;
pub use mca_output::Port;

use crate::text::numbers::format_probability;
use instrcc_profile::model::code::{Instruction, Level, traits};
use instrcc_profile::query::{Analysis, HotPath, LoopRow};
use mca::{Dialect, McaError};
use mca_output::Simulation;
use serde::Serialize;

/// Longer paths are slow to simulate, and their prediction is of little use.
const MAX_PATH_LENGTH: usize = 2_000;
/// A path that fewer iterations take is not compared with the loop's measured time.
const MIN_COMPARABLE_SHARE: f64 = 0.2;

#[derive(Clone, Debug, Serialize)]
pub struct Pipeline {
    /// The file name of the llvm-mca that ran.
    pub tool: String,
    /// LLVM's name of the model that was used.
    pub model: String,
    /// LLVM's name of the profiled processor, if it is a known one.
    pub processor: Option<&'static str>,
    /// The indices of the hot path's instructions, in execution order.
    pub path: Vec<usize>,
    /// The share of the iterations that take it, from 0 to 1, if its branches are independent.
    pub path_share: f64,
    /// The bounds of that share, which hold for any correlation of the branches.
    pub min_path_share: f64,
    pub max_path_share: f64,
    /// The bounds in words, such as "40% to 60% of the iterations; most may take other paths".
    pub path_share_text: String,
    /// The calls on it, which the prediction leaves out.
    pub calls: usize,
    /// Cycles per iteration of the hot path, if every load hits L1 and every branch is predicted.
    pub predicted: f64,
    /// The loop's self time per iteration, over all its paths.
    pub measured: Option<f64>,
    /// Half the width of the 95% interval of `measured`.
    pub measured_error: Option<f64>,
    pub micro_operations: u32,
    pub dispatch_width: u32,
    /// Busiest first.
    pub ports: Vec<Port>,
    pub chain: Option<DependencyChain>,
    pub hint: Option<Hint>,
}

/// The longest loop-carried dependency chain.
#[derive(Clone, Debug, Serialize)]
pub struct DependencyChain {
    /// Per iteration, in a simulation of the chain alone.
    pub cycles: f64,
    /// In the order of execution.
    pub links: Vec<ChainLink>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ChainLink {
    #[serde(rename = "ordinal")]
    pub instruction_index: usize,
    #[serde(rename = "waits_for")]
    pub dependency: DependencyKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DependencyKind {
    /// A register or a flag.
    Value,
    /// The address that it loads from.
    Address,
    /// A store to the address that it loads from.
    Store,
}

impl DependencyChain {
    pub fn has_dependency(&self, dependency: DependencyKind) -> bool {
        self.links.iter().any(|link| link.dependency == dependency)
    }
}

impl Pipeline {
    /// The error says why the loop has no pipeline view.
    pub fn analyze_loop(analysis: &Analysis, row: &LoopRow, mca: &Mca) -> Result<Self, String> {
        if row.analyzed.unit.level != Level::Asm {
            return Err("the profile counts LLVM IR, and llvm-mca models machine code; build with --level=asm".into());
        }
        let path = row.find_hot_path().map_err(|reason| reason.to_string())?;
        if path.instructions.len() > MAX_PATH_LENGTH {
            return Err(format!(
                "the hot path has {} instructions; the maximum is {MAX_PATH_LENGTH}",
                path.instructions.len()
            ));
        }
        let function_instructions = &row.analyzed.function.code.instructions;
        let instructions: Vec<_> =
            path.instructions.iter().map(|&instruction_index| &function_instructions[instruction_index]).collect();
        let dialect = Dialect::from_function(row.analyzed);
        let processor =
            processors::identify_processor(analysis.profile.processes.first().map_or(0, |process| process.cpuid));
        let (model, simulation) = simulate_on_nearest_model(mca, processor, dialect, &instructions)?;

        let calls = instructions.iter().filter(|instruction| instruction.traits & traits::CALL != 0).count();
        // What a callee does to registers and memory is unknown.
        let links = if calls == 0 { chain::find_longest_chain(&simulation.steps, dialect.bits) } else { Vec::new() };
        let linked: Vec<_> = links.iter().map(|&(step, _)| instructions[step]).collect();
        let links: Vec<_> = links
            .into_iter()
            .map(|(step, dependency)| ChainLink { instruction_index: path.instructions[step], dependency })
            .collect();
        let chain = match links.is_empty() {
            true => None,
            false => {
                let is_aliased = links.iter().any(|link| link.dependency == DependencyKind::Store);
                let chain_simulation =
                    mca.simulate_loop(model, dialect, &linked, is_aliased).map_err(McaError::into_message)?;
                Some(DependencyChain { cycles: chain_simulation.cycles, links })
            }
        };
        let time = row.self_time.filter(|time| time.error < time.cycles && path.share >= MIN_COMPARABLE_SHARE);
        let mut pipeline = Self {
            tool: mca.get_program_name(),
            model: model.into(),
            processor,
            path_share_text: describe_share(&path),
            path: path.instructions,
            path_share: path.share,
            min_path_share: path.min_share,
            max_path_share: path.max_share,
            calls,
            predicted: simulation.cycles,
            measured: row.divide_by_iterations(time.map(|time| time.cycles.0)),
            measured_error: row.divide_by_iterations(time.map(|time| time.error.0)),
            micro_operations: simulation.steps.iter().map(|step| step.micro_operations).sum(),
            dispatch_width: simulation.dispatch_width,
            ports: simulation.ports,
            chain,
            hint: None,
        };
        let classify_address = |instruction_index| {
            let step = pipeline.path.iter().position(|&index| index == instruction_index).filter(|_| calls == 0);
            step.map_or(chain::Address::Variant, |step| chain::classify_address(&simulation.steps, dialect.bits, step))
        };
        pipeline.hint = hints::find_hint(&pipeline, row, &analysis.list_instructions(row.analyzed), classify_address);
        Ok(pipeline)
    }
}

/// Completes "The path is taken in". Says so if the path is not certain to be that of most iterations.
fn describe_share(path: &HotPath) -> String {
    let [min, max] = [path.min_share, path.max_share].map(format_probability);
    let share = match path.min_share {
        1.0 => return "all iterations".into(),
        _ if min == max => max,
        ..0.01 => format!("at most {max}"),
        _ => format!("{min} to {max}"),
    };
    let caveat = match (path.min_share, path.max_share) {
        (0.5.., _) => "",
        (_, 0.5..) => "; most may take other paths",
        _ => "; most take other paths",
    };
    format!("{share} of the iterations{caveat}")
}

/// An older llvm-mca lacks the models of newer processors.
fn simulate_on_nearest_model<'m>(
    mca: &'m Mca,
    processor: Option<&'static str>,
    dialect: Dialect,
    instructions: &[&Instruction],
) -> Result<(&'m str, Simulation), String> {
    let models = mca.model.as_deref().map_or_else(|| processors::list_models(processor), |model| vec![model]);
    let mut last_error = String::new();
    for model in models {
        match mca.simulate_loop(model, dialect, instructions, false) {
            Ok(simulation) => return Ok((model, simulation)),
            Err(McaError::UnsupportedModel(message)) => last_error = message,
            Err(McaError::Other(message)) => return Err(message),
        }
    }
    Err(last_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn describes_share_by_its_bounds() {
        for (min_share, max_share, expected) in [
            (1.0, 1.0, "all iterations"),
            (0.998, 0.999, ">99% of the iterations"),
            (0.75, 0.75, "75% of the iterations"),
            (0.6, 0.8, "60% to 80% of the iterations"),
            (0.0, 0.55, "at most 55% of the iterations; most may take other paths"),
            (0.2, 0.2, "20% of the iterations; most take other paths"),
        ] {
            let path = HotPath { blocks: Vec::new(), instructions: Vec::new(), share: min_share, min_share, max_share };
            assert_eq!(describe_share(&path), expected);
        }
    }
}
