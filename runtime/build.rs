//! Assembles the runtime's source tree in `OUT_DIR`, with its two generated files, and compiles it for x86-64:
//! once for executables, and once for shared libraries.

use std::fs;
use std::path::{Path, PathBuf};

include!("src/flags.rs");

/// Copies `c/` to `directory`, and adds `core/abi.h` and [`MAIN_SOURCE`].
fn write_source_tree(directory: &Path) -> std::io::Result<()> {
    if directory.exists() {
        fs::remove_dir_all(directory)?;
    }
    // In sorted order arch/hooks.c is first, so its label `instrcc_text` precedes all other top-level assembly.
    let mut main_source = String::from("#define INSTRCC_UNITY_BUILD\n");
    for entry in walkdir::WalkDir::new("c").sort_by_file_name() {
        let entry = entry?;
        let path = entry.path().strip_prefix("c").expect("the walk starts at c/");
        if entry.file_type().is_dir() {
            fs::create_dir_all(directory.join(path))?;
            continue;
        }
        fs::copy(entry.path(), directory.join(path))?;
        if path.extension().is_some_and(|extension| extension == "c") {
            main_source += &format!("#include \"{}\"\n", path.display());
        }
    }
    fs::write(directory.join(MAIN_SOURCE), main_source)?;
    fs::write(directory.join("core/abi.h"), instrcc_abi::generate_c_header())
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=c");
    let output_directory = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let source_directory = output_directory.join("c");
    write_source_tree(&source_directory)?;
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|architecture| architecture != "x86_64") {
        return Ok(());
    }
    for (name, variant) in ["executable", "library"].into_iter().zip(VARIANTS) {
        let mut build = cc::Build::new();
        build.file(source_directory.join(MAIN_SOURCE)).out_dir(output_directory.join(name));
        build.debug(false).inherit_rustflags(false).flags(FLAGS).flags(X86_FLAGS).flag(variant);
        fs::copy(&build.compile_intermediates()[0], output_directory.join(format!("{name}.o")))?;
    }
    Ok(())
}
