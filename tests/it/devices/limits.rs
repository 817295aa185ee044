//! What one device may use of each limit.

use std::io::Write;

use super::{lab, request};
use crate::support::{device::result_of, http::Response, *};

#[test]
fn a_view_device_that_takes_all_it_can_shuts_nobody_else_out() {
    let (lab, _sidecar, mut bridge) = lab("");
    let viewer = lab.pair("Viewer", &[]);
    let phone = lab.pair("Phone", &["--control"]);
    let open_stream = || Some(viewer.http.open("GET", "/v1/events")).filter(|(status, ..)| *status == 200);
    let streams: Vec<_> = std::iter::from_fn(open_stream).collect();
    assert_eq!(streams.len(), 16);
    // Each of these requests has passed authentication, and the server then waits for its body.
    let slow = viewer.http.with("Content-Length", "2");
    let mut waiting: Vec<_> = (0..32).map(|_| slow.send("POST", "/v1/device/device.get")).collect();
    let refused = until(|| viewer.http.get("/v1/conversations"), |response| response.status == 503);
    assert_includes(&refused.json()["error"]["details"], json!({ "reason": "busy", "limit": 32 }));

    assert_eq!(phone.http.events().next().unwrap()["type"], "snapshot");
    lab.ok(&["wait", "native"]);
    bridge.report_approvals(&[("a", "ls")]);
    let approval =
        json!({ "command_id": "c", "target": "native", "request_id": request(&lab, "ls"), "decision": "approve" });
    let reply = phone.http.send_post("/v1/control/request.respond", approval);
    bridge.apply(json!({}));
    assert_eq!(result_of("request.respond", &Response::read(reply))["state"], "applied");

    for connection in &mut waiting {
        let _ = connection.write_all(b"{}");
    }
    until(|| viewer.http.get("/v1/conversations"), |response| response.status == 200);
}
