//! The kinds of the daemon's dialogs. Each is answered in its own way.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DialogKind {
    Command,
    /// Input for a command that is already running.
    Input,
    Edit,
    Permissions,
    Questions,
    McpToolCall,
    /// What an MCP server itself asks: a form, a yes or no, or a visit to a link.
    Elicitation,
    /// Only the terminal can answer, because we do not know the whole request or what an answer would do.
    TerminalOnly,
}
