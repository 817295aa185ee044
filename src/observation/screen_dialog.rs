//! What the agents' screens say.

use crate::model::Request;

/// What one pane's screen shows that no bridge or record reports.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScreenFindings {
    pub dialog: Option<ScreenDialog>,
    pub command_note: Option<CommandNote>,
}

/// A dialog that has been read off a pane's screen.
#[derive(Clone, Debug, PartialEq)]
pub struct ScreenDialog {
    pub request: Request,
    /// Its shape proves that it is a dialog. Otherwise it counts only while another source says that the agent waits.
    pub is_certain: bool,
}

/// What the dialog of an approval says about its command.
#[derive(Clone, Debug, PartialEq)]
pub struct CommandNote {
    /// The command as the screen has it: wrapped, perhaps with a margin, and without a start that has scrolled away.
    pub shown_command: String,
    pub note: String,
}

impl CommandNote {
    pub fn is_about(&self, command: &str) -> bool {
        let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
        let shown = letters(&self.shown_command);
        !shown.is_empty() && letters(command).ends_with(&shown)
    }
}
