//! An entry point for a fuzzer, which checks the control side's parsers against arbitrary input.

use super::{
    device_routes::{DEVICE_CALL_PARSER, PAIRING_PARSER},
    dispatch::ACT_PARSER,
};
use crate::{
    devices,
    model::{Act, Call, Pairing, text::json_line},
};

/// Parses a line as a pairing call, as a device's call and as an act.
pub fn line(line: &str) {
    if let Ok(Pairing::Pair(params)) = PAIRING_PARSER.parse_line(line).1 {
        devices::fuzz::text(&params.code);
    }
    if let Ok(call) = DEVICE_CALL_PARSER.parse_line(line).1 {
        devices::fuzz::call(&call);
    }
    act(line);
}

/// An act that parses must parse again in the form that is digested, and an error must stay on one line.
fn act(line: &str) {
    let (id, act) = ACT_PARSER.parse_line(line);
    let written = match act {
        Ok(Act::Send(params)) => json_line(&params.request(0)),
        Ok(Act::Cancel(params)) => json_line(&params.request(0)),
        Ok(Act::SendNow(params)) => json_line(&params.request(0)),
        Ok(Act::Interrupt(params)) => json_line(&params.request(0)),
        Ok(Act::Respond(params)) => json_line(&params.request(0)),
        Ok(Act::Keys(params)) => json_line(&params.request(0)),
        Ok(Act::Compact(params)) => json_line(&params.request(0)),
        Ok(Act::Clear(params)) => json_line(&params.request(0)),
        Ok(Act::Configure(params)) => json_line(&params.request(0)),
        Ok(Act::Resume(params)) => json_line(&params.request(0)),
        Ok(Act::Run(params)) => json_line(&params.request(0)),
        Ok(Act::Kill(params)) => json_line(&params.request(0)),
        Ok(_) => return,
        Err(error) => return assert!(!json_line(&(id, error)).contains(['\n', '\u{2028}'])),
    };
    assert!(ACT_PARSER.parse_line(&written).1.is_ok(), "{written}");
}
