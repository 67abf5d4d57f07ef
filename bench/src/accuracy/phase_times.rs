//! Parses the times that `programs/phases.c` prints.

use anyhow::{Result, bail, ensure};

/// Sums over one or more runs.
#[derive(Default)]
pub struct PhaseTimes {
    /// In the order of the program's output.
    pub phases: Vec<PhaseTime>,
    /// The CPU time of the whole process.
    total_ns: f64,
}

pub struct PhaseTime {
    /// The symbol of the phase's function.
    pub name: String,
    /// The depth of the deepest loop that contains almost all of the phase's time.
    pub loop_depth: usize,
    cpu_ns: f64,
    call_count: f64,
}

impl PhaseTimes {
    /// `output` is the concatenated output of one or more runs.
    pub fn parse(output: &str) -> Result<Self> {
        let mut times = Self::default();
        for line in output.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["all", cpu_ns] => times.total_ns += cpu_ns.parse::<f64>()?,
                [name, cpu_ns, call_count, loop_depth] => {
                    let (cpu_ns, call_count, loop_depth) = (cpu_ns.parse()?, call_count.parse()?, loop_depth.parse()?);
                    if let Some(phase) = times.phases.iter_mut().find(|phase| phase.name == name) {
                        phase.cpu_ns += cpu_ns;
                        phase.call_count += call_count;
                    } else {
                        times.phases.push(PhaseTime { name: name.to_owned(), loop_depth, cpu_ns, call_count });
                    }
                }
                _ => bail!("expected `NAME CPU_NS CALL_COUNT LOOP_DEPTH` or `all CPU_NS`, found {line:?}"),
            }
        }
        ensure!(times.total_ns > 0.0, "expected a line `all CPU_NS` in {output:?}");
        Ok(times)
    }

    /// In percent of the process's CPU time.
    pub fn get_share(&self, phase_index: usize) -> f64 {
        100.0 * self.phases[phase_index].cpu_ns / self.total_ns
    }

    pub fn get_ns_per_call(&self, phase_index: usize) -> f64 {
        self.phases[phase_index].cpu_ns / self.phases[phase_index].call_count
    }
}
