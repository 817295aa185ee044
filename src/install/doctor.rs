//! The checks of `doctor`, each with its fix and with what is lost until then. They change nothing, and so do not start the sidecar.

use std::sync::Arc;

use super::{
    SidebarConfig,
    bridges::{self, BridgeLedger},
    doctor_check::{Check, failed, passed},
    doctor_managed::{check_managed_agents, check_profiles},
    herdr_integration::Incompatibility,
    plugin, tunnel,
};
use crate::{
    access::T3codeInstallation,
    client::{SidecarClient, SidecarLauncher, admin, stable_binary::is_newer},
    config::ResolvedConfig,
    herdr::program,
    model::{
        AdminRequest, Conversation, EnvironmentInfo, EnvironmentParams, Error, Integration, ListParams, Listing, Note,
        Result, SidecarStatus, Via,
    },
    platform::restart_record::RestartRecord,
};

const MIN_HERDR_VERSION: &str = "0.8.0";
const NOTHING_WORKS: &str = "the page, the phone and notifications do not work";
const NO_ANSWERS: &str = "its approvals and questions can be answered only in its terminal";
const NO_RESTORE: &str = "these agents do not come back after a restart of herdr, and some show no transcript";

/// `resolved` holds the last valid settings if there is a `config_error`, and is `None` if there are none.
/// `integrations` is this process's own view, which is used only if no sidecar is running.
pub async fn run_checks(
    launcher: &SidecarLauncher,
    resolved: Option<&ResolvedConfig>,
    config_error: Option<Error>,
    mut integrations: Vec<Integration>,
) -> Result<Vec<Check>> {
    if let Some(resolved) = resolved {
        resolved.load_pin()?;
    }
    let report = admin::request(&launcher.dirs, &AdminRequest::SidecarStatus).await;
    let mut versions = Vec::from_iter(program::version(&launcher.vars));
    let absence = RestartRecord::describe_absence(&launcher.dirs);
    let mut running = vec![failed("sidecar", absence, "herdr-spyglass start").losing(NOTHING_WORKS)];
    if let Some(report) = &report {
        let mut client = SidecarClient::for_read_socket(&launcher.dirs);
        let mut info = client.call(EnvironmentParams {}).await?;
        // A wrong config has a check of its own.
        info.problems.retain(|problem| config_error.is_none() || problem.kind != "invalid_config");
        running = check_sidecar(launcher, report, &info);
        let listing = client.call(ListParams::default()).await?;
        running.extend(check_reachability(&listing));
        running.extend(check_control(&BridgeLedger::open(&launcher.dirs)?, &listing, &info.integrations));
        running.push(check_devices(launcher).await);
        running.extend(check_identities(&listing, &info));
        running.extend(check_repository_extensions(&listing, &info));
        running.extend(resolved.into_iter().flat_map(|resolved| check_managed_agents(resolved, &listing, &info)));
        versions.extend(info.herdr_sessions.into_iter().filter_map(|session| session.version));
        integrations = info.integrations;
    }
    let mut checks = Vec::from_iter(config_error.map(|error| check_config(&error, resolved.is_some())));
    checks.push(check_herdr_version(&versions).losing("agents in herdr may not be listed, and none can be started"));
    let no_hook = "the sidecar does not start with herdr, and changes of status show late";
    checks.push(check_hook(launcher, report.as_ref()).losing(no_hook));
    let no_tags = "herdr's sidebar does not show each agent's origin and id";
    checks.extend(resolved.map(|resolved| check_sidebar(launcher, resolved).losing(no_tags)));
    for integration in &integrations {
        checks.push(check_compatibility(launcher, integration).await.unwrap_or_else(|| check_provider(integration)));
    }
    checks.extend(running);
    let Some(resolved) = resolved else { return Ok(checks) };
    checks.extend(check_profiles(resolved, report.as_ref().map(|report| report.pid)).await);
    checks.push(check_port(resolved, report.as_ref()));
    checks.push(check_t3code(resolved).await.losing("t3code's clients cannot see these conversations"));
    Ok(checks)
}

fn check_config(error: &Error, has_last_valid: bool) -> Check {
    let loss = if has_last_valid {
        "your edits are not in effect, and `setup` refuses to run. The other checks use the last valid settings"
    } else {
        "the sidecar cannot start, and `setup` refuses to run. The checks that need the settings are left out"
    };
    failed("config", &error.message, "correct that in the config file").losing(loss)
}

fn check_sidecar(launcher: &SidecarLauncher, report: &SidecarStatus, info: &EnvironmentInfo) -> Vec<Check> {
    let mut checks = vec![passed("sidecar", format!("running, pid {}, version {}", report.pid, report.version))];
    for problem in &info.problems {
        let fix = match problem.kind.as_str() {
            "restart_needed" => "herdr-spyglass stop, then herdr-spyglass start".to_owned(),
            _ => format!("see {}", launcher.dirs.log_file().display()),
        };
        let check = failed("sidecar", &problem.message, fix);
        checks.push(check.losing("the part that this names may be missing or out of date"));
    }
    checks
}

fn check_reachability(listing: &Listing) -> Vec<Check> {
    let mut checks = Vec::new();
    for state in &listing.environments {
        let fix = if state.peer.is_some() { "run the peer's command by hand to see why" } else { "start herdr" };
        let loss = "the conversations there are missing or out of date";
        checks.extend(state.gaps().into_iter().map(|detail| failed("reach", detail, fix).losing(loss)));
    }
    checks
}

/// A missing bridge fails the check only if the user has enabled control of that agent.
fn check_control(ledger: &BridgeLedger, listing: &Listing, integrations: &[Integration]) -> Vec<Check> {
    let mut checks = Vec::new();
    for provider in bridges::providers() {
        let lacks_bridge = |row: &&Arc<Conversation>| {
            let has_gap = row.control.reason.is_some() && !row.control.has_bridge_that_cannot_answer();
            row.provider == provider && row.control.via != Via::None && has_gap
        };
        let unbridged: Vec<_> = listing.conversations.iter().filter(lacks_bridge).collect();
        if !ledger.has(provider) {
            let running: Vec<_> = unbridged.iter().map(|row| row.short_id()).collect();
            let which = if running.is_empty() { String::new() } else { format!(" (running: {})", running.join(", ")) };
            let detail = format!(
                "turned off for {provider}{which}, so only its terminal can answer; \
                 `herdr-spyglass control enable {provider}` turns it on"
            );
            let is_used = integrations.iter().any(|found| found.provider == provider && found.home_exists);
            if is_used || !running.is_empty() {
                checks.push(passed("control", detail));
            }
            continue;
        }
        let missing_steps = ledger.missing_steps(provider);
        if missing_steps.is_empty() {
            checks.push(passed("control", format!("enabled for {provider}")));
        }
        for step in &missing_steps {
            checks.push(
                failed("control", format!("{provider}'s settings do not load its bridge"), step).losing(NO_ANSWERS),
            );
        }
        for row in unbridged {
            let why = match (row.control.reason.as_deref(), &row.control.explanation) {
                (Some("no_bridge"), _) | (_, None) => "it has not loaded its bridge",
                (_, Some(explanation)) => explanation,
            };
            let fix = bridges::how_to_load(provider).unwrap_or_default();
            checks.push(failed("control", format!("{provider} {}: {why}", row.short_id()), fix).losing(NO_ANSWERS));
        }
    }
    checks
}

/// Having no phone is a choice and not a fault, so this passes and says what is lost.
async fn check_devices(launcher: &SidecarLauncher) -> Check {
    match tunnel::devices(launcher).await.map(|list| list.devices.len()) {
        Ok(0) => {
            passed("devices", "none is paired, so no phone is told or can answer; `herdr-spyglass setup` pairs one")
        }
        Ok(count) => passed("devices", format!("{count} paired")),
        Err(error) => failed("devices", error.message, "herdr-spyglass devices").losing("a phone may not connect"),
    }
}

/// Fails for each local conversation that cannot be acted on because its pane may be showing another one.
fn check_identities(listing: &Listing, info: &EnvironmentInfo) -> Vec<Check> {
    let mut checks = Vec::new();
    for row in listing.conversations.iter().filter(|row| row.environment_id == info.environment.id && !row.is_ended()) {
        if let Some(note) = row.note(Note::ON_SCREEN_UNKNOWN) {
            let (problem, fix) = note.message.split_once("; ").unwrap_or((&note.message, "give it a name of its own"));
            let check = failed("identity", format!("{}: {problem}", row.path), fix);
            checks.push(check.losing("it cannot be prompted, answered or stopped from elsewhere"));
        }
    }
    checks
}

/// Fails for each local agent that may run a repository's extensions without the user's agreement.
fn check_repository_extensions(listing: &Listing, info: &EnvironmentInfo) -> Vec<Check> {
    let mut checks = Vec::new();
    for row in listing.conversations.iter().filter(|row| row.environment_id == info.environment.id && !row.is_ended()) {
        if let Some(note) = row.note(Note::REPOSITORY_EXTENSIONS) {
            let disable = format!("herdr-spyglass control disable {}", row.provider);
            let fix = &format!(
                "disable each, agree to it as docs/bridges.md says, or run `{disable}`; then restart the agent"
            );
            let check = failed("extensions", format!("{}: {}", row.path, note.message), fix);
            checks.push(check.losing("that repository's code runs without your approval"));
        }
    }
    checks
}

fn check_herdr_version(versions: &[String]) -> Check {
    match (versions.iter().find(|version| is_newer(MIN_HERDR_VERSION, version)), versions.first()) {
        (Some(old), _) => failed("herdr", format!("version {old} is older than {MIN_HERDR_VERSION}"), "herdr update"),
        (None, Some(version)) => passed("herdr", format!("version {version}")),
        (None, None) => failed("herdr", "not found", "install herdr and put it on PATH, or set HERDR_BIN_PATH"),
    }
}

fn check_hook(launcher: &SidecarLauncher, report: Option<&SidecarStatus>) -> Check {
    let hook_count = report.map_or(0, |report| report.hooks_heard);
    let setup = "herdr-spyglass setup";
    match plugin::registration(&launcher.vars) {
        Ok(Some(found)) if !found.enabled => failed("hook", "the plugin is disabled", "herdr plugin enable spyglass"),
        Ok(Some(found)) if !found.warnings.is_empty() => failed("hook", found.warnings.join("; "), setup),
        Ok(Some(_)) => passed("hook", format!("the plugin is enabled; status changes heard through it: {hook_count}")),
        Ok(None) => {
            failed("hook", "the plugin is not registered, so status changes are found later, by polling", setup)
        }
        Err(error) => failed("hook", error.message, "make `herdr` runnable, then run herdr-spyglass setup"),
    }
}

fn check_sidebar(launcher: &SidecarLauncher, resolved: &ResolvedConfig) -> Check {
    match SidebarConfig::open(launcher) {
        _ if resolved.config.herdr.tags == Some(false) => passed("sidebar", "tags are turned off"),
        Ok(sidebar) if sidebar.has_tag() => passed("sidebar", "herdr's config has a row for the tags"),
        Ok(sidebar) => {
            let mut detail = "herdr's config has no row for the tags".to_owned();
            let agents = sidebar.agents_without_tag();
            if !agents.is_empty() {
                detail += &format!(" in `rows_by_agent` for {}", agents.join(", "));
            }
            failed("sidebar", detail, "herdr-spyglass setup --yes")
        }
        Err(error) => failed("sidebar", error.message, "fix herdr's config"),
    }
}

/// Gives a check only if herdr's integration does not suit an agent that is in use.
async fn check_compatibility(launcher: &SidecarLauncher, integration: &Integration) -> Option<Check> {
    if !integration.home_exists {
        return None;
    }
    let name = &integration.provider;
    let problem = Incompatibility::find(&launcher.vars, name, integration.herdr_integration == Some(true)).await?;
    Some(failed(name, problem.cause, problem.fix).losing(NO_RESTORE))
}

fn check_provider(integration: &Integration) -> Check {
    let name = &integration.provider;
    let home = integration.home.as_deref().unwrap_or_default();
    match (integration.reader, integration.home_exists, integration.herdr_integration) {
        (false, ..) => failed(
            name,
            "there is no reader, so only its terminal view is shown",
            "set `providers = \"supported\"` under [herdr] to leave it out",
        )
        .losing("it has no transcript, and search does not find it"),
        (true, false, _) => {
            passed(name, format!("no files in {home}; if they are elsewhere, set `home` under [providers.{name}]"))
        }
        (true, true, Some(true)) if integration.hook_trusted == Some(false) => failed(
            name,
            "herdr's integration is installed, but its hook is not trusted, so herdr cannot restore these panes",
            format!("start `{name}`, and trust the hook where it says \"Hooks need review\", or in /hooks"),
        )
        .losing(NO_RESTORE),
        (true, true, Some(true)) if integration.shared_daemon => passed(
            name,
            format!(
                "the reader looks in {home}. Its shared daemon gives herdr ids for the wrong panes, so we bind each pane \
                 ourselves; for herdr to restore the right ones after a restart, start it with --no-daemon"
            ),
        ),
        (true, true, Some(true)) => {
            passed(name, format!("herdr's integration is installed, and the reader looks in {home}"))
        }
        (true, true, _) => failed(
            name,
            format!("the reader looks in {home}, but herdr's integration is not installed"),
            format!("herdr integration install {name}"),
        )
        .losing(NO_RESTORE),
    }
}

fn check_port(resolved: &ResolvedConfig, report: Option<&SidecarStatus>) -> Check {
    let wanted = resolved.listen_address();
    match report {
        Some(report) if wanted.ip().is_loopback() => passed("port", format!("listening at {}", report.http)),
        Some(_) => failed(
            "port",
            format!("listening on {wanted}, beyond loopback and without TLS"),
            "listen on 127.0.0.1 and use a tunnel; see docs/page.md",
        )
        .losing("others on the network can read the token and the conversations as they pass"),
        None if std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, wanted.port())).is_ok() => {
            passed("port", format!("{wanted} is free"))
        }
        None if wanted == resolved.default_addresses.http => {
            passed("port", format!("{wanted} is taken, so the sidecar will take another and keep it"))
        }
        None => failed("port", format!("{wanted} is taken"), "change `listen` under [http] in config.toml")
            .losing(NOTHING_WORKS),
    }
}

async fn check_t3code(resolved: &ResolvedConfig) -> Check {
    let mut check = check_t3code_link(resolved).await;
    if let Some(rights) = resolved.describe_t3code_control() {
        check.detail += &format!("; {rights}");
    }
    check
}

async fn check_t3code_link(resolved: &ResolvedConfig) -> Check {
    match (T3codeInstallation::linked(resolved), T3codeInstallation::discover(resolved)) {
        (Some(linked), _) => match linked.verified_server().await {
            Ok(_) => passed("t3code", format!("linked to {}, and running", linked.home.display())),
            Err(why) => failed(
                "t3code",
                format!("linked, but {why}"),
                "start t3code, or run `herdr-spyglass t3code link` again",
            ),
        },
        (None, Some(found)) => {
            failed("t3code", format!("found in {}, and not linked", found.home.display()), "herdr-spyglass t3code link")
        }
        (None, None) => passed("t3code", format!("not in use: none in {}", resolved.t3code_home().display())),
    }
}
