//! Drawing `top`. Statuses are words, so nothing depends on colour.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Color, Style, Stylize},
    text::{Line, Span},
    widgets::{Block, Borders, List, ListState, Paragraph},
};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::app::{App, Item, Preview};
use crate::{
    cli::{logs, output::age, show, styled, table::fit},
    model::{Availability, Conversation, EntryKind, Role, Status, Time, TranscriptPage, text::inert_line, word},
};

/// From this width on, the preview is beside the tree instead of below it.
const SIDE_BY_SIDE: u16 = 110;

const HELP: &[(&str, &str)] = &[
    ("↑ ↓  k j", "select; scroll when zoomed"),
    ("Tab  t", "transcript or terminal"),
    ("Enter", "zoom the preview"),
    ("PgUp PgDn  u d", "scroll the preview"),
    ("Home End  g G", "oldest, newest"),
    ("← →  h l", "pan the terminal view"),
    ("/", "filter; Esc clears it"),
    ("a", "show ended too"),
    ("q", "quit"),
    ("", ""),
    ("", "No key reaches an agent."),
];

pub fn draw(frame: &mut Frame, app: &mut App, now: Time) {
    let [header, body, footer] =
        Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    let summary = match (app.is_connected, app.blocked) {
        (false, _) => "NO SIDECAR: nothing is current".to_owned(),
        (true, 0) => "none is known to be blocked".to_owned(),
        (true, count) => format!("{count} blocked"),
    };
    frame.render_widget(Line::from(format!(" spyglass · {summary}")).bold().reversed(), header);
    let hint = match app.is_typing || !app.filter.is_empty() {
        true => format!(" /{}{}", inert_line(&app.filter, 100), if app.is_typing { "_" } else { "   Esc clears" }),
        false => " ? keys  Tab view  Enter zoom  / filter  q quit".to_owned(),
    };
    frame.render_widget(Line::from(hint).dim(), footer);
    if app.shows_help {
        frame.render_widget(
            Paragraph::new(
                HELP.iter().map(|(keys, what)| Line::from(format!(" {keys:<16}{what}"))).collect::<Vec<_>>(),
            ),
            body,
        );
    } else if app.is_zoomed {
        preview(frame, body, app, now);
    } else {
        let [tree_area, preview_area] = match body.width >= SIDE_BY_SIDE {
            true => Layout::horizontal([Constraint::Percentage(42), Constraint::Fill(1)]).spacing(1).areas(body),
            false => Layout::vertical([
                Constraint::Length((app.tree.len().max(2) as u16).min(body.height / 2)),
                Constraint::Fill(1),
            ])
            .areas(body),
        };
        tree(frame, tree_area, app, now);
        preview(frame, preview_area, app, now);
    }
    if !app.has_colour {
        frame.buffer_mut().content.iter_mut().for_each(|cell| _ = cell.set_fg(Color::Reset).set_bg(Color::Reset));
    }
}

fn status_style(row: &Conversation) -> Style {
    match row.status {
        Status::Blocked => Style::new().red().bold(),
        Status::Working => Style::new().cyan(),
        Status::Idle => Style::new().green(),
        Status::Unknown => Style::new().yellow(),
        Status::Ended => Style::new().dim(),
    }
}

fn tree(frame: &mut Frame, area: Rect, app: &App, now: Time) {
    let width = usize::from(area.width);
    let line = |item: &Item| match item {
        Item::Environment(state) => {
            let lost = match state.availability {
                Availability::Live => String::new(),
                lost => format!(" · {}", word(lost).to_uppercase()),
            };
            Line::from(inert_line(&format!("{} ({}){lost}", state.name(), state.environment.origin()), width)).bold()
        }
        Item::Folder(path) => Line::from(format!(" {}", inert_line(path, width))).dim(),
        Item::Row(row) => {
            let status = if row.status == Status::Unknown && row.availability != Availability::Live {
                word(row.availability)
            } else {
                word(row.status)
            };
            let details =
                format!(" {:>3} {:<8} ", age(now.since(row.status_changed_at)), fit(&inert_line(&row.provider, 20), 8));
            let title = fit(&inert_line(row.display_title(), 200), width.saturating_sub(9 + details.width()));
            Line::from(vec![Span::styled(format!("  {status:<7}"), status_style(row)), details.dim(), title.into()])
        }
    };
    let selected = app
        .selection()
        .and_then(|chosen| app.tree.iter().position(|item| matches!(item, Item::Row(row) if row.id == chosen.id)));
    let list = List::new(app.tree.iter().map(line)).highlight_style(Style::new().reversed());
    frame.render_stateful_widget(list, area, &mut ListState::default().with_selected(selected));
}

fn preview(frame: &mut Frame, area: Rect, app: &mut App, now: Time) {
    let title = if app.shows_terminal { " transcript [TERMINAL] " } else { " [TRANSCRIPT] terminal " };
    let block = Block::new().borders(Borders::TOP).title(title);
    let (inner, width) = (block.inner(area), usize::from(area.width));
    frame.render_widget(block, area);
    let Some(row) = app.selection() else {
        let gaps = app
            .tree
            .iter()
            .flat_map(|item| if let Item::Environment(state) = item { state.gaps() } else { Vec::new() });
        let why = if app.filter.is_empty() {
            "No open conversation is known. `a` shows ended ones."
        } else {
            "Nothing matches the filter."
        };
        let lines: Vec<_> = std::iter::once(why.to_owned())
            .chain(gaps)
            .flat_map(|text| wrap(&inert_line(&text, 400), width, "", Style::new()))
            .collect();
        return frame.render_widget(Paragraph::new(lines), inner);
    };
    let mut facts = wrap(
        &format!("{} · observed {} ago", show::status_with_source(row), age(now.since(row.observed_at))),
        width,
        "",
        status_style(row),
    );
    facts.extend(
        show::waiting_for(row)
            .map(|waiting| Line::from(fit(&inert_line(&format!("waits for {waiting}"), 300), width)).bold()),
    );
    let lines = match app.current_preview() {
        None => vec![Line::from("Reading…").dim()],
        Some(Preview::Unavailable(why)) => wrap(&inert_line(why, 600), width, "", Style::new().yellow()),
        Some(Preview::Transcript(page)) => transcript(page, width),
        Some(Preview::Terminal(screen)) => {
            facts.push(Line::from(fit(screen.label(), width)).dim());
            styled::lines(&screen.text)
        }
    };
    let [head, content] = Layout::vertical([Constraint::Length(facts.len() as u16), Constraint::Fill(1)]).areas(inner);
    frame.render_widget(Paragraph::new(facts), head);
    app.page_lines = content.height.into();
    let hidden = lines.len().saturating_sub(app.page_lines);
    (app.scroll, app.is_at_top) = (app.scroll.min(hidden), app.scroll >= hidden);
    let visible: Vec<_> = lines.into_iter().skip(hidden - app.scroll).take(app.page_lines).collect();
    frame.render_widget(Paragraph::new(visible).scroll((0, app.pan)), content);
}

fn transcript(page: &TranscriptPage, width: usize) -> Vec<Line<'static>> {
    let mut lines: Vec<_> = page
        .gaps
        .iter()
        .flat_map(|gap| wrap(&format!("Gap: {}", gap.explanation()), width, "", Style::new().yellow()))
        .collect();
    for entry in &page.entries {
        let (head, text) = match (entry.kind, entry.role) {
            (EntryKind::Message, Role::User) => (Style::new().green().bold(), Style::new()),
            (EntryKind::Message, _) => (Style::new().bold(), Style::new()),
            (EntryKind::Approval, _) => (Style::new().yellow(), Style::new()),
            _ => (Style::new().dim(), Style::new().dim()),
        };
        lines.push(Line::styled(inert_line(&logs::heading(entry), width), head));
        lines.extend(logs::body(entry).iter().flat_map(|line| wrap(&line.replace('\t', "    "), width, "  ", text)));
    }
    lines
}

/// Wrapped here, not by the widget, because scrolling from the end needs the number of lines.
fn wrap(text: &str, width: usize, indent: &str, style: Style) -> Vec<Line<'static>> {
    let room = width.saturating_sub(indent.len()).max(2);
    let pieces = text
        .split_inclusive(' ')
        .flat_map(|word| if word.width() > room { word.graphemes(true).collect() } else { vec![word] });
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for piece in pieces {
        if used > 0 && used + piece.trim_end().width() > room {
            lines.push(std::mem::take(&mut line));
            used = 0;
        }
        line.push_str(piece);
        used += piece.width();
    }
    lines.into_iter().chain([line]).map(|line| Line::styled(format!("{indent}{line}"), style)).collect()
}
