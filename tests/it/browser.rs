//! The web page in headless Chromium, at a phone's width and a desktop's. `.ci/page/run` runs these.

use std::{path::PathBuf, process::Stdio};

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::*;

const PHONE: u32 = 375;
const DESKTOP: u32 = 1280;
const FIRST: &str = "11111111-1111-4111-8111-111111111111";
const SECOND: &str = "22222222-2222-4222-8222-222222222222";

macro_rules! at_both_widths {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            #[ignore = "needs Chromium and chromedriver"]
            fn phone() {
                super::Browser::new(super::PHONE).run(super::$test);
            }

            #[test]
            #[ignore = "needs Chromium and chromedriver"]
            fn desktop() {
                super::Browser::new(super::DESKTOP).run(super::$test);
            }
        }
    )*};
}

at_both_widths!(
    signing_in_and_out,
    a_change_arrives_live,
    older_pages_and_search_matches,
    a_link_outlives_a_provisional_id_and_the_end,
    lost_contact_is_never_idle,
    hostile_text_stays_text,
    the_terminal_is_coloured_and_scaled,
);

fn on_path(names: &[&str]) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .flat_map(|dir| names.iter().map(move |name| dir.join(format!("{name}{}", std::env::consts::EXE_SUFFIX))))
        .find(|program| program.is_file())
        .unwrap_or_else(|| panic!("{} is not on PATH", names[0]))
}

struct Browser {
    client: Client,
    runtime: Runtime,
    width: u32,
    _driver: Process,
    _home: TempDir,
}

impl Browser {
    fn new(width: u32) -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut command = std::process::Command::new(on_path(&["chromedriver"]));
        command.arg("--port=0").env_clear().env("HOME", home.path()).env("TMPDIR", home.path()).stderr(Stdio::null());
        command.envs(["PATH", "SYSTEMROOT"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        let driver = Process::spawn(&mut command);
        let started = until(|| driver.line(), |line| line.contains("successfully on port"));
        let port = started.trim_end_matches('.').rsplit(' ').next().unwrap();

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

    fn run(self, test: fn(&Self)) {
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

    fn go(&self, url: &str) {
        self.load(self.client.goto(url));
    }

    fn sign_in(&self, lab: &Lab) {
        self.go(lab.ok(&["open"])["url"].as_str().unwrap());
    }

    fn reload(&self) {
        self.load(self.client.refresh());
    }

    /// In `expression`, `$` finds an element.
    #[track_caller]
    fn eval(&self, expression: &str) -> Value {
        let script = format!("const $ = (css) => document.querySelector(css); return {expression}");
        self.runtime.block_on(self.client.execute(&script, Vec::new())).unwrap()
    }

    #[track_caller]
    fn wait(&self, expression: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        until(|| self.eval(expression), |actual| *actual == expected);
    }

    /// The text of each visible element that matches.
    fn texts(&self, css: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(css));
        let visible = ".filter((it) => it.checkVisibility({ visibilityProperty: true })).map((it) => it.innerText)";
        serde_json::from_value(self.eval(&(all + visible))).unwrap()
    }

    #[track_caller]
    fn sees(&self, css: &str, text: &str) {
        until(|| self.texts(css), |texts| texts.iter().any(|seen| seen.contains(text)));
    }

    #[track_caller]
    fn sees_only(&self, css: &str, expected: &[&str]) {
        until(|| self.texts(css), |texts| texts == expected);
    }

    /// Waits until the element can be clicked.
    #[track_caller]
    fn click(&self, css: &str) {
        let click = async || self.client.find(Locator::Css(css)).await?.click().await;
        until(|| self.runtime.block_on(click()), Result::is_ok).unwrap();
    }

    #[track_caller]
    fn press(&self, css: &str, keys: &str) {
        let press = async || self.client.find(Locator::Css(css)).await?.send_keys(keys).await;
        until(|| self.runtime.block_on(press()), Result::is_ok).unwrap();
    }

    /// A phone shows one pane at a time.
    fn show_list(&self) {
        if self.width == PHONE {
            self.click("#back");
        }
    }

    #[track_caller]
    fn assert_fits(&self) {
        let widths = "[innerWidth, [...document.querySelectorAll('html, header, .scroll')]
            .filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.id || it.tagName)]";
        assert_eq!(self.eval(widths), json!([self.width, []]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}

/// Copilot conversations that are idle, each with one exchange and a live process.
fn lab_with(conversations: &[(&str, &str)]) -> (Lab, Vec<Process>) {
    let lab = Lab::new([]);
    let start = |(index, (id, title)): (usize, &(&str, &str))| {
        let pane = format!("w1:p{}", index + 1);
        lab.prompt(id, "Hello");
        lab.answer(id, "Ready");
        lab.name(id, title);
        lab.herdr.world().open(Pane::agent(&pane, "copilot", "idle", Some(id)));
        lab.hold(&pane, id)
    };
    let agents = conversations.iter().enumerate().map(start).collect();
    (lab, agents)
}

fn signing_in_and_out(browser: &Browser) {
    let (lab, _agents) = lab_with(&[(FIRST, "Fix the login")]);
    let base = format!("http://{}/", lab.http().address);
    browser.go(&base);
    browser.sees("#sign-in", "herdr-spyglass open");
    browser.assert_fits();
    browser.press("#token", "wrong\n");
    browser.sees("#sign-in-problem", "not accepted");
    browser.press("#token", &format!("{}\n", lab.token()));
    browser.sees(".row", "Fix the login");

    browser.click("#sign-out");
    browser.sees("#sign-in", "Sign in");
    browser.wait("[localStorage.length, document.body.textContent.includes('Fix the login')]", json!([0, false]));

    browser.go("about:blank");
    browser.sign_in(&lab);
    browser.sees(".row", "Fix the login");
    assert_eq!(browser.eval("navigation.entries().some((it) => it.url.includes('token'))"), false);
    browser.reload();
    browser.sees(".row", "Fix the login");

    lab.ok(&["token", "rotate"]);
    browser.sees("#sign-in-problem", "not accepted");
    browser.sees_only(".row", &[]);
}

fn a_change_arrives_live(browser: &Browser) {
    let (lab, _agents) = lab_with(&[(FIRST, "First"), (SECOND, "Second")]);
    browser.sign_in(&lab);
    browser.sees_only(".row.idle .title", &["First", "Second"]);

    lab.herdr.world().set_status("w1:p2", "blocked");
    browser.sees_only(".row .title", &["Second", "First"]);
    browser.sees(".group:first-child", "Needs you");
    browser.wait("[document.title, $('#announcer').textContent]", json!(["(1) Spyglass", "Needs you: Second"]));
    browser.assert_fits();

    browser.click("#toggle-filters");
    browser.click("#status [value=blocked]");
    browser.sees_only(".row .title", &["Second"]);
    browser.click("#status [value='']");

    // The row keeps the focus as it moves back to its environment.
    browser.eval("$('.row.blocked').focus()");
    lab.herdr.world().set_status("w1:p2", "idle");
    browser.wait("document.title", "Spyglass");
    browser.press(".row:focus", "\n");
    browser.sees("#title", "Second");
    browser.sees("#summary", "from the agent's own record");
    browser.sees(".message", "Ready");
    assert_eq!(browser.texts("#overview").is_empty(), browser.width == PHONE);

    lab.prompt(SECOND, "List the files");
    let call = json!({ "toolCallId": "c1", "name": "bash", "arguments": { "command": "ls" } });
    lab.append(SECOND, "assistant.message", json!({ "content": "", "toolRequests": [call] }));
    browser.sees("summary", "no result");
    browser.click("summary");
    let result = json!({ "toolCallId": "c1", "success": true, "result": { "content": "notes.txt" } });
    lab.append(SECOND, "tool.execution_complete", result);
    lab.answer(SECOND, "There is **one**.");
    browser.sees(".markdown strong", "one");
    browser.sees_only("details[open] pre", &["ls", "notes.txt"]);
}

fn older_pages_and_search_matches(browser: &Browser) {
    const AT_END: &str = "$('#view').scrollHeight - $('#view').scrollTop - $('#view').clientHeight < 2";
    let (lab, _agents) = lab_with(&[(FIRST, "Long")]);
    for turn in 1..=120 {
        lab.prompt(FIRST, &format!("question {turn}."));
        lab.answer(FIRST, &format!("answer {turn}."));
    }
    browser.sign_in(&lab);
    browser.click(".row");
    browser.sees(".message", "answer 120.");
    browser.wait(AT_END, true);
    assert_eq!(browser.texts(".message").len(), 100);

    browser.eval("($('#view').scrollTop = 0, window.mark = $('.message'), 0)");
    browser.sees(".foot button", "Jump to latest");
    let place = "Math.round(mark.getBoundingClientRect().top / 4)";
    let before = browser.eval(place);
    browser.click(".transcript > button");
    until(|| browser.texts(".message").len(), |count| *count == 200);
    lab.prompt(FIRST, "one more");
    browser.sees(".message", "one more");
    assert_eq!(browser.eval(place), before, "neither an older page nor a new entry moves the reader");
    browser.click(".transcript > button");
    browser.sees(".edge", "Start of the transcript");
    assert_eq!(browser.texts(".message").len(), 243);
    browser.click(".foot button");
    lab.answer(FIRST, "the last");
    browser.sees(".message", "the last");
    browser.wait(AT_END, true);

    browser.show_list();
    browser.press("#q", "ANSWER 30.");
    browser.sees("#search-summary", "1 match.");
    browser.click("#matches .row");
    browser.sees(".match", "answer 30.");
    browser.reload();
    browser.sees(".match", "answer 30.");
    browser.sees(".foot", "Newer entries are not shown");
    assert_eq!(browser.texts(".message").iter().filter(|text| text.contains("answer 30.")).count(), 1);
    browser.click(".foot button");
    browser.sees(".message", "the last");

    std::fs::remove_file(lab.copilot_dir(FIRST).join("events.jsonl")).unwrap();
    lab.prompt(FIRST, "a new start");
    browser.sees(".foot", "loaded again");
    browser.sees_only(".message .plain", &["a new start"]);
}

fn a_link_outlives_a_provisional_id_and_the_end(browser: &Browser) {
    let lab = Lab::new([Pane::agent("w1:p1", "copilot", "idle", None)]);
    browser.sign_in(&lab);
    browser.click(".row");
    browser.click("#tab-transcript");
    browser.sees("#view", "the agent's session id is not known");
    let link = browser.eval("location.href");

    lab.prompt(FIRST, "Hello");
    let agent = lab.hold("w1:p1", FIRST);
    browser.sees(".message", "Hello");
    assert_ne!(browser.eval("location.href"), link);

    drop(agent);
    lab.herdr.world().close("w1:p1");
    browser.sees("#summary", "Ended");
    browser.go("about:blank");
    browser.go(link.as_str().unwrap());
    browser.sees(".message", "Hello");
    browser.sees(".resume", FIRST);
    browser.show_list();
    browser.sees("#list", "No agents are running here");
    browser.click("#toggle-filters");
    browser.click("#ended");
    browser.sees(".row", "Ended");

    browser.eval("location.hash = 'c=nothing'");
    browser.sees("#summary", "not known here");
}

fn lost_contact_is_never_idle(browser: &Browser) {
    let (mut lab, _agents) = lab_with(&[(FIRST, "First"), (SECOND, "Second")]);
    let sidecar = lab.serve();
    write(lab.state.join("config.toml"), format!("[http]\nlisten = \"{}\"\n", lab.http().address));
    browser.sign_in(&lab);
    let all_are = |state| browser.sees_only(".row .badge", &[state; 2]);
    all_are("Idle");

    lab.herdr.stop();
    all_are("Offline");
    browser.sees(".row", "Status unknown, was idle");
    browser.sees(".gap", "herdr session default is offline");
    browser.wait("getComputedStyle($('.row')).borderStyle", "dashed");
    lab.herdr.start().unwrap();
    all_are("Idle");

    #[cfg(unix)]
    {
        sidecar.signal(rustix::process::Signal::STOP);
        all_are("Stale");
        browser.sees("#banner", "not answering");
        sidecar.signal(rustix::process::Signal::CONT);
        all_are("Idle");
    }

    drop(sidecar);
    all_are("Offline");
    browser.sees("#banner", "Nothing here is current");
    browser.wait("document.title", "(?) Spyglass: not connected");
    browser.assert_fits();
    let _sidecar = lab.serve();
    all_are("Idle");
    browser.wait("$('#banner').textContent", "");

    // After a sleep the wall clock has jumped. The marks may last only until the stream is open again.
    browser.eval(
        "(new MutationObserver(() => window.marked ||= !$('.row.idle')).observe($('#banner'), { childList: true }),
          Date.now = ((now) => () => now() + 3600e3)(Date.now), 0)",
    );
    browser.wait("window.marked", true);
    all_are("Idle");
    browser.sees(".group .age", " s ago");
}

fn hostile_text_stays_text(browser: &Browser) {
    let html = "<img src=x onerror=alert(1)><script>alert(2)</script>";
    let (lab, _agents) = lab_with(&[(FIRST, &format!("{html} \u{202e}gpj.exe"))]);
    lab.prompt(FIRST, &format!("{html} \x1b[31mred\x07 {}", "long".repeat(200)));
    let markdown = "![pixel](/icon.svg) [bad](javascript:alert(3)) [good](https://example.com/) \u{2066}";
    lab.answer(FIRST, &format!("{html}\n\n{markdown}\n\n```\n</pre><b>{}\n```", "wide ".repeat(200)));
    lab.herdr.world().update("w1:p1", |pane| pane.screen = format!("{html}\x1b]0;title\x07"));
    let assert_inert = || {
        assert_eq!(browser.eval("$('#app :is(script, img:not([width]), [onerror], [href^=javascript])')"), Value::Null);
        assert_eq!(browser.eval(r"/[\x07\x1b\u202e\u2066]/.test(document.body.textContent)"), false);
        browser.assert_fits();
    };

    browser.sign_in(&lab);
    browser.sees(".row .title", &format!("{html} <U+202E>gpj.exe"));
    assert_inert();
    browser.press("#q", "<script>alert(");
    browser.sees("#matches mark", "<script>alert(");
    assert_inert();
    browser.click("#matches .row");
    browser.sees(".message.user", &format!("{html} ␛[31mred␇"));
    browser.sees(".markdown", "![pixel](/icon.svg) bad good <U+2066>");
    browser.sees(".markdown pre", "</pre><b>");
    browser.sees_only(".markdown a", &["good"]);
    assert_inert();
    browser.click("#tab-terminal");
    browser.sees_only(".screen", &[html]);
    assert_inert();
}

fn the_terminal_is_coloured_and_scaled(browser: &Browser) {
    let (mut lab, _agents) = lab_with(&[(FIRST, "First")]);
    let colours = "\x1b[31ma\x1b[38;5;21mb\x1b[38;2;1;2;3;1mc\x1b[38:2::4:5:6md\x1b[38:5:232me\x1b[0m";
    lab.herdr.world().update("w1:p1", |pane| pane.screen = format!("{colours}\n{}", "─".repeat(200)));
    browser.sign_in(&lab);
    browser.click(".row");
    browser.click("#tab-terminal");
    browser.sees(".terminal", "The visible screen only");
    browser.wait(
        "[...$('.screen pre').children].map((it) => it.style.color)",
        json!(["rgb(240, 113, 120)", "rgb(0, 0, 255)", "rgb(1, 2, 3)", "rgb(4, 5, 6)", "rgb(8, 8, 8)", ""]),
    );
    let fits = "$('.screen pre').getBoundingClientRect().width < $('.screen').clientWidth + 1";
    browser.wait(fits, true);
    browser.click(".terminal button");
    browser.wait(fits, false);
    browser.assert_fits();

    lab.herdr.world().update("w1:p1", |pane| pane.screen = "later".to_owned());
    browser.reload();
    browser.sees(".screen", "later");
    lab.herdr.stop();
    browser.sees(".terminal", "No terminal view");
    browser.sees_only(".screen", &[]);
}
