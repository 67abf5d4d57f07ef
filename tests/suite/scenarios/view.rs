//! The output path of `instrcc view`, and when it opens a browser. `report/web` tests the page itself.

use super::{BAD_INPUT_STATUS, WORK_PROGRAM, ensure_rejected, ensure_work_iterations, run_on_terminal};
use crate::sandbox::Sandbox;
use anyhow::{Result, ensure};

scenarios![opens_browser_only_on_desktop, preserves_profile_on_error];

fn opens_browser_only_on_desktop(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox
        .run_script_checked(r#"./app 1000; printf '#!/bin/sh\necho "$@" >>opened\n' >xdg-open; chmod +x xdg-open"#)?;
    let view = "PATH=.:$PATH instrcc view";
    sandbox.run_script_checked(&format!("DISPLAY=:9 {view} -o script.html"))?;
    let commands_without_browser = format!("{view}; DISPLAY=:9 {view} --no-open -o asked.html");
    let command_with_browser = format!("DISPLAY=:9 {view} -o 'a page.html'; until [ -s opened ]; do sleep 0.01; done");
    run_on_terminal(sandbox, 80, &format!("{commands_without_browser}; {command_with_browser}"))?;
    ensure!(sandbox.read_file("opened")?.trim_end() == sandbox.get_path("a page.html").to_string_lossy());
    let page = sandbox.run_checked("instrcc view -o -")?;
    ensure!(page.starts_with("<!doctype html>") && page == sandbox.read_file("prof.html")?);
    Ok(())
}

fn preserves_profile_on_error(sandbox: &Sandbox) -> Result<()> {
    sandbox.build_instrumented_program(&format!("{WORK_PROGRAM} -o app"))?;
    sandbox.run_checked("./app 1000")?;
    for (options, expected_message) in
        [("-o prof.out", "is a profile"), ("-o absent/page", "absent/page"), ("--against gone.out", "gone.out")]
    {
        ensure_rejected(sandbox, &format!("instrcc view {options}"), BAD_INPUT_STATUS, &[expected_message])?;
    }
    ensure_work_iterations(sandbox, "prof.out", 1000)
}
