//! Runs the source files in `cases/`. README.md documents their directives.

mod backends;
mod directive;
mod expectation;

use crate::sandbox::{M32, Sandbox};
use crate::{create_trial, get_tests_directory};
use anyhow::{Context, Result, ensure};
use backends::{BACKENDS, Backend};
use directive::Directive;
use expectation::CaseResult;
use instrcc_bench::cache::BuildOutput;
use instrcc_bench::oracle;
use instrcc_bench::process::Outcome;
use instrcc_bench::report::Report;
use instrcc_bench::toolchain::{Compiler, Probes};
use libtest_mimic::Trial;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

/// The directives that configure the build and the run, and are not expectations on report rows.
const SETTING_KEYS: [&str; 13] = [
    "bits",
    "flags",
    "levels",
    "variants",
    "with",
    "library",
    "needs-cpu",
    "ends",
    "processes",
    "varies",
    "oracle",
    "may-be-marked",
    "may-be-uninstrumented",
];
const DEFAULT_LEVELS: &str = "-O0 -O2";

/// One case with one compiler, optimization level, variant and target.
pub struct TestCase {
    source: PathBuf,
    optimization_level: String,
    bits: String,
    /// `None` for probes in assembly.
    backend: Option<&'static Backend>,
    /// The last optimization level of a case runs in every time mode.
    time_modes: &'static [Probes],
    /// The directives whose conditions match this compiler, optimization level and variant.
    directives: Vec<Directive>,
}

pub fn create_trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for entry in fs::read_dir(get_tests_directory().join("cases"))? {
        let source = entry?.path();
        if source.is_file() {
            trials.extend(create_trials_for_file(&source).with_context(|| source.display().to_string())?);
        }
    }
    trials.sort_by(|left, right| left.name().cmp(right.name()));
    Ok(trials)
}

fn create_trials_for_file(source: &Path) -> Result<Vec<Trial>> {
    let is_assembly = source.extension().is_some_and(|extension| extension == "s");
    let (comment_prefix, levels) = match is_assembly {
        true => ("# ", "-O2"),
        false => ("// ", DEFAULT_LEVELS),
    };
    let directives = directive::parse_directives(&fs::read_to_string(source)?, comment_prefix);
    let get_setting = |key: &str, default| {
        let directive = directives.iter().find(|directive| directive.key == key);
        Vec::from_iter(directive.map_or(default, |directive| directive.value.as_str()).split(' '))
    };
    let (levels, variants) = (get_setting("levels", levels), get_setting("variants", ""));
    for condition in directives.iter().flat_map(|directive| &directive.conditions) {
        let is_compiler = Compiler::ALL.iter().any(|compiler| compiler.get_name() == condition);
        let is_known_condition = is_compiler || levels.iter().chain(&variants).any(|name| name == condition);
        ensure!(is_known_condition, "condition {condition} is not a compiler, level or variant of this case");
    }

    let word_sizes = get_setting("bits", if is_assembly { "64" } else { "64 32" });
    // The second word size is built only at the last optimization level.
    let builds = word_sizes.iter().enumerate().flat_map(|(index, &bits)| {
        levels[if index == 0 { 0 } else { levels.len() - 1 }..].iter().map(move |&level| (level, bits))
    });

    let mut trials = Vec::new();
    for (compiler, variant) in variants.iter().flat_map(|&variant| Compiler::ALL.map(|compiler| (compiler, variant))) {
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let backends =
            BACKENDS.iter().filter(|backend| compiler == Compiler::Clang && !is_assembly && backend.has_case(&stem));
        let ir_builds = backends.map(|backend| ((levels[levels.len() - 1], "64"), Some(backend)));
        for ((level, bits), backend) in builds.clone().map(|build| (build, None)).chain(ir_builds) {
            let is_applicable = |directive: &&Directive| {
                directive.conditions.iter().all(|name| [compiler.get_name(), level, variant].contains(&name.as_str()))
            };
            let test_case = TestCase {
                source: source.into(),
                optimization_level: level.into(),
                bits: bits.into(),
                backend,
                time_modes: match levels.last() == Some(&level) {
                    true => &Probes::TIME_MODES,
                    false => &[Probes::TimeAuto],
                },
                directives: directives.iter().filter(is_applicable).cloned().collect(),
            };
            let target = backend.map_or(format!("m{bits}"), Backend::format_name);
            let case = format!("{}::{variant}", test_case.get_file_name());
            let name = format!("case::{}::{}{level}-{target}", case.trim_end_matches(':'), compiler.get_name());
            let run_test = move || Sandbox::run_test(compiler, |sandbox| test_case.run_test(sandbox));
            trials.push(create_trial(name, run_test));
        }
    }
    Ok(trials)
}

impl TestCase {
    fn get_file_name(&self) -> String {
        let name = self.source.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    fn get_values(&self, key: &'static str) -> impl Iterator<Item = &str> {
        let directives = self.directives.iter().filter(move |directive| directive.key == key);
        directives.map(|directive| directive.value.as_str())
    }

    fn get_value(&self, key: &'static str) -> Option<&str> {
        self.get_values(key).next()
    }

    fn get_tokens(&self, key: &'static str) -> impl Iterator<Item = &str> {
        self.get_values(key).flat_map(str::split_whitespace)
    }

    fn run_test(&self, sandbox: &Sandbox) -> Result<()> {
        self.backend.inspect(|backend| sandbox.level.set(Some(backend.level)));
        if !self.has_required_cpu_features()? {
            let build_with_probes = |&probes| self.build_program(sandbox, probes);
            return self.time_modes.iter().try_for_each(build_with_probes);
        }
        self.build_program(sandbox, Probes::None)?;
        let plain = self.run_program(sandbox, Probes::None)?;
        self.check_termination(&plain)?;

        let profile_with_probes =
            |probes: Probes| self.profile_and_check(sandbox, probes, &plain).context(probes.get_name());
        let reports: Vec<_> = (self.time_modes.iter().copied()).map(profile_with_probes).collect::<Result<_>>()?;
        if self.get_value("varies").is_none() {
            let reference = profile_with_probes(Probes::EveryBlock)?;
            for (report, probes) in reports.iter().zip(self.time_modes) {
                (report.ensure_same_counts_as(&reference))
                    .with_context(|| format!("comparing {} with every-block", probes.get_name()))?;
            }
        }
        if let Some(oracle_name) = self.get_value("oracle").filter(|_| self.bits == "64" && self.backend.is_none()) {
            ensure!(oracle_name == "callgrind", "unknown oracle {oracle_name}, expected callgrind");
            let built = BuildOutput { program: sandbox.get_path("plain"), objects: Vec::new() };
            oracle::compare_with_callgrind(&reports[0], &plain.stdout, &built, &[]).context("callgrind")?;
        }
        Ok(())
    }

    fn run_program(&self, sandbox: &Sandbox, probes: Probes) -> Result<Outcome> {
        sandbox.run_command(&format!(
            "{} ./{}",
            self.backend.and_then(Backend::get_emulator_command).unwrap_or_default(),
            probes.get_name()
        ))
    }

    fn has_required_cpu_features(&self) -> Result<bool> {
        let features = fs::read_to_string("/proc/cpuinfo")?;
        let has_feature = |feature| features.split_whitespace().any(|token| token == feature);
        Ok(self.get_tokens("needs-cpu").all(has_feature))
    }

    fn build_program(&self, sandbox: &Sandbox, probes: Probes) -> Result<()> {
        let get_support_path = |name| quote_path(&get_tests_directory().join("cases/support").join(name));
        let word_size_flags = if self.bits == "32" { M32 } else { "-m64" };
        let target = self.backend.and_then(Backend::get_target_option).unwrap_or(word_size_flags.into());
        let common_flags = format!("{} {target} -pthread", self.optimization_level);
        let flags = self.get_values("flags").collect::<Vec<_>>().join(" ");

        let mut inputs = vec![quote_path(&self.source)?];
        for name in self.get_tokens("with") {
            inputs.push(get_support_path(name)?);
        }
        for name in self.get_tokens("library") {
            let source = get_support_path(name)?;
            let library = format!("./{name}.so");
            let arguments = format!("{common_flags} -shared -fPIC {source} {flags} -o {library}");
            sandbox.build_with_probes(probes, &arguments)?;
            inputs.push(library);
        }
        let (inputs, program) = (inputs.join(" "), probes.get_name());
        sandbox.build_with_probes(probes, &format!("{common_flags} {inputs} {flags} -o {program}"))
    }

    /// Checks how the plain build terminated, so that a case cannot pass by failing identically in both builds.
    fn check_termination(&self, plain: &Outcome) -> Result<()> {
        let termination = match plain.status.signal() {
            Some(signal) => format!("signal {signal}"),
            None => format!("exit {}", plain.status.code().unwrap_or(-1)),
        };
        let expected = self.get_value("ends").unwrap_or("exit 0");
        ensure!(termination == expected, "the plain build ended with {termination}, expected {expected}: {plain:?}");
        Ok(())
    }

    fn profile_and_check(&self, sandbox: &Sandbox, probes: Probes, plain: &Outcome) -> Result<Report> {
        for name in [sandbox.list_files("prof.out")?, sandbox.list_files("recorded")?].concat() {
            fs::remove_file(sandbox.get_path(&name))?;
        }
        self.build_program(sandbox, probes)?;
        let outcome = self.run_program(sandbox, probes)?;
        outcome.ensure_same_as(plain)?;

        let profiles = sandbox.list_files("prof.out")?;
        let process_count: usize = self.get_value("processes").unwrap_or("1").parse()?;
        ensure!(profiles.len() == process_count, "expected {process_count} profiles, found {profiles:?}");
        let report = sandbox.read_combined_report()?;
        let result = CaseResult {
            case: self,
            probes,
            report: &report,
            recorded_values: &sandbox.read_file("recorded").unwrap_or_default(),
        };
        result.check_expectations()?;
        Ok(report)
    }
}

fn quote_path(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned())
}
