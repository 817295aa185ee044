//! The command, `rpc`, devices, peers and ACP.

use super::repository::*;
use crate::support::{acp::AcpClient, device::DEVICES_CONFIG, *};

const HOSTILE: &str = "\x1b]0;title\x07\r# heading\u{2028}-fake\n```\n![image](http://127.0.0.1/x)\n";

fn changed() -> Repository {
    let repository = Repository::with_commit(&[("src/a", "1\n"), ("logo.gif", OLD_IMAGE)]);
    repository.git("switch -q -c work");
    repository.commit(&[("committed", "c\n")]);
    repository.write(&[("src/a", "\t2\n"), ("logo.gif", NEW_IMAGE), ("odd\x1b[2J\n`name", HOSTILE)]);
    repository
}

#[test]
fn the_command_prints_diffs_that_cannot_act_on_a_terminal() {
    let repository = changed();
    repository.reader();
    let lab = &repository.lab;
    let all = lab.run(&["diff", NATIVE]);
    let [text, notices] = [all.stdout, all.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(text.contains("-1\n+\t2\n") && text.contains("+␛]0;title␇␍# heading<U+2028>-fake\n"), "{text}");
    assert!(notices.contains("1 commit since main: see --branch"), "{notices}");
    let stat = lab.text(&["diff", NATIVE, "--stat"]);
    assert!(stat.lines().count() == 3 && stat.contains("odd␛[2J↵`name"), "{stat}");
    let chosen = lab.ok(&["diff", NATIVE, "--branch", "src/", "committed"]);
    assert_includes(&chosen["diffs"], json!([{ "path": "committed" }, { "path": "src/a" }]));
    lab.fails(&["diff", NATIVE, "committed"], 6, "not_found", "not_listed");
}

#[test]
fn a_device_that_only_reads_sees_a_peers_changes_and_a_stranger_does_not() {
    let far = changed();
    far.lab.configure("[environment]\nid = \"far\"\n");
    let expected = far.reader().list("uncommitted");
    let near = Lab::new([]);
    let command = json!([binary(), "--home", far.lab.state, "--no-start", "rpc"]);
    near.configure(&format!("{DEVICES_CONFIG}[[peers]]\nname = \"box\"\ncommand = {command}\n"));
    near.row(NATIVE, json!({ "environment_id": "far", "status": "idle" }));
    let reader = Reader(near.pair("Phone", &[]).http);
    assert_eq!(reader.list("uncommitted"), expected);
    assert!(reader.diff("src/a").ends_with("+\t2\n"));
    assert_eq!(reader.image("logo.gif", "old").body, OLD_IMAGE);
    reader.assert_looks_missing(".git/config");
    assert_eq!(Reader(near.http().anonymous()).image("logo.gif", "old").status, 401);

    let mut rpc = near.spawn(&["rpc"]);
    let params = json!({ "target": NATIVE, "path": "logo.gif", "side": "old" });
    rpc.write_line(json!({ "id": 1, "method": "changes.image", "params": params }));
    let reply = until(|| rpc.json(), |line| line["id"] == 1);
    assert_eq!(reply["result"], json!({ "media_type": "image/gif", "data": "R0lGODlhAG9sZA==" }));
    far.lab.ok(&["stop"]);
    near.row(NATIVE, json!({ "status": "unknown" }));
    near.fails(&["diff", NATIVE], 7, "state_conflict", "offline");
}

#[test]
fn acp_shows_a_diff_whose_text_never_becomes_markup() {
    use pulldown_cmark::{Event, Parser, Tag};

    let repository = changed();
    repository.commit(&[]);
    repository.write(&[("odd\x1b[2J\n`name", &format!("{HOSTILE}more\n"))]);
    repository.lab.prompt(NATIVE, "edit");
    repository.lab.answer(NATIVE, "done");
    repository.reader();
    let mut client = AcpClient::plain(repository.lab.spawn(&["acp"]));
    client.create(&repository.root);
    client.prompt("/open native");
    let shown = client.prompt("/diff");
    assert!(shown.contains("+more") && shown.contains("/diff branch") && !shown.contains("src/a"), "{shown}");
    let is_markup = |event| matches!(event, Event::Start(Tag::Image { .. } | Tag::Heading { .. }));
    assert!(!Parser::new(&shown).any(is_markup) && !shown.contains(['\x1b', '\r']), "{shown}");
    let shown = client.prompt("/diff branch src");
    assert!(shown.contains("+\t2") && !shown.contains("committed\n"), "{shown}");
}
