//! A push service on loopback, with one browser behind it. It decrypts each push, and applies Apple's rules to it.

use std::{
    collections::{HashMap, VecDeque},
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    time::{SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use p256::{
    SecretKey,
    ecdsa::{Signature, VerifyingKey, signature::Verifier},
    elliptic_curve::sec1::ToEncodedPoint,
};

use super::{Value, device::Phone, json, until};

const AUTH: [u8; 16] = [7; 16];

fn browsers_secret() -> SecretKey {
    SecretKey::from_slice(&[9; 32]).unwrap()
}

#[derive(Default)]
struct PushState {
    origin: String,
    /// The server's public key, with which the browser subscribed.
    server_key: String,
    /// The statuses with which the next valid pushes are refused.
    refusals: VecDeque<u16>,
    /// The seconds that each reply gives as `Retry-After`.
    retry_after: Option<u32>,
    accepted: Vec<Value>,
    broken_rules: Vec<&'static str>,
}

pub struct PushService(Arc<Mutex<PushState>>);

impl PushService {
    /// Subscribes the phone at a new service.
    #[track_caller]
    pub fn for_phone(phone: &Phone) -> Self {
        let service = Self::new(phone.call("device.get", json!({}))["push"]["public_key"].as_str().unwrap());
        phone.call("push.subscribe", service.subscription());
        service
    }

    pub fn new(server_key: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let state =
            Arc::new(Mutex::new(PushState { origin, server_key: server_key.to_owned(), ..PushState::default() }));
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                handle_request(&shared, stream);
            }
        });
        Self(state)
    }

    /// The subscription, in the form in which a browser gives it.
    pub fn subscription(&self) -> Value {
        let p256dh = BASE64.encode(browsers_secret().public_key().to_encoded_point(false));
        let endpoint = format!("{}/push/1", self.0.lock().unwrap().origin);
        json!({ "endpoint": endpoint, "expirationTime": null, "keys": { "p256dh": p256dh, "auth": BASE64.encode(AUTH) } })
    }

    pub fn refuse_with(&self, statuses: &[u16]) {
        self.0.lock().unwrap().refusals.extend(statuses);
    }

    pub fn ask_for_pause(&self, seconds: u32) {
        self.0.lock().unwrap().retry_after = Some(seconds);
    }

    /// The payloads that were accepted.
    #[track_caller]
    pub fn pushes(&self) -> Vec<Value> {
        let state = self.0.lock().unwrap();
        assert_eq!(state.broken_rules, [""; 0]);
        state.accepted.clone()
    }

    /// Waits for the push with this number, counted from 1.
    #[track_caller]
    pub fn push(&self, number: usize) -> Value {
        until(|| self.pushes(), |pushes| pushes.len() >= number).swap_remove(number - 1)
    }
}

fn handle_request(state: &Mutex<PushState>, mut stream: TcpStream) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    // The service hangs up on anything but a plain POST, such as TLS.
    reader.fill_buf().ok().filter(|start| start.starts_with(b"POST "))?;
    let lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: HashMap<_, _> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let mut state = state.lock().unwrap();
    let (status, reason) = match validate_and_decrypt(&state, &headers, body) {
        Err(rule) => {
            state.broken_rules.push(rule);
            (400, rule)
        }
        Ok(_) if !state.refusals.is_empty() => (state.refusals.pop_front()?, "AsScripted"),
        Ok(payload) => {
            state.accepted.push(payload);
            (201, "")
        }
    };
    let pause = state.retry_after.map(|seconds| format!("retry-after: {seconds}\r\n")).unwrap_or_default();
    let headers = format!("{pause}location: {}/elsewhere", state.origin);
    write!(stream, "HTTP/1.1 {status} \r\n{headers}\r\ncontent-length: {}\r\n\r\n{reason}", reason.len()).ok()
}

/// The payload, or Apple's name for the rule that is broken.
fn validate_and_decrypt(
    state: &PushState,
    headers: &HashMap<String, String>,
    body: Vec<u8>,
) -> Result<Value, &'static str> {
    let header = |name: &str| headers.get(name).map_or("", String::as_str);
    let claims = claims_in(header("authorization"), &state.server_key).ok_or("BadJwtToken")?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let subject = claims["sub"].as_str().unwrap_or_default();
    let has_scheme = subject.starts_with("https://") || subject.starts_with("mailto:");
    let rules = [
        (claims["aud"] == state.origin, "BadJwtToken: aud"),
        (claims["exp"].as_u64().is_some_and(|exp| now < exp && exp <= now + 86_400), "BadJwtToken: exp"),
        (has_scheme && subject.contains('.') && !subject.contains("localhost"), "BadJwtToken: sub"),
        (header("ttl").parse::<u32>().is_ok(), "BadTtl"),
        (["", "very-low", "low", "normal", "high"].contains(&header("urgency")), "BadUrgency"),
        (header("topic").len() <= 32 && BASE64.decode(header("topic")).is_ok(), "BadWebPushTopic"),
        (header("content-encoding") == "aes128gcm", "BadWebPushRequest"),
        (body.len() <= 4096, "PayloadTooLarge"),
    ];
    if let Some((_, rule)) = rules.iter().find(|(holds, _)| !holds) {
        return Err(rule);
    }
    let plain = web_push_native::decrypt(body, &browsers_secret(), &AUTH.into()).map_err(|_| "undecryptable")?;
    serde_json::from_slice(&plain).map_err(|_| "not JSON")
}

/// `None` unless the token is signed by the key that the browser subscribed with.
fn claims_in(authorization: &str, server_key: &str) -> Option<Value> {
    let (token, key) =
        authorization.strip_prefix("vapid t=")?.split_once(", k=").filter(|(_, key)| *key == server_key)?;
    let (signed, signature) = token.rsplit_once('.')?;
    let signature = Signature::from_slice(&BASE64.decode(signature).ok()?).ok()?;
    VerifyingKey::from_sec1_bytes(&BASE64.decode(key).ok()?).ok()?.verify(signed.as_bytes(), &signature).ok()?;
    serde_json::from_slice(&BASE64.decode(signed.split_once('.')?.1).ok()?).ok()
}
