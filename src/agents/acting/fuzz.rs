//! An entry point for a fuzzer: what must hold whatever a bridge sends.

use super::registry::ALL;
use crate::bridge::Response;

/// Reads the lines of any bytes as each bridge's, and gives each request that they open every kind of response.
pub fn wire(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let responses = [
        Response::Approve,
        Response::Deny { message: Some("no".to_owned()) },
        Response::Answer(vec![vec!["1".to_owned()], vec!["Red".to_owned(), "Blue".to_owned()]]),
    ];
    for agent in ALL {
        (agent.fuzz)(&text, &responses);
    }
}
