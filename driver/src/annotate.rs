//! The `annotate` command.

use crate::output::{LATEST_PROFILE, format_profile_argument, print_output};
use clap::Args;
use instrcc_profile::Profile;
use instrcc_report::pipeline::Mca;
use instrcc_report::{AnnotationFormat, AnnotationOptions};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Args, Debug)]
#[command(
    override_usage = "instrcc annotate [OPTIONS] [PROFILE] [TARGET]",
    after_help = "Examples:\n  instrcc annotate L1.2\n  instrcc annotate before.out compress\n  instrcc annotate sort.c:40"
)]
pub struct AnnotateArgs {
    /// The profile to read [default: prof.out]
    #[arg(value_name = "PROFILE")]
    first: Option<OsString>,
    /// A loop such as L1, FUNCTION, FILE:FUNCTION, FILE or FILE:LINE [default: the hottest loop]
    #[arg(value_name = "TARGET")]
    second: Option<OsString>,
    /// JSON always has the cold code
    #[arg(long, value_enum, default_value_t)]
    format: AnnotationFormat,
    /// Show cold code too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    mca: McaArgs,
}

#[derive(Args, Debug)]
pub struct McaArgs {
    /// The llvm-mca to run [default: the newest on the PATH]
    #[arg(long, env = "INSTRCC_MCA", value_name = "PROGRAM")]
    mca: Option<PathBuf>,
    /// The processor for llvm-mca to model, such as znver4 [default: the profiled one]
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
}

impl From<McaArgs> for Mca {
    fn from(arguments: McaArgs) -> Self {
        Self { program: arguments.mca.or_else(|| Self::find_newest_program().program), model: arguments.cpu }
    }
}

impl AnnotateArgs {
    pub fn run_annotate(self) -> anyhow::Result<ExitCode> {
        let (path, target) = match (self.first, self.second) {
            (Some(only), None) if !Profile::is_profile_file(Path::new(&only)) => (None, Some(only)),
            both => both,
        };
        let path = PathBuf::from(path.unwrap_or_else(|| LATEST_PROFILE.into()));
        let profile = Profile::read(&path)?;
        let (target, argument) =
            (target.as_ref().map(|target| target.to_string_lossy()), format_profile_argument(&path));
        let view = AnnotationOptions {
            target: target.as_deref(),
            format: self.format,
            show_all: self.all,
            terminal: crate::terminal::detect_screen(std::io::stdout()),
            mca: self.mca.into(),
            profile_path: argument.as_deref(),
        };
        let mut text = Vec::new();
        instrcc_report::write_annotation(&profile, &view, &mut text)??;
        print_output(|writer| writer.write_all(&text))
    }
}
