//! Compiler commands, with and without instrcc.

use crate::workspace;
use anyhow::Result;
use clap::ValueEnum;
use std::path::Path;
use std::process::Command;

/// A compiler that the tests and benchmarks build with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Compiler {
    Gcc,
    Clang,
    /// The clang with the same LLVM version as `instrcc-llvm`.
    Clang22,
}

impl Compiler {
    /// The compilers that run by default. `Clang22` is used only where it is named.
    pub const ALL: [Self; 2] = [Self::Gcc, Self::Clang];

    /// The name of the C driver.
    pub fn get_name(self) -> &'static str {
        self.get_driver(Language::C)
    }

    /// The name of the compiler's executable for `language`.
    pub fn get_driver(self, language: Language) -> &'static str {
        match (self, language) {
            (Self::Gcc, Language::C) => "gcc",
            (Self::Gcc, Language::Cxx) => "g++",
            (Self::Clang, Language::C) => "clang",
            (Self::Clang, Language::Cxx) => "clang++",
            (Self::Clang22, Language::C) => "clang-22",
            (Self::Clang22, Language::Cxx) => "clang++-22",
        }
    }

    /// Returns a compile or link command, to which the caller adds the arguments.
    pub fn create_command(self, language: Language, probes: Probes) -> Result<Command> {
        let Some(options) = probes.get_options() else {
            return Ok(Command::new(self.get_driver(language)));
        };
        let mut command = Command::new(workspace::get_instrcc_path()?);
        command.args(options).arg(self.get_driver(language));
        Ok(command)
    }
}

/// Selects the compiler driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Includes assembly, which uses the same compiler driver.
    C,
    Cxx,
}

impl Language {
    /// Only the extension `.cpp` is C++.
    pub fn from_path(source: impl AsRef<Path>) -> Self {
        match source.as_ref().extension() {
            Some(extension) if extension == "cpp" => Self::Cxx,
            _ => Self::C,
        }
    }
}

/// The instrumentation mode of a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probes {
    /// The plain build.
    None,
    TimeAuto,
    TimeLabels,
    TimeOff,
    /// A counter in every block: the reference for the reconstructed counts of the other modes.
    EveryBlock,
}

impl Probes {
    /// One mode for each value of `--time`.
    pub const TIME_MODES: [Self; 3] = [Self::TimeAuto, Self::TimeLabels, Self::TimeOff];

    pub fn get_name(self) -> &'static str {
        match self {
            Self::None => "plain",
            Self::TimeAuto => "time-auto",
            Self::TimeLabels => "time-labels",
            Self::TimeOff => "time-off",
            Self::EveryBlock => "every-block",
        }
    }

    fn get_options(self) -> Option<&'static [&'static str]> {
        match self {
            Self::None => None,
            Self::TimeAuto => Some(&[]),
            Self::TimeLabels => Some(&["--time=labels"]),
            Self::TimeOff => Some(&["--time=off"]),
            Self::EveryBlock => Some(&["--time=off", "--counters=block"]),
        }
    }
}
