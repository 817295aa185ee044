//! The permission hooks that are waiting in one Claude Code process, and the tool call that each is about.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tokio::sync::mpsc;

use super::{
    confirm::PendingDecision,
    decision, dialog,
    wire::{HookRequest, PermissionCall, ToHook},
};
use crate::{
    bridge::registry::Response,
    model::{NativeId, Request, RequestId, RequestKind, Time},
    transcript::turn::{self, OpenCall},
};

pub struct PendingHook {
    session: NativeId,
    /// The pid of the process that Claude Code spawned for this hook, usually a shell.
    spawned_pid: u32,
    request: HookRequest,
    call: OpenCall,
    sender: mpsc::UnboundedSender<ToHook>,
    /// The mod has listed the hook's call.
    was_listed: bool,
    /// The hook has been sent our decision, or its call has a result.
    is_over: bool,
}

impl PendingHook {
    pub fn new(
        session: NativeId,
        spawned_pid: u32,
        request: HookRequest,
        sender: mpsc::UnboundedSender<ToHook>,
    ) -> Self {
        Self {
            session,
            spawned_pid,
            call: dialog::tool_call(&request, None),
            request,
            sender,
            was_listed: false,
            is_over: false,
        }
    }

    /// A request whose diff has changed is a new one, so that an approval of the old diff is refused.
    fn request_id(&self) -> RequestId {
        match self.request.revision {
            0 => RequestId::of(&self.session, &self.call.id),
            revision => RequestId::of(&self.session, &format!("{} {revision}", self.call.id)),
        }
    }

    fn is_about(&self, tool: &str, input: &Value) -> bool {
        self.request.tool == tool && self.request.input == *input
    }

    fn assign_call(&mut self, id: &str) {
        tracing::debug!(call = id, "the mod has named a hook's call");
        self.request.call = Some(id.to_owned());
        self.call.id = id.to_owned();
        let _ = self.sender.send(ToHook::Call(id.to_owned()));
    }
}

#[derive(Default)]
pub struct PendingHooks {
    /// The hooks by connection id.
    hooks: BTreeMap<u64, PendingHook>,
    /// The mod's calls that have had a hook. The mod keeps listing an allowed call while it runs.
    claimed_calls: BTreeSet<String>,
}

impl PendingHooks {
    /// A hook sends its request again once it has found its call, and the call that it names is final.
    pub fn insert(&mut self, hook_id: u64, hook: PendingHook) {
        if !self.hooks.get(&hook_id).is_some_and(|known| known.is_over) {
            self.hooks.insert(hook_id, hook);
        }
    }

    pub fn remove(&mut self, hook_id: u64) {
        self.hooks.remove(&hook_id);
    }

    /// The conversation of the newest hook.
    pub fn session(&self) -> Option<&NativeId> {
        self.hooks.values().next_back().map(|hook| &hook.session)
    }

    /// Assigns one of the mod's calls to each hook that has none, and retires the hooks whose calls have ended.
    pub fn match_calls(&mut self, calls: &[PermissionCall]) {
        self.claimed_calls.extend(self.hooks.values().filter_map(|hook| hook.request.call.clone()));
        self.claimed_calls.retain(|id| calls.iter().any(|call| call.id == *id));
        let mut unmatched: Vec<&mut PendingHook> =
            self.hooks.values_mut().filter(|hook| hook.request.call.is_none()).collect();
        // Hooks are started in the order of their calls, but may connect in any order.
        unmatched.sort_by_key(|hook| std::cmp::Reverse(hook.spawned_pid));
        while let Some(hook) = unmatched.pop() {
            let duplicates =
                unmatched.iter().filter(|other| other.is_about(&hook.request.tool, &hook.request.input)).count();
            let is_free = |call: &&PermissionCall| !self.claimed_calls.contains(&call.id);
            let matching: Vec<_> =
                calls.iter().filter(is_free).filter(|call| hook.is_about(&call.tool, &call.input)).collect();
            // Identical calls can be matched only by their order, so each must have its hook first.
            if matching.len() == duplicates + 1 {
                hook.assign_call(&matching[0].id);
                self.claimed_calls.insert(matching[0].id.clone());
            }
        }
        for hook in self.hooks.values_mut() {
            let listed = calls.iter().find(|call| call.id == hook.call.id);
            let is_listed = listed.is_some();
            if is_listed && !hook.was_listed {
                hook.call = dialog::tool_call(&hook.request, listed);
            }
            hook.is_over |= hook.was_listed && !is_listed;
            hook.was_listed |= is_listed;
        }
    }

    /// Returns the open requests, oldest first.
    pub fn requests(&self, session: &NativeId) -> Vec<Request> {
        let mut open: Vec<&PendingHook> = self.open_hooks(session).map(|(_, hook)| hook).collect();
        open.sort_by_key(|hook| hook.spawned_pid);
        let mut requests = turn::requests(session, open.iter().map(|hook| &hook.call));
        for (request, hook) in requests.iter_mut().zip(open) {
            request.id = hook.request_id();
            request.answerable = true;
            request.can_remember = request.can_be_accepted() && request.facts.rule.is_some();
        }
        requests
    }

    /// Sends the decision to the request's hook. Returns `None` if there is no such request.
    pub fn respond(&mut self, session: &NativeId, request: &RequestId, response: Response) -> Option<PendingDecision> {
        let (hook_id, _) = self.open_hooks(session).find(|(_, hook)| hook.request_id() == *request)?;
        let hook = self.hooks.get_mut(&hook_id)?;
        let decision = PendingDecision {
            transcript: hook.request.transcript.clone(),
            call: hook.call.id.clone(),
            allows: !matches!(response, Response::Deny { .. }),
            is_plain_approval: hook.call.details.kind == RequestKind::Approval,
            sent_at: Time::now(),
        };
        hook.sender.send(ToHook::Decision(decision::for_response(&hook.request, &hook.call.details, response))).ok()?;
        hook.is_over = true;
        Some(decision)
    }

    /// Two hooks that claim the same call are both left out, because we cannot tell which is right.
    fn open_hooks<'a>(&'a self, session: &'a NativeId) -> impl Iterator<Item = (u64, &'a PendingHook)> {
        let is_alone =
            |hook: &PendingHook| self.hooks.values().filter(|other| other.call.id == hook.call.id).count() == 1;
        let is_open = move |hook: &PendingHook| {
            hook.session == *session && hook.request.call.is_some() && !hook.is_over && is_alone(hook)
        };
        self.hooks.iter().filter(move |(_, hook)| is_open(hook)).map(|(hook_id, hook)| (*hook_id, hook))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn add_hook(hooks: &mut PendingHooks, pid: u32, call: Option<&str>) -> mpsc::UnboundedReceiver<ToHook> {
        let request = HookRequest {
            agent_pid: 1,
            transcript: "transcript".into(),
            tool: "Bash".to_owned(),
            input: json!({ "command": "make" }),
            asked_at: Time::now(),
            call: call.map(str::to_owned),
            ..HookRequest::default()
        };
        let (sender, receiver) = mpsc::unbounded_channel();
        hooks.insert(pid.into(), PendingHook::new("session".into(), pid, request, sender));
        receiver
    }

    fn permission_calls(ids: &[&str]) -> Vec<PermissionCall> {
        let call = |id: &&str| PermissionCall {
            id: (*id).to_owned(),
            tool: "Bash".to_owned(),
            input: json!({ "command": "make" }),
            ..PermissionCall::default()
        };
        ids.iter().map(call).collect()
    }

    fn open_ids(hooks: &PendingHooks) -> Vec<RequestId> {
        hooks.requests(&"session".into()).into_iter().map(|request| request.id).collect()
    }

    #[test]
    fn identical_requests_have_their_own_ids_and_an_answer_reaches_only_its_own() {
        let mut hooks = PendingHooks::default();
        let mut second = add_hook(&mut hooks, 2, None);
        hooks.match_calls(&permission_calls(&["a", "b"]));
        assert_eq!(open_ids(&hooks), []);
        let mut first = add_hook(&mut hooks, 1, None);
        hooks.match_calls(&permission_calls(&["a", "b"]));
        let [a, b] = ["a", "b"].map(|call| RequestId::of("session", call));
        assert_eq!(open_ids(&hooks), [a.clone(), b.clone()]);

        assert!(hooks.respond(&"session".into(), &b, Response::Approve).is_some());
        assert!(hooks.respond(&"session".into(), &b, Response::Approve).is_none());
        assert_eq!((first.len(), second.len()), (1, 2));
        assert!(matches!(first.try_recv(), Ok(ToHook::Call(call)) if call == "a"));
        assert!(matches!(second.try_recv(), Ok(ToHook::Call(call)) if call == "b"));
        assert_eq!(open_ids(&hooks), [a]);
    }

    #[test]
    fn an_approval_of_a_diff_that_has_changed_is_refused() {
        let mut hooks = PendingHooks::default();
        let _receiver = add_hook(&mut hooks, 10, Some("a"));
        let shown = open_ids(&hooks).remove(0);
        hooks.hooks.get_mut(&10).unwrap().request.revision += 1;
        assert!(hooks.respond(&"session".into(), &shown, Response::Approve).is_none());
        let current = open_ids(&hooks).remove(0);
        assert!(hooks.respond(&"session".into(), &current, Response::Approve).is_some());
    }

    #[test]
    fn a_new_hook_does_not_take_a_call_that_was_allowed_in_the_terminal() {
        let mut hooks = PendingHooks::default();
        let _first = add_hook(&mut hooks, 1, Some("a"));
        hooks.match_calls(&permission_calls(&["a"]));
        hooks.remove(1);
        let _second = add_hook(&mut hooks, 2, None);
        hooks.match_calls(&permission_calls(&["a", "b"]));
        assert_eq!(open_ids(&hooks), [RequestId::of("session", "b")]);
        hooks.match_calls(&[]);
        assert_eq!(open_ids(&hooks), []);
    }

    #[test]
    fn a_call_that_two_hooks_claim_is_left_to_the_terminal() {
        let mut hooks = PendingHooks::default();
        let _receivers = [add_hook(&mut hooks, 1, Some("a")), add_hook(&mut hooks, 2, Some("a"))];
        assert_eq!(open_ids(&hooks), []);
    }
}
