//! With the `rustc` feature, links to the libLLVM of the Rust toolchain that runs this build.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::Command;

/// The LLVM version of the bindings that the `rustc` feature selects. Older libraries have other opcodes.
const MIN_LLVM_VERSION: u32 = 23;

fn read_stdout(command: &mut Command) -> Result<String, Box<dyn Error>> {
    Ok(String::from_utf8(command.output()?.stdout)?)
}

fn link_toolchain_llvm() -> Result<(), Box<dyn Error>> {
    let sysroot = read_stdout(Command::new(env::var("RUSTC")?).arg("--print=sysroot"))?;
    let rustc = Path::new(sysroot.trim_end()).join("bin/rustc");
    let description = read_stdout(Command::new(&rustc).arg("-vV"))?;
    let version = description.split_once("LLVM version: ").and_then(|(_, rest)| rest.split('.').next());
    let version: u32 = version.ok_or(format!("{} -vV prints no LLVM version", rustc.display()))?.parse()?;
    if version < MIN_LLVM_VERSION {
        let advice = format!("install llvm-{version}-dev and use --features llvm{version}");
        Err(format!("{} has LLVM {version}, expected {MIN_LLVM_VERSION} or newer; {advice}", rustc.display()))?;
    }
    // The dynamic loader also finds the library of a distribution's rustc, which is outside the sysroot.
    let libraries = read_stdout(Command::new(&rustc).env("LD_TRACE_LOADED_OBJECTS", "1"))?;
    let library = libraries
        .lines()
        .find_map(|line| line.trim_start().strip_prefix("libLLVM")?.split_once(" => ")?.1.rsplit_once(" ("))
        .ok_or(format!("{} loads no shared libLLVM; use a toolchain from rustup", rustc.display()))?;
    let library = Path::new(library.0).canonicalize()?;
    println!("cargo::rustc-link-arg={}", library.display());
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", library.with_file_name("").display());
    Ok(())
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(feature = "rustc")
        && let Err(error) = link_toolchain_llvm()
    {
        println!("cargo::error={error}");
    }
}
