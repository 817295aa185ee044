//! An entry point for a fuzzer: what must hold whatever a caller sends.

use super::{
    listener::{DEVICE_CALLS, PAIRING},
    table::ACTS,
};
use crate::{
    devices,
    model::{Act, Call, Pairing, text::json_line},
};

/// Reads a line as a call of each table that is behind a door.
pub fn line(line: &str) {
    if let Ok(Pairing::Pair(params)) = PAIRING.line(line).1 {
        devices::fuzz::text(&params.code);
    }
    if let Ok(call) = DEVICE_CALLS.line(line).1 {
        devices::fuzz::call(&call);
    }
    act(line);
}

/// An act that is understood is understood again as it is written for its digest, and an error stays on one line.
fn act(line: &str) {
    let (id, act) = ACTS.line(line);
    let written = match act {
        Ok(Act::Send(params)) => json_line(&params.request(0)),
        Ok(Act::Cancel(params)) => json_line(&params.request(0)),
        Ok(Act::Interrupt(params)) => json_line(&params.request(0)),
        Ok(Act::Respond(params)) => json_line(&params.request(0)),
        Ok(Act::Run(params)) => json_line(&params.request(0)),
        Ok(Act::Kill(params)) => json_line(&params.request(0)),
        Ok(_) => return,
        Err(error) => return assert!(!json_line(&(id, error)).contains(['\n', '\u{2028}'])),
    };
    assert!(ACTS.line(&written).1.is_ok(), "{written}");
}
