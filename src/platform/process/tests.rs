//! Checks each fact against a process that we start, on whichever system runs the tests.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    net::TcpListener,
    process::{Child, Command, Stdio},
};

use super::*;
use crate::{
    model::Time,
    platform::{FACTS_OF, System, files::FileStamp},
};

const CHILD_TEST: &str = "platform::process::tests::wait_for_the_end_of_input";

#[test]
#[ignore = "the other tests run this as their child process"]
fn wait_for_the_end_of_input() {
    // A person who runs all the ignored tests must not be asked for input.
    if std::env::var_os("MARK").is_none() {
        return;
    }
    println!("\nready");
    assert_eq!(std::io::stdin().lines().count(), 0);
}

/// The child is this program, because macOS hides the variables of the programs that come with it.
fn start_child() -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--nocapture", "--exact", CHILD_TEST]).env("MARK", "a=b c");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(output.any(|line| line.unwrap() == "ready"));
    child
}

#[test]
fn a_child_has_its_start_parent_arguments_and_variables() {
    let before = Time::now().shifted(-2000);
    let mut child = start_child();
    let (pid, own_pid) = (child.id(), std::process::id());
    assert_eq!(ancestors(pid).first(), Some(&own_pid));
    let process = find(pid).unwrap();
    assert!(before <= process.started && process.started <= Time::now().shifted(1000), "{process:?}");
    assert_eq!(process.start_ticks.is_some(), FACTS_OF == System::Linux);
    assert_eq!(command_line(pid)[1..], ["--ignored", "--nocapture", "--exact", CHILD_TEST]);
    assert_eq!(variable(pid, "MARK").as_deref(), Some("a=b c"));
    assert_eq!(variable(pid, "MAR").as_deref(), Some(""));
    assert!(child.wait().unwrap().success());
    assert_eq!(variable(pid, "MARK"), None);
}

#[test]
fn open_files_and_ports_are_known_except_on_windows() {
    let is_told = FACTS_OF != System::Windows;
    let own_pid = std::process::id();
    let file = tempfile::NamedTempFile::new().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_eq!(open_files(own_pid).contains(&FileStamp::of(file.as_file()).unwrap().identity), is_told);
    assert_eq!(openers(file.path()).contains(&own_pid), is_told);
    assert_eq!(listening_ports(own_pid).contains(&listener.local_addr().unwrap().port()), is_told);
}

#[test]
fn only_linux_says_who_holds_a_lock() {
    let is_told = FACTS_OF == System::Linux;
    let own_pid = std::process::id();
    let file: File = tempfile::tempfile().unwrap();
    let identity = FileStamp::of(&file).unwrap().identity;
    assert!(!holds_lock(own_pid, identity));
    file.lock().unwrap();
    assert_eq!(holds_lock(own_pid, identity), is_told);
    assert_eq!(lock_holders().get(&identity), is_told.then_some(&own_pid));
}
