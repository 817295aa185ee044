//! `serve`, `start` and `stop`.

use std::{
    io::{self, IsTerminal, Write},
    process::Child,
};

use serde_json::json;

use super::{context::CommandContext, person_only::refuse_if_agent_outside_plugin};
use crate::{
    access::Grant,
    client::{launch, watchdog},
    config::ResolvedConfig,
    install::bridges::BridgeLedger,
    model::{BRIEF_START_VARIABLE, Code, Result, SidecarStatus, Time},
    platform::{self, instance, restart_record::RestartRecord},
    sidecar::{Sidecar, log},
};

pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    platform::stop_signal()
        .map_err(|error| Code::EnvironmentError.because("internal", format!("cannot listen for signals: {error}")))
}

fn running_message(context: &CommandContext, report: &SidecarStatus, has_started: bool) -> String {
    let result = json!({ "started": has_started, "pid": report.pid, "version": report.version, "http": report.http });
    let state = if has_started { "running" } else { "already running" };
    context.output.render(&result, || format!("The sidecar is {state} (pid {}) at {}\n", report.pid, report.http))
}

pub async fn serve(context: &CommandContext, grant: Grant, wants_watchdog: bool) -> Result<()> {
    platform::tune_for_serving();
    // Nobody would see the error if herdr or a watchdog starts us, so a wrong edit is named in `status` instead.
    let is_unattended = context.vars.in_plugin() || RestartRecord::exists(&context.dirs);
    let load = if is_unattended { ResolvedConfig::load_or_last_valid } else { ResolvedConfig::load };
    let resolved = load(context.vars.clone())?;
    let filter = log::filter(&resolved.vars)?;
    // A detached process on Windows has no console to take signals from.
    let signal = stop_signal().ok();
    let lock = instance::lock(&context.dirs).await?;
    log::init(context.dirs.log_file(), !context.output.json && io::stderr().is_terminal(), filter);
    let sidecar = Sidecar::start(resolved, lock, grant).await.inspect_err(|error| tracing::error!("{error}"))?;
    if let Err(error) = BridgeLedger::open(&context.dirs).and_then(|ledger| ledger.update()) {
        tracing::warn!("cannot update the bridges: {error}");
    }
    let _watchdog = prepare_for_crash(context, wants_watchdog);
    // Whoever started us may be gone already, which is no reason to stop.
    let _ = io::stdout().write_all(running_message(context, &sidecar.report, true).as_bytes());
    sidecar
        .run_until(async { if let Some(signal) = signal { signal.await } else { std::future::pending().await } })
        .await
}

/// Arranges for this sidecar to be restarted if it crashes, unless it is a temporary one. Returns its watchdog.
fn prepare_for_crash(context: &CommandContext, wants_watchdog: bool) -> Option<Child> {
    if context.vars.text(BRIEF_START_VARIABLE).is_some() {
        return None;
    }
    let crashed = RestartRecord::load(&context.dirs);
    if crashed.is_some() {
        tracing::warn!("the last sidecar ended without being asked to");
    }
    if let Err(error) = RestartRecord::for_ready_sidecar(&context.vars, crashed, Time::now()).save(&context.dirs) {
        tracing::warn!("the sidecar will not be restarted after a crash: {error}");
    }
    let started = wants_watchdog.then(watchdog::start_for_this_process)?;
    started.inspect_err(|error| tracing::warn!("cannot start the watchdog: {error}")).ok()
}

pub async fn start(context: &CommandContext) -> Result<()> {
    let (report, has_started) = context.sidecar().await?;
    context.output.print(&running_message(context, &report, has_started))
}

pub async fn stop(context: &CommandContext) -> Result<()> {
    refuse_if_agent_outside_plugin(context, "stop").await?;
    let has_stopped = launch::stop(&context.dirs).await?;
    context.output.result(&json!({ "stopped": has_stopped }), || {
        format!("The sidecar {}.\n", if has_stopped { "has stopped" } else { "was not running" })
    })
}
