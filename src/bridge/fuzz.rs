//! An entry point for a fuzzer: what must hold whatever a bridge sends.

use super::{adapter, claude, codex, copilot, hub::Response, opencode};

/// Reads the lines of any bytes as each bridge's, and gives each request that they open every kind of response.
pub fn wire(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let responses = [
        Response::Approve,
        Response::Deny { message: Some("no".to_owned()) },
        Response::Answer(vec![vec!["1".to_owned()], vec!["Red".to_owned(), "Blue".to_owned()]]),
    ];
    adapter::fuzz::<copilot::Dialog>(&text, &responses);
    adapter::fuzz::<opencode::Dialog>(&text, &responses);
    claude::fuzz::wire(&text, &responses);
    codex::fuzz::wire(&text, &responses);
}
