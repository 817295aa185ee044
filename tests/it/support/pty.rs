//! A pseudo-terminal.

use std::{
    fs::File,
    io::Read,
    os::fd::FromRawFd,
    ptr::null_mut,
    sync::{Arc, Mutex},
};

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

/// Calls `handle`, on a thread of its own, with each piece that programs write to the terminal.
pub fn on_output(keyboard: &File, mut handle: impl FnMut(&[u8]) + Send + 'static) {
    let mut screen = keyboard.try_clone().unwrap();
    std::thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(count @ 1..) = screen.read(&mut buffer) {
            handle(&buffer[..count]);
        }
    });
}

/// Collects everything that programs write to the terminal.
pub fn record(keyboard: &File) -> Arc<Mutex<Vec<u8>>> {
    let output = Arc::new(Mutex::new(Vec::new()));
    let seen = output.clone();
    on_output(keyboard, move |bytes| seen.lock().unwrap().extend(bytes));
    output
}

pub fn echoes_lines(device: &File) -> bool {
    tcgetattr(device).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
}
