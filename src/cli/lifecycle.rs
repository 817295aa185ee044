//! `serve`, `start` and `stop`.

use std::io::{self, IsTerminal, Write};

use serde_json::json;

use super::{context::CommandContext, person_only::refuse_if_agent};
use crate::{
    access::Grant,
    client::launch,
    install::bridges::BridgeLedger,
    model::{Code, Result, SidecarStatus},
    platform::{self, instance},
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

pub async fn serve(context: &CommandContext, grant: Grant) -> Result<()> {
    platform::tune_for_serving();
    let resolved = context.load_config()?;
    let filter = log::filter(&resolved.vars)?;
    // A detached process on Windows has no console to take signals from.
    let signal = stop_signal().ok();
    let lock = instance::lock(&context.dirs).await?;
    log::init(context.dirs.log_file(), !context.output.json && io::stderr().is_terminal(), filter);
    let sidecar = Sidecar::start(resolved, lock, grant).await.inspect_err(|error| tracing::error!("{error}"))?;
    if let Err(error) = BridgeLedger::open(&context.dirs).and_then(|ledger| ledger.update()) {
        tracing::warn!("cannot update the bridges: {error}");
    }
    // Whoever started us may be gone already, which is no reason to stop.
    let _ = io::stdout().write_all(running_message(context, &sidecar.report, true).as_bytes());
    sidecar
        .run_until(async { if let Some(signal) = signal { signal.await } else { std::future::pending().await } })
        .await
}

pub async fn start(context: &CommandContext) -> Result<()> {
    let (report, has_started) = context.sidecar().await?;
    context.output.print(&running_message(context, &report, has_started))
}

pub async fn stop(context: &CommandContext) -> Result<()> {
    refuse_if_agent(context, "stop").await?;
    let has_stopped = launch::stop(&context.dirs).await?;
    context.output.result(&json!({ "stopped": has_stopped }), || {
        format!("The sidecar {}.\n", if has_stopped { "has stopped" } else { "was not running" })
    })
}
