//! Headless Chromium, driven through chromedriver.

use std::{path::PathBuf, process::Stdio};

use fantoccini::{Client, ClientBuilder, Locator, wd::WindowHandle};
use hyper_util::client::legacy::connect::HttpConnector;
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub use crate::support::*;

pub const PHONE: u32 = 390;
pub const DESKTOP: u32 = 1280;
pub const FIRST: &str = "11111111-1111-4111-8111-111111111111";
pub const SECOND: &str = "22222222-2222-4222-8222-222222222222";

fn on_path(names: &[&str]) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .flat_map(|dir| names.iter().map(move |name| dir.join(format!("{name}{}", std::env::consts::EXE_SUFFIX))))
        .find(|program| program.is_file())
        .unwrap_or_else(|| panic!("{} is not on PATH", names[0]))
}

pub struct Browser {
    client: Client,
    runtime: Runtime,
    pub width: u32,
    _driver: Process,
    _home: TempDir,
}

/// chromedriver picks a port that is free for IPv6, and exits if it is in use for IPv4. It then gets another pick.
fn start_driver(home: &std::path::Path) -> (Process, String) {
    let start = || {
        let mut command = std::process::Command::new(on_path(&["chromedriver"]));
        command.arg("--port=0").env_clear().env("HOME", home).env("TMPDIR", home).stderr(Stdio::null());
        command.envs(["PATH", "SYSTEMROOT"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        let driver = Process::spawn(&mut command);
        let is_outcome = |line: &String| line.contains("successfully on port") || line.contains("port not available");
        let outcome = until(|| driver.line(), is_outcome);
        let port = outcome.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned();
        Some((driver, port))
    };
    (0..5).find_map(|_| start()).expect("a port for chromedriver")
}

impl Browser {
    pub fn new(width: u32) -> Self {
        let home = tempfile::tempdir().unwrap();
        let (driver, port) = start_driver(home.path());

        let args = ["--headless", "--disable-gpu", "--disable-dev-shm-usage", "--disable-component-update"];
        #[cfg(unix)]
        let args = [&args[..], if rustix::process::geteuid().is_root() { &["--no-sandbox"] } else { &[] }].concat();
        let metrics = json!({ "width": width, "height": 740, "mobile": width == PHONE, "touch": width == PHONE });
        let capabilities = json!({
            "goog:chromeOptions": {
                "binary": on_path(&["chromium", "chromium-browser", "google-chrome"]),
                "args": args,
                "mobileEmulation": { "deviceMetrics": metrics },
            },
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(capabilities.as_object().unwrap().clone());
        let client = runtime.block_on(builder.connect(&format!("http://127.0.0.1:{port}"))).unwrap();
        Self { client, runtime, width, _driver: driver, _home: home }
    }

    pub fn run(self, test: fn(&Self)) {
        test(&self);
        self.assert_no_errors();
    }

    fn assert_no_errors(&self) {
        assert_eq!(self.eval("window.errors ?? []"), json!([]));
    }

    /// Gathers exceptions and breaches of the content security policy from when the page has loaded.
    fn load<E: std::fmt::Debug>(&self, navigation: impl Future<Output = Result<(), E>>) {
        self.assert_no_errors();
        self.runtime.block_on(navigation).unwrap();
        self.eval(
            "(window.errors = [], ['error', 'unhandledrejection', 'securitypolicyviolation'].forEach((type) =>
                addEventListener(type, (it) => errors.push(String(it.message ?? it.reason ?? it.violatedDirective)))))",
        );
    }

    pub fn go(&self, url: &str) {
        self.load(self.client.goto(url));
    }

    pub fn sign_in(&self, lab: &Lab) {
        self.go(lab.ok(&["open"])["url"].as_str().unwrap());
    }

    pub fn reload(&self) {
        self.load(self.client.refresh());
    }

    /// Opens a tab and switches to it. Returns the one that it left.
    pub fn new_tab(&self) -> WindowHandle {
        let left = self.runtime.block_on(self.client.window()).unwrap();
        self.switch_to(self.runtime.block_on(self.client.new_window(true)).unwrap().handle);
        left
    }

    pub fn switch_to(&self, tab: WindowHandle) {
        self.runtime.block_on(self.client.switch_to_window(tab)).unwrap();
    }

    pub fn close_tab(&self) {
        self.assert_no_errors();
        self.runtime.block_on(self.client.close_window()).unwrap();
    }

    /// Calls a method of the DevTools protocol.
    #[cfg(unix)]
    #[track_caller]
    pub fn devtools(&self, method: &str, params: Value) -> Value {
        self.runtime.block_on(self.client.issue_cmd(DevtoolsCall(json!({ "cmd": method, "params": params })))).unwrap()
    }

    /// In `expression`, `$` finds an element.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        let script = format!("const $ = (css) => document.querySelector(css); return {expression}");
        self.runtime.block_on(self.client.execute(&script, Vec::new())).unwrap()
    }

    #[track_caller]
    pub fn wait(&self, expression: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        until(|| self.eval(expression), |actual| *actual == expected);
    }

    /// Returns the text of each visible element that matches.
    pub fn texts(&self, css: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(css));
        let visible = ".filter((it) => it.checkVisibility({ visibilityProperty: true })).map((it) => it.innerText)";
        serde_json::from_value(self.eval(&(all + visible))).unwrap()
    }

    #[track_caller]
    pub fn sees(&self, css: &str, text: &str) {
        until(|| self.texts(css), |texts| texts.iter().any(|seen| seen.contains(text)));
    }

    #[track_caller]
    pub fn sees_only(&self, css: &str, expected: &[&str]) {
        until(|| self.texts(css), |texts| texts == expected);
    }

    /// Waits until the element can be clicked.
    #[track_caller]
    pub fn click(&self, css: &str) {
        let click = async || self.client.find(Locator::Css(css)).await?.click().await;
        until(|| self.runtime.block_on(click()).map_err(Box::new), Result::is_ok).unwrap();
    }

    #[track_caller]
    pub fn press(&self, css: &str, keys: &str) {
        let press = async || self.client.find(Locator::Css(css)).await?.send_keys(keys).await;
        until(|| self.runtime.block_on(press()).map_err(Box::new), Result::is_ok).unwrap();
    }

    /// Waits until the element's top lies within the part that scrolls it.
    #[track_caller]
    pub fn wait_until_in_view(&self, element: &str) {
        let check = "(it) => {
            const frame = it?.closest('.scroll').getBoundingClientRect();
            const top = it?.getBoundingClientRect().top;
            return Boolean(it) && top >= frame.top - 1 && top < frame.bottom;
        }";
        self.wait(&format!("({check})({element})"), true);
    }

    /// Waits until the page has drawn two frames, by which time it has handled a scroll or a change of size.
    pub fn wait_for_frames(&self) {
        self.eval("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done())))");
    }

    /// Waits until the service worker is active, which it is only once it has cached the page.
    #[cfg(unix)]
    pub fn wait_until_cached(&self) {
        self.wait("navigator.serviceWorker.getRegistration().then((it) => it?.active?.state)", "activated");
    }

    /// A phone shows one pane at a time.
    pub fn show_list(&self) {
        if self.width == PHONE {
            self.click("#back");
        }
    }

    #[track_caller]
    pub fn assert_fits(&self) {
        let widths = "[innerWidth, [...document.querySelectorAll('html, header, .scroll')]
            .filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.id || it.tagName)]";
        assert_eq!(self.eval(widths), json!([self.width, []]));
    }
}

#[cfg(unix)]
#[derive(Debug)]
struct DevtoolsCall(Value);

#[cfg(unix)]
impl fantoccini::wd::WebDriverCompatibleCommand for DevtoolsCall {
    fn endpoint(&self, base: &url::Url, session: Option<&str>) -> Result<url::Url, url::ParseError> {
        base.join(&format!("session/{}/goog/cdp/execute", session.unwrap()))
    }

    fn method_and_body(&self, _: &url::Url) -> (hyper::Method, Option<String>) {
        (hyper::Method::POST, Some(self.0.to_string()))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}

/// Creates Copilot conversations that are idle, each with one exchange and a live process.
pub fn lab_with(conversations: &[(&str, &str)]) -> (Lab, Vec<Process>) {
    let lab = Lab::new([]);
    let start = |(index, (id, title)): (usize, &(&str, &str))| {
        let pane = format!("w1:p{}", index + 1);
        lab.prompt(id, "Hello");
        lab.answer(id, "Ready");
        lab.set_title(id, title);
        lab.herdr.state().open(FakePane::agent(&pane, "copilot", "idle", Some(id)));
        lab.spawn_owner(&pane, id)
    };
    let agents = conversations.iter().enumerate().map(start).collect();
    (lab, agents)
}

/// Starts a sidecar that comes back at the same address each time that `lab.serve()` is called.
pub fn serve_at_fixed_address(lab: &Lab) -> Process {
    let sidecar = lab.serve();
    write(lab.state.join("config.toml"), format!("[http]\nlisten = \"{}\"\n", lab.http().address));
    sidecar
}
