//! Slow things delay only themselves, and old rows cost nothing while an agent works.

use std::fs;

use crate::support::*;

fn lab() -> Lab {
    Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))])
}

#[test]
fn a_busy_agent_rewrites_nothing_that_holds_the_ended_rows_but_a_crash_loses_nothing() {
    let lab = lab();
    let folder = lab.home.join("folder");
    lab.prompt("native", "first");
    lab.answer("native", "done");
    let _agent = lab.spawn_owner("w1:p1", "native");
    lab.add_ended_rows(400);
    lab.configure(&format!("[t3code]\npublish = {}", json!(folder)));
    let sidecar = lab.serve();
    let shows = |path: &std::path::Path, text: &str| fs::read_to_string(path).is_ok_and(|found| found.contains(text));
    let mut versions = Vec::new();
    for number in 0..8 {
        let answer = format!("answer {number}");
        lab.prompt("native", "more");
        lab.answer("native", &answer);
        eventually(|| shows(&folder.join("index.md"), &answer));
        versions.push([lab.state.join("snapshot.json"), folder.join("index.json")].map(|path| fs::read(path).unwrap()));
    }
    // By the third turn, what the start wrote is on disk.
    versions.drain(..2);
    assert!(versions.iter().all(|version| version[0] == versions[0][0]));
    versions.dedup();
    assert!(versions.len() <= 3, "index.json was written {} times", versions.len());

    // The ended rows have no transcripts, which must not keep the first few of them at the head of the queue.
    eventually(|| fs::read_dir(folder.join("conversations")).unwrap().count() > 100);

    lab.herdr.state().set_status("w1:p1", "blocked");
    eventually(|| shows(&folder.join("index.md"), "Needs you"));
    assert!(shows(&folder.join("index.json"), r#""status":"blocked""#), "what needs someone does not wait");
    eventually(|| shows(&lab.state.join("recent.json"), r#""status":"blocked""#));
    drop(sidecar);
    lab.herdr.state().fault = InjectedFault::RepliesWith("nonsense".to_owned());
    assert_eq!(lab.rows().len(), 401);
    lab.row("native", json!({ "last_known_status": "blocked" }));
}

#[test]
fn a_restart_of_herdr_announces_no_ended_row() {
    let mut lab = lab();
    lab.add_ended_rows(20);
    let mut events = lab.http().events().filter(|event| event["type"] == "conversation");
    let mut until_it_is = |availability: &str| {
        let row = events.find(|event| {
            let row = &event["conversation"];
            assert!(row["status"] != "ended" || row["availability"] == "live", "{row}");
            row["native_session_id"] == "native" && row["availability"] == availability
        });
        assert!(row.is_some());
    };
    lab.herdr.stop();
    until_it_is("offline");
    lab.herdr.start().unwrap();
    until_it_is("live");
}

#[test]
fn a_transcript_that_cannot_be_unpacked_is_reported_until_it_is_fixed() {
    let lab = lab();
    let id = lab.open_scenario("w1:p2", "codex/chat", "idle");
    let (plain, (bytes, _)) = files_in(&lab.home.join(".codex/sessions")).pop_first().unwrap();
    fs::remove_file(&plain).unwrap();
    let packed = plain.with_extension("jsonl.zst");
    // This zstd frame ends in the middle of its first block.
    write(&packed, b"\x28\xb5\x2f\xfd\x00\x58\x01\x10\x00{\"type\"");
    lab.row(&id, json!({ "views": { "transcript": { "reason": "unreadable" } } }));
    let problems = lab.ok(&["status"])["problems"].take();
    assert_includes(&problems, json!([{ "kind": "transcript_unreadable" }]));
    assert!(problems[0]["message"].as_str().unwrap().contains(packed.file_name().unwrap().to_str().unwrap()));
    fs::remove_file(&packed).unwrap();
    write(&plain, bytes);
    lab.row(&id, json!({ "views": { "transcript": { "available": true } } }));
    assert_eq!(lab.ok(&["status"])["problems"], json!([]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_transcript_that_takes_long_to_read_holds_up_no_other_status_and_claims_no_old_state() {
    let lab = Lab::new([
        FakePane::agent("w1:p1", "copilot", "idle", Some("slow")),
        FakePane::agent("w1:p2", "gemini", "idle", None),
    ]);
    lab.prompt("slow", "go");
    lab.answer("slow", "done");
    let _agent = lab.spawn_owner("w1:p1", "slow");
    lab.row("slow", json!({ "status": "idle", "status_source": "provider" }));
    // A sparse file takes no disk space, but the search for the end of its last line takes minutes.
    let file = fs::File::options().write(true).open(lab.copilot_dir("slow").join("events.jsonl")).unwrap();
    let length = file.metadata().unwrap().len();
    file.set_len(1 << 40).unwrap();
    let withdrawn =
        json!({ "status": "unknown", "provider_status": null, "availability": "live", "last_message": "done" });
    lab.row("slow", withdrawn.clone());
    lab.herdr.state().set_status("w1:p2", "blocked");
    lab.row("unmanaged/default/w1_p2", json!({ "status": "blocked", "availability": "live" }));
    assert_includes(&lab.ok(&["show", "slow"])["conversation"], withdrawn);
    file.set_len(length).unwrap();
    lab.row("slow", json!({ "status": "idle", "status_source": "provider" }));
}

#[cfg(target_os = "linux")]
#[test]
fn without_descriptors_a_working_agent_is_not_taken_for_idle() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
    let lab = lab();
    lab.prompt("native", "go");
    let _agent = lab.spawn_owner("w1:p1", "native");
    let sidecar = lab.serve();
    lab.row("native", json!({ "status": "working", "status_source": "provider" }));
    let events = lab.http().events().filter(|event| event["type"] == "conversation");
    let mut statuses = events.map(|event| event["conversation"]["status"].clone());
    let limit = |current| {
        prlimit(
            Some(Pid::from_child(&sidecar.child)),
            Resource::Nofile,
            Rlimit { current, ..getrlimit(Resource::Nofile) },
        )
        .unwrap()
    };
    let usual = limit(Some(3)).current;
    assert_eq!(statuses.next().unwrap(), "unknown");
    limit(usual);
    assert_eq!(statuses.find(|status| status != "unknown").unwrap(), "working");
}
