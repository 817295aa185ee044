//! What every command needs.

use super::output::Output;
use crate::{
    client::SidecarLauncher,
    config::ResolvedConfig,
    model::Result,
    platform::{Dirs, Vars},
};

#[derive(Clone)]
pub struct CommandContext {
    launcher: SidecarLauncher,
    pub output: Output,
}

impl std::ops::Deref for CommandContext {
    type Target = SidecarLauncher;

    fn deref(&self) -> &SidecarLauncher {
        &self.launcher
    }
}

impl CommandContext {
    pub fn new(vars: Vars, output: Output, may_start: bool) -> Result<Self> {
        Ok(Self { launcher: SidecarLauncher { dirs: Dirs::new(&vars)?, vars, may_start }, output })
    }

    pub fn load_config(&self) -> Result<ResolvedConfig> {
        ResolvedConfig::load(self.vars.clone())
    }
}
