//! Setting the permissions of a thread that is about to be resumed.
//!
//! A thread keeps the permissions that it last had, even Full Access, and a terminal with `--remote` refuses every flag
//! that would change them. A server that loads the thread with others saves those. That server is not the terminal's
//! own, or the thread would take a prompt before the terminal has shown its dialogs.

use std::{
    io::{self, BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use super::reader::daemon::initialize_params;

/// Blocks.
pub fn save(mut program: Command, id: &str, policy: &str, sandbox: &str) -> io::Result<()> {
    let mut server =
        program.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let mut output = BufReader::new(output);
    let mut call = |method: &str, params: Value| {
        writeln!(input, "{}", json!({ "id": method, "method": method, "params": params }))?;
        read_result(&mut output, method)
    };
    let params = json!({
        "threadId": id,
        "excludeTurns": true,
        "approvalPolicy": policy,
        "approvalsReviewer": "user",
        "sandbox": sandbox,
    });
    let loaded = call("initialize", initialize_params(&json!({ "experimentalApi": true })))
        .and_then(|_| call("thread/resume", params));
    // The server saves the thread and ends once its input is closed.
    drop(input);
    io::copy(&mut output, &mut io::sink())?;
    let status = server.wait()?;
    if loaded?["approvalPolicy"] != policy || !status.success() {
        return Err(io::Error::other("the conversation's permissions could not be set, so it was not resumed"));
    }
    Ok(())
}

fn read_result(output: &mut impl BufRead, id: &str) -> io::Result<Value> {
    for line in output.lines() {
        let mut message: Value = serde_json::from_str(&line?).unwrap_or_default();
        if message["id"] != id {
            continue;
        }
        return match message["error"]["message"].as_str() {
            Some(error) => Err(io::Error::other(format!("its server did not load the conversation: {error}"))),
            None => Ok(message["result"].take()),
        };
    }
    Err(io::Error::other("its server ended before it had loaded the conversation"))
}
