//! A real, headless herdr in a lab's home.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
};

use super::*;

const QUIET_CONFIG: &str = "onboarding = false\n[update]\nversion_check = false\nmanifest_check = false\n";

pub fn herdr_bin() -> PathBuf {
    std::env::var_os("HERDR_BIN").expect("HERDR_BIN names a herdr binary").into()
}

/// herdr's whole reply, which may be an error.
pub fn request(socket: &Path, method: &str, params: Value) -> Value {
    let mut request = json!({ "id": "test", "method": method });
    request["params"] = params;
    let mut stream = UnixStream::connect(socket).unwrap();
    stream.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
    stream.write_all(format!("{request}\n").as_bytes()).unwrap();
    let line = BufReader::new(stream).lines().next().unwrap().unwrap();
    serde_json::from_str(&line).unwrap()
}

/// The result of a request that must succeed.
#[track_caller]
pub fn call(socket: &Path, method: &str, params: Value) -> Value {
    let mut reply = request(socket, method, params);
    assert!(reply.get("error").is_none(), "{method} gave {reply}");
    reply["result"].take()
}

/// Runs one of herdr's own commands, which must succeed.
#[track_caller]
pub fn run(lab: &Lab, args: &[&str]) {
    let output = lab.program(herdr_bin()).args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

pub struct RealHerdr {
    pub lab: Lab,
    #[allow(dead_code, reason = "only the benchmark looks at it")]
    pub server: Process,
}

impl RealHerdr {
    pub fn lab() -> Lab {
        let lab = Lab::without_herdr()
            .with("PATH", "/usr/bin:/bin")
            .with("SHELL", "/bin/sh")
            .with("HERDR_BIN_PATH", herdr_bin());
        write(lab.herdr.socket().with_file_name("config.toml"), QUIET_CONFIG);
        lab
    }

    pub fn start(lab: Lab) -> Self {
        let server = Process::spawn(lab.program(herdr_bin()).arg("server").stderr(Stdio::null()));
        eventually(|| UnixStream::connect(lab.herdr.socket()).is_ok());
        Self { lab, server }
    }

    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        call(self.lab.herdr.socket(), method, params)
    }

    #[track_caller]
    pub fn herdr(&self, args: &[&str]) {
        run(&self.lab, args);
    }
}

impl Drop for RealHerdr {
    fn drop(&mut self) {
        let _ = self.lab.program(herdr_bin()).args(["server", "stop"]).output();
    }
}
