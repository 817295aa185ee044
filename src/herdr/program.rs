//! Running herdr's own program.

use std::process::{Command, Stdio};

use crate::{
    model::{Code, Error, Result, text::inert_line},
    platform::Vars,
};

pub fn herdr_command(vars: &Vars) -> Command {
    Command::new(vars.text("HERDR_BIN_PATH").or_else(|| vars.text("HERDR_BIN")).unwrap_or_else(|| "herdr".to_owned()))
}

pub fn cannot_run_herdr(error: std::io::Error) -> Error {
    Code::EnvironmentError
        .because("herdr_not_found", format!("cannot run herdr: {error}; put it on PATH, or set HERDR_BIN_PATH"))
}

/// Runs one of herdr's commands, and returns what it printed.
pub fn run(vars: &Vars, arguments: &[&str]) -> Result<String> {
    let output = herdr_command(vars).args(arguments).stdin(Stdio::null()).output().map_err(cannot_run_herdr)?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let printed = inert_line(&String::from_utf8_lossy(&[output.stderr, output.stdout].concat()), 300);
    Err(Code::EnvironmentError.because("herdr_failed", format!("`herdr {}` failed: {printed}", arguments.join(" "))))
}

pub fn reload_config(vars: &Vars) {
    // This fails if herdr is not running, which is harmless: herdr reads its config when it starts.
    let _ = run(vars, &["server", "reload-config"]);
}

pub fn is_missing(vars: &Vars) -> bool {
    let outcome = herdr_command(vars).arg("--version").stdin(Stdio::null()).output();
    outcome.is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

pub fn version(vars: &Vars) -> Option<String> {
    run(vars, &["--version"]).ok()?.split_whitespace().last().map(str::to_owned)
}
