//! A browser that is paired, and what its owner does with it.

use std::ops::Deref;

pub use super::proxy::{Disconnect, Proxy};
pub use crate::{
    browser::harness::*,
    support::{bridge::FakeBridge, device::DEVICES_CONFIG, push::PushService},
};

pub const NATIVE: &str = "native";
pub const CONTROL: &[&str] = &["--control"];

/// This keeps its subscription across reloads. A test answers `subscribe` by calling `grant` or `refuse`.
const FAKE_PUSH_MANAGER: &str = "
    PushManager.prototype.getSubscription = async () => {
        const json = JSON.parse(localStorage.subscription ?? 'null');
        return json && { ...json, toJSON: () => json, unsubscribe: () => delete localStorage.subscription };
    };
    PushManager.prototype.subscribe = ({ applicationServerKey }) => new Promise((resolve, reject) => {
        window.serverKey = applicationServerKey;
        window.refuse = () => reject(new Error('it needs a tap'));
        window.grant = (json) => {
            delete window.serverKey;
            localStorage.subscription = JSON.stringify(json);
            resolve(PushManager.prototype.getSubscription());
        };
    });";

pub struct PairedBrowser<'a> {
    browser: &'a Browser,
    pub proxy: Proxy,
}

/// Starts a sidecar with one idle Copilot conversation that has a bridge. `settings` are appended to `[devices]`.
pub fn bridged_lab(settings: &str) -> (Lab, Process, FakeBridge) {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some(NATIVE))]).with("PATH", "/usr/bin:/bin");
    lab.configure(&format!("{DEVICES_CONFIG}{settings}"));
    lab.prompt(NATIVE, "Hello");
    lab.answer(NATIVE, "Ready");
    lab.set_title(NATIVE, "Fix the login");
    let sidecar = lab.serve();
    let bridge = lab.bridge("w1:p1", NATIVE).with_heartbeats();
    (lab, sidecar, bridge)
}

impl Browser {
    /// Taps again, as a person would, if the button moved away from the tap or the page says that it just moved.
    #[track_caller]
    pub fn tap(&self, css: &str) {
        eventually(|| {
            self.wait(&format!("$({0}) !== null && $({0}).ariaDisabled !== 'true'", json!(css)), true);
            self.eval("$('.toast').textContent = ''");
            let record_hit = format!("(event) => (window.tapHit = event.target.closest({}) !== null)", json!(css));
            self.eval("window.tapHit = false");
            self.eval(&format!("addEventListener('pointerdown', {record_hit}, {{ capture: true, once: true }})"));
            self.click(css);
            self.eval("window.tapHit && !$('.toast').textContent.includes('tap again')") == true
        });
    }
}

impl<'a> PairedBrowser<'a> {
    /// Pairs through a proxy, passing `flags` to the `pair` command.
    pub fn pair(browser: &'a Browser, lab: &Lab, flags: &[&str]) -> Self {
        let (code, anonymous) = lab.invite(flags);
        let proxy = Proxy::to(anonymous.address);
        browser.go(&format!("{}#pair={code}", proxy.url));
        browser.click("#pairing .primary");
        browser.sees(".notices", "Be told");
        Self { browser, proxy }
    }

    /// Opens the conversation with this id.
    pub fn open(&self, id: &str) {
        self.click(&format!(".row[data-id='{id}']"));
        self.wait("$('#footer').childElementCount > 0", true);
    }

    /// Taps an act, loses it on the way there, reloads, and tries again only to lose the reply.
    /// `play_agent` plays the agent's part, if the test must.
    #[track_caller]
    pub fn tap_through_disconnects(&self, css: &str, method: &str, play_agent: impl FnOnce()) {
        self.proxy.disconnect_at(method, Disconnect::BeforeRequest);
        self.tap(css);
        self.sees(".receipt", "not known to have arrived");
        self.proxy.reconnect();
        self.reload();
        self.sees(".receipt", "has not arrived");
        self.proxy.disconnect_at(method, Disconnect::BeforeResponse);
        let place = if self.texts("#conversation").is_empty() { "#overview" } else { "#conversation" };
        self.tap(&format!("{place} .retry"));
        play_agent();
        self.sees(".receipt", "not known to have arrived");
        self.proxy.reconnect();
        self.reload();
        // The last agent, once ended, leaves no row in the list.
        self.wait("$('.row, #footer .hint') !== null && $('.receipt:is(.lost, .missing, .sending)') === null", true);
    }

    /// Turns notifications on. A headless browser has no push service, so the test's own is put in its place.
    pub fn subscribe(&self) -> PushService {
        self.devtools("Browser.grantPermissions", json!({ "permissions": ["notifications"] }));
        self.devtools("Page.addScriptToEvaluateOnNewDocument", json!({ "source": FAKE_PUSH_MANAGER }));
        self.eval(&format!("void (() => {{ {FAKE_PUSH_MANAGER} }})()"));
        self.click("[aria-label=Settings]");
        self.click("[name=notify]");
        let service = self.grant_subscription();
        self.wait("$('.test').disabled", false);
        service
    }

    /// Waits until the page asks the browser for a subscription, and gives it one at a new service.
    pub fn grant_subscription(&self) -> PushService {
        let key = until(|| self.eval("window.serverKey"), Value::is_string);
        let service = PushService::new(key.as_str().unwrap());
        self.eval(&format!("grant({})", service.subscription()));
        service
    }

    /// Starts `expression` in the service worker, and does not wait for its result.
    pub fn run_in_worker(&self, expression: &str) {
        self.devtools("ServiceWorker.enable", json!({}));
        self.devtools("ServiceWorker.startWorker", json!({ "scopeURL": self.proxy.url }));
        let worker = || {
            let targets = self.devtools("Target.getTargets", json!({}));
            targets["targetInfos"].as_array()?.iter().find(|it| it["type"] == "service_worker").cloned()
        };
        let target = until(worker, Option::is_some).unwrap()["targetId"].take();
        let session = self.devtools("Target.attachToTarget", json!({ "targetId": target }));
        let message = json!({ "id": 1, "method": "Runtime.evaluate", "params": { "expression": expression } });
        let params = json!({ "sessionId": session["sessionId"], "message": message.to_string() });
        self.devtools("Target.sendMessageToTarget", params);
    }

    /// Hands the worker a push, as the browser's push service would, and waits for what it gives to `waitUntil`.
    /// Chromium can lose a notification that is looked for while it is being shown.
    pub fn deliver(&self, payload: &str) {
        self.eval(
            "void (window.heard = '', window.worker ??= new BroadcastChannel('test'),
                worker.onmessage = ({ data }) => (heard = data))",
        );
        self.run_in_worker(
            "self.channel ??= new BroadcastChannel('test');
            PushEvent.prototype.waitUntil = function (work) {
                ExtendableEvent.prototype.waitUntil.call(this, work.then(() => channel.postMessage('shown')));
            };
            channel.postMessage('ready');",
        );
        self.wait("heard", "ready");
        let origin = self.proxy.url.trim_end_matches('/');
        // The first registration of a new profile has the id 0.
        let push = json!({ "origin": origin, "registrationId": "0", "data": payload });
        self.devtools("ServiceWorker.deliverPushMessage", push);
        self.wait("heard", "shown");
    }

    /// Returns the title, body and number of buttons of each notification.
    pub fn notifications(&self) -> Value {
        self.eval(
            "navigator.serviceWorker.ready.then((it) => it.getNotifications())
                .then((all) => all.map((it) => [it.title, it.body, it.actions.length]))",
        )
    }

    /// No driver can tap a notification, so the worker is given the event that a tap would raise.
    pub fn tap_notification(&self) {
        self.run_in_worker(
            "registration.getNotifications().then(([notification]) =>
                dispatchEvent(new NotificationEvent('notificationclick', { notification })))",
        );
    }

    /// Puts the page behind another tab while `meanwhile` runs.
    pub fn in_background<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        let page = self.new_tab();
        let result = meanwhile();
        self.close_tab();
        self.switch_to(page);
        result
    }
}

impl Deref for PairedBrowser<'_> {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        self.browser
    }
}
