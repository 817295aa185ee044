use serde_json::json;

use super::{
    context::CommandContext,
    output::{DIM, GOOD, Output, PLAIN, WARNING, format_age},
    table::{self, Column},
};
use crate::{
    client::{SidecarClient, admin},
    config::ResolvedConfig,
    model::{
        AdminRequest, DevicesParams, EnvironmentInfo, EnvironmentParams, EnvironmentState, Integration, ListParams,
        Listing, ManagedCountsParams, Result, Time,
    },
    platform::{instance, restart_record::RestartRecord},
    sidecar::from_config,
};

/// Never starts the sidecar: asking whether it runs must not change the answer.
pub async fn run(context: &CommandContext) -> Result<()> {
    let output = context.output;
    let Some(report) = admin::request(&context.dirs, &AdminRequest::SidecarStatus).await else {
        if !context.may_start || instance::is_locked(&context.dirs) {
            return Err(context.not_running());
        }
        return print_not_running(context);
    };
    let mut client = SidecarClient::for_read_socket(&context.dirs);
    let info: EnvironmentInfo = client.call(EnvironmentParams {}).await?;
    let listing: Listing = client.call(ListParams::default()).await?;
    let resolved = ResolvedConfig::load_or_last_valid(context.vars.clone()).ok();
    let restarted_at = RestartRecord::load(&context.dirs).and_then(|record| record.restarted_at);
    let publish = resolved.as_ref().and_then(|resolved| resolved.publish_dir()).map(|path| path.display().to_string());
    let managed =
        SidecarClient::for_control_socket(&context.dirs).call(ManagedCountsParams {}).await.unwrap_or_default();
    let devices = SidecarClient::for_control_socket(&context.dirs).call(DevicesParams {}).await.unwrap_or_default();
    let result = json!({
        "devices": { "listen": devices.listen, "paired": devices.devices.len() },
        "managed": managed, "restarted_after_crash_at": restarted_at,
        "t3code": { "control": resolved.as_ref().is_some_and(|resolved| resolved.config.t3code.control) },
        "running": true, "pid": report.pid, "version": report.version, "http": report.http, "started_by_herdr": report.started_by_herdr,
        "hooks_heard": report.hooks_heard, "state_dir": context.dirs.state.to_string_lossy(), "publish": publish,
        "environment": info.environment, "herdr_sessions": info.herdr_sessions, "integrations": info.integrations,
        "problems": info.problems, "environments": listing.environments, "open_conversations": listing.conversations.len(),
    });
    output.result(&result, || {
        let blocked = listing.conversations.iter().filter(|row| row.needs_person()).count();
        let mut fields = vec![
            ("sidecar", Some(format!("running, pid {}, version {}", report.pid, report.version))),
            (
                "crash",
                restarted_at.map(|at| format!("restarted after a crash, {} ago", format_age(Time::now().since(at)))),
            ),
            ("http", Some(report.http.clone())),
            (
                "environment",
                Some(format!("{} ({}), id {}", info.environment.label, info.environment.origin(), info.environment.id)),
            ),
            ("state", Some(context.dirs.state.display().to_string())),
            ("devices", devices.listen.as_ref().map(|listen| format!("{listen}, {} paired", devices.devices.len()))),
            ("published", publish.clone()),
            ("t3code", resolved.as_ref().and_then(|resolved| resolved.describe_t3code_control()).map(str::to_owned)),
            ("open", Some(format!("{} ({blocked} blocked)", listing.conversations.len()))),
        ];
        if managed.running + managed.queued + managed.orphans.len() > 0 {
            let counts = format!("{} running, {} queued", managed.running, managed.queued);
            fields.push(("managed", Some(counts)));
            fields.extend(managed.orphans.iter().map(|pane| ("orphan", Some(format!("pane {pane}")))));
        }
        fields.extend(info.herdr_sessions.iter().map(|session| {
            let version = session.version.as_ref().map(|version| format!(", herdr {version}")).unwrap_or_default();
            let observed = |at| format!(", observed {} ago", format_age(Time::now().since(at)));
            let seen = session.observed_at.map(observed).unwrap_or_default();
            ("herdr", Some(format!("{}: {}{version}{seen}", session.name, session.availability)))
        }));
        let peers = listing.environments.iter().filter(|state| state.peer.is_some());
        fields.extend(peers.map(|state| {
            ("peer", Some(format!("{} ({}): {}", state.name(), state.environment.origin(), state.availability)))
        }));
        let gaps = listing.environments.iter().flat_map(EnvironmentState::gaps);
        let problems = gaps.chain(info.problems.iter().map(|problem| problem.message.clone()));
        fields.extend(problems.map(|message| ("problem", Some(message))));
        format!("{}\n{}", output.fields(fields), integrations_table(output, &info.integrations))
    })
}

fn print_not_running(context: &CommandContext) -> Result<()> {
    let output = context.output;
    let crash = RestartRecord::load(&context.dirs);
    // A restart after a crash uses the last valid config, so a wrong one must not hide the crash.
    let load = if crash.is_some() { ResolvedConfig::load_or_last_valid } else { ResolvedConfig::load };
    let resolved = load(context.vars.clone())?;
    resolved.load_pin()?;
    let integrations = from_config::providers(&resolved).integrations();
    let state = RestartRecord::describe_absence(&context.dirs);
    let head = output.fields([
        ("sidecar", Some(format!("{state}; `herdr-spyglass start` starts it"))),
        ("t3code", resolved.describe_t3code_control().map(str::to_owned)),
    ]);
    let result = json!({
        "running": false,
        "crash": crash.map(|record| json!({ "attempts": record.attempts, "error": record.error })),
        "integrations": integrations,
        "t3code": { "control": resolved.config.t3code.control },
    });
    output.result(&result, || format!("{head}\n{}", integrations_table(output, &integrations)))
}

/// herdr's integration reports a session's id; our reader reads its files.
fn integrations_table(output: Output, integrations: &[Integration]) -> String {
    let columns =
        ["PROVIDER", "HERDR INTEGRATION", "READER", "HOME"].map(|heading| Column { heading, drop_priority: 0 });
    let cells = |integration: &Integration| {
        let herdr = match integration.herdr_integration {
            Some(true) => (GOOD, "installed"),
            Some(false) => (if integration.home_exists { WARNING } else { DIM }, "not installed"),
            None => (DIM, "unknown"),
        };
        let reader = if integration.reader { (GOOD, "yes") } else { (WARNING, "none") };
        let home = match &integration.home {
            Some(home) if !integration.home_exists => format!("{home} (absent)"),
            home => home.clone().unwrap_or_default(),
        };
        vec![
            (PLAIN, integration.provider.clone()),
            (herdr.0, herdr.1.to_owned()),
            (reader.0, reader.1.to_owned()),
            (DIM, home),
        ]
    };
    table::render(output, &columns, integrations.iter().map(cells).collect(), output.width())
}
