//! What the code that all bridge scripts share sends of an answer. It runs in Node, and the test plays the sidecar.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::{UnixListener, UnixStream},
};

use crate::support::*;

/// Runs each line of its input as code, and prints the result.
const DRIVER: &str = r#"
const state = { turn: "t1" };
const link = new SidecarLink({ provider: "test", session: "s", state: () => state, calls: { ping: () => "applied" } });
link.dial();
createInterface({ input: process.stdin }).on("line", (line) => console.log(JSON.stringify(eval(line) ?? null)));
"#;

struct LinkFixture {
    node: Process,
    connection: BufReader<UnixStream>,
    listener: UnixListener,
    _lab: Lab,
}

impl LinkFixture {
    fn start() -> Self {
        let lab = Lab::without_herdr().with("PATH", std::env::var_os("PATH").unwrap());
        let socket = lab.home.join("link.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        listener.set_nonblocking(true).unwrap();
        let link = include_str!("../../../src/bridge/sidecar_link.js");
        write(lab.home.join("link.mjs"), link.replace("SPYGLASS_BRIDGE_SOCKET", socket.to_str().unwrap()) + DRIVER);
        let node = Process::spawn(lab.program("node").arg("link.mjs"));
        let mut fixture = Self { node, connection: accept(&listener), listener, _lab: lab };
        fixture.read_greeting();
        fixture
    }

    fn reconnect(&mut self) {
        self.connection.get_ref().shutdown(std::net::Shutdown::Both).unwrap();
        self.connection = accept(&self.listener);
        self.read_greeting();
    }

    fn read_greeting(&mut self) {
        assert_eq!(self.next_line()["bridge"], 1);
        assert_eq!(self.next_line()["state"]["turn"], "t1");
    }

    fn run(&mut self, code: &str) -> Value {
        self.node.write_line(code);
        self.node.json()
    }

    fn switch(&mut self, is_on: bool) {
        writeln!(self.connection.get_mut(), "{}", json!({ "stream": is_on })).unwrap();
        until(|| self.run("link.answer.isOn"), |state| *state == is_on);
    }

    fn next_line(&mut self) -> Value {
        let mut line = String::new();
        self.connection.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Every line that the script has sent and that has not been read. The reply to a call marks their end.
    fn lines(&mut self) -> Vec<Value> {
        writeln!(self.connection.get_mut(), "{}", json!({ "id": 1, "call": "ping" })).unwrap();
        std::iter::repeat_with(|| self.next_line()).take_while(|line| line["id"] != 1).collect()
    }
}

fn accept(listener: &UnixListener) -> BufReader<UnixStream> {
    let (stream, _) = until(|| listener.accept(), Result::is_ok).unwrap();
    stream.set_nonblocking(false).unwrap();
    stream.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
    BufReader::new(stream)
}

fn start(id: &str, text: &str) -> Value {
    json!({ "live": { "type": "start", "id": id, "text": text, "lacks_beginning": false } })
}

fn delta(text: &str) -> Value {
    json!({ "live": { "type": "delta", "text": text } })
}

fn end(interrupted: bool) -> Value {
    json!({ "live": { "type": "end", "interrupted": interrupted } })
}

#[test]
#[ignore = "needs Node on PATH"]
fn nothing_is_sent_unwatched_and_a_watcher_gets_the_text_so_far() {
    let mut link = LinkFixture::start();
    link.run("link.answer.append('a', 'Unseen'); link.answer.end(false); link.answer.append('b', 'One')");
    assert!(link.lines().is_empty());
    link.switch(true);
    link.run("link.answer.append('b', ' two')");
    assert_eq!(link.lines(), [start("b", "One"), delta(" two")]);

    link.switch(false);
    link.run("link.answer.append('b', ' three')");
    assert!(link.lines().is_empty());
    link.switch(true);
    assert_eq!(link.lines(), [end(true), start("b", "One two three")]);

    link.reconnect();
    link.run("link.answer.append('b', ' four')");
    assert!(link.lines().is_empty());
    link.switch(true);
    link.run("link.answer.complete('b', 'One two three four five'); link.answer.end(false)");
    assert_eq!(link.lines(), [end(true), start("b", "One two three four"), delta(" five"), end(false)]);
}

#[test]
#[ignore = "needs Node on PATH"]
fn a_character_is_sent_whole_and_an_answer_ends_with_its_turn() {
    let mut link = LinkFixture::start();
    link.switch(true);
    link.run(r"for (const text of ['Hi \ud83d', '\ude00', '\ud83d!']) link.answer.append('a', text)");
    assert_eq!(link.lines(), [start("a", "Hi "), delta("😀"), delta("\u{fffd}!")]);
    link.run("state.turn = null; link.report(); link.answer.append('a', 'late')");
    assert_eq!(link.lines(), [json!({ "state": { "turn": null } }), end(true)]);
}

#[test]
#[ignore = "needs Node on PATH"]
fn nothing_piles_up_for_a_hung_sidecar_which_then_gets_the_state_and_the_newest_answer() {
    let mut link = LinkFixture::start();
    link.switch(true);
    // These are 20 MB of deltas, of which the test reads none meanwhile.
    link.run("for (let n = 0; n < 200000; n++) link.answer.append(`m${Math.floor(n / 1000)}`, 'x'.repeat(100))");
    link.run("link.answer.append('last', 'One'); link.answer.append('last', ' two'); state.turn = 't2'; link.report()");
    assert!(link.run("link.socket.writableLength").as_u64().unwrap() < 1 << 20);

    while link.next_line()["state"]["turn"] != "t2" {}
    assert_eq!(link.lines().last(), Some(&start("last", "One two")));
}
