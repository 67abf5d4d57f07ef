//! `instrcc export`: a profile for other viewers.

use crate::output::{LATEST_PROFILE, print_output, write_view};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use instrcc_profile::Profile;
use instrcc_profile::names::escape_unprintable;
use instrcc_profile::query::{Analysis, Metric};
use instrcc_report::export;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    /// For KCachegrind and callgrind_annotate
    Callgrind,
    Pprof,
    /// Folded stacks, for flame graph tools
    Folded,
}

#[derive(clap::Args, Debug)]
#[command(after_help = "Examples:\n  instrcc export --format callgrind -o callgrind.out\n  \
                        instrcc export --format folded | flamegraph.pl >flames.svg")]
pub struct ExportArgs {
    /// The profile to read
    #[arg(default_value = LATEST_PROFILE)]
    profile: PathBuf,
    #[arg(long, value_enum)]
    format: Format,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// For folded stacks: cycles, instructions or a sampled event [default: cycles, if functions were timed]
    #[arg(long, value_name = "NAME")]
    measure: Option<String>,
    /// For callgrind: write the assembly to FILE, and show costs by its instructions in place of source lines
    #[arg(long, value_name = "FILE")]
    asm: Option<PathBuf>,
}

impl ExportArgs {
    pub fn run_export(self) -> Result<ExitCode> {
        self.validate_options()?;
        let profile = Profile::read(&self.profile)?;
        let analysis = Analysis::new(&profile);
        let metric = self.select_metric(&analysis)?;
        let listing = self.asm.as_ref().map(std::path::absolute).transpose()?;
        if let Some(listing) = &listing {
            let output = self.output.as_ref().map(std::path::absolute).transpose()?;
            ensure!(output.as_ref() != Some(listing), "--asm and --output name the same file");
            write_view(listing, |writer| export::write_listing(&analysis, writer))?;
        }
        if !analysis.summary.pass.has_counts() {
            crate::process::print_error(format_args!("instrcc: code built with --counters=none has only times"));
        } else if !analysis.summary.exact {
            crate::process::print_error(format_args!(
                "instrcc: not all counts are exact, and withheld ones are left out; `instrcc report` says why"
            ));
        }
        let listing = listing.as_ref().map(|path| path.to_string_lossy());
        let write_export = |writer: &mut dyn Write| match self.format {
            Format::Callgrind => export::write_callgrind(&analysis, listing.as_deref(), writer),
            Format::Pprof => export::write_pprof(&analysis, writer),
            Format::Folded => export::write_folded_stacks(&analysis, metric, writer),
        };
        match &self.output {
            Some(path) => write_view(path, write_export).map(|()| ExitCode::SUCCESS),
            None => print_output(write_export),
        }
    }

    fn validate_options(&self) -> Result<()> {
        let format = self.format;
        ensure!(
            self.measure.is_none() || format == Format::Folded,
            "--measure is for folded; this format has them all"
        );
        ensure!(self.asm.is_none() || format == Format::Callgrind, "--asm is for --format callgrind");
        let is_on_screen = self.output.is_none() && io::stdout().is_terminal();
        ensure!(format != Format::Pprof || !is_on_screen, "pprof's format is binary; name a file with -o");
        Ok(())
    }

    fn select_metric(&self, analysis: &Analysis) -> Result<Metric> {
        let metrics = analysis.get_metrics();
        let Some(requested_name) = &self.measure else { return Ok(metrics[0]) };
        metrics.iter().copied().find(|&metric| analysis.get_metric_name(metric) == requested_name).with_context(|| {
            let names: Vec<_> = metrics.iter().map(|&metric| analysis.get_metric_name(metric)).collect();
            escape_unprintable(&format!("the profile has no {requested_name} by function, only {}", names.join(", ")))
                .into_owned()
        })
    }
}
