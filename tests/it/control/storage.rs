//! When the store cannot be used, the sidecar refuses acts, reports the problem, and still serves reads.

use std::fs;

use super::lab;
use crate::support::{device::DEVICES_CONFIG, *};

#[track_caller]
fn assert_only_reads(lab: &Lab, reason: &str, file: &str) {
    let _sidecar = lab.serve();
    let bridge = lab.bridge("w1:p1", "native");
    assert_eq!(lab.messages("native"), ["earlier", "earlier answer"]);
    let problems = lab.ok(&["status"])["problems"].take();
    assert_includes(&problems, json!([{ "kind": "store_unusable" }]));
    assert!(problems[0]["message"].as_str().unwrap().contains(file), "{problems}");
    for command in
        [&["send", "native", "hi", "--command-id", "once"][..], &["run"], &["kill", "native", "--force"], &["pair"]]
    {
        lab.fails(command, 2, "environment_error", reason);
    }
    assert_eq!(bridge.0.try_line(), None);
}

#[test]
fn a_damaged_database_is_named_and_no_act_happens_twice() {
    let (lab, sidecar, mut bridge) = lab();
    lab.configure(DEVICES_CONFIG);
    let sender = lab.spawn(&["--json", "send", "native", "hi", "--command-id", "once"]);
    bridge.apply(json!({ "turn": "t1" }));
    sender.json();
    drop((sidecar, bridge));
    let path = lab.state.join("state.db");
    let size = fs::read(&path).unwrap().len();
    for damaged in [vec![0; size], Vec::new()] {
        fs::write(&path, damaged).unwrap();
        assert_only_reads(&lab, "store_damaged", "state.db");
    }

    fs::rename(&path, lab.home.join("moved away")).unwrap();
    assert_eq!(lab.ok(&["audit"])["entries"], json!([]));
}

#[test]
fn a_damaged_file_of_the_last_release_is_named_and_kept() {
    let unknown_kind = r#"{"format":1,"receipt":{},"object":"novel"}"#;
    for (file, content, reason) in [
        ("commands.jsonl", "\0\0\0\0", "store_damaged"),
        ("commands.jsonl", unknown_kind, "store_damaged"),
        ("commands.jsonl", r#"{"format":2}"#, "newer_format"),
        ("managed/a.json", "", "store_damaged"),
    ] {
        let (lab, ..) = lab();
        lab.configure(DEVICES_CONFIG);
        lab.ok(&["stop"]);
        write(lab.state.join(file), content);
        assert_only_reads(&lab, reason, file);
        assert_eq!(fs::read_to_string(lab.state.join(file)).unwrap(), content);
    }
}
