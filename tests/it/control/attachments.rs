//! Uploads, and the prompts that attach them.

use std::{fs, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{control, lab, lab_with_config, receipt_becomes};
use crate::support::{
    acp::AcpClient,
    bridge::FakeBridge,
    device::{DEVICES_CONFIG, assert_refused, result_of},
    *,
};

fn file(lab: &Lab, name: &str, bytes: &[u8]) -> String {
    let path = lab.home.join(name);
    fs::write(&path, bytes).unwrap();
    path.to_str().unwrap().to_owned()
}

fn offer_images(lab: &Lab, bridge: &mut FakeBridge) {
    bridge.state(json!({ "settings": { "actions": ["attach_image"] } }));
    let actions = ["prompt", "attach_file", "interrupt", "respond", "attach_image"];
    lab.row("native", json!({ "control": { "actions": actions } }));
}

fn stored_path(call: &Value) -> PathBuf {
    call["args"]["attachments"][0]["path"].as_str().unwrap().into()
}

#[test]
fn an_image_is_refused_until_the_bridge_offers_it_and_then_goes_once() {
    let (lab, _sidecar, mut bridge) = lab();
    let bytes = png::gradient(4, 4);
    let image = file(&lab, "shot.jpg", &bytes);
    let send = ["send", "native", "Look", "--attach", &image, "--command-id", "c1", "--json"];
    lab.fails(&send[..5], 7, "state_conflict", "cannot_attach_image");
    lab.fails(&["send", "native", "--attach", &image, "--queue"], 7, "state_conflict", "cannot_attach_image");
    offer_images(&lab, &mut bridge);
    lab.fails(&["send", "native", "/compact", "--attach", &image], 1, "invalid_request", "command_with_attachments");
    lab.fails(&["send", "native", "--attach", &image, "--attach", "missing"], 1, "invalid_request", "unreadable_file");

    let sender = lab.spawn(&send);
    let call = bridge.apply(json!({ "turn": "t1" }));
    assert_eq!(sender.json()["result"]["state"], "applied");
    let path = stored_path(&call);
    assert_eq!(call["args"]["text"], format!("Look\n\n[Attached image: {}]", path.display()));
    assert_includes(&call["args"]["attachments"], json!([{ "name": "shot.jpg.png", "media_type": "image/png" }]));
    assert_eq!(fs::read(&path).unwrap(), bytes);
    #[cfg(unix)]
    for private in path.ancestors().take(3) {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(private).unwrap()) & 0o077, 0);
    }

    assert_eq!(lab.ok(&send[..7])["state"], "applied");
    file(&lab, "shot.jpg", &png::gradient(5, 5));
    assert_eq!(lab.envelope(&send[..7]).1["error"]["details"]["reason"], "command_id_reused");
    bridge.assert_nothing_was_sent(&lab);
}

#[test]
fn a_queued_file_outlives_a_crash_and_the_transcript_proves_and_shows_it() {
    let (lab, sidecar, mut bridge) = lab();
    bridge.state(json!({ "turn": "t1" }));
    lab.row("native", json!({ "status": "working" }));
    let notes = file(&lab, "notes.txt", b"Notes");
    lab.ok(&["send", "native", "--attach", &notes, "--queue", "--command-id", "c1"]);
    let attachments = json!([{ "name": "notes.txt", "image": false }]);
    lab.row("native", json!({ "queued_prompts": [{ "text": "", "attachments": attachments }] }));
    drop(sidecar);
    drop(bridge);

    let sidecar = lab.serve();
    let bridge = lab.bridge("w1:p1", "native");
    let call = bridge.next_call();
    assert_eq!(fs::read(stored_path(&call)).unwrap(), b"Notes");
    drop(sidecar);
    lab.prompt("native", call["args"]["text"].as_str().unwrap());
    let _sidecar = lab.serve();
    receipt_becomes(&lab, "c1", json!({ "state": "applied" }));
    let entries = lab.ok(&["logs", "native"])["entries"].take();
    assert_includes(&entries[2], json!({ "text": "", "attachments": attachments }));
    assert!(lab.text(&["logs", "native"]).contains("[Attached file: notes.txt]"));
}

#[test]
fn only_a_control_device_uploads_and_nobody_else_attaches_its_upload() {
    let (lab, _sidecar, bridge) = lab_with_config(DEVICES_CONFIG);
    let mut bridge = bridge.with_heartbeats();
    let [phone, other] = ["Phone", "Other"].map(|name| lab.pair(name, &["--control"]));
    let route = "/v1/uploads?name=..%2F..%2Fa%0Ab%1B.png";
    assert_refused(&lab.pair("Viewer", &[]).http.post(route, "text"), 403, "view_only");
    assert_eq!(phone.http.anonymous().post(route, "text").status, 401);
    assert_refused(&phone.http.post("/v1/uploads", "text"), 400, "invalid_params");
    assert_refused(&phone.http.post(route, "x".repeat(20_000_001)), 400, "too_large");
    assert!(!lab.state.join("uploads").exists());

    let upload = result_of("upload.add", &phone.http.post(route, "text"));
    assert_includes(&upload, json!({ "name": "a_b_.png.bin", "media_type": "text/plain", "size": 4, "image": false }));
    let params = |ids: Value| json!({ "command_id": "c1", "target": "native", "text": "", "attachments": ids });
    let own = params(json!([upload["id"]]));
    assert_refused(&other.try_act("prompt.send", own.clone()), 404, "upload_gone");
    assert_eq!(control(&lab, "prompt.send", own.clone())["error"]["details"]["reason"], "upload_gone");
    assert_refused(&phone.try_act("prompt.send", params(json!([upload["id"], "0".repeat(32)]))), 404, "upload_gone");
    assert_refused(&phone.try_act("prompt.send", params(json!(["../token"]))), 400, "invalid_params");
    assert_refused(&phone.try_act("prompt.send", params(json!(vec![&upload["id"]; 11]))), 400, "invalid_params");
    bridge.assert_nothing_was_sent(&lab);

    lab.row("native", json!({ "status": "idle" }));
    let _waiting = phone.http.send_post("/v1/control/prompt.send", own);
    assert!(stored_path(&bridge.next_call()).starts_with(lab.state.join("uploads")));
}

#[test]
fn the_largest_file_goes_over_the_socket_and_a_larger_one_or_a_huge_image_does_not() {
    let (lab, _sidecar, bridge) = lab();
    let too_large = file(&lab, "more", &vec![0; 20_000_001]);
    lab.fails(&["send", "native", "--attach", &too_large], 1, "invalid_request", "too_large");
    let wide = file(&lab, "wide.png", &png::gradient(10_001, 1));
    lab.fails(&["send", "native", "--attach", &wide], 1, "invalid_request", "image_too_large");
    let _sender = lab.spawn(&["send", "native", "--attach", &file(&lab, "most", &vec![0; 20_000_000])]);
    assert_eq!(fs::metadata(stored_path(&bridge.next_call())).unwrap().len(), 20_000_000);
}

#[test]
fn an_acp_clients_image_is_attached_and_one_pasted_at_the_terminal_is_shown() {
    let (lab, _sidecar, mut bridge) = lab();
    offer_images(&lab, &mut bridge);
    let pasted = json!({ "content": "Pasted", "attachments": [{ "type": "blob", "mimeType": "image/png" }] });
    lab.append_event("native", "user.message", pasted);
    let id = lab.row("native", json!({}))["id"].as_str().unwrap().to_owned();
    let mut client = AcpClient::plain(lab.spawn(&["acp", "--control"]));
    client.load(&id);
    let shown = client.updates("user_message_chunk").last().unwrap()["content"]["text"].clone();
    assert!(shown.as_str().unwrap().contains("Pasted\n[Attached image]"), "{shown}");
    let data = BASE64_STANDARD.encode(png::gradient(4, 4));
    let image = json!({ "type": "image", "data": data, "mimeType": "image/jpeg", "uri": "file:///x/cat.png" });
    client.send_request("session/prompt", json!({ "sessionId": id, "prompt": [image] }));
    let attachments = json!([{ "name": "cat.png", "media_type": "image/png", "image": true }]);
    assert_includes(&bridge.next_call()["args"]["attachments"], attachments);
}

#[test]
fn uninstall_erases_uploads_and_nothing_else_in_their_folder() {
    let lab = Lab::new([]);
    lab.ok(&["start"]);
    let upload = control(&lab, "upload.add", json!({ "name": "a", "data": "AAAA" }));
    assert_eq!(upload["result"]["size"], 3);
    let folder = lab.state.join("uploads");
    write(folder.join("mine.txt"), "mine");
    lab.ok(&["uninstall", "--yes"]);
    assert_eq!(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>(), ["mine.txt"]);
}
