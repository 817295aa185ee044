//! Running as herdr's plugin: the hook, the tags, setup and doctor.

use crate::support::*;

fn tokens(lab: &Lab, pane: &str) -> Value {
    json!(lab.herdr.state().pane(pane).unwrap().tokens)
}

#[test]
fn tags_follow_the_agents_and_cause_no_loop() {
    let mut lab = Lab::new([
        FakePane::agent("w1:p1", "copilot", "idle", Some("native")),
        FakePane::agent("w1:p2", "copilot", "idle", None),
    ]);
    let short_id = lab.row("native", json!({}))["id"].as_str().unwrap()[..8].to_owned();
    let origin = lab.environment_kind();
    let tagged = json!({ "spyglass_origin": origin, "spyglass_id": short_id });
    until(
        || json!([tokens(&lab, "w1:p1"), tokens(&lab, "w1:p2")]),
        |tokens| includes(tokens, &json!([tagged, { "spyglass_id": "no id" }])),
    );
    lab.wait_for_snapshots(2);
    assert_includes(
        &json!(lab.herdr_requests("pane.report_metadata")),
        json!([{ "ttl_ms": 120_000 }, { "ttl_ms": 120_000 }]),
    );

    lab.herdr.state().update("w1:p2", |pane| pane.agent = None);
    until(|| tokens(&lab, "w1:p2"), |tokens| *tokens == json!({}));
    lab.herdr.stop();
    lab.herdr.state().panes = vec![FakePane::agent("w1:p1", "copilot", "idle", Some("native"))];
    lab.herdr.start().unwrap();
    until(|| tokens(&lab, "w1:p1"), |tokens| *tokens == tagged);
    lab.ok(&["stop"]);
    assert_eq!(tokens(&lab, "w1:p1"), json!({}));
}

#[test]
fn tags_can_be_turned_off() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", None)]);
    lab.configure("[herdr]\ntags = false");
    lab.ok(&["start"]);
    lab.wait_for_snapshots(1);
    assert!(lab.herdr_requests("pane.report_metadata").is_empty());
}

#[test]
fn the_hook_reaches_a_running_sidecar_and_starts_none() {
    let lab = Lab::new([]);
    let socket = lab.herdr.socket().to_owned();
    let lab = lab.with("HERDR_SOCKET_PATH", socket);
    assert_eq!(lab.text(&["hook"]), "");
    assert_eq!(lab.ok(&["status"])["running"], false);
    lab.ok(&["start"]);
    lab.text(&["hook"]);
    eventually(|| lab.ok(&["status"])["hooks_heard"] == 1);
}

#[test]
fn a_hook_that_names_its_pane_needs_no_snapshot_unless_the_occupant_has_changed() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]);
    lab.ok(&["start"]);
    let mut events = lab.http().events();
    // Snapshots go on saying `idle`, so only a read of the one pane can say otherwise.
    let idle = json!({ "result": { "snapshot": lab.herdr.state().snapshot() } });
    lab.herdr.state().recorded_replies.insert("session.snapshot".into(), idle);
    lab.herdr.state().set_status("w1:p1", "blocked");
    events.find(|event| {
        lab.hook("w1:p1");
        event["conversation"]["status"] == "blocked"
    });

    lab.herdr.state().recorded_replies.clear();
    lab.herdr.state().panes[0] = FakePane::agent("w1:p1", "copilot", "working", Some("successor"));
    lab.hook("w1:p1");
    let working = events.find(|event| event["conversation"]["status"] == "working").unwrap();
    assert_eq!(working["conversation"]["native_session_id"], "successor");
}

#[test]
fn quick_polling_needs_a_viewer_and_no_working_hook() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", None)]);
    let _sidecar = lab.serve();
    lab.wait_for_snapshots(1);
    assert!(lab.herdr_requests("agent.list").is_empty(), "nobody is looking");
    let _viewer = lab.http().events();
    eventually(|| !lab.herdr_requests("agent.list").is_empty());
    lab.text(&["hook"]);
    lab.wait_for_snapshots(2);
    lab.herdr.state().requests.clear();
    lab.wait_for_snapshots(1);
    assert!(lab.herdr_requests("agent.list").is_empty(), "the hook works");
    lab.herdr.state().set_status("w1:p1", "working");
    eventually(|| !lab.herdr_requests("agent.list").is_empty());
}

#[test]
fn a_sidecar_that_herdr_started_outlives_herdr_and_its_install_but_not_the_plugin() {
    let mut lab =
        Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("native"))]).with("HERDR_PLUGIN_ID", "spyglass");
    lab.herdr.state().plugin = Some(true);
    lab.ok(&["start"]);
    #[cfg(target_os = "linux")]
    assert!(std::fs::read_link(format!("/proc/{}/exe", lab.ok(&["status"])["pid"])).unwrap().starts_with(&lab.state));
    lab.herdr.stop();
    lab.row("native", json!({ "availability": "offline" }));
    lab.herdr.state().plugin = Some(false);
    lab.herdr.start().unwrap();
    eventually(|| lab.envelope(&["status"]).1["result"]["running"] == false);
}

#[cfg(target_os = "linux")]
#[test]
fn a_background_sidecar_gets_the_shells_secrets_only_for_a_peers_command() {
    for (config, is_kept) in [("", false), ("[[peers]]\nname = \"far\"\ncommand = [\"/bin/false\"]", true)] {
        let lab = Lab::new([]).with("SOME_API_KEY", "hush").with("CODEX_HOME", "/elsewhere");
        lab.configure(config);
        let pid = lab.ok(&["start"])["pid"].take();
        let variables = std::fs::read_to_string(format!("/proc/{pid}/environ")).unwrap();
        assert_eq!(variables.contains("SOME_API_KEY=hush"), is_kept);
        assert!(variables.contains("CODEX_HOME=/elsewhere"));
    }
}

#[cfg(unix)]
mod setup {
    use super::*;

    const HERDR: &str = r#"case "$1 $2" in
        "--version ") echo "herdr 0.8.2" ;;
        "plugin link") echo "$3" >> "$HOME/linked" ;;
        "plugin list") [ -f "$HOME/linked" ] && p='{"plugin_id":"spyglass","enabled":true,"plugin_root":"'$(cat "$HOME/linked")'"}'
            echo '{"result":{"plugins":['$p']}}' ;;
    esac"#;

    fn lab() -> Lab {
        let lab = Lab::new([]);
        let herdr = lab.script("herdr", HERDR);
        lab.with("HERDR_BIN_PATH", herdr)
    }

    fn outcomes(lab: &Lab, args: &[&str]) -> Vec<String> {
        lab.ok(args)["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|step| step["outcome"].as_str().unwrap().to_owned())
            .collect()
    }

    #[test]
    fn setup_has_a_dry_run_asks_before_editing_and_is_safe_to_repeat() {
        let lab = lab();
        let config = lab.herdr.socket().with_file_name("config.toml");
        let original = "# mine\r\nonboarding = false # stay\r\n";
        write(&config, original);
        let before = files_in(&lab.home);
        assert_eq!(outcomes(&lab, &["setup", "--dry-run"]), ["planned"; 4]);
        assert!(files_in(&lab.home) == before);
        assert_eq!(outcomes(&lab, &["setup"]), ["done", "done", "done", "skipped", "done"]);
        assert_eq!(outcomes(&lab, &["setup", "--yes"]), ["unchanged", "unchanged", "unchanged", "done", "unchanged"]);
        assert_eq!(outcomes(&lab, &["setup", "--yes"]), ["unchanged"; 5]);

        let row = r#"rows = [["state_icon", "workspace", "tab"], ["agent"], ["$spyglass_origin", "$spyglass_id"]]"#;
        assert_eq!(
            std::fs::read_to_string(&config).unwrap(),
            format!("{original}\r\n[ui.sidebar.agents]\r\n{row}\r\n")
        );
        assert_eq!(
            files_in(config.parent().unwrap()).values().filter(|(content, _)| content == original.as_bytes()).count(),
            1
        );
        assert!(
            lab.program(lab.home.join(".local/bin/herdr-spyglass")).arg("status").output().unwrap().status.success()
        );
    }

    #[test]
    fn the_row_keeps_the_machine_of_herdr_0_9_and_reaches_agents_with_rows_of_their_own() {
        let lab = lab();
        lab.script("herdr", &HERDR.replace("0.8.2", "0.9.5"));
        let config = lab.herdr.socket().with_file_name("config.toml");
        lab.ok(&["--no-start", "setup", "--yes"]);
        let text = std::fs::read_to_string(&config).unwrap();
        assert!(text.contains(r#"[["state_icon", "machine", "workspace", "tab"], ["agent"], ["$spy"#), "{text}");

        write(&config, format!("{text}[ui.sidebar.agents.rows_by_agent]\nclaude = [[\"agent\"]]\n"));
        assert!(lab.text(&["doctor"]).contains("no row for the tags in `rows_by_agent` for claude"));
        lab.ok(&["--no-start", "setup", "--yes"]);
        let text = std::fs::read_to_string(&config).unwrap();
        assert!(text.contains(r#"claude = [["agent"], ["$spyglass_origin", "$spyglass_id"]]"#), "{text}");
        assert_eq!(text.matches("$spyglass_id").count(), 2);
    }

    #[test]
    fn another_build_of_the_same_version_replaces_the_stable_binary_only_through_setup() {
        let lab = lab();
        let stable = lab.state.join("bin/herdr-spyglass");
        write(&stable, "another build");
        write(stable.with_file_name("version"), concat!(env!("CARGO_PKG_VERSION"), " 13 earlier"));
        lab.ok(&["start"]);
        assert_eq!(stable.metadata().unwrap().len(), 13);
        lab.ok(&["setup"]);
        assert_eq!(stable.metadata().unwrap().len(), binary().metadata().unwrap().len());
    }

    #[test]
    fn doctor_gives_a_fix_for_each_gap_and_status_shows_both_layers() {
        let lab = lab();
        lab.install_scenario("copilot/chat-idle");
        let fixes = || {
            lab.ok(&["doctor"])["checks"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(|check| Some(check["fix"].as_str()?.to_owned()))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            fixes(),
            [
                "herdr-spyglass setup",
                "herdr-spyglass setup --yes",
                "herdr integration install copilot",
                "herdr-spyglass start"
            ]
        );
        lab.ok(&["setup", "--yes"]);
        write(lab.home.join(".copilot/hooks/herdr-agent-state.sh"), "");
        assert_eq!(fixes(), [] as [&str; 0]);
        assert_includes(
            &lab.ok(&["status"])["integrations"][0],
            json!({ "provider": "copilot", "herdr_integration": true, "reader": true }),
        );
    }
}
