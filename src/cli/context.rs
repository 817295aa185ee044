//! What every command needs.

use super::output::Output;
use crate::{
    client::Launcher,
    config::Resolved,
    model::Result,
    platform::{Dirs, Vars},
};

#[derive(Clone)]
pub struct Context {
    launcher: Launcher,
    pub output: Output,
}

impl std::ops::Deref for Context {
    type Target = Launcher;

    fn deref(&self) -> &Launcher {
        &self.launcher
    }
}

impl Context {
    pub fn new(vars: Vars, output: Output, may_start: bool) -> Result<Self> {
        Ok(Self { launcher: Launcher { dirs: Dirs::new(&vars)?, vars, may_start }, output })
    }

    pub fn setting(&self) -> Result<Resolved> {
        Resolved::load(self.vars.clone())
    }
}
