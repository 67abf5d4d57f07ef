//! The lines above the tables: the command, the build, the times and the accuracy.

use super::locations::{join_distinct_items, truncate_text};
use super::numbers::{compute_percent, format_compact_number, format_count, format_duration, format_plural};
use super::table::Style;
use instrcc_profile::Profile;
use instrcc_profile::model::code::{Level, TimeMode, Unit};
use instrcc_profile::model::{Cycles, Pass, Process, Sampler, Samples};
use instrcc_profile::query::{Analysis, MIN_SAMPLE_COUNT, Summary};
use std::io::{self, Write};

const MAX_COMMAND_LENGTH: usize = 100;
/// A shorter run is expected to have few samples.
const MIN_SAMPLED_NS: u64 = 100_000_000;

pub fn write_header(analysis: &Analysis, style: Style, output: &mut dyn Write) -> io::Result<()> {
    for (mut name, lines) in collect_properties(analysis) {
        for line in lines {
            style.write_line(&format!("{name:7} "), &line, output)?;
            name = "";
        }
    }
    Ok(())
}

/// The lines of the header, grouped by their label.
pub fn collect_properties(analysis: &Analysis) -> Vec<(&'static str, Vec<String>)> {
    let (profile, summary) = (analysis.profile, &analysis.summary);
    let mut properties = vec![
        ("run", vec![describe_run(profile, summary)]),
        ("build", vec![describe_builds(profile)]),
        ("passes", Vec::from_iter(super::merge::describe_passes(profile))),
        ("time", describe_time(analysis)),
        ("clocks", describe_clocks(profile, summary)),
        ("trust", describe_accuracy(analysis)),
    ];
    properties.iter_mut().for_each(|(_, lines)| lines.retain(|line| !line.is_empty()));
    properties.retain(|(_, lines)| !lines.is_empty());
    properties
}

fn describe_run(profile: &Profile, summary: &Summary) -> String {
    let iter_processes = || profile.processes.iter();
    let mut parts = vec![
        join_distinct_items(
            iter_processes().map(|process| truncate_text(process.command.join(" "), MAX_COMMAND_LENGTH)),
        ),
        join_distinct_items(iter_processes().map(|process| process.describe_termination())),
    ];
    if profile.processes.len() > 1 {
        parts.push(format_plural(profile.processes.len() as u64, "process"));
    }
    parts.extend(super::merge::describe_ranks(profile));
    parts.push(format_plural(summary.thread_count.max(1), "thread"));
    if summary.run_count > 1 {
        parts.push(format!("all figures are sums over {} runs", summary.run_count));
    }
    parts.join("   ")
}

fn describe_builds(profile: &Profile) -> String {
    let units = profile.units.iter();
    join_distinct_items(units.map(Unit::format_build))
}

fn get_instruction_unit(profile: &Profile) -> &'static str {
    let mut levels = profile.functions.iter().map(|function| profile.units[function.unit].level);
    match levels.next() {
        Some(first) if levels.any(|level| level != first) => "instructions of several levels",
        None | Some(Level::Asm) => "instructions",
        Some(Level::Ir) => "IR instructions",
        Some(Level::Source) => "IR instructions, with the source's loops",
    }
}

fn describe_time(analysis: &Analysis) -> Vec<String> {
    let summary = &analysis.summary;
    let mut first = format!("{} CPU", format_duration(summary.cpu_ns.0));
    if let Some(cycles) = summary.cpu_cycles.map(u64::from) {
        first += &format!(" = {} cycles", format_compact_number(cycles));
    }
    first += &format!(", {} wall", format_duration(summary.wall_ns.0));
    if summary.pass.has_counts() {
        first += &format!(
            "; your code ran {} {}",
            format_count(analysis.count_executed_instructions()),
            get_instruction_unit(analysis.profile)
        );
    }

    let get_share = |cycles| compute_percent(cycles, summary.program_cycles.map(u64::from).unwrap_or(0)).min(100.0);
    let unsampled = get_share(summary.unsampled_cycles.0);
    let missed = (unsampled >= 0.5).then(|| format!("no sample covers {unsampled:.0}% of the time"));
    let shares = if summary.is_sampled() {
        let get_user_cycles = |samples: Samples| samples.to_cycles() - samples.parts.kernel;
        let [all, libraries, runtime] =
            [summary.samples, summary.library_samples, summary.runtime_samples].map(get_user_cycles);
        let (user_share, library_share) = (get_share((all - libraries - runtime).0), get_share(libraries.0));
        format!(
            "your code {user_share:.0}%, libraries {library_share:.0}%, kernel {:.0}%{}; shares leave out instrcc's own {:.0}%",
            get_share(summary.estimate_kernel_cycles().unwrap_or_default().0),
            missed.map(|missed| format!(", {missed}")).unwrap_or_default(),
            compute_percent(
                summary.runtime_samples.to_cycles() + summary.probe_effect,
                summary.cpu_cycles.unwrap_or_default()
            ),
        )
    } else if let (Some(total), [TimeMode::Labels]) = (summary.program_cycles.map(u64::from), &summary.modes[..]) {
        let libraries = compute_percent(summary.library_cycles.0, total);
        format!(
            "{} cycles without the probes: your code {:.0}%, libraries {libraries:.0}%{}",
            format_compact_number(total),
            100.0 - libraries,
            match compute_percent(summary.kernel_ns, summary.cpu_ns) {
                kernel if kernel >= 5.0 => format!("; both include the kernel's work, {kernel:.0}% of the CPU time"),
                _ => String::new(),
            }
        )
    } else {
        missed.filter(|_| summary.cpu_ns.0 >= MIN_SAMPLED_NS).unwrap_or_default()
    };
    vec![first, shares]
}

fn format_frequency(hertz: u64) -> String {
    let (unit, name) = if hertz < 900_000_000 { (1e6, "MHz") } else { (1e9, "GHz") };
    format!("{:.2} {name}", hertz as f64 / unit)
}

fn describe_clocks(profile: &Profile, summary: &Summary) -> Vec<String> {
    let Some(timed) = profile.processes.iter().find(|process| process.core_hz > 0) else {
        return Vec::new();
    };
    let Process { core_hz, tsc_hz, counted_cycles, ref clock, .. } = *timed;
    let source = if counted_cycles { "counted" } else { "calibrated" };
    let mut line = format!("core {} ({source}), {clock} {}", format_frequency(core_hz), format_frequency(tsc_hz));
    let sampler = match timed.sampler {
        Sampler::Perf => "perf_event",
        Sampler::Timer => "a CPU-time timer",
        Sampler::None => return vec![line],
    };
    line += &format!(", {} from {sampler}", format_plural(summary.samples.count, "sample"));
    if timed.sampler == Sampler::Timer && timed.requested_rate > 0 {
        line += ", which is limited to the kernel's tick rate";
    }
    vec![line]
}

fn describe_accuracy(analysis: &Analysis) -> Vec<String> {
    let (profile, summary) = (analysis.profile, &analysis.summary);
    let counts = match summary.exact {
        true => "counts exact",
        false if summary.pass == Pass::ProbeFree => "no counts (--counters=none)",
        false if summary.pass == Pass::Mixed => "code built with --counters=none has no counts, which ? stands for",
        false => "counts NOT all exact: such rows say so, and ? is a count that was withheld",
    };
    let mut lines = vec![counts.to_owned()];
    if summary.modes.iter().any(|&mode| mode != TimeMode::Off) {
        lines[0] += "; ~ is an estimate, ± its 95% error, * is rough (error over 25%), - was not measured";
    }
    if summary.probe_error > Cycles::ZERO {
        lines.push(
            "! is a time that probes may have changed by over 10%; `instrcc run --precise` measures without them"
                .into(),
        );
    }
    lines.push(join_distinct_items(summary.inexact_reasons.iter().cloned()));
    if profile.processes.iter().any(|process| process.partial) {
        lines.push("partial: the program was still running when it wrote this".into());
    }
    lines.extend(summary.modes.iter().map(|mode| match mode {
        TimeMode::Auto if summary.is_sampled() => String::new(),
        TimeMode::Auto if matches!(summary.pass, Pass::ProbeFree | Pass::Joined) => format!(
            "no times: code without probes needs at least {MIN_SAMPLE_COUNT} samples; run it for longer, or with --repeat"
        ),
        TimeMode::Auto if profile.processes.iter().all(|process| process.sampler == Sampler::None) => {
            "no sampler ran, so only loops have times; build with --time=labels to time labels".into()
        }
        TimeMode::Auto if summary.cpu_ns.0 >= MIN_SAMPLED_NS && summary.unsampled_cycles.0 > summary.samples.weight => {
            "the sampler missed too much to time labels, lines and functions; build with --time=labels".into()
        }
        TimeMode::Auto => "the run was too short to time its labels, lines and functions; build with --time=labels".into(),
        TimeMode::Labels => format!(
            "--time=labels: {} cycles a probe were taken off; a line or instruction has a time only if it fills whole blocks",
            summary.probe_cycles.0
        ),
        TimeMode::Off => "code built with --time=off has no times, and is sorted by instructions".into(),
    }));
    let stacks = &analysis.get_call_tree().time;
    if let lost @ 0.5.. = compute_percent(stacks.lost, stacks.sum.weight) {
        lines.push(format!(
            "{lost:.0}% of the stacks could not be followed to their start, so totals may be that much too low"
        ));
    }
    for event in &profile.stacks.events {
        let extent = if event.samples.is_empty() { "" } else { " for a part of the run" };
        lines.extend(
            event.unavailable_reason.iter().map(|reason| format!("{} was unavailable{extent}: {reason}", event.name)),
        );
    }
    if summary.modes.contains(&TimeMode::Labels) {
        lines.push("`short` code is too short for this clock: its error is larger than its time".into());
    }
    lines
}
