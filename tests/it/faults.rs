//! Crashes, failing disks and misbehaving clients.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    process::Stdio,
};

use crate::support::*;

fn lab() -> Lab {
    Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))])
}

/// The name and time of each file that a save touches.
fn saved_files(lab: &Lab) -> Vec<(String, std::time::SystemTime)> {
    let entries = std::fs::read_dir(&lab.state).unwrap().flatten();
    let stamp = |entry: std::fs::DirEntry| {
        Some((entry.file_name().into_string().ok()?, entry.metadata().ok()?.modified().ok()?))
    };
    entries.filter_map(stamp).filter(|(name, _)| name.ends_with(".json") || name.starts_with('.')).collect()
}

#[test]
fn two_hundred_kills_during_writes_lose_no_row_or_identity() {
    let lab = Lab::new([]);
    lab.configure("[herdr]\ntags = false");
    let token = lab.token();
    let mut expected_rows = BTreeMap::new();
    for round in 0..200 {
        // These become provisional rows, whose random ids exist nowhere but in the snapshot.
        let panes = |count| {
            (0..count).map(|number| FakePane {
                terminal: format!("t{round}-{number}"),
                ..FakePane::agent(&format!("w{round}:p{number}"), "gemini", "idle", None)
            })
        };
        lab.herdr.state().panes = panes(1).collect();
        let sidecar = lab.spawn(&["serve", "--json"]);
        let address = sidecar.json()["result"]["http"].as_str().unwrap().replace("http://", "");
        let http = http::Http { address, headers: vec![("Host".into(), "localhost".into())] }.bearer(&token);
        let listing = http.ok("/v1/conversations?all=true");
        let shown: BTreeMap<_, _> = listing["conversations"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| (row["id"].to_string(), row["path"].clone()))
            .collect();
        assert!(expected_rows.iter().all(|(id, path)| shown.get(id) == Some(path)), "round {round}");
        expected_rows = shown;
        // A new row forces a write. The kill lands just before it, as it begins, or as it ends.
        let before = saved_files(&lab);
        let reads = lab.herdr_requests("pane.process_info").len();
        lab.herdr.state().panes = panes(2).collect();
        lab.text(&["hook"]);
        let is_time = || match round % 3 {
            0 => lab.herdr_requests("pane.process_info").len() > reads,
            1 => saved_files(&lab) != before,
            _ => saved_files(&lab).iter().any(|file| file.0.ends_with(".json") && !before.contains(file)),
        };
        let deadline = std::time::Instant::now() + TEST_TIMEOUT;
        while !is_time() {
            assert!(std::time::Instant::now() < deadline, "round {round}");
            std::thread::yield_now();
        }
        drop(sidecar);
        lab.herdr.state().requests.clear();
    }
    assert!(expected_rows.len() >= 200);
    assert_eq!(lab.ok(&["ls"])["environments"][0]["id"], read_json(lab.state.join("environment.json"))["id"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported_and_the_rows_are_saved_once_it_has_room() {
    let lab = lab();
    let sidecar = lab.serve();
    limit_file_size(sidecar.pid(), Some(10));
    lab.herdr.state().open(FakePane::agent("w1:p2", "copilot", "blocked", Some("newcomer")));
    lab.row("newcomer", json!({ "status": "blocked" }));
    until(
        || lab.ok(&["status"])["problems"].take(),
        |problems| includes(problems, &json!([{ "kind": "snapshot_not_saved" }])),
    );
    assert_eq!(
        read_json(lab.state.join("snapshot.json"))["conversations"].as_array().unwrap().len(),
        1,
        "the old file is whole"
    );
    limit_file_size(sidecar.pid(), None);
    until(|| lab.ok(&["status"])["problems"].take(), |problems| *problems == json!([]));
    assert_eq!(read_json(lab.state.join("snapshot.json"))["conversations"].as_array().unwrap().len(), 2);
}

#[test]
fn stalled_anonymous_clients_cannot_starve_authenticated_ones() {
    let lab = lab();
    let http = lab.http();
    let mut events = http.events();
    let stall = |_| {
        let mut stream = http.connect();
        let _ = stream.write_all(b"GET /v1/environment HTTP/1.1\r\nHost: loc");
        stream
    };
    let mut clients: Vec<_> = (0..300).map(stall).collect();
    http.ok("/v1/environment");
    assert_eq!(clients[0].read(&mut [0]).unwrap_or(0), 0, "the oldest was closed");
    lab.herdr.state().set_status("w1:p1", "blocked");
    assert!(events.any(|event| event["conversation"]["status"] == "blocked"));
}

#[test]
fn each_limit_refuses_clearly() {
    let lab = lab();
    let http = lab.http();
    // The close can overtake the answer, which then reads as 0.
    let oversized = || http.with("X-Big", &"x".repeat(130_000)).get("/v1/environment").status;
    assert_eq!(until(oversized, |status| *status != 0), 431);
    let stalled: Vec<_> = (0..256).map(|_| http.events()).collect();
    let refused = http.get("/v1/events");
    assert_eq!(refused.status, 503);
    assert_includes(&refused.json()["error"]["details"], json!({ "reason": "busy", "limit": 256 }));
    lab.herdr.state().set_status("w1:p1", "blocked");
    lab.row("native", json!({ "status": "blocked" }));
    drop(stalled);
    eventually(|| http.open("GET", "/v1/events").0 == 200);
}

#[test]
fn clients_that_never_read_hold_up_nobody() {
    let lab = lab();
    let http = lab.http();
    let _stalled_http = http.events();
    let mut stalled_rpc = lab.command(&["rpc"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(stalled_rpc.stdin.as_mut().unwrap(), r#"{{"id":1,"method":"events.subscribe"}}"#).unwrap();
    stalled_rpc.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    // This sends 16 MB, which is more than the sockets to the stalled clients can hold.
    let mut events = http.events();
    for number in 0..32 {
        let cwd = format!("/{number}/{}", "x".repeat(500_000));
        lab.herdr.state().pane("w1:p1").unwrap().cwd = Some(cwd.clone());
        lab.text(&["hook"]);
        assert!(events.any(|event| event["conversation"]["cwd"] == cwd));
    }
    stalled_rpc.kill().unwrap();
    stalled_rpc.wait().unwrap();
}

/// These change the system as the sidecar alone sees it: its disks, its limits and its clock.
#[cfg(target_os = "linux")]
mod on_a_rigged_system {
    use super::*;

    fn serve_after(lab: &Lab, preparation: &str) -> Process {
        let script = format!("{preparation} && exec \"$0\" serve --json");
        let sidecar = Process::spawn(
            lab.program("unshare").env("PATH", "/usr/bin:/bin").args(["-Urm", "sh", "-c", &script]).arg(binary()),
        );
        assert_eq!(sidecar.json()["ok"], true);
        sidecar
    }

    #[test]
    #[ignore = "needs unshare and user namespaces"]
    fn without_file_watches_polling_still_finds_changes() {
        let lab = lab();
        lab.prompt("native", "go");
        let _agent = lab.spawn_owner("w1:p1", "native");
        let _sidecar = serve_after(&lab, "echo 0 > /proc/sys/user/max_inotify_watches");
        until(
            || lab.ok(&["status"])["problems"].take(),
            |problems| includes(problems, &json!([{ "kind": "file_watch_failed" }])),
        );
        lab.answer("native", "done");
        lab.row("native", json!({ "status": "idle", "status_source": "provider" }));
    }

    #[test]
    #[ignore = "needs unshare, user namespaces and /dev/fuse"]
    fn a_run_in_a_mount_that_hangs_holds_up_no_other_act() {
        let lab = lab();
        lab.configure("[managed]\nmax = 0");
        let hung = lab.home.join("hung");
        std::fs::create_dir(&hung).unwrap();
        // Nobody ever reads this descriptor, so every call into the mount waits.
        let mount = "exec 3<>/dev/fuse && mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 none hung";
        let _sidecar = serve_after(&lab, mount);
        let run = |id: &str, cwd: &std::path::Path| {
            let mut connection = lab.spawn(&["control", "rpc"]);
            connection
                .write_line(json!({ "id": 1, "method": "agent.run", "params": { "command_id": id, "cwd": cwd } }));
            connection
        };
        let waiting = run("hung", &hung);
        lab.wait_for_snapshots(2);
        assert_eq!(run("other", &lab.home).json()["result"]["state"], "queued");
        lab.ok(&["kill", "native", "--force"]);
        assert_eq!(waiting.try_line(), None);
    }

    #[test]
    #[ignore = "needs unshare and user namespaces"]
    fn a_full_and_then_a_read_only_disk_are_reported_and_recovered_from() {
        let lab = lab();
        let folder = lab.home.join("disk");
        std::fs::create_dir(&folder).unwrap();
        lab.configure(&format!("[t3code]\npublish = {}", json!(folder)));
        let sidecar = serve_after(&lab, "mount -t tmpfs -o size=256k none disk");
        let inside = |script: &str| {
            let pid = sidecar.pid().to_string();
            lab.program("nsenter")
                .env("PATH", "/usr/bin:/bin")
                .args(["-t", &pid, "-U", "-m", "--preserve-credentials", "sh", "-c", &format!("cd; {script}")])
                .output()
                .unwrap()
                .status
                .success()
        };
        let problems = || lab.ok(&["status"])["problems"].to_string();
        for (fault, cause, repair, status, heading) in [
            ("! cat /dev/zero > disk/fill", "No space left", "rm disk/fill", "blocked", "Needs you"),
            ("mount -o remount,ro disk", "Read-only", "mount -o remount,rw disk", "working", "Working"),
        ] {
            eventually(|| inside("test -f disk/index.md") && inside(fault));
            lab.herdr.state().set_status("w1:p1", status);
            until(problems, |problems| problems.contains(cause));
            assert!(inside(repair));
            eventually(|| !problems().contains(cause) && inside(&format!("grep -q '{heading}' disk/index.md")));
        }
    }

    #[test]
    #[ignore = "needs libfaketime"]
    fn a_jump_of_the_clock_ends_nothing_and_loses_nothing() {
        let lab = lab();
        lab.herdr.state().open(FakePane::agent("w1:p2", "copilot", "idle", Some("old")));
        let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(std::path::Path::new(&library).exists(), "install Debian's faketime");
        let clock = lab.home.join("clock");
        write(&clock, "+0");
        let mut command = lab.command(&["serve", "--json"]);
        command
            .env("LD_PRELOAD", library)
            .env("FAKETIME_TIMESTAMP_FILE", &clock)
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        let sidecar = Process::spawn(&mut command);
        sidecar.json();
        lab.herdr.state().close("w1:p2");
        let year =
            lab.row("old", json!({ "status": "ended" }))["observed_at"].as_str().unwrap()[..4].parse::<i32>().unwrap();
        for (jump, expected) in [("+2y", year + 1..year + 3), ("-2y", year - 3..year - 1)] {
            write(clock.with_extension("new"), jump);
            std::fs::rename(clock.with_extension("new"), &clock).unwrap();
            let is_current = |row: &Value| {
                row["status"] == "idle"
                    && expected.contains(&row["observed_at"].as_str().unwrap()[..4].parse::<i32>().unwrap())
            };
            assert_includes(
                &json!(until(|| lab.rows(), |rows| is_current(&rows[0]))),
                json!([{}, { "native_session_id": "old" }]),
            );
        }
    }
}
