//! The variables and files with which each agent starts with no sign-in and talks to the scripted model alone.

use std::{
    env,
    path::{Path, PathBuf},
};

use crate::support::{Lab, binary, json, write};

pub fn project(home: &Path) -> PathBuf {
    home.join("demo")
}

pub fn configure_agents(lab: &mut Lab, model: &str) {
    set_variables(lab, model);
    let project = project(&lab.home);
    assert!(lab.program("git").args(["init", "-q"]).arg(&project).status().unwrap().success());
    let project = project.to_str().unwrap();

    let copilot = json!({ "trustedFolders": [project], "banner": "never" });
    write(lab.home.join(".copilot/config.json"), copilot.to_string());

    let claude = json!({
        "hasCompletedOnboarding": true,
        "hasSeenAutoDefaultNudge": true,
        "projects": { project: { "hasTrustDialogAccepted": true } },
    });
    write(lab.home.join(".claude.json"), claude.to_string());
    write(lab.home.join(".claude/settings.json"), json!({ "permissions": { "defaultMode": "default" } }).to_string());

    let codex = format!(
        r#"model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false

[model_providers.scripted]
name = "scripted"
base_url = "{model}/v1"
wire_api = "responses"

[projects."{project}"]
trust_level = "trusted"
"#
    );
    write(lab.home.join(".codex/config.toml"), codex);

    let pi = json!({
        "baseUrl": format!("{model}/v1"),
        "api": "openai-completions",
        "apiKey": "scripted",
        "models": [{ "id": "scripted" }, { "id": "other" }],
    });
    let pi_models = json!({ "providers": { "scripted": pi } }).to_string();
    write(lab.home.join(".pi/agent/models.json"), &pi_models);
    write(lab.home.join(".omp/agent/models.yml"), pi_models);
    // Both would otherwise choose a model of Anthropic's, whose token is in the environment.
    let pi_settings = json!({ "defaultProvider": "scripted", "defaultModel": "scripted" });
    write(lab.home.join(".pi/agent/settings.json"), pi_settings.to_string());
    let omp_settings =
        "modelRoles:\n  default: scripted/scripted\nstartup:\n  setupWizard: false\n  checkUpdate: false\n";
    write(lab.home.join(".omp/agent/config.yml"), omp_settings);

    let scripted = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": { "baseURL": format!("{model}/v1"), "apiKey": "scripted" },
        "models": { "scripted": {} },
    });
    let opencode = json!({
        "autoupdate": false,
        "model": "scripted/scripted",
        "provider": { "scripted": scripted },
        "permission": { "bash": "ask", "edit": "ask" },
    });
    write(lab.home.join(".config/opencode/opencode.json"), opencode.to_string());
    // OpenCode's service otherwise uses one fixed port, which another test may have taken.
    // The system hands out only higher ports, so nothing else takes this one before the service has started.
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let port = std::iter::repeat_with(|| fastrand::u16(10_000..30_000)).find(is_free).unwrap();
    write(lab.home.join(".config/opencode/service.json"), json!({ "port": port }).to_string());
}

fn set_variables(lab: &mut Lab, model: &str) {
    // The agents are found on our own PATH, behind the binary under test.
    let mut path = binary().parent().unwrap().as_os_str().to_owned();
    path.push(":");
    path.push(env::var_os("PATH").unwrap());
    lab.vars.push(("PATH", path));

    let endpoint = format!("{model}/v1");
    let variables = [
        ("SHELL", "/bin/bash"),
        ("TERM", "xterm-256color"),
        ("LANG", "C.UTF-8"),
        // The model is no proxy, so whatever an agent tries to fetch from outside fails on loopback.
        ("HTTPS_PROXY", model),
        ("HTTP_PROXY", model),
        ("NO_PROXY", "127.0.0.1,localhost"),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
        ("PI_OFFLINE", "1"),
        ("COPILOT_OFFLINE", "true"),
        ("COPILOT_AUTO_UPDATE", "false"),
        ("COPILOT_PROVIDER_BASE_URL", &endpoint),
        ("COPILOT_MODEL", "scripted"),
        // Copilot unpacks over 200 MB of itself, so all tests share one copy.
        ("COPILOT_PKG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/copilot")),
        ("ANTHROPIC_BASE_URL", model),
        ("ANTHROPIC_AUTH_TOKEN", "scripted"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ];
    lab.vars.extend(variables.map(|(name, value)| (name, value.into())));
}
