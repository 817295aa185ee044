//! Where each text of `top` goes. Statuses are words, so nothing depends on colour.

use ratatui::{
    layout::{Constraint, Layout, Rect},
    style::Stylize,
    text::{Line, Text},
    widgets::{Block, Borders, Paragraph},
};
use unicode_width::UnicodeWidthStr;

use super::{
    app::{Preview, ScrollExtent, TopApp, TreeItem},
    dialog::ActDialog,
    wrap::wrap,
};
use crate::{
    cli::{
        ansi, entries, lineage, location,
        output::{BAD, BOLD, DIM, Output, WARNING, format_age, status_style},
        progress, request, show,
        table::truncate_to_width,
    },
    model::{Availability, Conversation, Phase, Status, Time, text::inert_line},
};

/// `top` reuses the coloured text of the other commands. `draw` removes the colours if they are turned off.
pub const COLOUR_OUTPUT: Output = Output { json: false, colour: true };
/// From this width on, the preview is beside the tree instead of below it.
const SIDE_BY_SIDE_MIN_WIDTH: u16 = 110;

const HELP: &[(&str, &str)] = &[
    ("↑ ↓  k j", "select; scroll when zoomed"),
    ("Tab  t", "transcript or terminal"),
    ("Enter", "zoom the preview"),
    ("PgUp PgDn  u d", "scroll the preview"),
    ("Home End  g G", "oldest, newest"),
    ("← →  h l", "pan the terminal view"),
    ("/", "filter; Esc clears it"),
    ("r", "respond to its request"),
    ("p", "give it a prompt"),
    ("x", "interrupt its turn"),
    ("f", "show its pane in herdr"),
    ("a", "show ended too"),
    ("q", "quit"),
];

#[derive(Default)]
pub struct FrameLayout {
    pub texts: Vec<(Rect, Paragraph<'static>)>,
    pub tree: Vec<Text<'static>>,
    pub tree_area: Rect,
    pub selected: Option<usize>,
    pub extent: ScrollExtent,
    pub has_colour: bool,
}

pub fn lay_out(app: &TopApp, area: Rect, now: Time) -> FrameLayout {
    let [head, body, foot] =
        Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(area);
    let mut layout = FrameLayout { has_colour: app.has_colour, ..FrameLayout::default() };
    layout.texts.push((head, Paragraph::new(header(app)).bold().reversed()));
    layout.texts.push((foot, Paragraph::new(footer(app)).dim()));
    if app.shows_help {
        let lines: Text = HELP.iter().map(|(keys, what)| format!(" {keys:<16}{what}")).collect();
        layout.texts.push((body, Paragraph::new(lines)));
        return layout;
    }
    if let Some(dialog) = &app.dialog {
        layout.add_dialog(dialog, app.notice.as_deref(), body);
        return layout;
    }
    let mut preview_area = body;
    if !app.is_zoomed {
        let is_wide = body.width >= SIDE_BY_SIDE_MIN_WIDTH;
        let tree_width = if is_wide { body.width / 9 * 4 } else { body.width };
        layout.tree = app.tree.iter().map(|item| tree_item(item, tree_width.into(), now)).collect();
        let split = if is_wide {
            Layout::horizontal([Constraint::Length(tree_width), Constraint::Fill(1)]).spacing(1)
        } else {
            let wanted = u16::try_from(layout.tree.iter().map(Text::height).sum::<usize>()).unwrap_or(u16::MAX);
            Layout::vertical([Constraint::Length(wanted.max(2).min(body.height / 2)), Constraint::Fill(1)])
        };
        let areas = split.split(body);
        layout.tree_area = areas[0];
        preview_area = areas[1];
        let chosen = app.selection().map(|row| row.id);
        layout.selected =
            app.tree.iter().position(|item| matches!(item, TreeItem::Row(row, _) if Some(row.id) == chosen));
    }
    layout.add_preview(app, preview_area, now);
    layout
}

fn header(app: &TopApp) -> String {
    let summary = match app.blocked_count {
        _ if !app.is_connected => "NO SIDECAR: nothing is current".to_owned(),
        0 => "none is known to be blocked".to_owned(),
        count => format!("{count} blocked"),
    };
    format!(" spyglass · {summary}")
}

fn footer(app: &TopApp) -> String {
    if app.dialog.is_some() {
        String::new()
    } else if let Some(remark) = &app.notice {
        format!(" {}", inert_line(remark, 200))
    } else if app.is_editing_filter || !app.filter.is_empty() {
        format!(" /{}{}", inert_line(&app.filter, 100), if app.is_editing_filter { "_" } else { "   Esc clears" })
    } else {
        " ? keys  r respond  p prompt  Tab view  q quit".to_owned()
    }
}

fn tree_item(item: &TreeItem, width: usize, now: Time) -> Text<'static> {
    let text = match item {
        TreeItem::Environment(state) => {
            let mut name = format!("{} ({})", state.name(), state.environment.origin());
            if state.availability != Availability::Live {
                name += &format!(" · {}", state.availability).to_uppercase();
            }
            COLOUR_OUTPUT.paint(BOLD, &inert_line(&name, width))
        }
        TreeItem::Folder(path) => format!(" {}", COLOUR_OUTPUT.paint(DIM, &inert_line(path, width))),
        TreeItem::Row(row, depth) => tree_row(row, *depth, width, now),
    };
    ansi::to_lines(&text).into()
}

/// Its status and title, where it is, and why it needs the user if it does.
fn tree_row(row: &Conversation, depth: usize, width: usize, now: Time) -> String {
    let is_unseen = row.status == Status::Unknown && row.availability != Availability::Live;
    let status = match (row.status, row.phase) {
        _ if is_unseen => row.availability.to_string(),
        (Status::Unknown, Some(phase @ (Phase::Queued | Phase::Starting)))
        | (Status::Idle, Some(phase @ Phase::Parked)) => phase.to_string(),
        (status, _) => status.to_string(),
    };
    let status = format!("  {}{status:<7}", lineage::branch_prefix(depth));
    let age = format!(" {:>3} ", format_age(now.since(row.active_at())));
    let meter = progress::context(row).map(progress::context_meter).map(|(style, text)| (style, format!(" · {text}")));
    let room = width.saturating_sub(status.width() + age.width() + meter.as_ref().map_or(0, |(_, text)| text.width()));
    let title = truncate_to_width(&inert_line(row.display_title(), 200), room);
    let mut text = COLOUR_OUTPUT.paint(status_style(row), &status) + &COLOUR_OUTPUT.paint(DIM, &age) + &title;
    text.extend(meter.map(|(style, meter)| COLOUR_OUTPUT.paint(style, &meter)));
    let mut add_line = |style, line: &str| {
        text += &format!("\n    {}", COLOUR_OUTPUT.paint(style, &truncate_to_width(line, width.saturating_sub(4))));
    };
    let facts = [row.short_id(), location::name(row), inert_line(&row.provider, 20), location::directory(row)];
    add_line(DIM, facts.join(" · ").trim_end_matches(" · "));
    if let Some(summary) = request::summary(row) {
        add_line(WARNING, &summary);
    } else if let Some(failure) = row.failure_label() {
        add_line(BAD, &inert_line(&failure, 200));
    } else if let Some(activity) = row.activity_label() {
        add_line(status_style(row), activity);
    }
    let limit = progress::binding_limit_line(row, now).filter(|_| !row.is_ended());
    for (style, line) in progress::work_lines(row, 2, now).into_iter().chain(limit) {
        add_line(style, &line);
    }
    text
}

impl FrameLayout {
    fn add_dialog(&mut self, dialog: &ActDialog, remark: Option<&str>, area: Rect) {
        let width = usize::from(area.width);
        let remark = remark.map(|remark| COLOUR_OUTPUT.paint(BAD, &inert_line(remark, 400)) + "\n").unwrap_or_default();
        let mut foot = wrap(&(remark + &dialog.footer(COLOUR_OUTPUT)), width);
        // If the typed text is too long, keep its end, where the user is typing.
        foot.drain(..foot.len().saturating_sub(usize::from(area.height / 2)));
        let foot_height = u16::try_from(foot.len()).unwrap_or(u16::MAX).saturating_add(1);
        let [top, bottom] = Layout::vertical([Constraint::Fill(1), Constraint::Length(foot_height)]).areas(area);
        let lines = wrap(&dialog.body(COLOUR_OUTPUT), width);
        let page = usize::from(top.height);
        self.extent = ScrollExtent { page, hidden: lines.len().saturating_sub(page) };
        let above = dialog.scroll.min(self.extent.hidden);
        let below = self.extent.hidden - above;
        let title = if below > 0 { format!(" {below} more ↓ ") } else { String::new() };
        let visible: Text = lines.into_iter().skip(above).take(page).collect();
        self.texts.push((top, Paragraph::new(visible)));
        self.texts.push((bottom, Paragraph::new(foot).block(Block::new().borders(Borders::TOP).title(title))));
    }

    fn add_preview(&mut self, app: &TopApp, area: Rect, now: Time) {
        let width = usize::from(area.width);
        let facts = app.selection().map(|row| preview_header(app, row, width, now)).unwrap_or_default();
        let lines = match app.selection() {
            Some(row) => preview_body(app, row, width),
            None => wrap(&empty_message(app), width),
        };
        let facts_height = u16::try_from(facts.len()).unwrap_or(u16::MAX).saturating_add(1);
        let [head, rest] = Layout::vertical([Constraint::Length(facts_height), Constraint::Fill(1)]).areas(area);
        let page = usize::from(rest.height);
        self.extent = ScrollExtent { page, hidden: lines.len().saturating_sub(page) };
        let below = app.scroll.min(self.extent.hidden);
        let above = self.extent.hidden - below;
        let mut title =
            if app.shows_terminal { " transcript [TERMINAL] " } else { " [TRANSCRIPT] terminal " }.to_owned();
        for (arrow, count) in [('↑', above), ('↓', below)] {
            if count > 0 {
                title += &format!("· {count} more {arrow} ");
            }
        }
        self.texts.push((head, Paragraph::new(facts).block(Block::new().borders(Borders::TOP).title(title))));
        let visible: Text = lines.into_iter().skip(above).take(page).collect();
        self.texts.push((rest, Paragraph::new(visible).scroll((0, app.pan))));
    }
}

fn empty_message(app: &TopApp) -> String {
    let mut text = if app.filter.is_empty() {
        "No open conversation is known. `a` shows ended ones.".to_owned()
    } else {
        "Nothing matches the filter.".to_owned()
    };
    for item in &app.tree {
        if let TreeItem::Environment(state) = item {
            text.extend(state.gaps().iter().map(|gap| format!("\n{}", inert_line(gap, 400))));
        }
    }
    text
}

/// The status lines that stay above the scrolling part of the preview.
fn preview_header(app: &TopApp, row: &Conversation, width: usize, now: Time) -> Vec<Line<'static>> {
    let status = format!("{} · observed {} ago", show::status_with_source(row), format_age(now.since(row.observed_at)));
    let mut lines = vec![COLOUR_OUTPUT.paint(status_style(row), &status)];
    let requests = row.shown_requests().len();
    if requests > 0 {
        let place = if app.shows_terminal { "Tab shows them whole" } else { "whole at the end" };
        lines.push(COLOUR_OUTPUT.paint(WARNING, &format!("open requests: {requests}, {place}")));
    }
    if let Some(failure) = row.failure_label() {
        lines.push(COLOUR_OUTPUT.paint(BAD, &inert_line(&failure, 200)));
    }
    let usage = [progress::context_line(row), progress::binding_limit_line(row, now)].into_iter().flatten();
    for (style, line) in usage.chain(progress::work_lines(row, 3, now)) {
        lines.push(COLOUR_OUTPUT.paint(style, &truncate_to_width(&line, width)));
    }
    if let Some(Preview::Terminal(screen)) = app.current_preview() {
        lines.push(COLOUR_OUTPUT.paint(DIM, &truncate_to_width(screen.label(), width)));
    }
    wrap(&lines.join("\n"), width)
}

fn preview_body(app: &TopApp, row: &Conversation, width: usize) -> Vec<Line<'static>> {
    let text = match app.current_preview() {
        Some(Preview::Terminal(screen)) => return ansi::to_lines(&screen.text),
        None => COLOUR_OUTPUT.paint(DIM, "Reading…"),
        Some(Preview::Unavailable(why)) => COLOUR_OUTPUT.paint(WARNING, &inert_line(why, 600)),
        Some(Preview::Transcript(page)) => {
            let gaps =
                page.gaps.iter().map(|gap| COLOUR_OUTPUT.paint(WARNING, &format!("Gap: {}", gap.explanation())) + "\n");
            gaps.collect::<String>() + &entries::render(COLOUR_OUTPUT, page)
        }
    };
    let partial_answer = app.partial_answer.as_ref().map(|answer| format!("\n{answer}")).unwrap_or_default();
    wrap(&format!("{}\n{partial_answer}{}", text.trim_end(), request::render_all(COLOUR_OUTPUT, row)), width)
}
