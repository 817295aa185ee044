//! A subscriber to `live.subscribe`, which puts the events together into answers.

use std::time::Instant;

use super::{Lab, Process, TEST_TIMEOUT, Value, assert_includes, json, schemas};

/// The conversation is watched until this is dropped.
pub struct LiveWatcher {
    rpc: Process,
    /// Every answer that has been read so far, oldest first.
    pub answers: Vec<WatchedAnswer>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WatchedAnswer {
    pub id: String,
    pub text: String,
    pub lacks_beginning: bool,
    /// This is `None` while the answer is open.
    pub interrupted: Option<bool>,
}

impl Lab {
    /// Subscribes on the read socket. The bridge may not have been told yet when this returns.
    #[track_caller]
    pub fn watch_answers(&self, target: &str) -> LiveWatcher {
        let mut rpc = self.spawn(&["rpc"]);
        rpc.write_line(json!({ "id": "live", "method": "live.subscribe", "params": { "target": target } }));
        assert_includes(&rpc.json(), json!({ "result": { "type": "heartbeat" } }));
        LiveWatcher { rpc, answers: Vec::new() }
    }
}

impl LiveWatcher {
    /// Waits until the newest answer is open and has exactly this text.
    #[track_caller]
    pub fn wait_for_text(&mut self, text: &str) -> WatchedAnswer {
        self.wait_for(|answer| answer.interrupted.is_none() && answer.text == text)
    }

    /// Waits until the newest answer has ended.
    #[track_caller]
    pub fn wait_for_end(&mut self) -> WatchedAnswer {
        self.wait_for(|answer| answer.interrupted.is_some())
    }

    /// Reads events until `accept` returns true for the newest answer.
    #[track_caller]
    pub fn wait_for(&mut self, accept: impl Fn(&WatchedAnswer) -> bool) -> WatchedAnswer {
        let deadline = Instant::now() + TEST_TIMEOUT;
        loop {
            if let Some(answer) = self.answers.last().filter(|answer| accept(answer)) {
                return answer.clone();
            }
            assert!(Instant::now() < deadline, "still not as expected: {:#?}", self.answers);
            let event = self.rpc.json()["result"].take();
            schemas::check("live.subscribe.result", &event);
            self.apply(&event);
        }
    }

    fn apply(&mut self, event: &Value) {
        let string = |field: &str| event[field].as_str().unwrap().to_owned();
        let open = self.answers.last_mut().filter(|answer| answer.interrupted.is_none());
        match string("type").as_str() {
            "start" => self.answers.push(WatchedAnswer {
                id: string("id"),
                text: string("text"),
                lacks_beginning: event["lacks_beginning"] == true,
                interrupted: None,
            }),
            "delta" => open.expect("a delta needs an open answer").text.push_str(&string("text")),
            "end" => open.expect("an end needs an open answer").interrupted = event["interrupted"].as_bool(),
            _ => {}
        }
    }
}
