//! An attached image is in the request that the model receives, and an attached file can be read.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    control::{fixture_with_control, start_bridged, wait_for_request},
    harness::*,
};

/// Anthropic's limit for one image, which applies to its base64.
const MAX_ENCODED_BYTES: usize = 5 << 20;

mod images_reach_the_model_and_a_file_is_read {
    on_each_agent!(@one attach_images_and_a_file, copilot, Copilot);
    on_each_agent!(@one attach_images_and_a_file, claude, Claude);
    on_each_agent!(@one attach_images_and_a_file, codex, Codex);
    on_each_agent!(@one attach_images_and_a_file, opencode, OpenCode);
    on_each_agent!(@one attach_images_and_a_file, pi, Pi);
}

fn attach_images_and_a_file(kind: AgentKind) {
    let fixture = fixture_with_control(kind);
    let (agent, id) = start(&fixture, kind);
    let file = |name: &str, bytes: &[u8]| {
        let path = fixture.home.join(name);
        fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let send = |args: &[&str]| {
        let result = fixture.ok(&[&["send", &id, "--print", "--timeout", "2m"], args].concat());
        assert_eq!(result["state"], "applied");
        fixture.row(&id, json!({ "status": "idle" }));
        result
    };
    let pasted = paste_image(&fixture, &agent, &id, &file("own.png", &png::gradient(64, 64)));
    let sent_images = || images_in(&fixture.last_model_request()).split_off(pasted);
    agent.paste_until("half-typed", |screen| screen.contains("half-typed"));

    let screenshot = file("screen shot.png", &png::gradient(1170, 2532));
    let notes = file("notes.txt", b"The password is swordfish\n");
    assert_eq!(send(&["say: Seen", "--attach", &screenshot, "--attach", &notes])["response"], "Seen");
    let attached = json!([{ "name": "screen_shot.png", "image": true }, { "name": "notes.txt", "image": false }]);
    assert_includes(&last_prompt(&fixture, &id), json!({ "text": "say: Seen", "attachments": attached }));
    let request = fixture.last_model_request();
    let images = sent_images();
    let longer_side = if kind == AgentKind::Codex { 2048 } else { 2000 };
    assert_eq!(images.iter().map(|image| height_of(image)).collect::<Vec<_>>(), [longer_side]);
    agent.shows("half-typed");

    let stored_notes =
        regex::Regex::new(r"\[Attached file: ([^\]]+)\]").unwrap().captures(&request.to_string()).unwrap()[1]
            .to_owned();
    if kind == AgentKind::Copilot {
        fixture.ok(&["send", &id, &read_prompt(kind, &stored_notes)]);
        let request = wait_for_request(&fixture, &id, json!({}));
        fixture.ok(&["approve", &id, "--request", &request]);
        fixture.row(&id, json!({ "status": "idle", "last_message": "Done." }));
    } else {
        assert_eq!(send(&[&read_prompt(kind, &stored_notes)])["response"], "Done.");
    }
    assert!(fixture.last_model_request().to_string().contains("swordfish"));

    // This has 4.7 MB, and is sent with no text.
    send(&["--attach", &file("noise.png", &png::noise(1250, 1250))]);
    assert_includes(&last_prompt(&fixture, &id), json!({ "text": "", "attachments": [{ "name": "noise.png" }] }));
    let images = sent_images();
    assert_eq!(images.len(), 2);
    // OpenAI's limit is higher, and Codex keeps an image that has no side over 2048 pixels.
    assert!(kind == AgentKind::Codex || images[1].len() <= MAX_ENCODED_BYTES, "{} bytes", images[1].len());

    send(&[
        "say: Neither",
        "--attach",
        &file("text.png", b"plain"),
        "--attach",
        &file("a.heic", b"\0\0\0\x18ftypheic"),
    ]);
    assert_eq!(sent_images().len(), 2);

    // This image is too small to be shrunk, so it makes a record of over 4 MiB.
    let pause = fixture.pause_model();
    fixture.ok(&["send", &id, "say: First"]);
    fixture.receipt(&["send", &id, "say: Steered", "--steer", "--attach", &file("late.png", &png::noise(1040, 1040))]);
    drop(pause);
    until(|| sent_images().len(), |count| *count == 3);
    let steered = json!({ "text": "say: Steered", "attachments": [{ "name": "late.png" }] });
    until(|| last_prompt(&fixture, &id), |entry| includes(entry, &steered));
    fixture.row(&id, json!({ "status": "idle" }));

    if kind == AgentKind::Pi {
        fixture.ok(&["model", &id, "other"]);
        fixture.fails(&["send", &id, "--attach", &screenshot], 7, "state_conflict", "cannot_attach_image");
    }
    if kind == AgentKind::Claude {
        // The upload's record is beside it, and was not attached.
        let record = stored_notes.replace("/notes.txt", ".json");
        fixture.ok(&["send", &id, &read_prompt(kind, &record)]);
        fixture.row(&id, json!({ "status": "blocked" }));
    }
}

fn start(fixture: &AgentFixture, kind: AgentKind) -> (Agent<'_>, String) {
    let agent = match kind {
        // The scratch home is in the temporary folder, which Copilot would otherwise read without asking.
        AgentKind::Copilot => {
            let command = "copilot --disallow-temp-dir --allow-tool='extension-permission-access(user:spyglass)'";
            fixture.start_with(kind, command)
        }
        AgentKind::Pi => {
            let path = fixture.home.join(".pi/agent/models.json");
            let mut models: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            models["providers"]["scripted"]["models"][0]["input"] = json!(["text", "image"]);
            write(path, models.to_string());
            fixture.start(kind)
        }
        _ => return start_bridged(fixture, kind),
    };
    if kind == AgentKind::Copilot {
        agent.chat("Ready");
    }
    let row = agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
    (agent, row["id"].as_str().unwrap().to_owned())
}

/// Pastes an image at the terminal, as a person does. Returns how many images the model then has.
fn paste_image(fixture: &AgentFixture, agent: &Agent, id: &str, path: &str) -> usize {
    // Pi leaves a pasted path as text.
    if agent.kind == AgentKind::Pi {
        return 0;
    }
    agent.paste_until(path, |screen| screen.contains("[Image") || screen.contains('📷'));
    agent.paste_until(" say: Pasted", |screen| screen.contains("say: Pasted"));
    agent.press(&["enter"]);
    fixture.row(id, json!({ "status": "idle", "last_message": "Pasted" }));
    assert_includes(&last_prompt(fixture, id), json!({ "attachments": [{ "name": "image", "image": true }] }));
    1
}

fn read_prompt(kind: AgentKind, path: &str) -> String {
    let (tool, arguments) = match kind {
        AgentKind::Copilot => ("view", json!({ "path": path })),
        AgentKind::Claude => ("Read", json!({ "file_path": path })),
        AgentKind::Codex => ("exec_command", json!({ "cmd": format!("cat {path}") })),
        _ => ("read", json!({ "path": path })),
    };
    format!("tool: {tool} {arguments}")
}

fn last_prompt(fixture: &AgentFixture, id: &str) -> Value {
    let page = fixture.ok(&["logs", id]);
    page["entries"].as_array().unwrap().iter().rfind(|entry| entry["role"] == "user").unwrap().clone()
}

/// The base64 of each image in a request, in any of the three APIs.
pub fn images_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(url) if url.starts_with("data:image/") => vec![url.split_once(',').unwrap().1.to_owned()],
        Value::Object(_) if value["type"] == "base64" => vec![value["data"].as_str().unwrap().to_owned()],
        Value::Object(fields) => fields.values().flat_map(images_in).collect(),
        Value::Array(items) => items.iter().flat_map(images_in).collect(),
        _ => Vec::new(),
    }
}

/// The image is a PNG or a JPEG.
fn height_of(encoded: &str) -> u16 {
    let bytes = BASE64_STANDARD.decode(encoded).unwrap();
    let number_at = |at: usize| u16::from_be_bytes([bytes[at], bytes[at + 1]]);
    if bytes.starts_with(b"\x89PNG") {
        return number_at(22);
    }
    let mut at = 2;
    while !matches!(bytes[at + 1], 0xc0..=0xc2) {
        at += 2 + usize::from(number_at(at + 2));
    }
    number_at(at + 5)
}
