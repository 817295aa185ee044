//! A paired device, as a plain HTTP client.

use super::{
    Lab, Value,
    http::{Http, Response},
    json, schemas,
};

/// The `[devices]` table, for [`Lab::configure`]. More keys of that table may follow.
pub const DEVICES_CONFIG: &str = "[devices]\nlisten = \"127.0.0.1:0\"\npush_to_loopback = true\n";

#[derive(Clone)]
pub struct Phone {
    pub id: String,
    pub key: String,
    pub http: Http,
}

impl Lab {
    /// Runs `pair` with these flags. Returns the code, and a client of the devices' listener that has no key.
    #[track_caller]
    pub fn invite(&self, flags: &[&str]) -> (String, Http) {
        let invitation = self.ok(&[&["pair"], flags].concat());
        schemas::check("device.invite.result", &invitation);
        let address = invitation["listen"].as_str().unwrap().replace("http://", "");
        let client = Http { headers: vec![("Host".to_owned(), address.clone())], address };
        (invitation["code"].as_str().unwrap().to_owned(), client)
    }

    #[track_caller]
    pub fn pair(&self, name: &str, flags: &[&str]) -> Phone {
        let (code, client) = self.invite(flags);
        let paired = result_of("device.pair", &client.post("/v1/pair", json!({ "code": code, "name": name })));
        let key = paired["key"].as_str().unwrap().to_owned();
        Phone { id: paired["device_id"].as_str().unwrap().to_owned(), http: client.bearer(&key), key }
    }
}

#[track_caller]
pub fn result_of(method: &str, response: &Response) -> Value {
    assert_eq!(response.status, 200, "{response:?}");
    schemas::check(&format!("{method}.result"), &response.json());
    response.json()
}

#[track_caller]
pub fn assert_refused(response: &Response, status: u16, reason: &str) {
    assert_eq!(
        (response.status, &response.json()["error"]["details"]["reason"]),
        (status, &json!(reason)),
        "{response:?}"
    );
}

impl Phone {
    /// Calls a method of the control table.
    pub fn try_act(&self, method: &str, params: Value) -> Response {
        self.http.post(&format!("/v1/control/{method}"), params)
    }

    #[track_caller]
    pub fn act(&self, method: &str, params: Value) -> Value {
        result_of(method, &self.try_act(method, params))
    }

    /// Calls a method about the device itself.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        result_of(method, &self.http.post(&format!("/v1/device/{method}"), params))
    }
}
