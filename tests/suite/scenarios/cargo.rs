//! `instrcc cargo`.

use super::rust::count_calls;
use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};

scenarios![
    runs_workspace_beside_plain_build,
    builds_in_every_profile,
    profiles_tests_and_benchmarks,
    runs_rustc_through_user_wrappers,
    finds_manifest_and_target_directory,
    follows_user_configuration,
    passes_on_failures_and_interrupts,
    instruments_rust_dylib,
    instruments_native_code_of_build_scripts,
];

/// The manifests have another extension, or Cargo would take their directory for a package of this workspace.
fn copy_workspace(sandbox: &Sandbox, name: &str) -> Result<()> {
    let script = format!(
        "cp -r $PROGRAMS/{name}/. .; for file in $(find . -name Cargo.toml.in); do mv $file ${{file%.in}}; done"
    );
    sandbox.run_script_checked(&script).map(drop)
}

pub fn run_cargo(sandbox: &Sandbox, script: &str) -> Result<String> {
    sandbox.run_script_checked(&format!("unset CARGO_TARGET_DIR CARGO_PROFILE_DEV_DEBUG CARGO_INCREMENTAL CC CXX; export CARGO_NET_OFFLINE=true; rm -f prof.out; {script}"))
}

/// Four threads each count the digits of 1,000 numbers, and panic in the 50th iteration of a loop.
fn ensure_workspace_counts(sandbox: &Sandbox, prebuilt_crate: &str) -> Result<()> {
    let report = sandbox.read_report("prof.out")?;
    let calls = ["app::sum_even_digit_counts", "digits::count_digits", "app::loop_until_panic"]
        .map(|name| count_calls(&report, name));
    ensure!(report.exact && calls == [Some(4), Some(4000), Some(4)], "{calls:?} {:?}", report.inexact_reasons);
    let get_count =
        |file: &str, line| report.lines.iter().find(|row| row.file == file && row.line == line).map(|row| row.count);
    assert_eq!(
        [get_count("digits/src/lib.rs", 7), get_count("app/src/main.rs", 11)],
        [Some(Some(16000)), Some(Some(200))]
    );
    assert_eq!(Vec::from_iter(report.uninstrumented.iter().map(|row| row.symbol.as_str())), [prebuilt_crate]);
    Ok(())
}

fn ensure_iterator_loop_has_user_line(sandbox: &Sandbox) -> Result<()> {
    let loops = sandbox.run_checked("instrcc report --by loop --all")?;
    ensure!(loops.lines().any(|row| row.contains("main.rs:5") && row.contains("4,000")), "{loops}");
    Ok(())
}

fn runs_workspace_beside_plain_build(sandbox: &Sandbox) -> Result<()> {
    copy_workspace(sandbox, "workspace")?;
    let plain_output = run_cargo(sandbox, "cargo run --release")?;
    let list_plain_files = "find target -path target/instrcc -prune -o -type f -printf '%p %s %T@\\n' | sort";
    let plain_files = sandbox.run_script_checked(list_plain_files)?;
    assert_eq!(run_cargo(sandbox, "instrcc cargo run --release")?, plain_output);
    ensure_workspace_counts(sandbox, "std")?;
    assert_eq!(sandbox.read_profile("prof.out")?.processes.len(), 1, "the build script and the macro are plain");
    assert_eq!(sandbox.run_script_checked(list_plain_files)?, plain_files);
    ensure_iterator_loop_has_user_line(sandbox)?;

    // Other settings link the program again, and leave its libraries as they are.
    let messages = run_cargo(sandbox, "instrcc --time=off cargo build --release 2>&1; target/instrcc/release/app")?;
    assert!(messages.contains("Compiling app") && !messages.contains("Compiling digits"), "{messages}");
    ensure_workspace_counts(sandbox, "std")?;
    assert!(
        sandbox.run_json("report")?["units"].as_array().context("no units")?.iter().all(|unit| unit["time"] == "off")
    );
    assert!(!run_cargo(sandbox, "instrcc --time=off cargo build --release 2>&1")?.contains("Compiling"));
    assert_eq!(
        sandbox
            .run_script_checked("find . -name '*.rcgu.*' -o -name 'rmeta??????' -o -name 'prof.out*' -path './*/*'")?,
        ""
    );
    Ok(())
}

fn builds_in_every_profile(sandbox: &Sandbox) -> Result<()> {
    copy_workspace(sandbox, "workspace")?;
    // The second build is incremental.
    for script in ["instrcc cargo run", "echo | tee -a app/src/main.rs digits/src/lib.rs; instrcc cargo run"] {
        run_cargo(sandbox, script)?;
        ensure_workspace_counts(sandbox, "std").context(script)?;
    }
    // Here `digits` has the options of a crate that only build scripts use.
    run_cargo(sandbox, "CARGO_PROFILE_DEV_DEBUG=false instrcc cargo run")?;
    ensure_workspace_counts(sandbox, "std").context("without debug information")?;
    for lto in ["thin", "fat"] {
        run_cargo(sandbox, &format!("CARGO_PROFILE_RELEASE_LTO={lto} instrcc cargo run -r"))?;
        ensure_workspace_counts(sandbox, "compiler_builtins").context(lto)?;
    }
    ensure_iterator_loop_has_user_line(sandbox)
}

fn profiles_tests_and_benchmarks(sandbox: &Sandbox) -> Result<()> {
    copy_workspace(sandbox, "workspace")?;
    // The package also has a documentation test, which stays plain.
    for (arguments, digit_count) in
        [("test --release -p digits", 7), ("nextest run --release -p digits", 7), ("bench --bench once", 3)]
    {
        run_cargo(sandbox, &format!("instrcc cargo {arguments}"))?;
        let report = sandbox.read_report("prof.out")?;
        let rows = report.loops.iter().filter(|row| row.symbol.contains("count_digits"));
        assert_eq!(
            (report.exact, Vec::from_iter(rows.map(|row| row.iterations))),
            (true, vec![Some(digit_count)]),
            "{arguments}"
        );
    }
    assert_eq!(sandbox.run_script_checked("find app digits -name 'prof.out*'")?, "");
    Ok(())
}

fn runs_rustc_through_user_wrappers(sandbox: &Sandbox) -> Result<()> {
    copy_workspace(sandbox, "workspace")?;
    sandbox.run_script_checked(r#"mkdir .cargo tools; printf '#!/bin/sh\necho "$@" >>%s/log; exec "$@"\n' "$PWD" >tools/log; chmod +x tools/log"#)?;
    sandbox.write_file(".cargo/wrapper.toml", "build.rustc-wrapper = 'tools/log'")?;
    for command in [
        "RUSTC_WRAPPER=$PWD/tools/log instrcc cargo",
        "CARGO_BUILD_RUSTC_WRAPPER=tools/log instrcc cargo",
        "instrcc cargo --config 'build.rustc-wrapper=\"tools/log\"'",
        "echo 'include = [\"wrapper.toml\"]' >.cargo/config.toml; instrcc cargo",
        "RUSTC_WRAPPER= RUSTC_WORKSPACE_WRAPPER=$PWD/tools/log instrcc cargo",
    ] {
        run_cargo(sandbox, &format!("rm -f log; touch app/src/main.rs; {command} run --release"))?;
        ensure_workspace_counts(sandbox, "std").context(command)?;
        assert_eq!(sandbox.read_file("log")?.matches("--crate-name app ").count(), 1, "{command}");
    }
    Ok(())
}

fn finds_manifest_and_target_directory(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked("mkdir -p 'my app/src' .cargo")?;
    sandbox.write_file("my app/Cargo.toml", "[package]\nname = 'app'\nedition = '2024'")?;
    sandbox.write_file(
        "my app/src/main.rs",
        "fn main() { println!(\"{:?}\", Vec::from_iter(std::env::args().skip(1))); }",
    )?;
    sandbox.write_file(".cargo/config.toml", "alias = { start = 'go -q', go = ['run', '-m', 'my app/Cargo.toml'] }")?;
    for (arguments, target_directory) in [
        ("run --manifest-path 'my app/Cargo.toml'", "my app/target"),
        ("run -qm'my app/Cargo.toml'", "my app/target"),
        ("start", "my app/target"),
        ("start --target-dir=first", "first"),
        ("start --config 'build.target-dir=\"second\"'", "second"),
    ] {
        let output = run_cargo(sandbox, &format!("instrcc cargo {arguments} input -h --target-dir x"))?;
        assert_eq!(output, "[\"input\", \"-h\", \"--target-dir\", \"x\"]\n", "{arguments}");
        assert_eq!(count_calls(&sandbox.read_report("prof.out")?, "app::main"), Some(1), "{arguments}");
        assert_eq!(
            sandbox.run_script_checked(&format!("ls '{target_directory}' | grep -v CACHEDIR"))?,
            "instrcc\n",
            "{arguments}"
        );
    }
    run_cargo(sandbox, "instrcc cargo install --debug --path 'my app' --root installed; installed/bin/app")?;
    assert_eq!(count_calls(&sandbox.read_report("prof.out")?, "app::main"), Some(1));
    assert!(!sandbox.get_path("target").exists());
    Ok(())
}

fn follows_user_configuration(sandbox: &Sandbox) -> Result<()> {
    copy_workspace(sandbox, "workspace")?;
    sandbox.run_script_checked(
        "mkdir .cargo; echo '#[cfg(not(configured))] compile_error!(\"no rustflags\");' >>app/src/main.rs",
    )?;
    let config = format!(
        "build.target = 'x86_64-unknown-linux-gnu'\nprofile.release.strip = true\n[target.x86_64-unknown-linux-gnu]\n\
        linker = 'clang'\nrustflags = ['--cfg=configured', '-Clink-arg=-fuse-ld=mold', '--remap-path-prefix={}=/build']",
        sandbox.get_path("").canonicalize()?.display()
    );
    sandbox.write_file(".cargo/config.toml", &config)?;
    run_cargo(sandbox, "instrcc cargo run --release")?;
    ensure_workspace_counts(sandbox, "std")?;
    assert!(
        sandbox
            .run_script_checked("readelf -p .comment target/instrcc/x86_64-unknown-linux-gnu/release/app")?
            .contains("mold")
    );
    assert!(sandbox.run_checked("instrcc annotate digits::count_digits")?.contains("black_box(number / 10)"));
    Ok(())
}

/// The sandbox also checks that no temporary file is left.
fn passes_on_failures_and_interrupts(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'")?;
    sandbox.run_script_checked("mkdir src; echo 'fn main() { missing() }' >src/main.rs")?;
    let output = run_cargo(sandbox, "instrcc cargo run 2>&1 || echo status $?")?;
    assert!(output.ends_with("previous error\nstatus 101\n"), "{output}");

    // The linker sends Ctrl-C to the build's own process group.
    sandbox.run_script_checked("echo 'fn main() {}' >src/main.rs")?;
    sandbox.write_file("linker", "#!/bin/sh\ncase $* in *instrcc-runtime*) kill -INT 0;; esac; exec cc \"$@\"")?;
    let script =
        "chmod +x linker; RUSTFLAGS=-Clinker=$PWD/linker setsid --wait instrcc cargo run -q 2>&1 || echo status $?
        for attempt in $(seq 100); do [ -z \"$(ls -A $TMPDIR)\" ] || sleep 0.1; done";
    assert_eq!(run_cargo(sandbox, script)?, "status 130\n");
    run_cargo(sandbox, "RUSTFLAGS=--remap-path-prefix=src=/mapped instrcc cargo run")?;
    assert!(sandbox.run_checked("instrcc annotate app::main")?.contains("fn main() {}"));
    Ok(())
}

fn instruments_rust_dylib(sandbox: &Sandbox) -> Result<()> {
    copy_workspace(sandbox, "workspace")?;
    sandbox.run_script_checked("printf '[lib]\\ncrate-type = [\"dylib\"]\\n' >>digits/Cargo.toml")?;
    run_cargo(sandbox, "RUSTFLAGS=-Cprefer-dynamic instrcc cargo run")?;
    ensure_workspace_counts(sandbox, "std")?;
    let profile = sandbox.read_profile("prof.out")?;
    assert!(profile.modules.iter().any(|module| module.path.contains("libdigits")), "{:?}", profile.modules);
    assert_eq!(profile.processes.len(), 1, "the build script and the macro load the library too");
    assert_eq!(sandbox.run_script_checked("find app digits -name 'prof.out*'")?, "");
    Ok(())
}

/// The program's build script uses the same library, and also compiles C that only the program links.
fn instruments_native_code_of_build_scripts(sandbox: &Sandbox) -> Result<()> {
    copy_workspace(sandbox, "native_workspace")?;
    for (command, compiler, time) in [
        ("instrcc", "gcc", "auto"),
        ("instrcc --time=off", "gcc", "off"),
        ("CC=\"ccache $(command -v clang) -DOWN\" instrcc", "clang", "auto"),
        ("CC='instrcc cc' instrcc", "gcc", "auto"),
    ] {
        assert_eq!(run_cargo(sandbox, &format!("{command} cargo run"))?, "499500 45 77\n", "{command}");
        let report = sandbox.read_report("prof.out")?;
        let iterations = ["work", "count_down", "sum_locally"].map(|symbol| report.sum_iterations(symbol));
        assert_eq!((report.exact, iterations), (true, [Some(1000), Some(33), Some(10)]), "{command}");
        assert_eq!(Vec::from_iter(report.uninstrumented.iter().map(|row| row.symbol.as_str())), ["std"], "{command}");
        let json = sandbox.run_json("report")?;
        let unit = super::get_rows(&json, "units")
            .find(|unit| unit["source"].as_str().is_some_and(|name| name.ends_with("work.c")));
        let unit = unit.context("no unit for work.c")?;
        assert!(
            unit["compiler"].as_str().is_some_and(|name| name.starts_with(compiler)) && unit["time"] == time,
            "{command}: {unit}"
        );
        assert_eq!(sandbox.read_profile("prof.out")?.processes.len(), 1, "{command}: build scripts stay plain");
    }
    Ok(())
}
