//! A made-up agent's main loop, which plays each turn from a script.

use std::{io, path::Path, time::Duration};

use serde_json::{Value, json};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    agent::{AgentHost, AgentInput, DemoAgent, OpenDialog},
    herdr_state::FakePane,
    opening_tasks::OpeningTask,
    projects,
    script::{self, ScriptTool, TurnScript},
    session_files::event,
    usage::{self, SMALL_CONTEXT_PERCENT},
};
use crate::model::text::one_line;

/// The delay before each of the agent's messages.
const THINKING_TIME: Duration = Duration::from_millis(600);
const WORD_TIME: Duration = Duration::from_millis(40);
/// How long a [`ScriptTool::Check`] takes.
const CHECK_DURATION: Duration = Duration::from_secs(10);
const COMPACTION_TIME: Duration = Duration::from_secs(2);
/// How long an agent with an opening task is idle before it repeats the task.
const IDLE_TIME: Duration = Duration::from_secs(20);

/// Why a turn ended early.
enum TurnAbort {
    Interrupted,
    Disconnected(io::Error),
}

impl From<io::Error> for TurnAbort {
    fn from(error: io::Error) -> Self {
        Self::Disconnected(error)
    }
}

enum ToolOutcome {
    Done(String),
    Denied,
}

/// Runs an agent until its pane is closed.
pub async fn run(host: AgentHost, pane: FakePane, task: Option<&OpeningTask>) -> io::Result<()> {
    let mut agent = DemoAgent::start(&host, pane).await?;
    if let Some(task) = task {
        agent.usage = usage::made_up(task.context_percent, task.limit_percent);
    }
    let follow_up = task.and_then(|task| task.follow_up);
    let mut next_task_at = task.map(|_| Instant::now());
    loop {
        let input = agent.next_input(next_task_at).await?;
        let outcome = match (input, task) {
            (Some(AgentInput::Prompt(text)), _) => {
                run_turn(&mut agent, follow_up.unwrap_or_else(|| script::for_prompt(&text))).await
            }
            (Some(AgentInput::Compact), _) => compact(&mut agent).await,
            (Some(AgentInput::Clear), _) => {
                let settings = agent.settings.clone();
                let limits = agent.usage.limits.clone();
                agent = DemoAgent::start(&host, agent.pane()?).await?;
                agent.settings = settings;
                agent.usage.limits = limits;
                Ok(())
            }
            (None, Some(task)) => {
                agent.begin_turn(task.prompt)?;
                run_turn(&mut agent, task.script).await
            }
            _ => continue,
        };
        if let Err(TurnAbort::Disconnected(error)) = outcome {
            return Err(error);
        }
        agent.end_turn();
        next_task_at = task.filter(|_| follow_up.is_none()).map(|_| Instant::now() + IDLE_TIME);
    }
}

async fn compact(agent: &mut DemoAgent) -> Result<(), TurnAbort> {
    let outcome = pause(agent, COMPACTION_TIME).await;
    agent.session.log("session.compaction_complete", json!({ "success": outcome.is_ok() }))?;
    if outcome.is_ok() {
        agent.usage.context = Some(usage::context(SMALL_CONTEXT_PERCENT));
    }
    outcome
}

async fn run_turn(agent: &mut DemoAgent, script: &TurnScript) -> Result<(), TurnAbort> {
    let (steps, mut answer) =
        if agent.settings.only_plans() { (&[][..], script::IN_PLAN_MODE) } else { (script.steps, script.answer) };
    for step in steps {
        let call = Uuid::new_v4().to_string();
        let request = json!({ "toolCallId": call, "name": step.tool.name(), "arguments": step.tool.arguments() });
        say(agent, step.says, &[request]).await?;
        let outcome = use_tool(agent, &step.tool, &call).await?;
        let mut result = match &outcome {
            ToolOutcome::Done(output) => json!({ "success": true, "result": { "content": output } }),
            ToolOutcome::Denied => {
                json!({ "success": false, "error": { "code": "denied", "message": "You said no." } })
            }
        };
        result["toolCallId"] = call.into();
        agent.session.log("tool.execution_complete", result)?;
        agent.session.log("assistant.turn_end", json!({}))?;
        if matches!(outcome, ToolOutcome::Denied) {
            answer = script::AFTER_DENIAL;
            break;
        }
    }
    say(agent, answer, &[]).await?;
    agent.session.log("assistant.turn_end", json!({}))?;
    Ok(())
}

async fn say(agent: &mut DemoAgent, text: &str, tools: &[Value]) -> Result<(), TurnAbort> {
    agent.session.log("assistant.turn_start", json!({}))?;
    pause(agent, THINKING_TIME).await?;
    let mut paragraphs = note_steering(agent);
    if !text.is_empty() {
        paragraphs.push(text.to_owned());
    }
    let mut written = 0;
    while let Some(paragraph) = paragraphs.get(written) {
        if written > 0 {
            agent.answer.append("\n\n");
        }
        for word in paragraph.split_inclusive(' ') {
            agent.answer.append(word);
            pause(agent, WORD_TIME).await?;
        }
        agent.screen.add('●', paragraph);
        written += 1;
        // This may be the turn's last message, so a prompt that came during it is answered in it.
        paragraphs.extend(note_steering(agent));
    }
    agent.session.log("assistant.message", json!({ "content": paragraphs.join("\n\n"), "toolRequests": tools }))?;
    agent.answer.end(false);
    Ok(())
}

fn note_steering(agent: &mut DemoAgent) -> Vec<String> {
    agent.steering.drain(..).map(|prompt| format!("Noted: “{}”", one_line(&prompt, 200))).collect()
}

async fn pause(agent: &mut DemoAgent, duration: Duration) -> Result<(), TurnAbort> {
    match agent.next_input(Some(Instant::now() + duration)).await? {
        Some(AgentInput::Interrupt) => Err(TurnAbort::Interrupted),
        _ => Ok(()),
    }
}

async fn use_tool(agent: &mut DemoAgent, tool: &ScriptTool, call: &str) -> Result<ToolOutcome, TurnAbort> {
    let start = json!({ "toolCallId": call, "toolName": tool.name(), "arguments": tool.arguments() });
    agent.session.log("tool.execution_start", start)?;
    let (mut request, output) = match *tool {
        ScriptTool::Check { command, output } => {
            agent.screen.add('$', command);
            pause(agent, CHECK_DURATION).await?;
            return Ok(ToolOutcome::Done(output.to_owned()));
        }
        ScriptTool::Write { file, content } => {
            // Only an agent with an opening task has such a script, so this folder is in the demo's home.
            let folder = agent.pane()?.cwd.ok_or(io::Error::from(io::ErrorKind::NotFound))?;
            projects::write(&Path::new(&folder).join(file), content)?;
            agent.screen.add('✎', file);
            return Ok(ToolOutcome::Done("The file has been written.".to_owned()));
        }
        ScriptTool::Questions => return ask_questions(agent, tool, call).await,
        ScriptTool::Command { command, output } => (json!({ "kind": "shell", "fullCommandText": command }), output),
        ScriptTool::Edit { file, diff } => {
            (json!({ "kind": "write", "fileName": file, "diff": diff }), "The file has been changed.")
        }
    };
    if agent.settings.skips_approvals() {
        return Ok(ToolOutcome::Done(output.to_owned()));
    }
    request["toolCallId"] = call.into();
    request["toolName"] = tool.name().into();
    let id = Uuid::new_v4();
    let event = agent.session.log("permission.requested", json!({ "requestId": id, "permissionRequest": request }))?;
    let answer = wait_for_answer(agent, OpenDialog { event, subject: tool.subject() }).await?;
    let is_approved = answer["kind"] == "approve-once";
    let result = json!({ "kind": if is_approved { "approved" } else { "denied" }, "feedback": answer["feedback"] });
    agent.session.log("permission.completed", json!({ "requestId": id, "toolCallId": call, "result": result }))?;
    Ok(if is_approved { ToolOutcome::Done(output.to_owned()) } else { ToolOutcome::Denied })
}

/// Copilot does not log the opening of a form.
async fn ask_questions(agent: &mut DemoAgent, tool: &ScriptTool, call: &str) -> Result<ToolOutcome, TurnAbort> {
    let mut form = tool.arguments();
    form["requestId"] = Uuid::new_v4().to_string().into();
    form["toolCallId"] = call.into();
    let dialog = OpenDialog { event: event("elicitation.requested", form), subject: tool.subject() };
    let answer = wait_for_answer(agent, dialog).await?;
    let Some(fields) = answer["content"].as_object() else { return Ok(ToolOutcome::Denied) };
    let choices = fields.values().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let choices: Vec<&str> = choices.filter_map(Value::as_str).collect();
    Ok(ToolOutcome::Done(format!("User responded: {}", choices.join(", "))))
}

async fn wait_for_answer(agent: &mut DemoAgent, dialog: OpenDialog) -> Result<Value, TurnAbort> {
    agent.dialog = Some(dialog);
    match agent.next_input(None).await? {
        Some(AgentInput::Answer(answer)) => Ok(answer),
        _ => Err(TurnAbort::Interrupted),
    }
}
