//! A whole piece of work from a paired phone, with nobody at the terminal. The fixture is used only to look.

use super::harness::*;
use crate::browser::phone::paired_browser::*;

on_each_agent!(on_real_herdr_a_phone_starts_allows_plans_compacts_clears_and_resumes);

struct PhoneUser<'a> {
    fixture: &'a ManagedFixture,
    phone: PairedBrowser<'a>,
}

fn on_real_herdr_a_phone_starts_allows_plans_compacts_clears_and_resumes(kind: AgentKind) {
    let fixture = ManagedFixture::new("");
    fixture.configure(DEVICES_CONFIG);
    let folder = fixture.untrusted_repository();
    write(folder.join("package.json"), json!({ "scripts": { "test": "echo run >> runs" } }).to_string());
    // A phone names a folder by a conversation in it. This one never gets past its own question of trust.
    let other = if kind == AgentKind::Claude { AgentKind::Copilot } else { AgentKind::Claude };
    fixture.open(other, &format!("cd {} && {}", folder.display(), other.name())).row(json!({ "cwd": folder }));
    let browser = Browser::new(PHONE);
    let user = PhoneUser { fixture: &fixture, phone: PairedBrowser::pair(&browser, &fixture, CONTROL) };
    let phone = &user.phone;

    phone.click("[aria-label='Start an agent']");
    phone.click(&format!(".sheet [name=agent] option[value={}]", kind.name()));
    phone.press(".sheet textarea", "say: Started");
    phone.press(".sheet [aria-label=Name]", "work\n");
    user.choose(match kind {
        AgentKind::Claude => "Yes, I trust this folder",
        AgentKind::Codex => "Trust and continue",
        _ => "Yes, and remember this folder",
    });
    user.wait_for_answer("Started");

    user.send("run: npm test");
    phone.tap("#footer .remember");
    for count in 1..=6 {
        let runs = || std::fs::read_to_string(folder.join("runs")).unwrap_or_default().lines().count();
        until(runs, |runs| *runs == count);
        user.wait_for_answer("Done.");
        if count < 6 {
            user.send("run: npm test");
        }
    }

    user.use_menu(".set-mode[data-name=plan]");
    phone.sees(".model-and-mode", "plan mode");
    user.approve_a_plan(kind);
    phone.sees(".model-and-mode", "default mode");
    user.send("say: Planned");
    user.wait_for_answer("Planned");

    let paused = fixture.pause_model();
    user.use_menu(".menu .compact");
    phone.sees(".activity", "Compacting");
    drop(paused);
    let old_id = fixture.row("work", json!({ "status": "idle" }))["id"].take();
    phone.press(".composer textarea", "say: the word is plum");
    user.use_menu(".menu .clear");
    let new_id = until(|| fixture.row("work", json!({ "status": "idle" }))["id"].take(), |id| *id != old_id);
    phone.wait("new URLSearchParams(location.hash.slice(1)).get('c')", new_id);
    phone.wait("$('.composer textarea')?.value", "say: the word is plum");
    phone.click(".composer .send");
    user.wait_for_answer("the word is plum");

    phone.click("#tab-details");
    phone.click(".kill");
    phone.tap(".confirm");
    phone.click("#tab-transcript");
    phone.sees(".composer", "This conversation has ended");
    phone.press(".composer textarea", "recall: the word is");
    phone.assert_fits();
    phone.tap(".composer .resume-conversation");
    user.wait_for_answer("plum");
}

impl PhoneUser<'_> {
    /// Chooses the row of a screen dialog whose label begins so.
    #[track_caller]
    fn choose(&self, label: &str) {
        let is_row = format!("(row) => row.textContent.startsWith({})", json!(label));
        let position = format!("[...document.querySelectorAll('#footer .questions label')].findIndex({is_row}) + 1");
        let number = until(|| self.phone.eval(&position), |number| *number != 0);
        self.phone.click(&format!("#footer .questions label:nth-of-type({number})"));
        self.phone.assert_fits();
        self.phone.tap("#footer .submit");
    }

    #[track_caller]
    fn send(&self, text: &str) {
        self.phone.sees_only(".activity", &[]);
        self.phone.press(".composer textarea", text);
        self.phone.click(".composer .send");
    }

    #[track_caller]
    fn wait_for_answer(&self, text: &str) {
        self.fixture.row("work", json!({ "status": "idle", "last_message": text }));
        self.phone.wait(
            "[...document.querySelectorAll('.message.assistant')].at(-1)?.innerText.trim().split('\\n').at(-1)",
            text,
        );
    }

    #[track_caller]
    fn use_menu(&self, css: &str) {
        self.phone.click("#open-menu");
        self.phone.wait(&format!("$({})?.disabled", json!(css)), false);
        self.phone.tap(css);
    }

    fn approve_a_plan(&self, kind: AgentKind) {
        if kind == AgentKind::Codex {
            self.send(r"say: <proposed_plan>\n# Plan\n- Step one\n</proposed_plan>");
            self.choose("Yes, implement this plan");
            return self.wait_for_answer("You said: Implement the plan.");
        }
        let call =
            if kind == AgentKind::Claude { "ExitPlanMode {}" } else { r#"exit_plan_mode {"summary":"Rename it"}"# };
        self.send(&format!("tool: {call}"));
        self.phone.tap("#footer .plan .approve");
        self.fixture.row("work", json!({ "status": "idle", "requests": [] }));
    }
}
