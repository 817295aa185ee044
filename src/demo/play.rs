//! A made-up agent's main loop, which plays each turn from a script.

use std::{io, time::Duration};

use serde_json::{Value, json};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    agent::{Agent, Cue, Dialog, Stage},
    script::{self, Errand, Script, Tool},
    session::event,
    world::Pane,
};
use crate::model::text::one_line;

/// The delay before each of the agent's messages.
const THINKING: Duration = Duration::from_millis(600);
/// How long a [`ScriptTool::Check`] takes.
const CHECKING: Duration = Duration::from_secs(10);
/// How long an agent with an opening task is idle before it repeats the task.
const REST: Duration = Duration::from_secs(20);

/// Why a turn ended early.
enum Cut {
    Stopped,
    Gone(io::Error),
}

impl From<io::Error> for Cut {
    fn from(error: io::Error) -> Self {
        Self::Gone(error)
    }
}

enum Outcome {
    Done(String),
    Denied,
}

/// Runs an agent until its pane is closed.
pub async fn live(host: Stage, pane: Pane, task: Option<&Errand>) -> io::Result<()> {
    let mut agent = Agent::start(&host, pane).await?;
    let mut idle_time = Duration::ZERO;
    loop {
        let input = agent.listen(task.map(|_| Instant::now() + idle_time)).await?;
        let script = match (input, task) {
            (Some(Cue::Prompt(text)), _) => script::for_prompt(&text),
            (None, Some(task)) => {
                agent.begin_turn(task.prompt)?;
                task.script
            }
            _ => continue,
        };
        if let Err(Cut::Gone(error)) = turn(&mut agent, script).await {
            return Err(error);
        }
        agent.end_turn();
        idle_time = REST;
    }
}

async fn turn(agent: &mut Agent, script: &Script) -> Result<(), Cut> {
    let mut answer = script.answer;
    for step in script.steps {
        let call = Uuid::new_v4().to_string();
        let request = json!({ "toolCallId": call, "name": step.tool.name(), "arguments": step.tool.arguments() });
        say(agent, step.says, &[request]).await?;
        let outcome = use_tool(agent, &step.tool, &call).await?;
        let mut result = match &outcome {
            Outcome::Done(output) => json!({ "success": true, "result": { "content": output } }),
            Outcome::Denied => json!({ "success": false, "error": { "code": "denied", "message": "You said no." } }),
        };
        result["toolCallId"] = call.into();
        agent.session.log("tool.execution_complete", result)?;
        agent.session.log("assistant.turn_end", json!({}))?;
        if matches!(outcome, Outcome::Denied) {
            answer = script::AFTER_DENIAL;
            break;
        }
    }
    say(agent, answer, &[]).await?;
    agent.session.log("assistant.turn_end", json!({}))?;
    Ok(())
}

async fn say(agent: &mut Agent, text: &str, tools: &[Value]) -> Result<(), Cut> {
    agent.session.log("assistant.turn_start", json!({}))?;
    pause(agent, THINKING).await?;
    let noted = |prompt: String| format!("Noted: “{}”", one_line(&prompt, 200));
    let mut paragraphs: Vec<String> = agent.steering.drain(..).map(noted).collect();
    if !text.is_empty() {
        paragraphs.push(text.to_owned());
    }
    for paragraph in &paragraphs {
        agent.screen.add('●', paragraph);
    }
    agent.session.log("assistant.message", json!({ "content": paragraphs.join("\n\n"), "toolRequests": tools }))?;
    Ok(())
}

async fn pause(agent: &mut Agent, duration: Duration) -> Result<(), Cut> {
    match agent.listen(Some(Instant::now() + duration)).await? {
        Some(Cue::Stop) => Err(Cut::Stopped),
        _ => Ok(()),
    }
}

async fn use_tool(agent: &mut Agent, tool: &Tool, call: &str) -> Result<Outcome, Cut> {
    let start = json!({ "toolCallId": call, "toolName": tool.name(), "arguments": tool.arguments() });
    agent.session.log("tool.execution_start", start)?;
    let (mut request, output) = match *tool {
        Tool::Check { command, output } => {
            agent.screen.add('$', command);
            pause(agent, CHECKING).await?;
            return Ok(Outcome::Done(output.to_owned()));
        }
        Tool::Questions => return ask_questions(agent, tool, call).await,
        Tool::Command { command, output } => (json!({ "fullCommandText": command }), output),
        Tool::Edit { file, diff } => (json!({ "fileName": file, "diff": diff }), "The file has been changed."),
    };
    request["toolCallId"] = call.into();
    request["kind"] = tool.name().into();
    let id = Uuid::new_v4();
    let event = agent.session.log("permission.requested", json!({ "requestId": id, "permissionRequest": request }))?;
    let answer = wait_for_answer(agent, Dialog { event, subject: tool.subject() }).await?;
    let is_approved = answer["kind"] == "approve-once";
    let result = json!({ "kind": if is_approved { "approved" } else { "denied" }, "feedback": answer["feedback"] });
    agent.session.log("permission.completed", json!({ "requestId": id, "toolCallId": call, "result": result }))?;
    Ok(if is_approved { Outcome::Done(output.to_owned()) } else { Outcome::Denied })
}

/// Copilot does not log the opening of a form.
async fn ask_questions(agent: &mut Agent, tool: &Tool, call: &str) -> Result<Outcome, Cut> {
    let mut form = tool.arguments();
    form["requestId"] = Uuid::new_v4().to_string().into();
    form["toolCallId"] = call.into();
    let dialog = Dialog { event: event("elicitation.requested", form), subject: tool.subject() };
    let answer = wait_for_answer(agent, dialog).await?;
    let Some(fields) = answer["content"].as_object() else { return Ok(Outcome::Denied) };
    let choices = fields.values().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let choices: Vec<&str> = choices.filter_map(Value::as_str).collect();
    Ok(Outcome::Done(format!("User responded: {}", choices.join(", "))))
}

async fn wait_for_answer(agent: &mut Agent, dialog: Dialog) -> Result<Value, Cut> {
    agent.dialog = Some(dialog);
    match agent.listen(None).await? {
        Some(Cue::Answer(answer)) => Ok(answer),
        _ => Err(Cut::Stopped),
    }
}
