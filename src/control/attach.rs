//! Runs `herdr terminal attach` in the user's terminal.

use crate::{
    access::Grant,
    herdr::program::{cannot_run_herdr, herdr_command},
    model::{Code, PaneLocation, Result},
    platform::{self, Vars},
};

pub fn check_attach_supported() -> Result<()> {
    if platform::CAN_ATTACH {
        return Ok(());
    }
    let message = "herdr has no interactive attach on Windows; leave out --control to watch";
    Err(Code::Unsupported.because("no_interactive_attach", message))
}

/// Returns herdr's exit code.
pub fn attach(_: &Grant, vars: &Vars, place: &PaneLocation) -> Result<u8> {
    let status = herdr_command(vars)
        .args(["terminal", "attach", &place.location.terminal_id])
        .env("HERDR_SOCKET_PATH", &place.herdr_socket)
        .env_remove("HERDR_SESSION")
        .env_remove("HERDR_CLIENT_SOCKET_PATH")
        .status()
        .map_err(cannot_run_herdr)?;
    Ok(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}
