//! The questions and flags of `setup`, and what `doctor` says of profiles. herdr and Tailscale are scripts here.

use std::fs;

use crate::support::{setup::SetupInTerminal, *};

const HERDR: &str = r#"script() { echo "$HOME/.$1/hooks/herdr-agent-state.sh"; }
case "$1 $2" in
    "--version ") cat "$HOME/herdr-version" 2>/dev/null || echo "herdr 0.8.2" ;;
    "plugin link") echo "$3" > "$HOME/linked" ;;
    "plugin list") [ -f "$HOME/linked" ] && p='{"plugin_id":"spyglass","enabled":true,"plugin_root":"'$(cat "$HOME/linked")'"}'
        echo '{"result":{"plugins":['$p']}}' ;;
    "plugin pane") echo "$*" > "$HOME/pane" ;;
    "integration status") for agent in claude codex copilot opencode; do
        [ -f "$(script $agent)" ] && state="current (v1)" || state="not installed"
        echo "$agent: $state ($(script $agent))"
    done ;;
    "plugin uninstall") rm "$HOME/linked" ;;
    "integration uninstall") rm "$(script $3)" ;;
    "integration install") mkdir -p "$HOME/.$3/hooks" && touch "$(script $3)"
        if grep -qs damaged "$HOME/.$3/settings.json"; then echo "failed to parse settings.json" >&2; exit 1; fi ;;
esac"#;

/// The arguments, the JSON and the messages are those in the source of Tailscale 1.103.
const TAILSCALE: &str = r#"case "$1 $2" in
    "status --json") echo '{"BackendState":"Running","Self":{"DNSName":"box.example.ts.net."}}' ;;
    "serve status") cat "$HOME/served" 2>/dev/null || echo null ;;
    "serve --https=443") [ "$3 $4" = "--set-path=/ off" ] && rm "$HOME/served" ;;
    "serve --bg") echo "$*" >> "$HOME/changes"
        [ -f "$HOME/refusal" ] && . "$HOME/refusal"
        port=${3#--https=}
        echo '{"TCP":{"'$port'":{"HTTPS":true}},"Web":{"box.example.ts.net:'$port'":
            {"Handlers":{"/":{"Proxy":"http://127.0.0.1:'$4'"}}}}}' > "$HOME/served" ;;
esac"#;

const QUESTIONS: [&str; 7] = [
    "Install the plugin?",
    "in herdr's sidebar?",
    "Install herdr's integration for claude, copilot,",
    "Install the bridges for copilot, claude,",
    "Open a tunnel with Tailscale?",
    "Pair a phone or a browser?",
    "May it also approve",
];

/// Copilot has been used here, and Claude Code is installed but has never run.
fn lab() -> Lab {
    let lab = Lab::new([]);
    let herdr = lab.script("herdr", HERDR);
    lab.script("tailscale", TAILSCALE);
    lab.script("claude", "echo 2.1.0");
    write(lab.home.join(".copilot/settings.json"), "{}");
    lab.with("PATH", herdr.parent().unwrap()).with("HERDR_BIN_PATH", herdr)
}

/// The name and the outcome of each step after the sidecar's.
fn later_steps(steps: &Value) -> Vec<String> {
    let describe = |step: &Value| format!("{} {}", step["name"].as_str().unwrap(), step["outcome"].as_str().unwrap());
    steps.as_array().unwrap().iter().skip(5).map(describe).collect()
}

/// The first check of that name, or null.
fn doctors_check(lab: &Lab, name: &str) -> Value {
    let checks = lab.ok(&["doctor"])["checks"].take();
    checks.as_array().unwrap().iter().find(|check| check["name"] == name).cloned().unwrap_or_default()
}

fn recorded(lab: &Lab, kind: &str) -> Vec<Value> {
    let record: Value = serde_json::from_slice(&fs::read(lab.state.join("additions.json")).unwrap()).unwrap();
    record["added"].as_array().unwrap().iter().filter(|addition| addition["kind"] == kind).cloned().collect()
}

#[test]
fn agreeing_to_each_question_pairs_a_device_that_may_act_and_a_second_run_asks_nothing() {
    let lab = lab();
    let mut setup = SetupInTerminal::start(&lab, &[]);
    for question in QUESTIONS {
        setup.answer(question, "y");
    }
    let text = setup.finish("install Tailscale on it");
    let code = text.split("https://box.example.ts.net/#pair=").nth(1).unwrap().split_whitespace().next().unwrap();
    let listen = lab.ok(&["devices"])["listen"].as_str().unwrap().to_owned();
    let port: u16 = listen.rsplit(':').next().unwrap().parse().unwrap();
    assert_eq!(fs::read_to_string(lab.home.join("changes")).unwrap(), format!("serve --bg --https=443 {port}\n"));
    assert_includes(&json!(recorded(&lab, "tunnel")), json!([{ "port": port }]));
    let headers = vec![("Host".to_owned(), "box.example.ts.net".to_owned())];
    let phone = http::Http { headers, address: listen.replace("http://", "") };
    assert_eq!(phone.post("/v1/pair", json!({ "code": code, "name": "Phone" })).status, 200);
    assert_includes(&lab.ok(&["devices"])["devices"], json!([{ "role": "control" }]));

    let again = SetupInTerminal::start(&lab, &[]).finish("checks the rest");
    assert_eq!((again.matches("unchanged").count(), again.matches("[y/N]").count()), (11, 0), "{again}");
}

#[test]
fn declining_each_question_or_a_dry_run_changes_nothing_outside_the_state() {
    let lab = lab();
    let outside = || {
        let mut files = files_in(&lab.home);
        files.retain(|path, _| !lab.home.join(path).starts_with(&lab.state));
        files
    };
    let before = outside();
    let plan = SetupInTerminal::start(&lab, &["--dry-run"]).finish("checks the rest");
    assert_eq!(plan.matches("planned").count(), 10, "{plan}");
    assert_eq!(lab.envelope(&["status"]).1["result"]["running"], false);

    let mut setup = SetupInTerminal::start(&lab, &[]);
    for question in &QUESTIONS[..6] {
        setup.answer(question, "");
    }
    setup.finish("checks the rest");
    assert!(outside() == before);
    assert_eq!(lab.ok(&["devices"])["listen"], Value::Null);
}

#[test]
fn yes_takes_only_the_steps_that_flags_name_and_records_only_what_was_missing() {
    let lab = lab();
    let text = SetupInTerminal::start(&lab, &["--yes"]).finish("checks the rest");
    assert!(!text.contains("[y/N]") && !lab.home.join(".claude").exists() && !lab.home.join("changes").exists());

    write(lab.home.join(".copilot/hooks/herdr-agent-state.sh"), "");
    let result = lab.ok(&["setup", "--integrations", "--pair"]);
    assert_eq!(later_steps(&result["steps"]), ["integration done", "integration unchanged", "pairing done"]);
    assert_eq!(result["pairing"]["role"], "view");
    assert_includes(&json!(recorded(&lab, "herdr_integration")), json!([{ "agent": "claude" }]));
}

#[test]
fn an_integration_that_would_not_load_in_the_agent_is_neither_installed_nor_recommended() {
    for (herdr, opencode, is_usable) in [
        ("0.8.2", "echo opencode v2.2.5", false),
        ("0.9.0", "echo opencode v0.0.0-beta-19151", false),
        ("0.8.2", "exit 1", false),
        ("0.8.2", "echo 1.18.29", true),
        ("0.9.1", "echo opencode v2.2.5", true),
    ] {
        let lab = lab();
        write(lab.home.join("herdr-version"), format!("herdr {herdr}"));
        lab.script("opencode", opencode);
        fs::create_dir_all(lab.home.join(".local/share/opencode")).unwrap();
        let fix = doctors_check(&lab, "opencode")["fix"].to_string();
        assert_eq!(fix.contains("integration install"), is_usable, "{herdr}, {opencode}: {fix}");

        let steps = lab.ok(&["setup", "--integrations"])["steps"].to_string();
        assert_eq!(lab.home.join(".opencode").exists(), is_usable, "{steps}");
        assert_eq!(steps.contains("Update herdr to 0.9.1"), !is_usable, "{steps}");
        assert!(lab.home.join(".claude/hooks").exists());
    }
}

#[test]
fn doctor_says_how_to_remove_an_integration_that_fails_to_load() {
    let lab = lab();
    lab.script("opencode", "echo opencode v2.2.5");
    fs::create_dir_all(lab.home.join(".local/share/opencode")).unwrap();
    write(lab.home.join(".config/opencode/plugins/herdr-agent-state.js"), "");
    assert!(doctors_check(&lab, "opencode")["fix"].to_string().contains("herdr integration uninstall opencode"));
}

#[test]
fn a_step_that_fails_stops_no_other_and_is_tried_again() {
    let lab = lab();
    write(lab.home.join(".copilot/settings.json"), "{ damaged");
    let refusal = "echo \"To not require root, use 'sudo tailscale set --operator=\\$USER' once.\" >&2; exit 1";
    write(lab.home.join("refusal"), refusal);
    let all = ["setup", "--integrations", "--bridges", "--tunnel", "--pair", "--control"];
    let (code, envelope) = lab.envelope(&all);
    let error = &envelope["error"];
    assert_eq!(code, 2);
    assert_eq!(
        later_steps(&error["details"]["steps"]),
        ["integration done", "integration failed", "bridge failed", "bridge done", "tunnel failed", "pairing done"]
    );
    assert!(error["message"].as_str().unwrap().contains("sudo tailscale set --operator=$USER"));
    assert!(error["details"]["pairing"]["url"].as_str().unwrap().starts_with("http://127.0.0.1:"));

    write(lab.home.join(".copilot/settings.json"), "{}");
    fs::remove_file(lab.home.join("refusal")).unwrap();
    assert_eq!(
        later_steps(&lab.ok(&all)["steps"]),
        ["integration unchanged", "integration done", "bridge done", "bridge unchanged", "tunnel done", "pairing done"]
    );
}

#[test]
fn the_tunnel_leaves_what_is_served_alone_and_says_when_https_is_not_enabled() {
    let lab = lab();
    let theirs = json!({ "TCP": { "443": { "HTTPS": true } }, "Foreground": { "a": { "TCP": { "8443": {} } } } });
    write(lab.home.join("served"), theirs.to_string());
    write(lab.home.join("refusal"), "echo 'To enable, visit: https://login.example/f/serve'; exit 0");
    let (_, envelope) = lab.envelope(&["setup", "--tunnel"]);
    assert!(envelope["error"]["message"].as_str().unwrap().contains("https://login.example/f/serve"), "{envelope}");

    fs::remove_file(lab.home.join("refusal")).unwrap();
    let url = lab.ok(&["setup", "--tunnel", "--pair"])["pairing"]["url"].take();
    assert!(url.as_str().unwrap().starts_with("https://box.example.ts.net:10000/#pair="), "{url}");
    assert_eq!(lab.ok(&["pair"])["tailscale_url"], "https://box.example.ts.net:10000");
}

#[test]
fn the_tunnel_opens_the_listener_without_a_pairing_code() {
    let lab = lab();
    lab.ok(&["setup", "--tunnel"]);
    assert!(lab.ok(&["devices"])["listen"].is_string());
    let audit = lab.text(&["audit"]);
    assert!(audit.contains("applied device.listen") && !audit.contains("device.invite"), "{audit}");
}

#[test]
fn a_person_sees_the_link_that_enables_https_while_tailscale_waits() {
    let lab = lab();
    let wait = "echo 'Visit https://login.example/f/serve'; until [ -f \"$HOME/enabled\" ]; do sleep 0.05; done";
    write(lab.home.join("refusal"), wait);
    let mut setup = SetupInTerminal::start(&lab, &["--integrations", "--bridges", "--tunnel", "--pair"]);
    for question in &QUESTIONS[..2] {
        setup.answer(question, "y");
    }
    setup.text_with("Visit https://login.example/f/serve");
    write(lab.home.join("enabled"), "");
    setup.finish("https://box.example.ts.net/#pair=");
}

#[test]
fn windows_tailscale_is_found_from_wsl() {
    let lab = lab();
    fs::rename(lab.home.join("bin/tailscale"), lab.home.join("bin/tailscale.exe")).unwrap();
    assert_eq!(lab.ok(&["pair"])["tailscale_url"], "https://box.example.ts.net");
}

#[test]
fn the_plugins_action_leaves_the_changes_to_the_questions_in_its_pane() {
    let lab = lab();
    assert!(lab.run(&["action", "setup"]).status.success());
    assert!(fs::read_to_string(lab.home.join("pane")).unwrap().ends_with("--entrypoint setup\n"));
    assert!(!lab.home.join(".local/bin").exists());
}

#[test]
fn doctor_tries_each_profile_with_the_login_shells_path_and_says_what_each_gap_costs() {
    let lab = lab().with("SHELL", "/bin/sh");
    let profiles = [("claude", "~"), ("copilot", "~"), ("codex", "~"), ("no-such-agent", "~"), ("claude", "~/gone")];
    let describe = |(number, (agent, cwd))| {
        format!("[[managed.profiles]]\nname = \"p{number}\"\nagent = \"{agent}\"\ncwd = \"{cwd}\"\n")
    };
    lab.configure(&profiles.into_iter().enumerate().map(describe).collect::<String>());
    let extra = lab.home.join("extra");
    fs::create_dir(&extra).unwrap();
    fs::rename(lab.script("copilot", "echo 1.0.0"), extra.join("copilot")).unwrap();
    lab.script("codex", "echo 'node: not found' >&2; exit 127");
    write(lab.home.join(".profile"), "PATH=$HOME/extra:$HOME/bin:$PATH");
    lab.ok(&["start"]);
    // Only the shell that runs `doctor` has this program, so a managed agent would not find it.
    let own = lab.home.join("own");
    fs::create_dir(&own).unwrap();
    fs::rename(lab.script("no-such-agent", "true"), own.join("no-such-agent")).unwrap();

    let checks = lab.with("PATH", own).ok(&["doctor"])["checks"].take();
    let checks = checks.as_array().unwrap();
    let tried: Vec<_> = checks.iter().filter(|check| check["name"] == "profile").collect();
    let expected = ["2.1.0", "1.0.0", "node: not found", "is not on the PATH", "there is no folder"];
    assert_eq!(tried.iter().map(|check| check["ok"] == true).collect::<Vec<_>>(), [true, true, false, false, false]);
    for (check, words) in tried.iter().zip(expected) {
        assert!(check["detail"].as_str().unwrap().contains(words), "{check}");
    }
    assert!(checks.iter().all(|check| check["loss"].is_string() == (check["ok"] == false)), "{checks:?}");
}

#[test]
fn doctor_says_what_is_lost_without_a_bridge_or_a_device() {
    let lab = lab();
    lab.ok(&["setup", "--yes"]);
    assert!(doctors_check(&lab, "control")["detail"].to_string().contains("turned off for copilot, so only"));
    assert!(doctors_check(&lab, "devices")["detail"].to_string().contains("none is paired"));
}

#[test]
fn codexs_bridge_is_missing_once_its_key_has_left_the_config() {
    let lab = lab();
    write(lab.home.join(".codex/config.toml"), "");
    lab.ok(&["setup", "--bridges"]);
    lab.configure("");
    assert!(lab.text(&["doctor"]).contains("set `codex = true` under [control]"));
    lab.ok(&["setup", "--bridges"]);
    assert!(fs::read_to_string(lab.state.join("config.toml")).unwrap().contains("codex = true"));
}

#[test]
fn doctor_reports_a_wrong_config_as_one_gap_and_makes_the_checks_that_it_can() {
    let lab = lab();
    let wrong = "[managed]\nno_such_key = 1\n";
    lab.configure(wrong);
    let check = doctors_check(&lab, "config");
    assert!(check["detail"].to_string().contains("no_such_key"), "{check}");
    assert!(check["loss"].to_string().contains("cannot start"), "{check}");
    assert_eq!(doctors_check(&lab, "herdr")["ok"], true);
    assert_eq!(doctors_check(&lab, "port"), Value::Null);

    lab.configure("");
    lab.ok(&["start"]);
    lab.configure(wrong);
    eventually(|| lab.text(&["status"]).contains("no_such_key"));
    let report = lab.ok(&["doctor"]);
    assert_eq!(report["healthy"], false);
    assert_eq!(
        report["checks"].as_array().unwrap().iter().filter(|check| check.to_string().contains("no_such_key")).count(),
        1
    );
    assert!(doctors_check(&lab, "config")["loss"].to_string().contains("last valid settings"));
    assert_eq!(doctors_check(&lab, "port")["ok"], true);
}

#[test]
fn uninstall_removes_the_tunnel_and_only_the_integrations_that_setup_installed() {
    let lab = lab();
    let own = lab.home.join(".copilot/hooks/herdr-agent-state.sh");
    write(&own, "");
    lab.ok(&["setup", "--yes", "--integrations", "--tunnel"]);
    let added = [".claude", "served"].map(|name| lab.home.join(name));
    assert!(added.iter().all(|path| path.exists()));
    lab.ok(&["uninstall", "--yes"]);
    assert!(own.exists() && !added.iter().any(|path| path.exists()));
}
