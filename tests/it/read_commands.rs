//! The commands that only read, such as `ls`, `show`, `logs` and `wait`.

use unicode_width::UnicodeWidthStr;

use crate::support::*;

fn copilot(pane: &str, status: &str, id: &str) -> FakePane {
    FakePane::agent(pane, "copilot", status, Some(id))
}

#[test]
fn ls_filters_and_says_why_it_is_empty() {
    let lab = Lab::new([copilot("w1:p1", "idle", "one"), FakePane::agent("w2:p1", "codex", "blocked", Some("two"))]);
    let _work = lab.session("work", [copilot("w1:p1", "working", "three")]);
    for (filter, expected) in [
        (&[][..], &["two", "three", "one"][..]),
        (&["--provider", "copilot"], &["three", "one"]),
        (&["--status", "blocked"], &["two"]),
        (&["--session", "work"], &["three"]),
        (&["--environment", "local", "unmanaged/*/w1_*"], &["three", "one"]),
        (&["**/w2_p1", "unmanaged/work"], &["two", "three"]),
        (&["unmanaged/*"], &[]),
    ] {
        let listing = lab.ok(&[&["ls"], filter].concat());
        assert_includes(
            &listing["conversations"],
            expected.iter().map(|id| json!({ "native_session_id": id })).collect(),
        );
    }
    assert_eq!(lab.text(&["ls", "--provider", "pi"]), "No conversation matches these filters.\n");
    lab.fails(&["ls", "--environment", "mars"], 6, "not_found", "unknown_environment");
    assert!(Lab::new([]).text(&["ls"]).starts_with("No agent is running in herdr."));
}

#[test]
fn ls_says_where_each_row_is_and_finds_it_by_those_names() {
    let lab = Lab::new([copilot("w1:p1", "idle", "one"), copilot("w3:p1", "idle", "two")]);
    let label = lab.row("two", json!({}))["locations"][0]["workspace_label"].take();
    let label = label.as_str().unwrap();
    for pattern in ["w3:p1", "w3*"] {
        let table = lab.text(&["ls", pattern]);
        assert!(table.contains(&format!("{label} w3:p1")) && !table.contains("w1:p1"), "{table}");
    }
    assert!(lab.text(&["ls", label]).contains("w3:p1"));
}

#[test]
fn ls_all_leaves_out_what_ended_unused_but_json_has_it() {
    let lab = Lab::new([copilot("w1:p1", "idle", "used"), copilot("w1:p2", "idle", "unused")]);
    lab.prompt("used", "Hello");
    lab.row("used", json!({ "last_message": "Hello" }));
    lab.herdr.state().close("w1:p1");
    lab.herdr.state().close("w1:p2");
    let [used, unused] = ["used", "unused"].map(|target| lab.row(target, json!({ "status": "ended" }))["id"].take());
    let output = lab.run(&["ls", "--all"]);
    let is_listed = |id: &Value| String::from_utf8_lossy(&output.stdout).contains(&id.as_str().unwrap()[..8]);
    assert!(is_listed(&used) && !is_listed(&unused), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("Left out: 1 "), "{output:?}");
    assert_eq!(lab.rows().len(), 2);
}

#[test]
fn ls_names_the_sidecars_own_problems() {
    let lab = Lab::new([]);
    write(lab.state.join("snapshot.json"), "{");
    let said = String::from_utf8(lab.run(&["ls"]).stderr).unwrap();
    assert!(said.contains("The sidecar has a problem") && said.contains("snapshot.json"), "{said}");
}

#[cfg(unix)]
#[test]
fn ls_says_why_it_waits_for_a_frozen_sidecar() {
    use std::{io::BufRead, process::Stdio};

    let lab = Lab::new([]);
    let sidecar = lab.serve();
    sidecar.signal(rustix::process::Signal::STOP);
    let mut ls = Process::spawn(lab.command(&["ls"]).stderr(Stdio::piped()));
    let remark = std::io::BufReader::new(ls.child.stderr.take().unwrap()).lines().next();
    sidecar.signal(rustix::process::Signal::CONT);
    assert!(remark.unwrap().unwrap().starts_with("Waiting for the sidecar"));
    assert_eq!(ls.exit_code(), Some(0));
}

#[test]
fn every_request_is_verbatim_and_each_answer_is_shown_under_its_request() {
    let lab = Lab::new([copilot("w1:p1", "blocked", "native")]);
    let _agent = lab.spawn_owner("w1:p1", "native");
    let long = format!("{}echo {} && rm -rf data", "true\n".repeat(20), "x".repeat(3000));
    lab.prompt("native", "Tidy up");
    lab.ask_to_run("native", "one", "# list\r\nrm \"my  file\"\u{200b}");
    lab.ask_to_run("native", "two", &long);
    lab.row("native", json!({ "requests": [{}, {}] }));
    let whole = ["  │ # list␍\n  │ rm \"my  file\"<U+200B>\n", &format!("  │ {}\n", long.replace('\n', "\n  │ "))];
    for command in ["show", "logs"] {
        let text = lab.text(&[command, "native"]);
        assert!(whole.iter().all(|request| text.contains(request)), "{text}");
    }
    assert!(lab.text(&["show", "native"]).contains("Request 2 of 2"));
    assert!(lab.text(&["ls"]).contains("└ waits for approval (bash), 1 of 2: # list␍↵rm \"my  file\"<U+200B>\n"));

    lab.approve("native", "one");
    let logs = lab.text(&["logs", "native"]);
    let order = ["my  file", "approved", "rm -rf data", "not answered"].map(|part| logs.find(part).expect(part));
    assert!(order.is_sorted(), "{logs}");
}

#[test]
fn a_failed_turn_shows_in_ls_and_show() {
    let lab = Lab::new([]);
    let id = lab.open_scenario("w1:p1", "copilot/model-error", "idle");
    let _agent = lab.spawn_owner("w1:p1", &id);
    lab.row(&id, json!({ "last_turn": { "outcome": "failed" } }));
    assert!(lab.text(&["ls"]).contains("└ last turn failed: "));
    assert!(lab.text(&["show", &id]).contains("last turn    failed "));
}

#[test]
fn ls_fits_the_width_and_colours_only_when_asked() {
    let lab = Lab::new([copilot("w1:p1", "blocked", "native")]);
    lab.set_title("native", &"日本語".repeat(30));
    let table = |vars: &[(&str, &str)]| {
        String::from_utf8(lab.command(&["ls"]).envs(vars.iter().copied()).output().unwrap().stdout).unwrap()
    };
    for width in [50, 80] {
        let text = table(&[("COLUMNS", &width.to_string())]);
        assert!(
            text.lines().all(|line| line.width() <= width)
                && text.contains("blocked")
                && text.contains("日本語")
                && !text.contains('\x1b'),
            "{text}"
        );
    }
    assert!(
        table(&[("CLICOLOR_FORCE", "1")]).contains('\x1b')
            && !table(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\x1b')
    );
}

#[test]
fn a_closed_pipe_is_not_an_error_and_hides_none() {
    let lab = Lab::new([copilot("w1:p1", "idle", "native")]);
    let unread = |args: &[&str]| lab.command(args).stdout(std::io::pipe().unwrap().1).output().unwrap();
    let output = unread(&["ls"]);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert_eq!(unread(&["wait", "native", "--until", "blocked", "--timeout", "0"]).status.code(), Some(3));
}

#[test]
fn a_wrong_target_lists_candidates_and_a_wrong_flag_gets_the_envelope() {
    let lab = Lab::new([copilot("w1:p1", "idle", "twin"), FakePane::agent("w7:p3", "codex", "idle", Some("twin"))]);
    assert_eq!(
        lab.fails(&["show", "twin"], 6, "ambiguous_target", "several_match")["details"]["candidates"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    let missed = lab.fails(&["show", "unmanaged/default/w7_p4"], 6, "not_found", "no_such_conversation");
    assert_eq!(missed["details"]["candidates"][0]["path"], "unmanaged/default/w7_p3");
    assert!(String::from_utf8(lab.run(&["show", "twin"]).stderr).unwrap().contains("unmanaged/default/w7_p3"));
    for wrong in [&["ls", "--bogus"][..], &["show"], &["wait", "x", "--timeout", "soon"], &[]] {
        lab.fails(wrong, 1, "invalid_request", "wrong_arguments");
        assert_eq!(lab.run(wrong).status.code(), Some(1));
    }
}

#[test]
fn escape_sequences_never_reach_the_terminal() {
    const HOSTILE: &str = "evil\x1b]52;c;aGk=\x07\x1b[2J\u{9b}31m\u{202e}\rtext";
    let lab = Lab::new([
        FakePane { screen: HOSTILE.into(), ..copilot("w1:p1", "idle", "native") },
        FakePane::agent("w1:p2", HOSTILE, HOSTILE, Some(HOSTILE)),
    ]);
    lab.set_title("native", HOSTILE);
    lab.prompt("native", HOSTILE);
    lab.answer("native", HOSTILE);
    let commands: [&[&str]; 9] = [
        &["ls"],
        &["show", "native"],
        &["show", "unmanaged/default/w1_p2"],
        &["show", "evil"],
        &["logs", "native"],
        &["logs", "native", "--last-response"],
        &["screen", "native"],
        &["search", "evil"],
        &["status"],
    ];
    for (command, json) in commands.iter().flat_map(|command| [(command, &[][..]), (command, &["--json"])]) {
        let output = lab.run(&[command, json].concat());
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            text.contains("evil") && !text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}', '\r']),
            "{command:?}: {text:?}"
        );
    }
}

#[test]
fn tail_gives_that_many_entries_even_beyond_one_page() {
    let lab = Lab::new([copilot("w1:p1", "idle", "native")]);
    for number in 0..1200 {
        lab.prompt("native", &number.to_string());
    }
    for (tail, first, is_complete) in
        [("2", Some("1198"), false), ("1100", Some("100"), false), ("5000", Some("0"), true), ("0", None, false)]
    {
        let page = lab.ok(&["logs", "native", "--tail", tail]);
        assert_eq!(
            (messages_in(&page).first().map(String::as_str), page["complete"].as_bool()),
            (first, Some(is_complete))
        );
    }
}

#[test]
fn follow_neither_loses_nor_repeats_through_a_rewind_and_a_restart() {
    let lab = Lab::new([copilot("w1:p1", "idle", "native")]);
    let file = lab.copilot_dir("native").join("events.jsonl");
    lab.prompt("native", "older");
    lab.prompt("native", "one");
    let kept = std::fs::read(&file).unwrap();
    let follower = lab.spawn(&["logs", "native", "--follow", "--tail", "1", "--json"]);
    let expect = |wanted: &[&str]| {
        let mut texts = Vec::new();
        while texts.len() < wanted.len() {
            texts.extend(messages_in(&follower.json()["result"]));
        }
        assert_eq!(texts, wanted);
    };
    expect(&["one"]);
    lab.prompt("native", "undone");
    expect(&["undone"]);
    write(file.with_extension("new"), kept);
    std::fs::rename(file.with_extension("new"), &file).unwrap();
    lab.prompt("native", "two");
    lab.prompt("native", "three");
    expect(&["two", "three"]);
    lab.ok(&["stop"]);
    lab.prompt("native", "four");
    lab.ok(&["start"]);
    expect(&["four"]);
}

#[test]
fn last_response_is_a_settled_answer_or_says_why_not() {
    for (scenario, status, expected) in [
        ("copilot/tool-approved", "idle", Ok("Done, notes.txt now exists.")),
        ("copilot/autopilot", "idle", Ok("Nothing to tidy.")),
        ("copilot/tool-approved", "working", Err("not_settled")),
        ("copilot/killed-during-approval", "idle", Err("not_settled")),
        ("copilot/model-error", "idle", Err("no_response")),
    ] {
        let lab = Lab::new([]);
        let id = lab.open_scenario("w1:p1", scenario, status);
        match expected {
            Ok(text) => assert_eq!(lab.text(&["logs", &id, "--last-response"]), format!("{text}\n")),
            Err(reason) => {
                lab.fails(&["logs", &id, "--last-response"], 1, "transcript_unavailable", reason);
            }
        }
    }
}

#[test]
fn wait_ends_with_the_exit_code_of_what_it_found() {
    let lab = Lab::new([
        copilot("w1:p1", "idle", "rests"),
        copilot("w1:p2", "blocked", "asks"),
        copilot("w1:p3", "working", "works"),
        copilot("w1:p4", "unknown", "murky"),
    ]);
    assert_includes(&lab.ok(&["wait", "rests"])["targets"], json!([{ "status": "idle", "status_source": "herdr" }]));
    assert_includes(
        &lab.fails(&["wait", "rests", "asks"], 4, "blocked", "blocked")["details"]["targets"],
        json!([{ "status": "idle" }, { "status": "blocked" }]),
    );
    lab.ok(&["wait", "asks", "--until", "blocked"]);
    for unsettled in [&["rests", "works"][..], &["murky"], &["asks", "--until", "idle"]] {
        lab.fails(&[&["wait", "--timeout", "200ms"], unsettled].concat(), 3, "timeout", "timeout");
    }
    let mut finished = lab.spawn(&["wait", "works", "--json"]);
    let mut gone = lab.spawn(&["wait", "murky", "--json"]);
    lab.herdr.state().set_status("w1:p3", "done");
    lab.herdr.state().close("w1:p4");
    assert_eq!((finished.exit_code(), gone.exit_code()), (Some(0), Some(5)));
}

#[test]
fn an_idle_that_nobody_has_observed_satisfies_no_wait() {
    let mut lab = Lab::new([
        FakePane { state_change_seq: 0, ..copilot("w1:p1", "idle", "restored") },
        copilot("w1:p2", "idle", "was-idle"),
    ]);
    lab.fails(&["wait", "restored", "--timeout", "200ms"], 3, "timeout", "timeout");
    lab.herdr.stop();
    lab.row("was-idle", json!({ "availability": "offline" }));
    lab.fails(&["wait", "was-idle", "--timeout", "200ms"], 3, "timeout", "timeout");
}

#[test]
fn attach_follows_the_screen_and_passes_no_key_on() {
    let lab = Lab::new([FakePane { screen: "first".into(), ..copilot("w1:p1", "idle", "native") }]);
    lab.configure("[herdr]\ntags = false");
    let mut viewer = lab.spawn(&["attach", "native", "--json"]);
    assert_eq!(viewer.json()["result"]["text"], "first");
    viewer.write_line("y");
    lab.herdr.state().pane("w1:p1").unwrap().screen = "second".into();
    assert_eq!(viewer.json()["result"]["text"], "second");
    let is_act =
        |method: &str| ["send", "prompt", "resize", "focus", "attach"].iter().any(|verb| method.contains(verb));
    assert!(!lab.herdr.state().requests.iter().any(|request| is_act(request["method"].as_str().unwrap())));
}

#[test]
fn open_completions_and_help_print_what_a_new_user_needs() {
    let lab = Lab::new([]);
    let link = lab.ok(&["open", "--url", "https://box.example/"])["url"].clone();
    assert_eq!(link, format!("https://box.example/#token={}", lab.token()));
    assert!(lab.text(&["open"]).contains('█'));
    assert!(lab.text(&["completions", "bash"]).contains("--last-response"));
    assert!(lab.text(&["send", "--help"]).contains("Examples:"));
    lab.fails(&["top"], 1, "unsupported", "not_a_terminal");
}
