//! The right to act, which the compiler keeps from the read side.

use std::process::ExitCode;

/// Whatever writes to herdr or to an agent takes one of these.
///
/// Only [`enter`] makes one, and hands it to [`Main`]. Any other code has it only if it was passed down from there.
#[derive(Clone, Debug)]
pub struct Grant(());

/// This process.
pub struct Process;

/// The program's entry point. The compiler allows one implementation for [`Process`], and `cli` has it.
pub trait Main {
    fn main(grant: Grant) -> ExitCode;
}

pub fn enter() -> ExitCode {
    Process::main(Grant(()))
}
