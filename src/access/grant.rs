//! The right to act, as a value that the read side cannot obtain. The compiler enforces that.

use std::process::ExitCode;

/// Whatever writes to herdr or to an agent takes one of these.
///
/// Only [`run_entry_point`] makes one, and hands it to [`EntryPoint`]. Other code has one only if it was passed down.
#[derive(Clone, Debug)]
pub struct Grant(());

pub struct ThisProgram;

/// The compiler allows only one implementation of this for [`ThisProgram`], and `cli` has it.
pub trait EntryPoint {
    fn main(grant: Grant) -> ExitCode;
}

pub fn run_entry_point() -> ExitCode {
    ThisProgram::main(Grant(()))
}
