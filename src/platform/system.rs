//! Which operating system's facts this build has.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    Linux,
    Macos,
    Windows,
}

/// The system that this was built for, except that tests can give a Linux build only the facts of another.
/// They choose when it is compiled, so that no variable can take facts from a user's sidecar.
pub const FACTS_OF: System = if cfg!(windows) {
    System::Windows
} else if cfg!(target_os = "macos") {
    System::Macos
} else {
    named_by_tests(option_env!("SPYGLASS_TEST_FACTS"))
};

const fn named_by_tests(name: Option<&str>) -> System {
    let Some(name) = name else { return System::Linux };
    match name.as_bytes() {
        b"macos" => System::Macos,
        b"windows" => System::Windows,
        _ => panic!("SPYGLASS_TEST_FACTS must be `macos` or `windows`, or not be set"),
    }
}
