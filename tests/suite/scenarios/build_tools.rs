//! Build tools and compilers whose command lines omit information that instrcc needs.

use super::ensure_profiled;
use crate::sandbox::Sandbox;
use anyhow::Result;

scenarios![finds_fortran_includes, configures_fortran_quietly, wraps_libtool_without_tags];

fn write_fortran_project(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked("mkdir src include build")?;
    sandbox.write_file("src/state.f90", "module state\n  integer, volatile :: sink = 0\nend module\n")?;
    sandbox
        .write_file("src/main.f90", "program main\n  use state\n  include 'near.inc'\n  include 'far.inc'\nend\n")?;
    sandbox.write_file("src/near.inc", "sink = sink + 12345\n")?;
    sandbox.write_file("include/far.inc", "sink = sink + 54321\n")
}

fn finds_fortran_includes(sandbox: &Sandbox) -> Result<()> {
    write_fortran_project(sandbox)?;
    let report = sandbox.run_script_checked(
        "cd build; instrcc gfortran -I ../include ../src/state.f90 ../src/main.f90; ./a.out
        instrcc report --by line --all",
    )?;
    assert!(report.contains("sink + 12345") && report.contains("sink + 54321"), "{report}");
    Ok(())
}

fn configures_fortran_quietly(sandbox: &Sandbox) -> Result<()> {
    write_fortran_project(sandbox)?;
    sandbox.write_file(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(app Fortran)\ninclude_directories(include)\n\
         add_executable(app src/main.f90 src/state.f90)\n",
    )?;
    let messages = sandbox.run_script_checked("FC='instrcc gfortran' cmake -G Ninja -B build 2>&1 >/dev/null")?;
    assert_eq!(messages, "");
    let report = sandbox.run_script_checked("cmake --build build >&2; build/app; instrcc report --by line --all")?;
    assert!(report.contains("sink + 12345") && report.contains("sink + 54321"), "{report}");
    Ok(())
}

fn wraps_libtool_without_tags(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked(
        "cp $PROGRAMS/work.c $PROGRAMS/caller.c .
        instrcc libtool --mode=compile gcc -O1 -c work.c
        instrcc libtool --mode=compile instrcc gcc -O1 -c caller.c
        instrcc libtool --mode=link gcc -rpath /nonexistent work.lo -o libwork.la
        instrcc libtool --mode=link instrcc gcc caller.lo libwork.la -o app",
    )?;
    ensure_profiled(sandbox, "./app")
}
