use serde::Serialize;
use serde_json::json;

use super::{
    context::Context,
    output::{DIM, GOOD, PLAIN, WARNING},
    plugin,
    sidebar::Sidebar,
};
use crate::{
    model::{Error, Result, word},
    platform,
    sidecar::binary,
};

/// Register the plugin, give the command a stable path, and offer the sidebar row
#[derive(clap::Args, Default)]
#[command(
    after_help = "It is safe to repeat.\n\nExamples:\n  herdr-spyglass setup --dry-run\n  herdr-spyglass setup --yes"
)]
pub struct Args {
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Add the sidebar row to herdr's config without asking
    #[arg(short, long)]
    yes: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Done,
    Unchanged,
    Planned,
    Skipped,
}

type Step = (Outcome, String);

pub async fn run(context: &Context, args: Args) -> Result<()> {
    context.setting()?.pin()?;
    let setup = Setup { context, args };
    let mut steps = vec![("binary", setup.binary()?)];
    steps.extend(setup.command()?.map(|step| ("command", step)));
    // Without herdr there is still a sidecar to be a peer, or to wait for it.
    let skipped = |error: Error| (Outcome::Skipped, error.message);
    steps.push(("plugin", setup.plugin().unwrap_or_else(skipped)));
    steps.push(("sidebar", setup.sidebar().unwrap_or_else(skipped)));
    if !setup.args.dry_run && context.may_start {
        let (report, has_started) = context.sidecar().await?;
        steps.push((
            "sidecar",
            (if has_started { Outcome::Done } else { Outcome::Unchanged }, format!("running at {}", report.http)),
        ));
    }
    let listed: Vec<_> = steps
        .iter()
        .map(|(name, (outcome, detail))| json!({ "name": name, "outcome": outcome, "detail": detail }))
        .collect();
    let output = context.output;
    let lines = steps.iter().map(|(name, (outcome, detail))| {
        let style = [(Outcome::Done, GOOD), (Outcome::Unchanged, DIM)]
            .into_iter()
            .find(|(known, _)| known == outcome)
            .map_or(WARNING, |(_, style)| style);
        format!(
            "{}  {name:<8} {}\n",
            output.paint(style, &format!("{:<9}", word(outcome))),
            output.paint(PLAIN, detail)
        )
    });
    output.result(&json!({ "dry_run": setup.args.dry_run, "steps": listed }), || {
        lines.chain(["\n`herdr-spyglass doctor` checks the rest.\n".to_owned()]).collect()
    })
}

struct Setup<'a> {
    context: &'a Context,
    args: Args,
}

impl Setup<'_> {
    fn step(&self, is_done: bool, what: String, act: impl FnOnce() -> Result<()>) -> Result<Step> {
        match (is_done, self.args.dry_run) {
            (true, _) => Ok((Outcome::Unchanged, what)),
            (false, true) => Ok((Outcome::Planned, what)),
            (false, false) => act().map(|()| (Outcome::Done, what)),
        }
    }

    fn binary(&self) -> Result<Step> {
        let dirs = &self.context.dirs;
        self.step(binary::is_installed(dirs), format!("a stable copy at {}", dirs.stable_binary().display()), || {
            binary::install(dirs).map(drop)
        })
    }

    fn command(&self) -> Result<Option<Step>> {
        let Some(link) = platform::command_link(&self.context.dirs.home) else { return Ok(None) };
        let stable = self.context.dirs.stable_binary();
        let is_ours = link.read_link().is_ok_and(|target| target == stable);
        if !is_ours && link.symlink_metadata().is_ok() {
            return Ok(Some((Outcome::Skipped, format!("{} exists already, and is left as it is", link.display()))));
        }
        let create =
            || link.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| platform::link(&stable, &link));
        self.step(is_ours, format!("a link to it at {}", link.display()), || {
            create().map_err(|error| Error::file("create", &link, error))
        })
        .map(Some)
    }

    fn plugin(&self) -> Result<Step> {
        let (registration, own_root) = (plugin::registration(self.context)?, plugin::own_root(&self.context.dirs));
        match registration {
            Some(found) if !found.is_enabled => {
                Ok((Outcome::Skipped, "registered but disabled; `herdr plugin enable spyglass` enables it".to_owned()))
            }
            Some(found)
                if found.root.join("herdr-plugin.toml").exists()
                    && found.root.canonicalize().ok() != own_root.canonicalize().ok() =>
            {
                Ok((Outcome::Unchanged, format!("registered with herdr from {}", found.root.display())))
            }
            found => {
                let is_done = found.is_some() && plugin::is_manifest_current(self.context);
                self.step(is_done, format!("registered with herdr from {}", own_root.display()), || {
                    plugin::register(self.context)
                })
            }
        }
    }

    fn sidebar(&self) -> Result<Step> {
        let sidebar = Sidebar::open(self.context)?;
        let (path, has_tag) = (sidebar.path.display().to_string(), sidebar.has_tag());
        let agrees = || {
            let answer = self.context.output.ask(&format!(
                "Show each agent's origin and id in herdr's sidebar? This edits {path} and keeps a backup. [y/N] "
            ));
            answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
        };
        if !(has_tag || self.args.dry_run || self.args.yes || agrees()) {
            return Ok((Outcome::Skipped, format!("`herdr-spyglass setup --yes` adds a row for the tags to {path}")));
        }
        let mut backup = None;
        let (outcome, what) = self
            .step(has_tag, format!("a row for the tags in {path}"), || sidebar.add_tag().map(|copy| backup = copy))?;
        if outcome == Outcome::Done {
            // It fails if herdr is not running, which reads its config when it starts.
            let _ = plugin::herdr(self.context, &["server", "reload-config"]);
        }
        Ok((outcome, backup.map_or(what.clone(), |backup| format!("{what}; the old file is {}", backup.display()))))
    }
}
