//! The engine for bridges. Each agent's adapter reports the agent's state to [`Bridges`], and delivers commands.

mod agent_bridge;
pub mod connection;
pub mod http;
pub mod registry;
pub mod script;
mod script_live;
mod script_settings;
mod script_usage;
mod socket;
pub mod steering;

pub use agent_bridge::{AgentBridge, Hello, NewBridge, ThreadSource};
pub use registry::{AgentReply, BridgeCommand, Bridges, Response};
pub use socket::serve;
