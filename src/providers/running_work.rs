//! Names the step and the tasks of a turn, from its open calls and its background work.

use crate::{
    model::{RequestKind, Step, Task, TaskKind, Time, text::one_line},
    observation::RunningWork,
    transcript::{
        record::JsonRecord,
        turn::{BackgroundTask, MAX_LABEL_CHARS, OpenCall, TurnState},
    },
};

/// What one agent's tools mean for its step and its tasks.
pub struct ToolRoles {
    /// A call of one of these tools is shown as a subagent, and not as a step.
    pub subagent_tools: &'static [&'static str],
    /// The argument by which a call names the background command that it waits for.
    pub task_id_argument: Option<&'static str>,
}

/// Whatever began before `process_start` has ended with an earlier process.
pub fn running_work(turn: &TurnState, roles: &ToolRoles, process_start: Option<Time>) -> RunningWork {
    let started = turn.started_calls.iter().map(|call| (call, true));
    let calls = started
        .chain(turn.calls.iter().map(|call| (call, false)))
        .filter(|(call, _)| !call.subagent && call.details.kind == RequestKind::Approval && call.at >= process_start);
    let mut work = RunningWork::default();
    let mut awaited_id = None;
    for (call, is_start_exact) in calls {
        if roles.subagent_tools.contains(&&*call.details.tool) {
            if !turn.background.contains_key(&call.id) {
                work.foreground_tasks.push(Task {
                    kind: TaskKind::Subagent,
                    name: call.task_name(),
                    started_at: call.at,
                });
            }
        } else if work.step.is_none() {
            let tool = one_line(&call.details.tool, MAX_LABEL_CHARS);
            let awaited = awaited_task(turn, call, roles);
            awaited_id = awaited.map(|(id, _)| id);
            work.is_step_start_exact = is_start_exact || awaited.is_some();
            work.step = Some(match awaited {
                Some((_, task)) => {
                    Step { tool, text: task.described.name.clone(), started_at: task.described.started_at }
                }
                None => Step { tool, text: call.subject(), started_at: call.at },
            });
        }
    }
    let background = turn.background.iter().filter(|(id, _)| Some(*id) != awaited_id).map(|(_, task)| task);
    work.background_tasks =
        background.filter(|task| Some(task.seen_at) >= process_start).map(|task| task.described.clone()).collect();
    work
}

/// An agent may wait for a long command in many short calls. The step is then that command, and not each call.
fn awaited_task<'a>(
    turn: &'a TurnState,
    call: &OpenCall,
    roles: &ToolRoles,
) -> Option<(&'a String, &'a BackgroundTask)> {
    let key = roles.task_id_argument?;
    let id = JsonRecord::parse(&call.details.text)?.raw(key)?;
    turn.background.get_key_value(id.trim_matches('"'))
}
