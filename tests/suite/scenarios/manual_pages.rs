//! Shell completions and manual pages.

use crate::sandbox::Sandbox;
use anyhow::Result;

scenarios![generates_shell_completions, generates_man_pages];

fn generates_shell_completions(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_file("instrcc.bash", &sandbox.run_checked("instrcc completions bash")?)?;
    let completion_request =
        "COMP_WORDS=(instrcc report --fo); COMP_CWORD=2; _instrcc instrcc --fo report; echo ${COMPREPLY[@]}";
    assert_eq!(sandbox.run_checked(&format!("bash -c '. ./instrcc.bash; {completion_request}'"))?, "--format\n");
    assert!(sandbox.run_checked("instrcc completions zsh")?.starts_with("#compdef instrcc"));
    assert!(sandbox.run_checked("instrcc completions fish")?.contains("complete -c instrcc"));
    Ok(())
}

fn generates_man_pages(sandbox: &Sandbox) -> Result<()> {
    let page = sandbox.run_script_checked("instrcc man | groff -man -Tascii -P-cbou")?;
    for text in ["COMPILER", "--time", "INSTRCC_TIME", "instrcc-report(1)"] {
        assert!(page.contains(text), "{text} is not in\n{page}");
    }
    sandbox.run_checked("instrcc man man1")?;
    assert_eq!(sandbox.read_file("man1/instrcc.1")?, sandbox.run_checked("instrcc man")?);
    assert!(sandbox.run_script_checked("groff -man -Tascii -P-cbou man1/instrcc-report.1")?.contains("--format"));
    Ok(())
}
