use serde::Serialize;
use serde_json::json;

use super::{
    client::Client,
    context::Context,
    output::{DIM, GOOD, PLAIN, WARNING},
    plugin,
    sidebar::Sidebar,
};
use crate::{
    channel::admin::{self, Order, Report},
    config::DEFAULT_LISTEN,
    model::{EnvironmentInfo, EnvironmentState, Integration, ListParams, Listing, Method, NoParams, Result},
    sidecar::{Setting, binary::is_newer},
};

const OLDEST_HERDR: &str = "0.8.0";

#[derive(Serialize)]
struct Check {
    name: String,
    ok: bool,
    detail: String,
    fix: Option<String>,
}

fn fine(name: &str, detail: impl Into<String>) -> Check {
    Check { name: name.to_owned(), ok: true, detail: detail.into(), fix: None }
}

fn gap(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
    Check { ok: false, fix: Some(fix.into()), ..fine(name, detail) }
}

/// Changes nothing, and so does not start the sidecar.
pub async fn run(context: &Context) -> Result<()> {
    let setting = context.setting()?;
    setting.pin()?;
    let report = admin::ask(&context.dirs, &Order::Report).await;
    let (mut integrations, mut running) = (setting.providers().integrations(), Vec::new());
    let mut versions = Vec::from_iter(
        plugin::herdr(context, &["--version"]).ok().and_then(|said| Some(said.split_whitespace().last()?.to_owned())),
    );
    match &report {
        None => running.push(gap("sidecar", "not running", "herdr-spyglass start")),
        Some(report) => {
            let mut client = Client::connect(&context.dirs).await?;
            let info: EnvironmentInfo = client.call(Method::Environment, NoParams {}).await?;
            let listing: Listing = client.call(Method::List, ListParams::default()).await?;
            running.push(fine("sidecar", format!("running, pid {}, version {}", report.pid, report.version)));
            running.extend(
                info.problems.iter().map(|problem| {
                    gap("sidecar", &problem.message, format!("see {}", context.dirs.log_file().display()))
                }),
            );
            let fix = |state: &EnvironmentState| {
                if state.peer.is_some() { "run the peer's command by hand to see why" } else { "start herdr" }
            };
            running.extend(
                listing
                    .environments
                    .iter()
                    .flat_map(|state| state.gaps().into_iter().map(|unseen| gap("reach", unseen, fix(state)))),
            );
            versions.extend(info.herdr_sessions.into_iter().filter_map(|session| session.version));
            integrations = info.integrations;
        }
    }
    let mut checks = vec![herdr_version(&versions), hook(context, report.as_ref()), sidebar(context, &setting)];
    checks.extend(integrations.iter().map(provider).chain(running));
    checks.extend([port(&setting, report.as_ref()), t3code(&setting).await]);

    let output = context.output;
    let lines = checks.iter().map(|check| {
        let mark = if check.ok { output.paint(GOOD, "ok ") } else { output.paint(WARNING, "gap") };
        let fix = check
            .fix
            .as_ref()
            .map(|fix| format!("{:14}{} {}\n", "", output.paint(DIM, "fix:"), output.paint(PLAIN, fix)))
            .unwrap_or_default();
        format!("{mark}  {}\n{fix}", output.paint(PLAIN, &format!("{:<8} {}", check.name, check.detail)))
    });
    output.result(&json!({ "healthy": checks.iter().all(|check| check.ok), "checks": checks }), || lines.collect())
}

fn herdr_version(versions: &[String]) -> Check {
    match (versions.iter().find(|version| is_newer(OLDEST_HERDR, version)), versions.first()) {
        (Some(old), _) => gap("herdr", format!("version {old} is older than {OLDEST_HERDR}"), "herdr update"),
        (None, Some(version)) => fine("herdr", format!("version {version}")),
        (None, None) => gap("herdr", "not found", "install herdr and put it on PATH, or set HERDR_BIN_PATH"),
    }
}

fn hook(context: &Context, report: Option<&Report>) -> Check {
    let heard = report.map_or(0, |report| report.hooks_heard);
    match plugin::registration(context) {
        Ok(Some(found)) if !found.is_enabled => gap("hook", "the plugin is disabled", "herdr plugin enable spyglass"),
        Ok(Some(found)) if !found.warnings.is_empty() => gap("hook", found.warnings.join("; "), "herdr-spyglass setup"),
        Ok(Some(_)) => fine("hook", format!("the plugin is enabled; status changes heard through it: {heard}")),
        Ok(None) => gap(
            "hook",
            "the plugin is not registered, so status changes are found later, by polling",
            "herdr-spyglass setup",
        ),
        Err(error) => gap("hook", error.message, "make `herdr` runnable, then run herdr-spyglass setup"),
    }
}

fn sidebar(context: &Context, setting: &Setting) -> Check {
    match Sidebar::open(context) {
        _ if setting.config.herdr.tags == Some(false) => fine("sidebar", "tags are turned off"),
        Ok(sidebar) if sidebar.has_tag() => fine("sidebar", "herdr's config has a row for the tags"),
        Ok(_) => gap("sidebar", "herdr's config has no row for the tags", "herdr-spyglass setup --yes"),
        Err(error) => gap("sidebar", error.message, "mend herdr's config"),
    }
}

fn provider(integration: &Integration) -> Check {
    let (name, home) = (&integration.provider, integration.home.as_deref().unwrap_or_default());
    match (integration.reader, integration.home_exists, integration.herdr_integration) {
        (false, ..) => gap(
            name,
            "there is no reader, so only its terminal view is shown",
            "set `providers = \"supported\"` under [herdr] to leave it out",
        ),
        (true, false, _) => {
            fine(name, format!("no files in {home}; if they are elsewhere, set `home` under [providers.{name}]"))
        }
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

fn port(setting: &Setting, report: Option<&Report>) -> Check {
    let wanted = setting.listen();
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

async fn t3code(setting: &Setting) -> Check {
    match (setting.linked_t3code(), setting.t3code()) {
        (Some(linked), _) => match linked.server().await {
            Ok(_) => fine("t3code", format!("linked to {}, and running", linked.home.display())),
            Err(why) => {
                gap("t3code", format!("linked, but {why}"), "start t3code, or run `herdr-spyglass t3code link` again")
            }
        },
        (None, Some(found)) => {
            gap("t3code", format!("found in {}, and not linked", found.home.display()), "herdr-spyglass t3code link")
        }
        (None, None) => fine("t3code", format!("not in use: none in {}", setting.t3code_home().display())),
    }
}
