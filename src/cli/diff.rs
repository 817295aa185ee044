use clap::builder::styling::AnsiColor;
use serde::Serialize;

use super::{
    context::CommandContext,
    output::{BAD, BOLD, GOOD, Output, PLAIN},
};
use crate::model::{
    ChangeScope, Changes, ChangesParams, Code, FileDiff, FileDiffParams, Result, text::inert_line, visible_diff,
};

/// Print what has changed in a conversation's git working tree
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  herdr-spyglass diff 1a2b3c4d --stat\n  herdr-spyglass diff 1a2b3c4d --branch src")]
pub struct Args {
    /// An id, an id prefix, a path or a native session id
    target: String,
    /// Only these files or folders, named from the top of the repository
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Include the branch's commits, not only what is uncommitted
    #[arg(long)]
    branch: bool,
    /// List the files with their counts of lines, and print no diff
    #[arg(long)]
    stat: bool,
}

#[derive(Serialize)]
struct ChangesWithDiffs {
    #[serde(flatten)]
    changes: Changes,
    diffs: Vec<FileDiff>,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let output = context.output;
    let mut client = context.client().await?;
    // A pane's name could mean another conversation by the time of a later call.
    let target = client.conversation(&args.target).await?.id.to_string();
    let scope = Some(if args.branch { ChangeScope::Branch } else { ChangeScope::Uncommitted });
    let mut changes = client.call(ChangesParams { target: target.clone(), scope }).await?;
    keep_only(&mut changes, &args.paths)?;
    output.print_notice(&changes.heading());
    for note in changes.notes("see --branch") {
        output.print_notice(&note);
    }
    if args.stat {
        return output.result(&changes, || changes.file_lines());
    }
    let mut diffs = Vec::new();
    for file in &changes.files {
        let name = inert_line(&file.path, 400);
        let diff = match client.call(FileDiffParams { target: target.clone(), path: file.path.clone(), scope }).await {
            Err(error) if error.reason() == Some("not_listed") => {
                output.print_notice(&format!("{name}: it is no longer changed"));
                continue;
            }
            answer => answer?,
        };
        if output.json {
            diffs.push(diff);
            continue;
        }
        output.print(&render(output, &diff.diff))?;
        for gap in &diff.gaps {
            output.print_notice(&format!("{name}: {}", gap.message));
        }
    }
    output.result(&ChangesWithDiffs { changes, diffs }, String::new)
}

fn keep_only(changes: &mut Changes, paths: &[String]) -> Result<()> {
    if let Some(path) = paths.iter().find(|path| !changes.files.iter().any(|file| file.is_at_or_below(path))) {
        let message = format!("{} is not among the changed files", inert_line(path, 400));
        return Err(Code::NotFound.because("not_listed", message));
    }
    changes.files.retain(|file| paths.is_empty() || paths.iter().any(|path| file.is_at_or_below(path)));
    Ok(())
}

fn render(output: Output, diff: &str) -> String {
    let mut is_header = true;
    let mut text = String::new();
    for line in visible_diff(diff).split_terminator('\n') {
        is_header = line.starts_with("diff --git ") || (is_header && !line.starts_with("@@"));
        let style = match line.chars().next() {
            _ if is_header => BOLD,
            Some('@') => AnsiColor::Cyan.on_default(),
            Some('+') => GOOD,
            Some('-') => BAD,
            _ => PLAIN,
        };
        text += &output.paint(style, line);
        text.push('\n');
    }
    text
}
