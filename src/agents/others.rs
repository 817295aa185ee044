//! The agents that herdr 0.8 knows, and that have no folder here.

use super::descriptor::{Agent, Approvals};

const fn named(name: &'static str) -> Agent {
    Agent { name, ..Agent::UNKNOWN }
}

pub const AGENTS: &[Agent] = &[
    named("agy"),
    Agent { approvals: Approvals::OFF_BY_DEFAULT, ..named("amp") },
    named("cline"),
    named("cursor"),
    named("devin"),
    named("droid"),
    Agent { approvals: Approvals { skipping_arguments: &["--yolo", "yolo"], ..Approvals::UNKNOWN }, ..named("gemini") },
    named("grok"),
    named("hermes"),
    named("kimi"),
    named("kiro"),
    named("maki"),
    named("mastracode"),
    named("qodercli"),
];
