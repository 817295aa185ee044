//! The checks of `doctor`, each with its fix. They change nothing, and so do not start the sidecar.

use std::sync::Arc;

use serde::Serialize;

use super::{
    Sidebar,
    bridges::{self, BridgeLedger},
    plugin,
};
use crate::{
    access::Installation,
    client::{Client, Launcher, admin, binary::is_newer},
    config::{DEFAULT_LISTEN, Resolved},
    herdr::program,
    model::{
        Conversation, EnvironmentInfo, Integration, ListParams, Listing, NoParams, Note, Order, Report, Result, Via,
    },
};

const OLDEST_HERDR: &str = "0.8.0";

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    pub detail: String,
    pub fix: Option<String>,
}

fn fine(name: &str, detail: impl Into<String>) -> Check {
    Check { name: name.to_owned(), ok: true, detail: detail.into(), fix: None }
}

fn gap(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
    Check { ok: false, fix: Some(fix.into()), ..fine(name, detail) }
}

/// `integrations` is this process's own view, which is used only if no sidecar is running.
pub async fn checks(
    launcher: &Launcher,
    resolved: &Resolved,
    mut integrations: Vec<Integration>,
) -> Result<Vec<Check>> {
    resolved.pin()?;
    let report = admin::ask(&launcher.dirs, &Order::Report).await;
    let mut versions = Vec::from_iter(program::version(&launcher.vars));
    let mut running = vec![gap("sidecar", "not running", "herdr-spyglass start")];
    if let Some(report) = &report {
        let mut client = Client::reading(&launcher.dirs);
        let info = client.call(NoParams {}).await?;
        running = sidecar(launcher, report, &info);
        let listing = client.call(ListParams::default()).await?;
        running.extend(reach(&listing));
        running.extend(control(&BridgeLedger::open(&launcher.dirs)?, &listing));
        running.extend(doubts(&listing, &info));
        running.extend(repository_extensions(&listing, &info));
        versions.extend(info.herdr_sessions.into_iter().filter_map(|session| session.version));
        integrations = info.integrations;
    }
    let mut checks = vec![herdr_version(&versions), hook(launcher, report.as_ref()), sidebar(launcher, resolved)];
    checks.extend(integrations.iter().map(provider));
    checks.extend(running);
    checks.push(port(resolved, report.as_ref()));
    checks.push(t3code(resolved).await);
    Ok(checks)
}

fn sidecar(launcher: &Launcher, report: &Report, info: &EnvironmentInfo) -> Vec<Check> {
    let mut checks = vec![fine("sidecar", format!("running, pid {}, version {}", report.pid, report.version))];
    for problem in &info.problems {
        checks.push(gap("sidecar", &problem.message, format!("see {}", launcher.dirs.log_file().display())));
    }
    checks
}

fn reach(listing: &Listing) -> Vec<Check> {
    let mut checks = Vec::new();
    for state in &listing.environments {
        let fix = if state.peer.is_some() { "run the peer's command by hand to see why" } else { "start herdr" };
        checks.extend(state.gaps().into_iter().map(|detail| gap("reach", detail, fix)));
    }
    checks
}

/// A missing bridge fails the check only if the user has enabled control of that agent.
fn control(ledger: &BridgeLedger, listing: &Listing) -> Vec<Check> {
    let mut checks = Vec::new();
    for provider in bridges::providers() {
        let lacks_bridge = |row: &&Arc<Conversation>| {
            row.provider == provider && row.control.via != Via::None && row.control.reason.is_some()
        };
        let unbridged: Vec<_> = listing.conversations.iter().filter(lacks_bridge).collect();
        if !ledger.has(provider) {
            let running: Vec<_> = unbridged.iter().map(|row| row.short_id()).collect();
            let detail = format!(
                "no bridge in {provider} {}; `herdr-spyglass control enable {provider}` installs it",
                running.join(", ")
            );
            if !running.is_empty() {
                checks.push(fine("control", detail));
            }
            continue;
        }
        checks.push(fine("control", format!("enabled for {provider}")));
        for row in unbridged {
            let why = match (row.control.reason.as_deref(), &row.control.explanation) {
                (Some("no_bridge"), _) | (_, None) => "it has not loaded its bridge",
                (_, Some(explanation)) => explanation,
            };
            let fix = bridges::how_to_load(provider).unwrap_or_default();
            checks.push(gap("control", format!("{provider} {}: {why}", row.short_id()), fix));
        }
    }
    checks
}

/// Fails for each local conversation that cannot be acted on because its pane may be showing another one.
fn doubts(listing: &Listing, info: &EnvironmentInfo) -> Vec<Check> {
    let mut checks = Vec::new();
    for row in listing.conversations.iter().filter(|row| row.environment_id == info.environment.id && !row.is_ended()) {
        if let Some(note) = row.note(Note::ON_SCREEN_UNKNOWN) {
            let (problem, fix) = note.message.split_once("; ").unwrap_or((&note.message, "give it a name of its own"));
            checks.push(gap("identity", format!("{}: {problem}", row.path), fix));
        }
    }
    checks
}

/// Fails for each local agent that may run a repository's extensions without the user's agreement.
fn repository_extensions(listing: &Listing, info: &EnvironmentInfo) -> Vec<Check> {
    let mut checks = Vec::new();
    for row in listing.conversations.iter().filter(|row| row.environment_id == info.environment.id && !row.is_ended()) {
        if let Some(note) = row.note(Note::REPOSITORY_EXTENSIONS) {
            let disable = format!("herdr-spyglass control disable {}", row.provider);
            let fix = &format!("disable or agree to each, or run `{disable}`; then restart the agent");
            checks.push(gap("extensions", format!("{}: {}", row.path, note.message), fix));
        }
    }
    checks
}

fn herdr_version(versions: &[String]) -> Check {
    match (versions.iter().find(|version| is_newer(OLDEST_HERDR, version)), versions.first()) {
        (Some(old), _) => gap("herdr", format!("version {old} is older than {OLDEST_HERDR}"), "herdr update"),
        (None, Some(version)) => fine("herdr", format!("version {version}")),
        (None, None) => gap("herdr", "not found", "install herdr and put it on PATH, or set HERDR_BIN_PATH"),
    }
}

fn hook(launcher: &Launcher, report: Option<&Report>) -> Check {
    let hook_count = report.map_or(0, |report| report.hooks_heard);
    let setup = "herdr-spyglass setup";
    match plugin::registration(&launcher.vars) {
        Ok(Some(found)) if !found.enabled => gap("hook", "the plugin is disabled", "herdr plugin enable spyglass"),
        Ok(Some(found)) if !found.warnings.is_empty() => gap("hook", found.warnings.join("; "), setup),
        Ok(Some(_)) => fine("hook", format!("the plugin is enabled; status changes heard through it: {hook_count}")),
        Ok(None) => gap("hook", "the plugin is not registered, so status changes are found later, by polling", setup),
        Err(error) => gap("hook", error.message, "make `herdr` runnable, then run herdr-spyglass setup"),
    }
}

fn sidebar(launcher: &Launcher, resolved: &Resolved) -> Check {
    match Sidebar::open(launcher) {
        _ if resolved.config.herdr.tags == Some(false) => fine("sidebar", "tags are turned off"),
        Ok(sidebar) if sidebar.has_tag() => fine("sidebar", "herdr's config has a row for the tags"),
        Ok(sidebar) => {
            let mut detail = "herdr's config has no row for the tags".to_owned();
            let agents = sidebar.agents_without_tag();
            if !agents.is_empty() {
                detail += &format!(" in `rows_by_agent` for {}", agents.join(", "));
            }
            gap("sidebar", detail, "herdr-spyglass setup --yes")
        }
        Err(error) => gap("sidebar", error.message, "mend herdr's config"),
    }
}

fn provider(integration: &Integration) -> Check {
    let name = &integration.provider;
    let home = integration.home.as_deref().unwrap_or_default();
    match (integration.reader, integration.home_exists, integration.herdr_integration) {
        (false, ..) => gap(
            name,
            "there is no reader, so only its terminal view is shown",
            "set `providers = \"supported\"` under [herdr] to leave it out",
        ),
        (true, false, _) => {
            fine(name, format!("no files in {home}; if they are elsewhere, set `home` under [providers.{name}]"))
        }
        (true, true, Some(true)) if integration.hook_trusted == Some(false) => gap(
            name,
            "herdr's integration is installed, but its hook is not trusted, so herdr cannot restore these panes",
            format!("start `{name}`, and trust the hook where it says \"Hooks need review\", or in /hooks"),
        ),
        (true, true, Some(true)) if integration.shared_daemon => fine(
            name,
            format!(
                "the reader looks in {home}. Its shared daemon gives herdr ids for the wrong panes, so we bind each pane \
                 ourselves; for herdr to restore the right ones after a restart, start it with --no-daemon"
            ),
        ),
        (true, true, Some(true)) => {
            fine(name, format!("herdr's integration is installed, and the reader looks in {home}"))
        }
        (true, true, _) => gap(
            name,
            format!("the reader looks in {home}, but herdr's integration is not installed"),
            format!("herdr integration install {name}"),
        ),
    }
}

fn port(resolved: &Resolved, report: Option<&Report>) -> Check {
    let wanted = resolved.listen();
    match report {
        Some(report) if wanted.ip().is_loopback() => fine("port", format!("listening at {}", report.http)),
        Some(_) => gap(
            "port",
            format!("listening on {wanted}, beyond loopback and without TLS"),
            "listen on 127.0.0.1 and use a tunnel; see docs/page.md",
        ),
        None if std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, wanted.port())).is_ok() => {
            fine("port", format!("{wanted} is free"))
        }
        None if wanted == DEFAULT_LISTEN => {
            fine("port", format!("{wanted} is taken, so the sidecar will take another and keep it"))
        }
        None => gap("port", format!("{wanted} is taken"), "change `listen` under [http] in config.toml"),
    }
}

async fn t3code(resolved: &Resolved) -> Check {
    let mut check = t3code_link(resolved).await;
    if let Some(rights) = resolved.t3code_rights() {
        check.detail += &format!("; {rights}");
    }
    check
}

async fn t3code_link(resolved: &Resolved) -> Check {
    match (Installation::linked(resolved), Installation::found(resolved)) {
        (Some(linked), _) => match linked.server().await {
            Ok(_) => fine("t3code", format!("linked to {}, and running", linked.home.display())),
            Err(why) => {
                gap("t3code", format!("linked, but {why}"), "start t3code, or run `herdr-spyglass t3code link` again")
            }
        },
        (None, Some(found)) => {
            gap("t3code", format!("found in {}, and not linked", found.home.display()), "herdr-spyglass t3code link")
        }
        (None, None) => fine("t3code", format!("not in use: none in {}", resolved.t3code_home().display())),
    }
}
