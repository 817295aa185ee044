//! Comments on a diff, and sending them as one prompt.

use super::{changes::checkout_in, paired_browser::*};
use crate::{browser::checkout::Checkout, resuming::add_ended_conversation, starting_like::lab_with_installed_agent};

at_both_widths!(comments_are_kept_edited_and_sent_as_one_prompt);
on_a_phone!(
    a_comment_follows_its_line_or_says_that_it_cannot,
    a_comment_does_not_move_to_an_equal_line_elsewhere,
    a_review_that_is_refused_cancelled_or_too_long_loses_no_comment,
    a_review_over_a_bad_connection_is_sent_once,
    two_tabs_send_a_review_once,
    a_whole_review_outlives_its_conversation,
    a_review_resumes_an_ended_conversation,
    unpairing_erases_comments_and_a_viewer_writes_none,
);

const REMARK: &str = ".composer textarea";
/// The number of the line above each comment, or null if it has none.
const PLACES: &str = "Object.fromEntries([...document.querySelectorAll('.changes .comment-text')].map((it) =>
    [it.textContent, it.closest('.annotations')?.previousElementSibling.dataset.number ?? null]))";

fn open_changes<'a>(browser: &'a Browser, lab: &Lab, flags: &[&str]) -> PairedBrowser<'a> {
    let phone = PairedBrowser::pair(browser, lab, flags);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    phone.click("#tab-changes");
    phone
}

/// `number` is the line's number and sign, such as `2+`.
fn comment(browser: &Browser, path: &str, number: &str, text: &str) {
    browser.click(&format!("[data-path='{path}'] [data-number='{number}']"));
    browser.press(".sheet textarea", text);
    browser.click(".sheet .done");
    browser.sees(".comment-text", text);
}

fn with_one_comment<'a>(browser: &'a Browser, lab: &Lab) -> PairedBrowser<'a> {
    checkout_in(lab, &[("a.txt", "one\n")]).write("a.txt", "two\n");
    let phone = open_changes(browser, lab, CONTROL);
    comment(&phone, "a.txt", "1+", "Why two?");
    phone
}

fn text_of(call: &Value) -> &str {
    call["args"]["text"].as_str().unwrap()
}

fn comments_are_kept_edited_and_sent_as_one_prompt(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let checkout = checkout_in(&lab, &[("a.md", "start\nold\nend\n")]);
    checkout.write("a.md", "start\n```\t\u{1b}[2J\nend\n");
    let phone = open_changes(browser, &lab, CONTROL);
    comment(&phone, "a.md", "2−", "Keep this");
    comment(&phone, "a.md", "3 ", "Never mind");
    // The keyboard reaches a line too, and a reload in the middle of a comment keeps it.
    phone.press(".hunks", "\u{e015}\u{e015}\u{e015}\u{e007}");
    phone.press(".sheet textarea", "Close the");
    phone.reload();
    phone.wait(PLACES, json!({ "Keep this": "2−", "Close the": "2+", "Never mind": "3 " }));
    phone.click("[data-number='2+'] + .annotations .comment");
    phone.press(".sheet textarea", " fence");
    phone.click(".sheet .done");
    phone.click("[data-number='3 ']");
    phone.click(".delete-comment");
    phone.sees(".review-summary", "2 comments");
    phone.assert_fits();

    // Only the tab that shows the comments sends them.
    phone.click("#tab-transcript");
    phone.sees_only(".send-review, .review-summary", &[]);
    phone.sees(".composer .waiting-comments", "2 unsent comments");
    phone.click("#tab-changes");
    phone.press(REMARK, "/clear is broken");
    phone.eval("((it) => (it.click(), it.click()))($('.send-review'))");
    let call = bridge.apply(json!({ "turn": "t1" }));
    let (introduction, rest) = text_of(&call).split_once("\n\n").unwrap();
    assert!(introduction.starts_with("Here is my review") && introduction.contains("project`"), "{introduction}");
    let expected = "Overall: /clear is broken\n\n\
        Comment 1: `a.md`, line 2 (old side, a removed line).\n```\nold\n```\nKeep this\n\n\
        Comment 2: `a.md`, line 2 (new side).\n````\n```\t␛[2J\n````\nClose the fence";
    assert_eq!(rest, expected);
    phone.reload();
    phone.sees(".removed", "old");
    phone.sees_only(".comment, .review-summary", &[]);
    bridge.assert_nothing_was_sent(&lab);
}

fn a_comment_follows_its_line_or_says_that_it_cannot(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let checkout = checkout_in(&lab, &[("base.txt", "one\n")]);
    let twin = "a\nb\ntwin\nc\nd\n";
    checkout.write("a.txt", format!("moves\nif x\nreturn\np\nq\nif y\nreturn\n{twin}{twin}edited\nsame\nu\nsame\nv\n"));
    checkout.write("b.txt", "goes\n");
    let phone = open_changes(browser, &lab, CONTROL);
    let comments =
        [("1+", "Moves"), ("3+", "After x"), ("7+", "After y"), ("10+", "Twin"), ("18+", "Edited"), ("21+", "Either")];
    for (number, text) in comments {
        comment(&phone, "a.txt", number, text);
    }
    comment(&phone, "b.txt", "1+", "Gone");

    // One line of each equal pair is left. Only the `return` can be told from the one that went.
    checkout.write("a.txt", format!("new\nnew\nmoves\nif x\nreturn\np\nq\n{twin}rewritten\nsame\nv\n"));
    std::fs::remove_file(checkout.path.join("b.txt")).unwrap();
    phone.click(".refresh");
    let places = json!({ "Moves": "3+", "After x": "5+", "After y": null, "Twin": null, "Edited": null, "Either": null, "Gone": null });
    phone.wait(PLACES, places);
    phone.sees(".file-body .comment", "cannot be found for certain");
    phone.sees(".unlisted-comments .comment", "not among these changes");

    phone.click(".send-review");
    let call = bridge.apply(json!({ "turn": "t1" }));
    let doubt = "The file may have changed since I read it, so the line may have moved or gone.";
    for part in [
        "`a.txt`, line 3 (new side).\n```\nmoves\n```\nMoves".to_owned(),
        format!("`a.txt`, line 10 (new side). {doubt}\n```\ntwin\n```\nTwin"),
        format!("`b.txt`, line 1 (new side). {doubt}\n```\ngoes\n```\nGone"),
    ] {
        assert!(text_of(&call).contains(&part), "{call}");
    }
}

fn a_comment_does_not_move_to_an_equal_line_elsewhere(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let checkout = checkout_in(&lab, &[("base.txt", "one\n")]);
    checkout.write("a.js", "function a() {\nreturn null;\n}\nfunction b() {\nreturn 1;\n}\n");
    checkout.write("b.rs", "fn a() {\none();\n}\n\n#[test]\nfn b() {\ntwo();\n}\n");
    let phone = open_changes(browser, &lab, CONTROL);
    comment(&phone, "a.js", "2+", "Edited");
    comment(&phone, "b.rs", "3+", "Bracket");

    checkout.write("a.js", "function a() {\nthrow error;\n}\nfunction b() {\nreturn null;\n}\n");
    checkout.write("b.rs", "fn b() {\ntwo();\n}\n\n#[test]\nfn c() {\nthree();\n}\n");
    until(
        || phone.eval("($('.refresh')?.click(), document.querySelectorAll('.comment-problem').length)"),
        |count| *count == 2,
    );
    phone.wait(PLACES, json!({ "Edited": null, "Bracket": null }));
}

fn a_review_that_is_refused_cancelled_or_too_long_loses_no_comment(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = with_one_comment(browser, &lab);
    let is_back = || {
        phone.wait(PLACES, json!({ "Why two?": "1+" }));
        phone.wait(&format!("$('{REMARK}').value"), "Nearly");
    };
    let set_remark = |text: &str| {
        phone.eval(&format!("((it) => (it.value = {text}, it.dispatchEvent(new Event('input'))))($('{REMARK}'))"));
    };
    set_remark("'long '.repeat(60000)");
    phone.click(".send-review");
    phone.sees(".toast", "Nothing was sent");
    set_remark("'Nearly'");
    is_back();

    phone.click(".send-review");
    let call = bridge.next_call();
    bridge.reply(&call, "working");
    phone.sees("#footer .receipt", "was not carried out");
    phone.reload();
    is_back();

    bridge.state(json!({ "turn": "t1" }));
    phone.click(".queue");
    phone.wait(PLACES, json!({}));
    phone.tap(".cancel");
    is_back();

    phone.click(".steer");
    let call = bridge.apply(json!({ "turn": "t1" }));
    assert_eq!((text_of(&call).matches("Why two?").count(), &call["args"]["steer"]), (1, &json!(true)));
}

fn a_review_over_a_bad_connection_is_sent_once(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = with_one_comment(browser, &lab);
    phone.tap_through_disconnects(".send-review", "prompt.send", || {
        assert!(text_of(&bridge.apply(json!({ "turn": "t1" }))).ends_with("Why two?"));
    });
    phone.sees(".added", "two");
    phone.sees_only(".comment, .outgoing", &[]);
    bridge.assert_nothing_was_sent(&lab);
}

fn two_tabs_send_a_review_once(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = with_one_comment(browser, &lab);
    let address = phone.eval("location.href");
    let stored = phone.eval("localStorage['spyglass.device.comments']");
    let first = phone.new_tab();
    phone.go(address.as_str().unwrap());
    phone.click(".send-review");
    bridge.apply(json!({}));
    phone.sees_only(".outgoing", &[]);
    phone.close_tab();
    phone.switch_to(first);
    phone.sees_only(".comment, .send-review", &[]);

    // A tab's copy of the storage can lag behind another's, and it then still has the comments.
    phone.eval(&format!("localStorage['spyglass.device.comments'] = {stored}"));
    phone.reload();
    phone.sees(".annotations", "Why two?");
    phone.click(".send-review");
    phone.sees_only(".comment, .outgoing", &[]);
    bridge.assert_nothing_was_sent(&lab);
}

fn a_whole_review_outlives_its_conversation(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = with_one_comment(browser, &lab);
    write(lab.home.join("log.txt"), "error");
    phone.choose_files(&[&lab.home.join("log.txt")]);
    phone.press(REMARK, "Nearly");
    bridge.state(json!({ "turn": "t1" }));
    phone.click(".queue");
    phone.sees(".cancel", "Cancel");
    // The page is closed while the conversation ends, so its list no longer has the row.
    phone.go("about:blank");
    drop(bridge);
    lab.herdr.state().close("w1:p1");
    lab.row(NATIVE, json!({ "status": "ended" }));

    phone.go(&phone.proxy.url);
    for part in ["Nearly", "File: log.txt", "1 unsent comment"] {
        phone.sees(".left-drafts .bubble", part);
    }
    phone.tap(".left-drafts .discard");
    phone.wait("['Nearly', 'log.txt', 'Why two?'].some((it) => JSON.stringify(localStorage).includes(it))", false);
}

fn a_review_resumes_an_ended_conversation(browser: &Browser) {
    let (lab, _sidecar) = lab_with_installed_agent("");
    let (_, row) = add_ended_conversation(&lab);
    Checkout::new(&lab, &[("a.txt", "one\n")]).write("a.txt", "two\n");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.eval("location.hash = 'ended=1'");
    phone.open(row["id"].as_str().unwrap());
    phone.click("#tab-changes");
    comment(&phone, "a.txt", "1+", "Why two?");
    phone.sees_only(".resume-conversation", &["Resume and send"]);
    phone.tap(".resume-conversation");
    phone.sees(".activity", "#1 in the queue");
    phone.sees("#footer .bubble", "Why two?");
    phone.sees_only(".comment", &[]);
}

fn unpairing_erases_comments_and_a_viewer_writes_none(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = with_one_comment(browser, &lab);
    let is_stored = "JSON.stringify(localStorage).includes('Why two?')";
    phone.wait(is_stored, true);
    let id = phone.eval("JSON.parse(localStorage['spyglass.device.state']).device.device_id");
    lab.ok(&["devices", "revoke", id.as_str().unwrap()]);
    phone.wait(is_stored, false);

    let viewer = open_changes(browser, &lab, &[]);
    viewer.click(".added");
    viewer.sees_only(".sheet, .comment-hint", &[]);
}
