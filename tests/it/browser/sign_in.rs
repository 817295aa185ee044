//! Signing in and out.

use super::harness::*;

on_a_phone!(signing_in_and_out, an_outage_is_not_blamed_on_the_token);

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
    browser.sees_only("#sign-in-problem", &["You are signed out."]);
    browser.wait("[localStorage.length, document.body.textContent.includes('Fix the login')]", json!([0, false]));

    browser.go("about:blank");
    browser.sign_in(&lab);
    browser.sees(".row", "Fix the login");
    assert_eq!(browser.eval("navigation.entries().some((it) => it.url.includes('token'))"), false);
    browser.reload();
    browser.sees(".row", "Fix the login");

    let old_link = lab.ok(&["open"])["url"].take();
    lab.ok(&["token", "rotate"]);
    browser.sees("#sign-in-problem", "not accepted");
    browser.sees_only(".row", &[]);

    browser.sign_in(&lab);
    browser.sees(".row", "Fix the login");
    browser.go("about:blank");
    browser.go(old_link.as_str().unwrap());
    browser.sees(".row", "Fix the login");

    // A new link does replace a token that has stopped working.
    browser.go("about:blank");
    lab.ok(&["token", "rotate"]);
    browser.sign_in(&lab);
    browser.sees(".row", "Fix the login");
}

fn an_outage_is_not_blamed_on_the_token(browser: &Browser) {
    let (lab, _agents) = lab_with(&[(FIRST, "First")]);
    let sidecar = serve_at_fixed_address(&lab);
    let token = lab.token();
    browser.sign_in(&lab);
    browser.sees(".row", "First");
    let other = browser.new_tab();
    browser.sign_in(&lab);
    browser.sees(".row", "First");

    drop(sidecar);
    browser.sees("#banner", "Not connected");
    browser.click("#sign-out");
    browser.switch_to(other);
    browser.sees_only("#sign-in-problem", &["You are signed out."]);
    browser.wait("document.body.textContent.includes('First')", false);

    browser.press("#token", &format!("{token}\n"));
    browser.sees("#sign-in-problem", "cannot be reached. Trying again");
    let _sidecar = lab.serve();
    browser.sees(".row", "First");
}
