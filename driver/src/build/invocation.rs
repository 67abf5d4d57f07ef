//! What the compiler wrapper tells the assembler hook about one command, through an environment variable.

use super::arguments::{Arguments, Goal, Language};
use super::toolchain::Config;
use anyhow::Result;
use instrcc_planner::options::Options;
use instrcc_profile::source::encode_path;
use serde::{Deserialize, Serialize};
use std::process::Command;

const VARIABLE: &str = "INSTRCC_INVOCATION";

/// The facts about a command that the assembler's arguments lack.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Invocation {
    pub flags: String,
    /// Some input is assembly that the user wrote, whose own lines are its source locations.
    pub has_assembly: bool,
    pub for_library: bool,
    /// See [`Arguments`] for these four.
    pub prefix_maps: Vec<(String, String)>,
    pub include_directories: Vec<String>,
    pub clang_assembler_options: Vec<String>,
    pub uses_external_assembler: bool,
}

impl Invocation {
    pub fn from_arguments(arguments: &Arguments) -> Self {
        let has_assembly = arguments.inputs.iter().any(|(_, language)| *language == Language::Assembly);
        let for_library = arguments.goal == Goal::SharedLibrary
            || arguments.codegen_flags.iter().any(|flag| flag.eq_ignore_ascii_case("-fpic"));
        let flags = arguments.codegen_flags.iter().chain(arguments.macros.iter_flags()).map(String::as_str);
        Invocation {
            flags: Vec::from_iter(flags).join(" "),
            has_assembly,
            for_library,
            prefix_maps: arguments.prefix_maps.clone(),
            include_directories: arguments.include_directories.clone(),
            clang_assembler_options: arguments.clang_assembler_options.clone(),
            uses_external_assembler: arguments.uses_external_assembler,
        }
    }

    /// The level of `-O`, as LLVM names it.
    pub fn get_optimization_level(&self) -> &str {
        match self.flags.split(' ').filter_map(|flag| flag.strip_prefix("-O")).next_back() {
            None => "0",
            Some("" | "g") => "1",
            Some(level @ ("0" | "1" | "2" | "s" | "z")) => level,
            Some(_) => "3",
        }
    }

    /// How to instrument one unit of this build.
    pub fn create_planner_options(&self, config: &Config, source: &str) -> Result<Options> {
        let mut options = config.settings.to_planner_options()?;
        options.for_library = self.for_library;
        options.unit.level = config.get_level();
        options.unit.flags = self.flags.clone();
        options.unit.directory = encode_path(std::env::current_dir().unwrap_or_default());
        options.include_directories = self.include_directories.clone();
        options.prefix_maps = self.prefix_maps.clone();
        options.unit.source = source.to_owned();
        Ok(options)
    }

    /// The value that [`Self::export_to`] gave to the compiler that runs this process.
    pub fn from_environment() -> Self {
        std::env::var(VARIABLE).ok().and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
    }

    pub fn export_to(&self, command: &mut Command) -> Result<()> {
        command.env(VARIABLE, serde_json::to_string(self)?);
        Ok(())
    }
}
