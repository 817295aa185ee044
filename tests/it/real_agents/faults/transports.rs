//! The three transports of an act: the control socket, the CLI and a device's HTTP. Each can hang up before its reply.

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
    time::Duration,
};

use interprocess::local_socket::{GenericFilePath, Stream, prelude::*};

use super::act::{Act, ActReply};
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Socket,
    Cli,
    /// Devices are numbered in the order of their pairing.
    Device(usize),
}

/// What a client needs to use each transport, in a form that threads can share.
pub struct Transports {
    vars: Vec<(&'static str, OsString)>,
    state: PathBuf,
    devices: Mutex<Vec<Device>>,
}

#[derive(Clone)]
struct Device {
    id: String,
    key: String,
    /// This is set just before `devices revoke` runs.
    is_revoked: bool,
}

/// The process that listens on a socket.
pub fn listener_of(socket: &Path) -> Option<u32> {
    let stream = Stream::connect(socket.to_fs_name::<GenericFilePath>().ok()?).ok()?;
    stream.peer_creds().ok()?.pid()?.try_into().ok()
}

impl Transports {
    pub fn new(lab: &Lab) -> Self {
        let transports = Self { vars: lab.vars.clone(), state: lab.state.clone(), devices: Mutex::default() };
        transports.pair(lab);
        transports
    }

    pub fn pair(&self, lab: &Lab) {
        let phone = lab.pair("phone", &["--control"]);
        self.devices.lock().unwrap().push(Device { id: phone.id, key: phone.key, is_revoked: false });
    }

    /// The device that was paired last.
    pub fn device(&self) -> Transport {
        Transport::Device(self.devices.lock().unwrap().len() - 1)
    }

    /// Revokes the device that was paired last.
    pub fn revoke(&self, lab: &Lab) {
        let mut devices = self.devices.lock().unwrap();
        let device = devices.last_mut().unwrap();
        device.is_revoked = true;
        let id = device.id.clone();
        // The clients must be able to act meanwhile.
        drop(devices);
        lab.ok(&["devices", "revoke", &id]);
    }

    fn device_numbered(&self, number: usize) -> Device {
        self.devices.lock().unwrap()[number].clone()
    }

    pub fn sidecar(&self) -> Option<u32> {
        listener_of(&self.state.join("control.sock"))
    }

    /// Every row, unless no sidecar answers.
    pub fn rows(&self) -> Option<Vec<Value>> {
        let listing = self.call("api.sock", "conversation.list", &json!({ "all": true }), None).ok()?;
        listing["result"]["conversations"].as_array().cloned()
    }

    /// `None` if the sidecar knows of no such act.
    pub fn receipt(&self, tag: &str) -> Option<Value> {
        let reply = self.call("control.sock", "command.get", &json!({ "command_id": tag }), None).unwrap();
        match ActReply::parse(&reply, false) {
            ActReply::Receipt(receipt) => Some(receipt),
            ActReply::Refusal(_) => None,
            ActReply::Unknown(error) => panic!("{error}"),
        }
    }

    pub fn send_act(&self, transport: Transport, act: &Act, hang_up_after: Option<Duration>) -> (Transport, ActReply) {
        let reply = match transport {
            Transport::Socket => self.call("control.sock", act.method, &act.params, hang_up_after),
            Transport::Cli => self.run_cli(act, hang_up_after),
            Transport::Device(number) => self
                .post(&self.device_numbered(number).key, act, hang_up_after)
                .map(|body| if body["error"].is_object() { body } else { json!({ "result": body }) }),
        };
        let is_revoked = matches!(transport, Transport::Device(number) if self.device_numbered(number).is_revoked);
        (
            transport,
            reply
                .map_or_else(|error| ActReply::Unknown(error.to_string()), |reply| ActReply::parse(&reply, is_revoked)),
        )
    }

    fn call(&self, socket: &str, method: &str, params: &Value, hang_up_after: Option<Duration>) -> io::Result<Value> {
        let mut stream = UnixStream::connect(self.state.join(socket))?;
        stream.set_read_timeout(hang_up_after.or(Some(TEST_TIMEOUT)))?;
        stream.write_all(request_line(method, params).as_bytes())?;
        let mut line = String::new();
        BufReader::new(stream).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    fn post(&self, key: &str, act: &Act, hang_up_after: Option<Duration>) -> io::Result<Value> {
        let runtime: Value = serde_json::from_slice(&std::fs::read(self.state.join("runtime.json"))?)?;
        // Another process may have taken a dead sidecar's port by now.
        if self.sidecar().is_none_or(|pid| runtime["pid"] != pid) {
            return Err(io::ErrorKind::NotConnected.into());
        }
        let address = runtime["devices"].as_str().ok_or(io::ErrorKind::NotConnected)?.trim_start_matches("http://");
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(hang_up_after.or(Some(TEST_TIMEOUT)))?;
        let body = act.params.to_string();
        let head = format!(
            "POST /v1/control/{} HTTP/1.0\r\nHost: {address}\r\nAuthorization: Bearer {key}\r\n\
             Content-Type: application/json\r\nContent-Length: {}",
            act.method,
            body.len()
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        Ok(serde_json::from_str(response.split_once("\r\n\r\n").unwrap_or_default().1)?)
    }

    /// This also starts a sidecar if there is none. The exit code is not read, since it is 8 for an unconfirmed act.
    fn run_cli(&self, act: &Act, hang_up_after: Option<Duration>) -> io::Result<Value> {
        let mut command = Command::new(binary());
        command.env_clear().envs(self.vars.iter().cloned()).current_dir(&self.state);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let words = command_line(act);
        match &words {
            Some(words) => command.args(words).args(["--json", "--command-id", &act.tag]),
            None => command.args(["control", "rpc"]),
        };
        let mut child = command.spawn()?;
        if words.is_none() {
            let _ = child.stdin.as_mut().unwrap().write_all(request_line(act.method, &act.params).as_bytes());
        }
        if let Some(delay) = hang_up_after {
            std::thread::sleep(delay);
            child.kill()?;
        }
        Ok(serde_json::from_slice(&child.wait_with_output()?.stdout)?)
    }
}

fn request_line(method: &str, params: &Value) -> String {
    format!("{}\n", json!({ "id": 1, "method": method, "params": params }))
}

/// `None` for an act that has no command of its own.
fn command_line(act: &Act) -> Option<Vec<&str>> {
    let target = act.param("target");
    let request = act.param("request_id");
    Some(match (act.method, act.param("when"), act.param("decision")) {
        ("prompt.send", "queue", _) => vec!["send", target, act.param("text"), "--queue"],
        ("prompt.send", "steer", _) => vec!["send", target, act.param("text"), "--steer"],
        ("prompt.send", ..) => vec!["send", target, act.param("text")],
        ("turn.interrupt", ..) => vec!["interrupt", target, "--turn", act.param("turn_id")],
        (.., "approve") => vec!["approve", target, "--request", request],
        (.., "deny") => vec!["deny", target, "--request", request, "--message", act.param("message")],
        (.., "answer") => vec!["answer", target, act.params["answers"][0][0].as_str()?, "--request", request],
        _ => return None,
    })
}
