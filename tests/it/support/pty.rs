//! A pseudo-terminal.

use std::{fs::File, os::fd::FromRawFd, ptr::null_mut};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    termios::{LocalModes, tcgetattr},
};

/// Returns the end at which a person types and reads, and the device that a program is given.
pub fn open() -> (File, File) {
    let mut outer = 0;
    let mut inner = 0;
    // SAFETY: `openpty` accepts null for the last three, and on success returns two descriptors that nothing else owns.
    let ends = unsafe {
        assert_eq!(libc::openpty(&raw mut outer, &raw mut inner, null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(outer), File::from_raw_fd(inner))
    };
    // Without this flag, other tests' children would keep the terminal open.
    fcntl_setfd(&ends.0, FdFlags::CLOEXEC).unwrap();
    fcntl_setfd(&ends.1, FdFlags::CLOEXEC).unwrap();
    ends
}

pub fn echoes_lines(device: &File) -> bool {
    tcgetattr(device).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
}
