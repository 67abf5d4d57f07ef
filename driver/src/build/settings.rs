//! instrcc's own options for a build.

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use instrcc_planner::options::{Options, Patterns};
use instrcc_profile::model::code::{Level, TimeMode};
use serde::{Deserialize, Serialize};

#[derive(Args, Clone, Debug, Hash, Serialize, Deserialize)]
#[command(next_help_heading = "Options for building")]
pub struct Settings {
    /// How to measure time
    #[arg(long, global = true, env = "INSTRCC_TIME", value_enum, default_value = "auto")]
    pub time: TimeMode,
    /// What to count [default: asm on x86, ir elsewhere]
    #[arg(long, global = true, env = "INSTRCC_LEVEL", value_enum)]
    pub level: Option<Level>,
    /// Instrument only the functions or files that match; may be repeated
    #[arg(long, global = true, env = "INSTRCC_ONLY", value_name = "GLOB", value_delimiter = ',', value_parser = parse_pattern)]
    pub only: Vec<String>,
    /// Leave the functions or files that match alone; may be repeated
    #[arg(long, global = true, env = "INSTRCC_SKIP", value_name = "GLOB", value_delimiter = ',', value_parser = parse_pattern)]
    pub skip: Vec<String>,
    /// Where counters go
    #[arg(long, global = true, env = "INSTRCC_COUNTERS", value_enum, default_value = "tree")]
    pub counters: Counters,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Counters {
    /// As few as will do
    Tree,
    /// One in every block, as a check on the default
    Block,
    /// No probe at all: the plain build's code, timed by samples
    None,
}

fn get_value_name(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn parse_pattern(text: &str) -> Result<String> {
    Patterns::try_from(vec![text.to_owned()])?;
    Ok(text.to_owned())
}

fn compile_patterns(patterns: &[String]) -> Result<Patterns> {
    patterns.to_vec().try_into().context("the patterns of --only or --skip are too large")
}

impl Settings {
    /// Rejects options that contradict each other.
    pub fn validate_options(&self) -> Result<()> {
        ensure!(
            !self.is_probe_free() || self.time == TimeMode::Auto,
            "--counters=none only takes samples, so it needs --time=auto, not --time={}",
            get_value_name(self.time)
        );
        Ok(())
    }

    pub fn is_probe_free(&self) -> bool {
        self.counters == Counters::None
    }

    /// The same settings with `--counters=none`.
    pub fn to_probe_free(&self) -> Self {
        Self { counters: Counters::None, ..self.clone() }
    }

    pub fn uses_ir(&self) -> bool {
        self.level.is_some_and(|level| level != Level::Asm)
    }

    /// The same settings, for an instrcc that another program starts.
    pub fn to_variables(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let all = [
            ("INSTRCC_TIME", get_value_name(self.time)),
            ("INSTRCC_LEVEL", self.level.map(get_value_name).unwrap_or_default()),
            ("INSTRCC_ONLY", self.only.join(",")),
            ("INSTRCC_SKIP", self.skip.join(",")),
            ("INSTRCC_COUNTERS", get_value_name(self.counters)),
        ];
        all.into_iter().filter(|(_, value)| !value.is_empty())
    }

    pub fn to_planner_options(&self) -> Result<Options> {
        let mut options = Options {
            counter_per_block: self.counters == Counters::Block,
            only: compile_patterns(&self.only)?,
            skip: compile_patterns(&self.skip)?,
            ..Default::default()
        };
        options.unit.time_mode = self.time;
        options.unit.is_probe_free = self.is_probe_free();
        Ok(options)
    }
}
