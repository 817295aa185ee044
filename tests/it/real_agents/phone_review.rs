//! Three agents on one repository, started, reviewed and cleaned up from a paired phone.

use std::{fs, path::PathBuf};

use super::{attachments::images_in, harness::*};
use crate::{
    browser::phone::paired_browser::*,
    worktrees::{commit_first_files, shell},
};

const KINDS: [AgentKind; 3] = [AgentKind::Copilot, AgentKind::Codex, AgentKind::Claude];
const ADDED_LINES: &str = "[...document.querySelectorAll('.hunks .added')].map((it) => it.textContent)";

struct Reviewer<'a> {
    fixture: &'a ManagedFixture,
    phone: PairedBrowser<'a>,
}

#[test]
#[ignore = "needs real herdr, the real agents and a browser"]
fn on_real_herdr_a_phone_reviews_three_agents_in_their_own_worktrees() {
    let profile =
        |kind: AgentKind| format!("[[managed.profiles]]\nname = '{0}'\nagent = '{0}'\ncwd = '~/demo'\n", kind.name());
    let fixture = ManagedFixture::new(&(KINDS.map(profile).concat() + DEVICES_CONFIG));
    let repository = fixture.project();
    commit_first_files(&fixture, &repository);
    let browser = Browser::new(PHONE);
    let user = Reviewer { fixture: &fixture, phone: PairedBrowser::pair(&browser, &fixture, CONTROL) };
    let phone = &user.phone;

    let ids = KINDS.map(|kind| user.start(kind.name()));
    let screenshot = fixture.home.join("screenshot.png");
    write(&screenshot, png::gradient(1170, 2532));
    for (kind, id) in KINDS.iter().zip(&ids) {
        let name = kind.name();
        user.open_changes(id);
        phone.wait(ADDED_LINES, json!([name]));
        phone.sees(".totals", &format!("spyglass/{name}"));
        phone.sees_only(".shared-checkout", &[]);

        phone.click(".hunks .added");
        phone.press(".sheet textarea", "run: echo corrected >> src/lib.txt");
        phone.click(".sheet .done");
        phone.choose_files(&[&screenshot]);
        phone.sees(".attachments .done", "screenshot.png");
        phone.assert_fits();
        phone.click(".send-review:enabled");
        user.approve(name);
        let request = fixture.last_model_request();
        assert_eq!(images_in(&request).len(), 1);
        assert!(request.to_string().contains("`src/lib.txt`, line 2 (new side)"));
        phone.sees(".message.user .attached", "Image: screenshot.png");
        phone.click("#tab-changes");
        phone.click(".refresh");
        phone.wait(ADDED_LINES, json!([name, "corrected"]));
        phone.show_list();
    }

    // One agent's work is left uncommitted, one's is committed, and one's is merged too.
    let [uncommitted, committed, merged] = KINDS.map(|kind| user.worktree_of(kind.name()));
    for folder in [&committed, &merged] {
        shell(&fixture, folder, "git commit -qam Work");
    }
    shell(&fixture, &repository, "git merge --ff-only spyglass/claude");
    for (id, state) in ids.iter().zip(["kept", "kept", "removed"]) {
        phone.open(id);
        phone.click("#tab-details");
        phone.click(".kill");
        phone.tap(".confirm");
        fixture.row(id, json!({ "status": "ended", "worktree": { "state": state } }));
        phone.show_list();
    }
    let text_in = |folder: &PathBuf| fs::read_to_string(folder.join("src/lib.txt")).unwrap();
    assert_eq!(text_in(&uncommitted), "one\ncopilot\ncorrected\n");
    assert_eq!(text_in(&committed), "one\ncodex\ncorrected\n");
    assert_eq!(text_in(&repository), "one\nclaude\ncorrected\n");
    assert!(!merged.exists());
    assert!(fixture.text(&["diff", "codex", "--branch"]).contains("+corrected"));
}

impl Reviewer<'_> {
    /// Starts the profile of this name in a worktree, lets it add its name to a file, and returns its id.
    fn start(&self, name: &str) -> String {
        let phone = &self.phone;
        phone.click("[aria-label='Start an agent']");
        phone.click(&format!(".sheet input[type=radio][value={name}]"));
        phone.click(".sheet [name=worktree]");
        phone.press(".sheet textarea", &format!("run: echo {name} >> src/lib.txt"));
        phone.press(".sheet [aria-label=Name]", &format!("{name}\n"));
        let id = self.approve(name);
        phone.show_list();
        id
    }

    /// Approves the agent's command, waits for the end of its turn, and returns its id.
    #[track_caller]
    fn approve(&self, name: &str) -> String {
        self.fixture.row(name, json!({ "status": "blocked", "requests": [{ "kind": "approval" }] }));
        self.phone.click("#tab-transcript");
        self.phone.tap("#footer .approve");
        let row = self.fixture.row(name, json!({ "status": "idle", "last_message": "Done." }));
        row["id"].as_str().unwrap().to_owned()
    }

    fn open_changes(&self, id: &str) {
        self.phone.open(id);
        self.phone.click("#tab-changes");
    }

    fn worktree_of(&self, name: &str) -> PathBuf {
        self.fixture.row(name, json!({}))["worktree"]["path"].as_str().unwrap().into()
    }
}
