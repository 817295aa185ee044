//! Revokes the paired device, and records the state of its acts at that moment.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{fault_run::FaultRun, transports::Transport};

#[derive(Clone, Debug)]
pub struct Revocation {
    pub device: Transport,
    /// When `devices revoke` returned.
    pub at: Timestamp,
    /// The state of each receipt just afterwards, by its tag. An act that still waited may have had none.
    pub states: BTreeMap<String, String>,
}

impl FaultRun<'_> {
    /// Also pairs another device, so that the run can go on.
    pub fn revoke_device(&mut self) {
        let device = self.transports.device();
        self.transports.revoke(self.fixture);
        let at = Timestamp::now();
        let finished = self.history.acts.iter().filter(|act| act.is_only_through(device)).map(|act| act.tag.clone());
        let state_of = |tag: String| {
            let receipt = self.transports.receipt(&tag)?;
            Some((tag, receipt["state"].as_str()?.to_owned()))
        };
        let states = self.unfinished_tags().chain(finished).filter_map(state_of).collect();
        self.history.revocations.push(Revocation { device, at, states });
        self.transports.pair(self.fixture);
    }
}
