//! Each dialog that an extension can open in Pi, compared with our request for it.

use super::{
    control::{apply, fixture_with_control},
    harness::*,
};

const KEYS: &str = "navigate, enter select, submit, escape/ctrl+c cancel";

#[test]
#[ignore = "needs the agent CLIs on PATH"]
fn each_dialog_shows_all_its_words_and_the_extension_still_gets_its_answer() {
    let fixture = fixture_with_control(AgentKind::Pi);
    let gate = r#"export default (pi) => pi.on("tool_call", async (_, { ui }) => {
        const answers = [
            await ui.confirm("Dangerous command", "It removes the build"),
            await ui.select("Which migration?", ["Keep the data", "Drop the table"]),
            await ui.input("Name the branch", "such as main"),
            await ui.editor("Check the message", "Rename the module"),
        ];
        return { block: true, reason: JSON.stringify(answers) };
    });"#;
    write(fixture.home.join(".pi/agent/extensions/gate.js"), gate);
    let agent = fixture.start(AgentKind::Pi);
    agent.row(json!({ "status": "idle", "control": { "via": "bridge" } }));
    apply(&fixture, &["send", &agent.id(), "run: touch ran"]);

    let dialogs = [
        ("Dangerous command", json!({ "text": "Dangerous command\n\nIt removes the build" }), "Yes No"),
        ("Which migration?", json!({ "questions": [{ "options": ["Keep the data", "Drop the table"] }] }), ""),
        ("Name the branch", json!({ "text": "Name the branch\n\nsuch as main" }), ""),
        (
            "Check the message",
            json!({ "text": "Check the message\n\nRename the module" }),
            "shift+enter/ctrl+j newline ctrl+g external editor",
        ),
    ];
    for (title, mut expected, buttons) in dialogs {
        expected["answerable"] = false.into();
        agent.request(expected);
        agent.shows(title);
        // Pi draws its footer below the dialog's last rule.
        let screen = agent.screen();
        let footer = screen.rsplit_once('─').unwrap().1;
        agent.assert_shows_dialog(title, &[KEYS, buttons, footer]);
        agent.press_until("enter", |screen| !screen.contains(title));
    }
    agent.shows(r#"[true,"Keep the data","","Rename the module"]"#);
    agent.row(json!({ "status": "idle", "requests": [] }));
}
