//! Builds `programs/project` with each build system. It has a C and a C++ shared library, and an executable.

use crate::sandbox::Sandbox;
use anyhow::Result;

scenarios![
    builds_with_make,
    builds_with_cmake_and_ninja,
    builds_with_cmake_and_makefiles,
    builds_with_cmake_launcher_and_ninja,
    builds_with_cmake_launcher_and_makefiles,
    builds_with_meson,
    builds_with_autotools
];

const PREFIX_SETUP: &str = r#"export CC="instrcc $CC" CXX="instrcc $CXX""#;
const SYMLINK_SETUP: &str =
    r#"instrcc links ../links $CC $CXX; export PATH="$PWD/../links:$PATH" CC=instrcc-$CC CXX=instrcc-$CXX"#;
const LAUNCHER_SETUP: &str = "export CMAKE_C_COMPILER_LAUNCHER=instrcc CMAKE_CXX_COMPILER_LAUNCHER=instrcc \
                        CMAKE_C_LINKER_LAUNCHER=instrcc CMAKE_CXX_LINKER_LAUNCHER=instrcc";

/// The scripts of a build system. By default they run in a build directory next to `project`.
struct BuildSystem {
    /// Runs once, in `project`.
    prepare: &'static str,
    /// Writes the results of its feature checks to `results`.
    configure: &'static str,
    build: &'static str,
}

const CMAKE_WITH_NINJA: BuildSystem =
    BuildSystem { prepare: "", configure: "cmake -G Ninja ../project", build: "ninja -j4" };
const CMAKE_WITH_MAKEFILES: BuildSystem = BuildSystem { prepare: "", configure: "cmake ../project", build: "make -j4" };

/// There is no configure step, so the first parallel jobs start with an empty runtime cache.
fn builds_with_make(sandbox: &Sandbox) -> Result<()> {
    check_build_system(
        sandbox,
        PREFIX_SETUP,
        &BuildSystem { prepare: "", configure: "touch results", build: "make -j4 -f ../project/project.mk" },
    )
}

fn builds_with_cmake_and_ninja(sandbox: &Sandbox) -> Result<()> {
    check_build_system(sandbox, PREFIX_SETUP, &CMAKE_WITH_NINJA)
}

fn builds_with_cmake_and_makefiles(sandbox: &Sandbox) -> Result<()> {
    check_build_system(sandbox, SYMLINK_SETUP, &CMAKE_WITH_MAKEFILES)
}

fn builds_with_cmake_launcher_and_ninja(sandbox: &Sandbox) -> Result<()> {
    check_build_system(sandbox, LAUNCHER_SETUP, &CMAKE_WITH_NINJA)
}

/// The launcher wraps a compiler that is already wrapped.
fn builds_with_cmake_launcher_and_makefiles(sandbox: &Sandbox) -> Result<()> {
    check_build_system(sandbox, &format!("{LAUNCHER_SETUP}; {PREFIX_SETUP}"), &CMAKE_WITH_MAKEFILES)
}

fn builds_with_meson(sandbox: &Sandbox) -> Result<()> {
    check_build_system(
        sandbox,
        PREFIX_SETUP,
        &BuildSystem { prepare: "", configure: "meson setup . ../project", build: "ninja -j4" },
    )
}

fn builds_with_autotools(sandbox: &Sandbox) -> Result<()> {
    // libtool records the objects and libraries of the compiler's link command, and passes them after -nostdlib.
    let configure = "../project/configure | sed 's/instrcc //g' >results
                     cat config.h >>results
                     grep -E '^(pre|post)dep(s|_objects)=' libtool | sed 's|-L[^ ]*/instrcc/[0-9a-f]* ||' >>results";
    check_build_system(
        sandbox,
        PREFIX_SETUP,
        &BuildSystem { prepare: "autoreconf --install", configure, build: "make -j4" },
    )
}

fn check_build_system(sandbox: &Sandbox, setup: &str, system: &BuildSystem) -> Result<()> {
    let BuildSystem { prepare, configure, build } = system;
    sandbox.run_script_checked(&format!("cp -r $PROGRAMS/project .; mkdir plain wrapped; cd project; {prepare}"))?;
    sandbox.run_script_checked(&format!("cd plain; {configure}"))?;
    let run_wrapped = |script: &str| sandbox.run_script_checked(&format!("cd wrapped; {setup}; {script}"));
    run_wrapped(configure)?;
    sandbox.run_script_checked("diff plain/results wrapped/results")?;

    run_wrapped(build)?;
    check_program(sandbox, 1000, "499500 has 6 digits\n")?;

    sandbox.run_script_checked("sed -i s/1000/2000/ project/rounds.h")?;
    let rebuilt_objects = run_wrapped(&format!("{build} >&2; find . -name '*.o' -newer ../project/rounds.h"))?;
    assert!(
        !rebuilt_objects.is_empty() && rebuilt_objects.lines().all(|object| object.contains("sum.")),
        "{rebuilt_objects}"
    );
    check_program(sandbox, 2000, "1999000 has 7 digits\n")
}

fn check_program(sandbox: &Sandbox, iterations: u64, expected_stdout: &str) -> Result<()> {
    assert_eq!(sandbox.run_script_checked("cd wrapped; rm -f prof.out; ./app")?, expected_stdout);
    let report = sandbox.read_exact_report("wrapped/prof.out")?;
    assert_eq!(report.sum_iterations("sum"), Some(iterations));
    assert_eq!((report.sum_calls("main"), report.sum_calls("digits")), (Some(1), Some(1)));
    Ok(())
}
