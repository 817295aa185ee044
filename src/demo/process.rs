//! The processes that imitate an agent and its bridge. Each ends when its stdin closes, however the demo ends.

use std::{
    ffi::OsString,
    io,
    process::{Command, ExitCode},
};

use crate::platform::ipc::Address;

/// The hidden subcommands.
pub const AGENT_SUBCOMMAND: &str = "demo-agent";
pub const RELAY_SUBCOMMAND: &str = "demo-relay";

/// Idles so that lock files have a live pid. Given a bridge socket, it starts a relay, as Copilot starts its extension.
pub fn agent(bridge_socket: Option<&OsString>) -> ExitCode {
    if let Some(socket) = bridge_socket {
        let _ = std::env::current_exe()
            .and_then(|program| Command::new(program).arg(RELAY_SUBCOMMAND).arg(socket).status());
    }
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    ExitCode::SUCCESS
}

/// Joins stdin and stdout to a bridge socket, until either side ends.
pub fn relay(socket: &OsString) -> ExitCode {
    // An agent that may run this program must not reach herdr's socket, or any other, through it.
    let real_path = std::fs::canonicalize(socket).unwrap_or_else(|_| socket.into());
    if !Address::from_path(&real_path).is_bridge() {
        return ExitCode::FAILURE;
    }
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else {
        return ExitCode::FAILURE;
    };
    let outcome = runtime.block_on(copy_both_ways(Address::from_path(socket.as_ref())));
    // A read of stdin cannot be cancelled.
    runtime.shutdown_background();
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn copy_both_ways(address: Address) -> io::Result<()> {
    let (mut incoming, mut outgoing) = tokio::io::split(address.connect().await?);
    let mut stdin = tokio::io::stdin();
    let mut stdout = tokio::io::stdout();
    let send = async {
        // What the other side said before it hung up must still be passed on.
        if tokio::io::copy(&mut stdin, &mut outgoing).await.is_err() {
            std::future::pending::<()>().await;
        }
    };
    tokio::select! {
        () = send => Ok(()),
        copied = tokio::io::copy(&mut incoming, &mut stdout) => copied.map(drop),
    }
}
