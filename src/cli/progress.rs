//! A row's context, limits, step and tasks in words, for `ls`, `top` and `show`. All text is inert.

use clap::builder::styling::Style;
use jiff::{Timestamp, tz::TimeZone};

use super::output::{BAD, DIM, PLAIN, WARNING, format_age};
use crate::model::{ContextUsage, Conversation, RateLimit, Step, Task, TaskKind, Time, text::inert_line};

/// From this percentage on, a context or a limit is shown as a warning.
const NEARLY_FULL_PERCENT: f64 = 80.0;
const MAX_TEXT_CHARS: usize = 200;

pub fn context(row: &Conversation) -> Option<ContextUsage> {
    row.usage.as_ref()?.context
}

/// The one that binds comes first. A row that is no longer updated may still have one that has reset.
pub fn limits(row: &Conversation, now: Time) -> Vec<RateLimit> {
    row.usage.clone().and_then(|usage| usage.current(now)).unwrap_or_default().limits
}

/// `42%`, or `84k` tokens if the window is not known.
pub fn context_meter(context: ContextUsage) -> (Style, String) {
    match context.percent() {
        Some(percent) => (style_of_percent(percent), format_percent(percent)),
        None => (DIM, format_tokens(context.tokens)),
    }
}

/// `42% (84k of 200k tokens)`, or `84k tokens`.
pub fn describe_context(context: ContextUsage) -> String {
    let tokens = format_tokens(context.tokens);
    match context.percent().zip(context.window) {
        Some((percent, window)) => {
            format!("{} ({tokens} of {} tokens)", format_percent(percent), format_tokens(window))
        }
        None => format!("{tokens} tokens"),
    }
}

pub fn context_line(row: &Conversation) -> Option<(Style, String)> {
    context(row).map(|context| (context_meter(context).0, format!("context {}", describe_context(context))))
}

pub fn describe_limit(limit: &RateLimit, now: Time) -> String {
    describe_limit_in(limit, now, &TimeZone::system())
}

fn describe_limit_in(limit: &RateLimit, now: Time, zone: &TimeZone) -> String {
    let spent = if limit.is_spent() { "reached".to_owned() } else { format!("{} used", format_percent(limit.percent)) };
    let reset = limit.resets_at.and_then(|at| local_time(at, now, zone)).map(|at| format!(", resets {at}"));
    format!("{} limit {spent}{}", inert_line(&limit.name, 40), reset.unwrap_or_default())
}

pub fn binding_limit_line(row: &Conversation, now: Time) -> Option<(Style, String)> {
    let limit = limits(row, now).into_iter().next()?;
    Some((if limit.is_spent() { BAD } else { style_of_percent(limit.percent) }, describe_limit(&limit, now)))
}

/// `bash for 12s: cargo test`. The time comes before the text, which a narrow screen may cut.
pub fn describe_step(step: &Step, now: Time) -> String {
    describe_running(&inert_line(&step.tool, 60), step.started_at, &step.text, now)
}

pub fn describe_task(task: &Task, now: Time) -> String {
    let kind = match task.kind {
        TaskKind::Subagent => "subagent",
        TaskKind::Command => "background command",
    };
    describe_running(kind, task.started_at, &task.name, now)
}

/// The step, and then the tasks in at most `max_task_lines` lines.
pub fn work_lines(row: &Conversation, max_task_lines: usize, now: Time) -> Vec<(Style, String)> {
    let mut lines = Vec::from_iter(row.step.iter().map(|step| (PLAIN, describe_step(step, now))));
    let shown = if row.tasks.len() > max_task_lines { max_task_lines.saturating_sub(1) } else { row.tasks.len() };
    let (listed, rest) = row.tasks.split_at(shown);
    lines.extend(listed.iter().map(|task| (DIM, describe_task(task, now))));
    if !rest.is_empty() {
        let names: Vec<String> = rest.iter().map(|task| inert_line(&task.name, 40)).collect();
        lines.push((DIM, format!("{} more: {}", rest.len(), names.join(", "))));
    }
    lines
}

fn describe_running(what: &str, started_at: Option<Time>, text: &str, now: Time) -> String {
    let age = started_at.map(|at| format!(" for {}", format_age(now.since(at)))).unwrap_or_default();
    let separator = if text.is_empty() { "" } else { ": " };
    format!("{what}{age}{separator}{}", inert_line(text, MAX_TEXT_CHARS))
}

fn style_of_percent(percent: f64) -> Style {
    if percent >= NEARLY_FULL_PERCENT { WARNING } else { DIM }
}

/// It rounds down, as the page does, so that only what is really full is called 100%.
fn format_percent(percent: f64) -> String {
    format!("{}%", percent.floor().min(100.0))
}

fn format_tokens(tokens: u64) -> String {
    match tokens {
        ..1000 => tokens.to_string(),
        1000..9950 => format!("{:.1}k", tokens as f64 / 1e3),
        9950..999_500 => format!("{:.0}k", tokens as f64 / 1e3),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

/// `14:30` today, and `Mon 4 Jan 14:30` on another day.
fn local_time(at: Time, now: Time, zone: &TimeZone) -> Option<String> {
    let in_zone = |time: Time| Some(zone.to_datetime(Timestamp::from_millisecond(time.millis()).ok()?));
    let at = in_zone(at)?;
    Some(at.strftime(if at.date() == in_zone(now)?.date() { "%H:%M" } else { "%a %-d %b %H:%M" }).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Usage;

    fn time(text: &str) -> Time {
        Time::parse(&format!("2027-01-{text}:00Z")).unwrap()
    }

    #[test]
    fn a_context_is_a_percentage_only_of_its_own_window() {
        let describe = |tokens, window| describe_context(ContextUsage { tokens, window });
        assert_eq!(describe(150_000, Some(1_000_000)), "15% (150k of 1.0M tokens)");
        assert_eq!(describe(199_900, Some(200_000)), "99% (200k of 200k tokens)");
        assert_eq!(describe(1230, None), "1.2k tokens");
        assert_eq!(describe(1230, Some(0)), "1.2k tokens");
    }

    #[test]
    fn the_limit_that_binds_is_named_with_its_reset_in_local_time() {
        let limit = |name: &str, percent, at| RateLimit { name: name.into(), percent, resets_at: Some(time(at)) };
        let usage = Usage {
            context: None,
            limits: vec![limit("5-hour", 42.0, "02T12:30"), limit("weekly", 100.0, "04T23:00")],
        };
        let row = Conversation { usage: Some(usage), ..Conversation::default() };
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        let describe = |now| Vec::from_iter(limits(&row, now).iter().map(|limit| describe_limit_in(limit, now, &zone)));
        let weekly = "weekly limit reached, resets Tue 5 Jan 01:00";
        assert_eq!(describe(time("02T10:00")), [weekly, "5-hour limit 42% used, resets 14:30"]);
        assert_eq!(describe(time("02T12:30")), [weekly]);
        assert_eq!(binding_limit_line(&row, time("05T00:00")), None);
    }

    #[test]
    fn work_takes_few_lines_and_is_inert() {
        let started_at = Some(time("02T10:00"));
        let task = |name: &str| Task { kind: TaskKind::Subagent, name: name.into(), started_at };
        let row = Conversation {
            step: Some(Step { tool: "bash".into(), text: "make\n\x1b[2J".into(), started_at }),
            tasks: ["a", "b", "\x1b[c"].map(task).into(),
            ..Conversation::default()
        };
        let lines: Vec<String> = work_lines(&row, 2, time("02T10:03")).into_iter().map(|(_, text)| text).collect();
        assert_eq!(lines, ["bash for 3m: make ␛[2J", "subagent for 3m: a", "2 more: b, ␛[c"]);
    }
}
