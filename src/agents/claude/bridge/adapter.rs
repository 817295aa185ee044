//! The adapter for one Claude Code process. It presents the mod and the waiting hooks as one bridge.

use std::{future::pending, time::Duration};

use serde_json::Value;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::{
    dialogs::{Dialogs, Hook},
    mod_link::ModLink,
    verdict,
    wire::{Snapshot, State},
};
use crate::{
    bridge::{
        hub::{Bridges, Command, Order, Port, Word},
        link::Peer,
    },
    model::{Action, Key, LastTurn, NativeId, Obstacle, Request, Status, Time, TurnId, TurnOutcome},
    observation::{Activity, Witness},
    transcript::turn,
};

/// A dialog's hook connects or reconnects within this time. A dialog without a hook is described from the transcript.
const HOOK_GRACE: Duration = Duration::from_millis(700);
/// Claude Code writes a turn's last row within this time of the turn's end.
const ROW_WRITTEN_AFTER: Duration = Duration::from_secs(1);

pub enum Event {
    Report(Snapshot),
    Poll(Snapshot, oneshot::Sender<Value>),
    Hook(u64, Hook),
    HookLeft(u64),
}

struct Adapter {
    bridges: Bridges,
    peer: Peer,
    /// The conversation that the process holds now, and its bridge.
    port: Option<(NativeId, Port)>,
    mod_link: ModLink,
    dialogs: Dialogs,
    /// When to stop waiting for a hook. It is set while the mod reports an open dialog that no hook has claimed.
    hook_due: Option<Instant>,
    /// The turn that was last seen to run. It counts as running until its last row can be read.
    last_turn: Option<TurnId>,
    /// The id of the last turn's final row, which `row_watch` waits for.
    closing_row: Option<String>,
    closing: JoinSet<()>,
}

pub async fn run(agent_pid: u32, bridges: Bridges, mut events: mpsc::Receiver<Event>) {
    let mut adapter = Adapter {
        bridges,
        peer: Peer::of(agent_pid),
        port: None,
        mod_link: ModLink::default(),
        dialogs: Dialogs::default(),
        hook_due: None,
        last_turn: None,
        closing_row: None,
        closing: JoinSet::new(),
    };
    loop {
        let hook_deadline = adapter.hook_due.filter(|deadline| *deadline > Instant::now());
        tokio::select! {
            Some(event) = events.recv() => adapter.hear(event),
            Some(command) = next_order(&mut adapter.port) => adapter.obey(command),
            () = adapter.mod_link.changed() => {}
            Some(_) = adapter.closing.join_next() => adapter.last_turn = None,
            () = sleep_until(hook_deadline.unwrap_or_else(Instant::now)), if hook_deadline.is_some() => {}
        }
        if !adapter.tell() && events.is_empty() {
            return;
        }
    }
}

async fn next_order(handle: &mut Option<(NativeId, Port)>) -> Option<Order> {
    match handle {
        Some((_, handle)) => handle.orders.recv().await,
        None => pending().await,
    }
}

impl Adapter {
    fn hear(&mut self, event: Event) {
        let is_first_state = self.mod_link.snapshot().is_none();
        match event {
            Event::Report(snapshot) => self.mod_link.hear(snapshot),
            Event::Poll(snapshot, reply) => self.mod_link.hear_poll(snapshot, reply),
            Event::Hook(id, hook) => self.dialogs.hear(id, hook),
            Event::HookLeft(id) => self.dialogs.forget(id),
        }
        let Some(Snapshot { state, .. }) = self.mod_link.snapshot() else { return };
        self.dialogs.compare(&state.asks);
        if state.turn.is_some() {
            self.last_turn.clone_from(&state.turn);
        }
        let last_row = state.ended.as_ref().map(|ended| ended.last_row.clone());
        if last_row != self.closing_row {
            self.closing = JoinSet::new();
            // A turn that ended well before our start has all its rows, and must not make the agent seem to work.
            let ended_at = state.ended.as_ref().and_then(|ended| Time::from_millis(ended.at)).unwrap_or_default();
            let is_long_over = is_first_state && Time::now().since(ended_at) > ROW_WRITTEN_AFTER;
            if !is_long_over && let Some(row) = last_row.clone().filter(|row| !row.is_empty()) {
                let transcript = state.transcript.clone();
                self.closing.spawn(async move { verdict::row_written(transcript, &row).await });
            }
            self.closing_row = last_row;
        }
    }

    fn obey(&mut self, (command, reply): Order) {
        let Some((session, _)) = &self.port else { return };
        let Command::Respond { request, response } = command else {
            return self.mod_link.send(session, command, reply);
        };
        let Some(decision) = self.dialogs.respond(session, &request, response) else {
            let _ = reply.send(Word::Refused(Obstacle::request_gone()));
            return;
        };
        tokio::spawn(async move {
            if let Some(outcome) = decision.word().await {
                let _ = reply.send(outcome);
            }
        });
    }

    /// Returns false, and reports nothing, if neither a mod nor a hook is connected.
    fn tell(&mut self) -> bool {
        let mod_session = self.mod_link.snapshot().map(|snapshot| &snapshot.session);
        let Some(session) = mod_session.or(self.dialogs.session()).cloned() else {
            self.port = None;
            return false;
        };
        let requests = self.dialogs.requests(&session);
        let is_waiting = self.mod_link.snapshot().is_some_and(|snapshot| snapshot.state.status == "waiting");
        if is_waiting && requests.is_empty() {
            self.hook_due.get_or_insert_with(|| Instant::now() + HOOK_GRACE);
        } else {
            self.hook_due = None;
        }
        let report = self.witness(requests);
        self.port.take_if(|(held, _)| *held != session);
        let register = || (session.clone(), self.bridges.attach(Key::new("claude", &session)));
        self.port.get_or_insert_with(register).1.report(report);
        true
    }

    fn witness(&self, requests: Vec<Request>) -> Witness {
        let Some(snapshot) = self.mod_link.snapshot() else {
            let explanation =
                "this Claude Code runs our hook but not our mod, which needs 2.1.333 and a policy that allows it";
            return Witness {
                activity: with_requests(Activity::default(), requests),
                misses_background: true,
                actions: vec![Action::Respond],
                ..self.peer.lacking(Obstacle::new("no_mod", explanation))
            };
        };
        if let Some(obstacle) = snapshot.obstacle() {
            return self.peer.lacking(obstacle);
        }
        let state = &snapshot.state;
        // A hook keeps running for a moment after an approval in the terminal, because Claude Code does not tell it.
        let requests = if state.status == "waiting" { requests } else { Vec::new() };
        Witness {
            activity: with_requests(self.activity(state), requests),
            misses_background: true,
            last_turn: interruption(state),
            actions: vec![Action::Prompt, Action::Interrupt, Action::Respond],
            ..self.peer.witness()
        }
    }

    fn activity(&self, state: &State) -> Activity {
        let awaits_last_row = !self.closing.is_empty();
        let turn = if state.turn.is_none() && awaits_last_row { self.last_turn.clone() } else { state.turn.clone() };
        let status = match state.status.as_str() {
            "waiting" if self.hook_due.is_some_and(|deadline| deadline <= Instant::now()) => Status::Unknown,
            "idle" if turn.is_none() && !awaits_last_row && !state.has_agents => Status::Idle,
            "idle" | "busy" | "waiting" => Status::Working,
            _ => Status::Unknown,
        };
        Activity { status, turn, background_work: state.has_agents, ..Activity::default() }
    }
}

fn with_requests(activity: Activity, requests: Vec<Request>) -> Activity {
    Activity { waiting_for: requests.first().map(turn::waiting_for), requests, ..activity }
}

/// Only an interrupt is reported, because the transcript shows every other way in which a turn ends.
fn interruption(state: &State) -> Option<LastTurn> {
    let ended = state.ended.as_ref().filter(|ended| ended.aborted)?;
    Some(LastTurn {
        outcome: TurnOutcome::Interrupted,
        error: None,
        ended_at: Time::from_millis(ended.at),
        prompt_id: Some(ended.prompt.clone()).filter(|prompt| !prompt.is_empty()),
    })
}
