//! A real, headless herdr in a lab's home.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
};

use super::*;

const QUIET: &str = "onboarding = false\n[update]\nversion_check = false\nmanifest_check = false\n";

pub fn herdr_bin() -> PathBuf {
    std::env::var_os("HERDR_BIN").expect("HERDR_BIN names a herdr binary").into()
}

pub struct Real {
    pub lab: Lab,
    #[allow(dead_code, reason = "only the benchmark looks at it")]
    pub server: Process,
}

impl Real {
    pub fn lab() -> Lab {
        let lab = Lab::without_herdr()
            .with("PATH", "/usr/bin:/bin")
            .with("SHELL", "/bin/sh")
            .with("HERDR_BIN_PATH", herdr_bin());
        write(lab.herdr.socket().with_file_name("config.toml"), QUIET);
        lab
    }

    pub fn start(lab: Lab) -> Self {
        let server = Process::spawn(lab.program(herdr_bin()).arg("server").stderr(Stdio::null()));
        eventually(|| UnixStream::connect(lab.herdr.socket()).is_ok());
        Self { lab, server }
    }

    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        let mut stream = UnixStream::connect(self.lab.herdr.socket()).unwrap();
        stream
            .write_all(format!("{}\n", json!({ "id": "test", "method": method, "params": params })).as_bytes())
            .unwrap();
        let mut reply: Value = serde_json::from_str(&BufReader::new(stream).lines().next().unwrap().unwrap()).unwrap();
        assert!(reply.get("error").is_none(), "{reply}");
        reply["result"].take()
    }

    pub fn herdr(&self, args: &[&str]) {
        let output = self.lab.program(herdr_bin()).args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        let _ = self.lab.program(herdr_bin()).args(["server", "stop"]).output();
    }
}
