//! Who wants to act, with the rights that they have at this moment.

use crate::model::DeviceRole;

#[derive(Clone, Debug, PartialEq)]
pub enum Principal {
    /// A person at this machine.
    Person,
    /// A process that an agent has started, or one that we cannot identify.
    Agent(AgentRights),
    Device(DeviceRole),
    RevokedDevice,
    /// A client of `acp --control`. It never has more rights than the `acp` process itself.
    Acp {
        process: Box<Principal>,
        /// False for t3code, unless our own config gives it control.
        has_control: bool,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AgentRights {
    /// The config has `agents_may_respond`.
    pub may_respond: bool,
    /// We started it with `--permissions bypass`.
    pub was_run_with_bypass: bool,
}
