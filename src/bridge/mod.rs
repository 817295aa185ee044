//! The engine for bridges. Each agent's adapter reports the agent's state to [`Bridges`], and delivers commands.

mod agent_bridge;
pub mod http;
pub mod hub;
pub mod link;
pub mod script;
mod socket;
pub mod steering;

pub use agent_bridge::{AgentBridge, Hello, NewBridge, ThreadSource};
pub use hub::{Bridges, Command, Response, Word};
pub use socket::serve;
