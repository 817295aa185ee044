//! The harness presses a key again if it was dropped, and never if it is only late. A shell script plays the agent.

use super::harness::*;

fn is_answered(screen: &str) -> bool {
    screen.contains("got-y")
}

#[test]
#[ignore = "needs git and bash, like every test of real agents"]
fn a_dropped_key_is_pressed_again() {
    let fixture = AgentFixture::new();
    let script = fixture.open(AgentKind::Claude, "echo ready-$?; read -sn1; read -sn1; echo got-$REPLY");
    script.shows("ready-0");
    script.press_until("y", is_answered);
}

#[test]
#[ignore = "needs git and bash, like every test of real agents"]
fn a_key_that_a_busy_program_has_yet_to_read_is_not_pressed_again() {
    let fixture = AgentFixture::new();
    let busy = "stty -echo; echo ready-$?; SECONDS=0; while ((SECONDS < 6)); do :; done";
    let script =
        fixture.open(AgentKind::Claude, &format!("{busy}; read -n1; echo got-$REPLY; read -n1; echo next-$REPLY"));
    script.shows("ready-0");
    script.press_until("y", is_answered);
    script.press(&["n"]);
    script.shows("next-n");
}
