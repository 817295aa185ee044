//! Reading a git working tree, through the `git` program.

pub mod git;
