//! Starting processes on macOS that still work after a logout.
//!
//! A process finds the system's services, such as DNS and the list of users, through the bootstrap port that it
//! inherits. A login's port stops working at the logout, while launchd's port for the user does not.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
    sync::{LazyLock, Mutex},
};

use libc::{KERN_SUCCESS, kern_return_t, mach_port_t, uid_t};

use super::locked;

const TASK_BOOTSTRAP_PORT: c_int = 4;

unsafe extern "C" {
    static mut bootstrap_port: mach_port_t;
    static mach_task_self_: mach_port_t;
    fn task_set_special_port(task: mach_port_t, which: c_int, port: mach_port_t) -> kern_return_t;
}

/// The port is looked up once and never released. The lock lets only one thread change this process's port.
static USER_PORT: LazyLock<Option<Mutex<mach_port_t>>> = LazyLock::new(|| find_user_port().map(Mutex::new));

/// Runs `spawn` so that its child inherits the user's port. This process then gets its own port back, because it may
/// still have to open a browser in the login.
pub fn with_user_services<T>(spawn: impl FnOnce() -> T) -> T {
    let Some(user_port) = USER_PORT.as_ref().map(locked) else {
        tracing::warn!("launchd did not name this user's services, so a detached process may lose DNS at a logout");
        return spawn();
    };
    let own_port = replace_port(*user_port);
    let outcome = spawn();
    replace_port(own_port);
    outcome
}

/// Returns the previous port. If the kernel refuses the new one, nothing changes.
fn replace_port(port: mach_port_t) -> mach_port_t {
    // SAFETY: the caller holds the lock, so no other thread writes the variable. Neither port is ever released.
    unsafe {
        let previous = bootstrap_port;
        if task_set_special_port(mach_task_self_, TASK_BOOTSTRAP_PORT, port) == KERN_SUCCESS {
            bootstrap_port = port;
        } else {
            tracing::warn!("macOS refused a bootstrap port, so a detached process may lose DNS at a logout");
        }
        previous
    }
}

fn find_user_port() -> Option<mach_port_t> {
    type GetRoot = unsafe extern "C" fn(mach_port_t, *mut mach_port_t) -> kern_return_t;
    type LookUpPerUser = unsafe extern "C" fn(mach_port_t, *const c_char, uid_t, *mut mach_port_t) -> kern_return_t;
    let mut root = 0;
    let mut user = 0;
    // SAFETY: the types are those in launchd's `bootstrap_priv.h`, and each call writes only to its last argument.
    let is_found = unsafe {
        let get_root = std::mem::transmute::<*mut c_void, GetRoot>(private_function(c"bootstrap_get_root")?);
        let look_up =
            std::mem::transmute::<*mut c_void, LookUpPerUser>(private_function(c"bootstrap_look_up_per_user")?);
        // Without a service's name, the answer is the user's bootstrap port itself.
        get_root(bootstrap_port, &raw mut root) == KERN_SUCCESS
            && look_up(root, ptr::null(), libc::getuid(), &raw mut user) == KERN_SUCCESS
    };
    // These two values stand for no port and for a dead one.
    (is_found && !matches!(user, 0 | mach_port_t::MAX)).then_some(user)
}

/// Apple may remove a private function, and the program would not start at all if it were linked to one.
fn private_function(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: `name` is a C string that outlives the call.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|address| !address.is_null())
}
