//! The adapter for one Claude Code process. It presents the mod and the waiting hooks as one bridge.

use std::{future::pending, time::Duration};

use serde_json::Value;
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::{
    answers::AnswerRelay,
    confirm, mcp_forms,
    mod_connection::ModConnection,
    modes,
    pending_hooks::{PendingHook, PendingHooks},
    usage,
    wire::{AnswerUpdate, ModSnapshot, ModState},
};
use crate::{
    bridge::{
        connection::BridgedProcess,
        registry::{AgentReply, BridgeCommand, BridgeHandle, Bridges, PendingCommand, Response},
    },
    model::{Action, ConversationKey, LastTurn, NativeId, Refusal, Request, Status, Time, TurnId, TurnOutcome},
    observation::{Activity, BridgeReport},
    transcript::turn,
};

/// A dialog's hook connects or reconnects within this time. A dialog without a hook is described from the transcript.
const HOOK_CONNECT_TIMEOUT: Duration = Duration::from_millis(700);
/// Claude Code writes a turn's last row within this time of the turn's end.
const LAST_ROW_WRITE_DELAY: Duration = Duration::from_secs(1);

pub enum AdapterEvent {
    Report(ModSnapshot),
    Poll(ModSnapshot, oneshot::Sender<Value>),
    Answer(AnswerUpdate),
    Hook(u64, Box<PendingHook>),
    HookClosed(u64),
}

struct ClaudeAdapter {
    bridges: Bridges,
    process: BridgedProcess,
    /// The conversation that the process holds now, and its bridge.
    handle: Option<(NativeId, BridgeHandle)>,
    /// The answers of that conversation.
    answers: Option<AnswerRelay>,
    mod_connection: ModConnection,
    hooks: PendingHooks,
    /// When to stop waiting for a hook. It is set while the mod reports an open dialog that no hook has claimed.
    hook_deadline: Option<Instant>,
    /// The turn that was last seen to run. It counts as running until its last row can be read.
    last_turn: Option<TurnId>,
    /// The id of the last turn's final row, which `row_watch` waits for.
    awaited_row: Option<String>,
    row_watch: JoinSet<()>,
    /// The mod's count of the rules in Claude Code's memory, which shows whether one has been granted.
    session_rules: watch::Sender<Option<usize>>,
}

pub async fn run(agent_pid: u32, bridges: Bridges, mut events: mpsc::Receiver<AdapterEvent>) {
    let mut adapter = ClaudeAdapter {
        bridges,
        process: BridgedProcess::of(agent_pid),
        handle: None,
        answers: None,
        mod_connection: ModConnection::default(),
        hooks: PendingHooks::default(),
        hook_deadline: None,
        last_turn: None,
        awaited_row: None,
        row_watch: JoinSet::new(),
        session_rules: watch::Sender::new(None),
    };
    loop {
        let hook_deadline = adapter.hook_deadline.filter(|deadline| *deadline > Instant::now());
        tokio::select! {
            Some(event) = events.recv() => {
                // Answers come many times a second, and change nothing in the report.
                let keeps_report = matches!(event, AdapterEvent::Answer(_)) && adapter.handle.is_some();
                adapter.handle_event(event);
                if keeps_report {
                    continue;
                }
            }
            () = next_switch(&mut adapter.answers) => {}
            Some(command) = next_command(&mut adapter.handle) => adapter.execute(command),
            () = adapter.mod_connection.changed() => {}
            Some(_) = adapter.row_watch.join_next() => adapter.last_turn = None,
            () = sleep_until(hook_deadline.unwrap_or_else(Instant::now)), if hook_deadline.is_some() => {}
        }
        if !adapter.send_report() && events.is_empty() {
            return;
        }
        adapter.mod_connection.set_stream_token(adapter.answers.as_ref().map_or("", AnswerRelay::stream_token));
    }
}

async fn next_switch(answers: &mut Option<AnswerRelay>) {
    match answers {
        Some(answers) => answers.switched().await,
        None => pending().await,
    }
}

async fn next_command(handle: &mut Option<(NativeId, BridgeHandle)>) -> Option<PendingCommand> {
    match handle {
        Some((_, handle)) => handle.commands.recv().await,
        None => pending().await,
    }
}

impl ClaudeAdapter {
    fn handle_event(&mut self, event: AdapterEvent) {
        let known_instance = self.mod_connection.snapshot().map(|snapshot| snapshot.state.instance.clone());
        let is_first_state = known_instance.is_none();
        match event {
            AdapterEvent::Answer(update) => return self.handle_answer(&update),
            AdapterEvent::Report(snapshot) => self.mod_connection.handle_report(snapshot),
            AdapterEvent::Poll(snapshot, reply) => self.mod_connection.handle_poll(snapshot, reply),
            AdapterEvent::Hook(id, hook) => self.hooks.insert(id, *hook),
            AdapterEvent::HookClosed(id) => self.hooks.remove(id),
        }
        let Some(ModSnapshot { state, .. }) = self.mod_connection.snapshot() else { return };
        if known_instance.as_ref() != Some(&state.instance)
            && let Some(answers) = &mut self.answers
        {
            answers.handle_reload();
        }
        self.hooks.match_calls(&state.permission_calls);
        self.session_rules.send_replace(state.session_rules);
        if state.turn.is_some() {
            self.last_turn.clone_from(&state.turn);
        }
        let last_row = state.ended.as_ref().map(|ended| ended.last_row.clone());
        if last_row != self.awaited_row {
            self.row_watch = JoinSet::new();
            // A turn that ended well before our start has all its rows, and must not make the agent seem to work.
            let ended_at = state.ended.as_ref().and_then(|ended| Time::from_millis(ended.at)).unwrap_or_default();
            let is_long_over = is_first_state && Time::now().since(ended_at) > LAST_ROW_WRITE_DELAY;
            if !is_long_over && let Some(row) = last_row.clone().filter(|row| !row.is_empty()) {
                let transcript = state.transcript.clone();
                self.row_watch.spawn(async move { confirm::wait_for_row(transcript, &row).await });
            }
            self.awaited_row = last_row;
        }
    }

    fn handle_answer(&mut self, update: &AnswerUpdate) {
        let is_held = self.handle.as_ref().is_some_and(|(session, _)| *session == update.session);
        if is_held && let Some(answers) = &mut self.answers {
            answers.apply(update);
        }
    }

    fn execute(&mut self, (command, reply): PendingCommand) {
        let Some((session, _)) = &self.handle else { return };
        let BridgeCommand::Respond { request, response } = command else {
            return self.mod_connection.send(session, command, reply);
        };
        let remembers = matches!(response, Response::ApproveAndRemember);
        let grant = remembers.then(|| confirm::PendingGrant::new(self.session_rules.subscribe()));
        let Some(decision) = self.hooks.respond(session, &request, response) else {
            let _ = reply.send(AgentReply::Refused(Refusal::request_gone()));
            return;
        };
        tokio::spawn(async move {
            let outcome = match (decision.confirm().await, grant) {
                (Some(AgentReply::Applied { .. }), Some(grant)) => grant.confirm().await,
                (Some(outcome), _) => outcome,
                (None, _) => return,
            };
            let _ = reply.send(outcome);
        });
    }

    /// Returns false, and reports nothing, if neither a mod nor a hook is connected.
    fn send_report(&mut self) -> bool {
        let mod_session = self.mod_connection.snapshot().map(|snapshot| &snapshot.session);
        let Some(session) = mod_session.or(self.hooks.session()).cloned() else {
            self.handle = None;
            self.answers = None;
            return false;
        };
        let mut requests = self.hooks.requests(&session);
        if let Some(snapshot) = self.mod_connection.snapshot() {
            requests.extend(mcp_forms::requests(&session, &snapshot.state));
        }
        let is_waiting = self.mod_connection.snapshot().is_some_and(|snapshot| snapshot.state.status == "waiting");
        if is_waiting && requests.is_empty() {
            self.hook_deadline.get_or_insert_with(|| Instant::now() + HOOK_CONNECT_TIMEOUT);
        } else {
            self.hook_deadline = None;
        }
        let report = self.build_report(requests);
        self.handle.take_if(|(held, _)| *held != session);
        let register = || {
            let key = ConversationKey::new("claude", &session);
            self.answers = Some(AnswerRelay::new(self.bridges.answer_writer(key.clone(), report.agent_pid)));
            (session.clone(), self.bridges.register(key))
        };
        self.handle.get_or_insert_with(register).1.report(report);
        true
    }

    fn build_report(&self, requests: Vec<Request>) -> BridgeReport {
        let Some(snapshot) = self.mod_connection.snapshot() else {
            let explanation =
                "this Claude Code runs our hook but not our mod, which needs 2.1.333 and a policy that allows it";
            return BridgeReport {
                activity: with_requests(Activity::default(), requests),
                misses_background: true,
                actions: vec![Action::Respond],
                ..self.process.unavailable_report(Refusal::new("no_mod", explanation))
            };
        };
        if let Some(refusal) = snapshot.refusal() {
            return self.process.unavailable_report(refusal);
        }
        let state = &snapshot.state;
        // A hook keeps running for a moment after an approval in the terminal, because Claude Code does not tell it.
        let requests = if state.status == "waiting" { requests } else { Vec::new() };
        let mut actions = vec![Action::Interrupt, Action::Respond];
        // Without this action, prompts are typed.
        if !state.is_stopped {
            actions.push(Action::Prompt);
        }
        let optional_actions = [Action::Compact, Action::Clear, Action::Mode, Action::AttachFile, Action::AttachImage];
        actions.extend(optional_actions.into_iter().filter(|action| state.actions.contains(action)));
        BridgeReport {
            activity: with_requests(self.activity(state), requests),
            misses_background: true,
            last_turn: interrupted_turn(state),
            choices: modes::choices(state),
            skips_approvals: modes::skips_approvals(state),
            usage: usage::parse(&state.usage),
            actions,
            ..self.process.empty_report()
        }
    }

    fn activity(&self, state: &ModState) -> Activity {
        let awaits_last_row = !self.row_watch.is_empty();
        let turn = if state.turn.is_none() && awaits_last_row { self.last_turn.clone() } else { state.turn.clone() };
        let is_between_turns = turn.is_none() && !awaits_last_row;
        let status = match state.status.as_str() {
            "waiting" if self.hook_deadline.is_some_and(|deadline| deadline <= Instant::now()) => Status::Unknown,
            "idle" if is_between_turns => Status::Idle,
            // A background subagent keeps Claude Code busy, but it takes prompts meanwhile.
            "busy" if is_between_turns && state.has_agents => Status::Idle,
            "idle" | "busy" | "waiting" => Status::Working,
            _ => Status::Unknown,
        };
        Activity { status, turn, work_kind: state.activity, background_work: state.has_agents, ..Activity::default() }
    }
}

fn with_requests(activity: Activity, requests: Vec<Request>) -> Activity {
    Activity { waiting_for: requests.first().map(turn::waiting_for), requests, ..activity }
}

/// Only an interrupt is reported, because the transcript shows every other way in which a turn ends.
fn interrupted_turn(state: &ModState) -> Option<LastTurn> {
    let ended = state.ended.as_ref().filter(|ended| ended.aborted)?;
    Some(LastTurn {
        outcome: TurnOutcome::Interrupted,
        error: None,
        ended_at: Time::from_millis(ended.at),
        prompt_id: Some(ended.prompt.clone()).filter(|prompt| !prompt.is_empty()),
    })
}
