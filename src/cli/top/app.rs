//! What `top` shows, as plain data.

use std::{collections::BTreeMap, sync::Arc};

use ratatui::crossterm::event::KeyCode;
use uuid::Uuid;

use crate::model::{
    Conversation, DEFAULT_PAGE_ENTRIES, EnvironmentState, Listing, MAX_PAGE_ENTRIES, Screen, Status, TranscriptPage,
};

/// The preview to fetch. It is fetched again whenever this changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub id: Uuid,
    pub is_terminal: bool,
    pub entries: u32,
    revision: Option<String>,
}

#[derive(Clone)]
pub enum Preview {
    Transcript(TranscriptPage),
    Terminal(Screen),
    Unavailable(String),
}

pub enum Item {
    Environment(Box<EnvironmentState>),
    /// `unmanaged/<session>`
    Folder(String),
    Row(Arc<Conversation>),
}

#[derive(Debug, PartialEq)]
pub enum Flow {
    Go,
    Quit,
}

#[derive(Default)]
pub struct App {
    pub has_colour: bool,
    pub is_connected: bool,
    pub tree: Vec<Item>,
    pub blocked: usize,
    selected: Option<Uuid>,
    pub filter: String,
    pub is_typing: bool,
    pub shows_ended: bool,
    pub shows_help: bool,
    pub shows_terminal: bool,
    /// The preview fills the screen.
    pub is_zoomed: bool,
    pub preview: Option<(Wanted, Preview)>,
    /// Lines up from the preview's end. Drawing clamps it.
    pub scroll: usize,
    pub pan: u16,
    /// Set by drawing.
    pub page_lines: usize,
    pub is_at_top: bool,
    entries: u32,
}

impl App {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, entries: DEFAULT_PAGE_ENTRIES, ..Self::default() }
    }

    pub fn update(&mut self, listing: &Listing, is_connected: bool) {
        self.is_connected = is_connected;
        self.blocked = listing.conversations.iter().filter(|row| row.status == Status::Blocked).count();
        let words: Vec<String> = self.filter.to_lowercase().split_whitespace().map(str::to_owned).collect();
        self.tree.clear();
        for state in &listing.environments {
            let matches = |row: &Conversation| {
                let text = || {
                    [row.display_title(), &row.path, &row.provider, &row.status_label(), &row.short_id(), state.name()]
                        .join(" ")
                        .to_lowercase()
                };
                row.environment_id == state.environment.id
                    && (self.shows_ended || !row.is_ended())
                    && words.iter().all(|word| text().contains(word))
            };
            let mut folders: BTreeMap<&str, Vec<&Arc<Conversation>>> = BTreeMap::new();
            for row in listing.conversations.iter().filter(|row| matches(row)) {
                folders.entry(row.path.rsplit_once('/').map_or("", |(folder, _)| folder)).or_default().push(row);
            }
            self.tree.push(Item::Environment(Box::new(state.clone())));
            for (folder, mut rows) in folders {
                rows.sort_by_key(|row| (row.urgency(), &row.path));
                self.tree.push(Item::Folder(folder.to_owned()));
                self.tree.extend(rows.into_iter().cloned().map(Item::Row));
            }
        }
        // A provisional row keeps the selection when its native id arrives.
        let same = self
            .selected
            .and_then(|id| listing.get(id))
            .map(|row| row.id)
            .filter(|id| self.rows().any(|row| row.id == *id));
        self.select(same.or_else(|| self.rows().min_by_key(|row| row.urgency()).map(|row| row.id)));
    }

    fn rows(&self) -> impl Iterator<Item = &Arc<Conversation>> {
        self.tree.iter().filter_map(|item| if let Item::Row(row) = item { Some(row) } else { None })
    }

    pub fn selection(&self) -> Option<&Arc<Conversation>> {
        self.rows().find(|row| Some(row.id) == self.selected)
    }

    fn select(&mut self, id: Option<Uuid>) {
        if std::mem::replace(&mut self.selected, id) != id {
            (self.scroll, self.pan, self.entries) = (0, 0, DEFAULT_PAGE_ENTRIES);
        }
    }

    pub fn wanted(&self) -> Option<Wanted> {
        let row = self.selection()?;
        Some(Wanted {
            id: row.id,
            is_terminal: self.shows_terminal,
            entries: self.entries,
            revision: row.transcript_revision.clone(),
        })
    }

    /// The fetched preview, unless it belongs to an earlier selection.
    pub fn current_preview(&self) -> Option<&Preview> {
        let (fetched, preview) = self.preview.as_ref()?;
        (Some(fetched.id) == self.selected && fetched.is_terminal == self.shows_terminal).then_some(preview)
    }

    fn step(&mut self, by: isize) {
        let ids: Vec<Uuid> = self.rows().map(|row| row.id).collect();
        let at = ids.iter().position(|id| Some(*id) == self.selected).unwrap_or(0);
        self.select(ids.get(at.saturating_add_signed(by)).or(ids.last()).copied());
    }

    fn scroll_by(&mut self, up: isize) {
        self.scroll = self.scroll.saturating_add_signed(up);
        if up > 0 && self.is_at_top {
            self.entries = MAX_PAGE_ENTRIES.min(self.entries * 2);
        }
    }

    pub fn press(&mut self, key: KeyCode) -> Flow {
        use KeyCode::{Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up};
        let page = self.page_lines.saturating_sub(1).max(1).cast_signed();
        match key {
            Char(c) if self.is_typing => self.filter.push(c),
            Backspace if self.is_typing => _ = self.filter.pop(),
            Enter if self.is_typing => self.is_typing = false,
            Char('q') => return Flow::Quit,
            _ if self.shows_help => self.shows_help = false,
            Esc if self.is_zoomed => self.is_zoomed = false,
            Esc => (self.is_typing, self.filter) = (false, String::new()),
            Char('?') => self.shows_help = true,
            Char('/') => (self.is_typing, self.is_zoomed) = (true, false),
            Char('a') => self.shows_ended ^= true,
            Enter => self.is_zoomed ^= true,
            Tab | Char('t') => (self.shows_terminal, self.scroll, self.pan) = (!self.shows_terminal, 0, 0),
            Up | Char('k') if self.is_zoomed => self.scroll_by(1),
            Down | Char('j') if self.is_zoomed => self.scroll_by(-1),
            Up | Char('k') => self.step(-1),
            Down | Char('j') => self.step(1),
            PageUp | Char('u') => self.scroll_by(page),
            PageDown | Char('d' | ' ') => self.scroll_by(-page),
            Home | Char('g') => self.scroll_by(isize::MAX),
            End | Char('G') => self.scroll = 0,
            Left | Char('h') => self.pan = self.pan.saturating_sub(10),
            Right | Char('l') if self.shows_terminal => self.pan = self.pan.saturating_add(10).min(1000),
            _ => {}
        }
        Flow::Go
    }
}
