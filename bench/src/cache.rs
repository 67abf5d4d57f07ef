//! Builds workloads in Cargo's target directory, and repeats only the steps whose inputs changed.

use crate::process::run_checked;
use crate::toolchain::{Compiler, Language, Probes};
use crate::workload::Workload;
use crate::workspace;
use anyhow::{Context, Result};
use instrcc_profile::model::code::Level;
use rayon::prelude::*;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The compiler and options with which a workload is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuildConfig {
    pub compiler: Compiler,
    pub probes: Probes,
    pub instrumentation_level: Level,
    /// Whether the program runs its `main` on two threads concurrently.
    pub two_threads: bool,
    /// Whether the compiler adds its own profiling counters.
    pub compiler_counters: bool,
    /// The number after `-O`.
    pub optimization_level: u8,
}

/// A modified copy of the source file `original`, with a new file `name`.
pub struct SourceEdit {
    pub original: PathBuf,
    pub name: String,
    pub text: String,
}

/// An executable, and the object files that it was linked from.
pub struct BuildOutput {
    pub program: PathBuf,
    pub objects: Vec<PathBuf>,
}

impl BuildConfig {
    /// A single-threaded `-O2` build at the assembly level.
    pub const fn new(compiler: Compiler, probes: Probes) -> Self {
        Self {
            compiler,
            probes,
            compiler_counters: false,
            optimization_level: 2,
            instrumentation_level: Level::Asm,
            two_threads: false,
        }
    }

    /// A build with the compiler's profiling counters, and without instrcc.
    pub const fn with_compiler_counters(compiler: Compiler) -> Self {
        Self { compiler_counters: true, ..Self::new(compiler, Probes::None) }
    }

    /// Builds `workload`, or returns the cached build.
    pub fn build_workload(self, workload: &Workload) -> Result<BuildOutput> {
        self.build_edited_workload(workload, workload.name, &[])
    }

    /// Builds the executable `name`, with `edits` replacing their original sources.
    pub fn build_edited_workload(self, workload: &Workload, name: &str, edits: &[SourceEdit]) -> Result<BuildOutput> {
        let output_directory = self.get_output_directory()?.join(workload.name);
        fs::create_dir_all(&output_directory)?;
        let language = Language::from_path(workload.get_driver());
        let tools_fingerprint = self.fingerprint_tools()?;

        let compile_source = |original: &PathBuf| {
            let mut command = self.create_command(language)?;
            let mut source = original.clone();
            if let Some(edit) = edits.iter().find(|edit| edit.original == *original) {
                source = output_directory.join(&edit.name);
                fs::write(&source, &edit.text)?;
                command.arg("-iquote").arg(original.parent().context("a source path has no parent directory")?);
            }
            let object = output_directory.join(source.file_name().context("a source path has no file name")?);
            let object = object.with_extension("o");
            command.args(workload.get_flags()?).arg("-c").arg(&source);
            if self.compiler_counters && self.compiler != Compiler::Gcc {
                // instrcc does no value profiling, so the comparison excludes it.
                command.args(["-mllvm", "-disable-vp"]);
            }
            let mut inputs = vec![source];
            if *original == workload.get_driver() {
                inputs.push(Workload::get_shared_header());
            }
            rebuild_if_stale(&object, &inputs, tools_fingerprint, command)?;
            Ok(object)
        };
        let objects: Vec<_> = (workload.list_sources()?.par_iter()).map(compile_source).collect::<Result<_>>()?;

        let program = output_directory.join(if self.two_threads { "twice" } else { name });
        let mut link_command = self.create_command(language)?;
        link_command.args(&objects).arg("-lm");
        if self.two_threads {
            link_command
                .args(["-pthread", "-Wl,--wrap=main", "-xc"])
                .arg(Workload::get_shared_header().with_file_name("twice.c"));
        }
        rebuild_if_stale(&program, &objects, tools_fingerprint, link_command)?;
        Ok(BuildOutput { program, objects })
    }

    fn get_output_directory(self) -> Result<PathBuf> {
        let instrumentation = match self.compiler_counters {
            true => "compiler-counters",
            false => self.probes.get_name(),
        };
        let name = format!(
            "workloads/{}-O{}-{instrumentation}-{}",
            self.compiler.get_name(),
            self.optimization_level,
            self.instrumentation_level.as_str()
        );
        Ok(workspace::get_target_directory()?.join(name))
    }

    fn create_command(self, language: Language) -> Result<Command> {
        let mut command = self.compiler.create_command(language, self.probes)?;
        command.arg(format!("-O{}", self.optimization_level)).env("INSTRCC_LEVEL", self.instrumentation_level.as_str());
        if self.compiler_counters {
            command.arg(match self.compiler {
                Compiler::Gcc => "-fprofile-arcs",
                Compiler::Clang | Compiler::Clang22 => "-fprofile-generate",
            });
        }
        Ok(command)
    }

    fn fingerprint_tools(self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        run_checked(Command::new(self.compiler.get_name()).arg("--version"))?.hash(&mut hasher);
        if self.probes != Probes::None {
            fs::read(workspace::get_instrcc_path()?)?.hash(&mut hasher);
        }
        if self.instrumentation_level != Level::Asm {
            fs::read(workspace::get_instrcc_path()?.with_file_name("instrcc-llvm"))?.hash(&mut hasher);
        }
        Ok(hasher.finish())
    }
}

/// Runs `command`, unless `output` was built by the same command and tools from the same `inputs`.
fn rebuild_if_stale(output: &Path, inputs: &[PathBuf], tools_fingerprint: u64, mut command: Command) -> Result<()> {
    command.arg("-o").arg(output);
    let mut hasher = DefaultHasher::new();
    (tools_fingerprint, format!("{command:?}")).hash(&mut hasher);
    for input in inputs {
        fs::read(input)?.hash(&mut hasher);
    }
    let fingerprint = hasher.finish().to_string();

    let mut stamp_path = output.as_os_str().to_owned();
    stamp_path.push(".stamp");
    if output.exists() && fs::read_to_string(&stamp_path).is_ok_and(|stored| stored == fingerprint) {
        return Ok(());
    }
    // Clear the stamp first, so that an interrupted step is not considered up to date.
    fs::write(&stamp_path, "")?;
    // gcov's runtime prints an error if the `.gcda` file is from an earlier build.
    fs::remove_file(output.with_extension("gcda")).ok();
    run_checked(&mut command)?;
    Ok(fs::write(&stamp_path, fingerprint)?)
}
