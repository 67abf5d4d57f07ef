//! The names that a profile records for source files, and how their text is found again.

use crate::sandbox::Sandbox;
use anyhow::Result;

scenarios![
    finds_sources_under_prefix_maps,
    finds_sources_after_sandbox_is_removed,
    withholds_changed_source_under_prefix_map,
    unifies_spellings_of_header,
    names_preprocessed_assembly,
    finds_sources_with_non_utf8_names,
];

/// Writes `main.c`, whose line 2 runs 43 times, and `spin.h`, whose line 3 runs as often as `spin`'s argument says.
fn write_project(sandbox: &Sandbox) -> Result<()> {
    sandbox.run_script_checked("mkdir -p top/src top/include")?;
    sandbox.write_file(
        "top/include/spin.h",
        "static volatile int sink;\nstatic void spin(int count) { for (int i = 0; i < count; i++)\n  sink += 54321;\n}\n",
    )?;
    sandbox.write_file(
        "top/src/main.c",
        "#include \"../include/spin.h\"\nint main(int count, char **arguments) { for (int i = 0; i < 43 * count; i++)\n  sink += 12345;\n spin(7 * count); }\n",
    )
}

/// Runs `script`, and then asserts that a report in its last directory has the text of both of the project's files.
fn assert_has_source_text(sandbox: &Sandbox, script: &str) -> Result<()> {
    let report = sandbox.run_script_checked(&format!("{script}; instrcc report --by line --all"))?;
    for (count, text) in [("43 ", "sink += 12345"), ("7 ", "sink += 54321")] {
        let has_row = report.lines().any(|row| row.trim_start().starts_with(count) && row.contains(text));
        assert!(has_row, "`{script}` gave no row with count {count}and `{text}`:\n{report}");
    }
    Ok(())
}

fn finds_sources_under_prefix_maps(sandbox: &Sandbox) -> Result<()> {
    write_project(sandbox)?;
    sandbox.run_script_checked("mkdir top/build; cp -r top other")?;
    let mut options = vec![
        "-ffile-prefix-map=$top=. $top/src/main.c",
        "-ffile-prefix-map=$top/= $top/src/main.c",
        "-fdebug-prefix-map=$top=/usr/src/package -fmacro-prefix-map=$top=. $top/src/main.c",
        "-fdebug-prefix-map=$top=. ../src/main.c",
        "-fdebug-prefix-map=$PWD=. ../src/main.c",
    ];
    options.extend((sandbox.compiler.get_name() == "clang").then_some("-fdebug-compilation-dir=. ../src/main.c"));
    for options in options {
        let build = format!("cd build; top=$(dirname $PWD); instrcc $CC -O1 {options} -c");
        sandbox.run_script_checked(&format!(
            "(cd top; {build}); (cd other; {build}); cmp top/build/main.o other/build/main.o"
        ))?;
        assert_has_source_text(sandbox, "cd top/build; instrcc $CC main.o; ./a.out")?;
    }
    // From an unrelated directory, the executable's path leads to the sources.
    assert_has_source_text(sandbox, "rm -r other; mkdir run; cd run; ../top/build/a.out")
}

fn finds_sources_after_sandbox_is_removed(sandbox: &Sandbox) -> Result<()> {
    write_project(sandbox)?;
    let build = |name: &str, environment: &str| {
        format!(
            "cp -rs $PWD/top {name}; (cd {name}; env {environment} instrcc $CC -O1 -c src/main.c -o ../{name}.o); rm -r {name}"
        )
    };
    assert_has_source_text(sandbox, &format!("{}; instrcc $CC plain.o; ./a.out", build("plain", "")))?;
    let [first, second] = ["first", "second"].map(|name| build(name, "PWD=/proc/self/cwd"));
    assert_has_source_text(
        sandbox,
        &format!("{first}; {second}; cmp first.o second.o; instrcc $CC first.o; cd top; ../a.out"),
    )
}

fn withholds_changed_source_under_prefix_map(sandbox: &Sandbox) -> Result<()> {
    write_project(sandbox)?;
    let report = sandbox.run_script_checked(
        "cd top; instrcc $CC -O1 -ffile-prefix-map=$PWD=. src/main.c; ./a.out
        sed -i s/12345/99999/ src/main.c; instrcc report --by line --all",
    )?;
    assert!(report.contains("54321") && !report.contains("99999") && report.contains("changed"), "{report}");
    Ok(())
}

fn unifies_spellings_of_header(sandbox: &Sandbox) -> Result<()> {
    write_project(sandbox)?;
    sandbox.run_script_checked(
        r#"cd top; ln -s include alias; mkdir a b
        echo '#include "../alias/spin.h"' >a/same.c; echo 'void a(int n) { spin(n); }' >>a/same.c
        echo '#include <spin.h>' >b/same.c; echo 'void b(int n) { spin(n); }' >>b/same.c
        echo '#include "include/spin.h"' >main.c
        echo 'void a(int), b(int); int main(int n, char **v) { a(100 * n); b(10 * n); b(10 * n); spin(3 * n); }' >>main.c
        (cd a; instrcc $CC -c same.c); (cd b; instrcc $CC -I$PWD/../include -c same.c)
        instrcc $CC main.c a/same.o b/same.o; cd ..; top/a.out"#,
    )?;
    let report = sandbox.read_exact_report("prof.out")?;
    let list_counts = |file: &str, line| {
        let rows = report.lines.iter().filter(|row| row.file.ends_with(file) && row.line == line);
        std::collections::BTreeSet::from_iter(rows.map(|row| row.count))
    };
    assert_eq!(list_counts("spin.h", 3), [Some(123)].into());
    assert_eq!(list_counts("same.c", 2), [Some(1), Some(2)].into());
    Ok(())
}

fn names_preprocessed_assembly(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file(
        "down.S",
        ".globl down\ndown:\n1: dec %edi\njnz 1b\nret\n.section .note.GNU-stack,\"\",@progbits\n",
    )?;
    sandbox.write_file("main.c", "void down(int); int main(void) { down(17); }\n")?;
    for options in ["", "-g", "-pipe"] {
        let build = format!("instrcc --only=down.S $CC {options} -c down.S -o");
        sandbox
            .run_script_checked(&format!("{build} 1.o; {build} 2.o; cmp 1.o 2.o; instrcc $CC main.c 1.o; ./a.out"))?;
        assert_eq!(sandbox.read_exact_report("prof.out")?.sum_iterations("down"), Some(17), "{options}");
        let profile = sandbox.read_profile("prof.out")?;
        let unit = profile.units.iter().find(|unit| unit.source == "down.S");
        let digest = instrcc_profile::source::compute_file_digest(&sandbox.get_path("down.S"));
        assert_eq!(unit.and_then(|unit| unit.digests.get("down.S").copied()), digest, "{options}");
    }
    Ok(())
}

fn finds_sources_with_non_utf8_names(sandbox: &Sandbox) -> Result<()> {
    write_project(sandbox)?;
    // The two names differ only in a byte that is not UTF-8.
    let rename = r#"a=$(printf 'x\351'); b=$(printf 'x\350'); mv top $a; cd $a; mv src/main.c src/$a.c
        mv include/spin.h src/$b.c; LC_ALL=C sed -i "s|../include/spin.h|$b.c|" src/$a.c"#;
    let build = "instrcc $CC -w -O1 src/$a.c -o ../a.out; cd ..; ./a.out";
    assert_has_source_text(sandbox, &format!("{rename}; {build}"))
}
