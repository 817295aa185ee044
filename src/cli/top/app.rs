//! What `top` shows, as plain data.

use std::{collections::BTreeMap, sync::Arc};

use crossterm::event::KeyCode;
use uuid::Uuid;

use super::dialog::{Deed, Dialog, Step};
use crate::{
    cli::lineage,
    cli::place,
    model::{
        Conversation, DEFAULT_PAGE_ENTRIES, EnvironmentState, Listing, MAX_PAGE_ENTRIES, Screen, Status, TranscriptPage,
    },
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
    /// A path without its last segment, such as `unmanaged/<session>`.
    Folder(String),
    /// A row, and how many listed ancestors it has.
    Row(Arc<Conversation>, usize),
}

#[derive(Debug)]
pub enum Flow {
    Go,
    /// Show this conversation's pane in herdr.
    Focus(Uuid),
    Act(Deed),
    Quit,
}

/// How many of the preview's lines fit, and how many do not.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub page: usize,
    pub hidden: usize,
}

#[derive(Default)]
pub struct App {
    pub has_colour: bool,
    pub is_connected: bool,
    pub tree: Vec<Item>,
    pub blocked: usize,
    selected: Option<Uuid>,
    /// How the last act went. The next key clears it.
    pub remark: Option<String>,
    /// While a dialog is open, it receives every key.
    pub dialog: Option<Dialog>,
    pub filter: String,
    pub is_typing: bool,
    pub shows_ended: bool,
    pub shows_help: bool,
    pub shows_terminal: bool,
    /// The preview fills the screen.
    pub is_zoomed: bool,
    pub preview: Option<(Wanted, Preview)>,
    /// Lines up from the preview's end.
    pub scroll: usize,
    pub pan: u16,
    /// The extent from the last layout.
    extent: Extent,
    entries: u32,
}

impl App {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, entries: DEFAULT_PAGE_ENTRIES, ..Self::default() }
    }

    pub fn update(&mut self, listing: &Listing, is_connected: bool) {
        self.is_connected = is_connected;
        if let Some(dialog) = &mut self.dialog
            && let Some(row) = listing.get(dialog.row.id)
        {
            dialog.row = row.clone();
        }
        self.blocked = listing.conversations.iter().filter(|row| row.status == Status::Blocked).count();
        let words: Vec<String> = self.filter.to_lowercase().split_whitespace().map(str::to_owned).collect();
        self.tree.clear();
        for state in &listing.environments {
            let matches = |row: &Conversation| {
                let text = || {
                    let names = [place::name(row), place::directory(row), row.status_label(), row.short_id()].join(" ");
                    [row.display_title(), &row.path, &row.provider, &names, state.name()].join(" ").to_lowercase()
                };
                row.environment_id == state.environment.id
                    && (self.shows_ended || !row.is_ended())
                    && words.iter().all(|word| text().contains(word))
            };
            let mut rows: Vec<_> = listing.conversations.iter().filter(|row| matches(row)).collect();
            rows.sort_by_key(|row| (row.urgency(), row.queue_position.unwrap_or(usize::MAX), &row.path));
            let mut folders: BTreeMap<&str, Vec<Item>> = BTreeMap::new();
            let mut folder = "";
            for (depth, row) in lineage::arrange(&rows) {
                // A child is listed under its parent, whatever its own path.
                if depth == 0 {
                    folder = row.path.rsplit_once('/').map_or("managed", |(folder, _)| folder);
                }
                folders.entry(folder).or_default().push(Item::Row(row.clone(), depth));
            }
            self.tree.push(Item::Environment(Box::new(state.clone())));
            for (folder, items) in folders {
                self.tree.push(Item::Folder(folder.to_owned()));
                self.tree.extend(items);
            }
        }
        // A provisional row keeps the selection when its native id arrives.
        let previous = self.selected.and_then(|id| listing.get(id)).map(|row| row.id);
        let still_listed = self.rows().find(|row| Some(row.id) == previous);
        let selected = still_listed.or_else(|| self.rows().min_by_key(|row| row.urgency()));
        self.select(selected.map(|row| row.id));
    }

    fn rows(&self) -> impl Iterator<Item = &Arc<Conversation>> {
        self.tree.iter().filter_map(|item| if let Item::Row(row, _) = item { Some(row) } else { None })
    }

    pub fn selection(&self) -> Option<&Arc<Conversation>> {
        self.rows().find(|row| Some(row.id) == self.selected)
    }

    fn select(&mut self, id: Option<Uuid>) {
        if std::mem::replace(&mut self.selected, id) != id {
            self.scroll = 0;
            self.pan = 0;
            self.entries = DEFAULT_PAGE_ENTRIES;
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
        if up > 0 && self.scroll >= self.extent.hidden {
            self.entries = MAX_PAGE_ENTRIES.min(self.entries * 2);
        }
        self.scroll = self.scroll.saturating_add_signed(up);
    }

    pub fn fit_to(&mut self, extent: Extent) {
        self.extent = extent;
        let Some(dialog) = &mut self.dialog else {
            self.scroll = self.scroll.min(extent.hidden);
            return;
        };
        dialog.scroll = dialog.scroll.min(extent.hidden);
        dialog.has_shown_all |= extent.page > 0 && dialog.scroll == extent.hidden;
    }

    /// After a refusal the dialog stays, with what was typed in it.
    pub fn conclude(&mut self, outcome: Result<String, String>) {
        match &mut self.dialog {
            Some(dialog) if dialog.is_waiting && outcome.is_ok() => self.dialog = None,
            Some(dialog) => dialog.is_waiting = false,
            None => {}
        }
        self.remark = Some(outcome.unwrap_or_else(|refusal| refusal));
    }

    fn open(&mut self, dialog: fn(&Arc<Conversation>) -> Result<Dialog, String>) {
        match self.selection().map(dialog) {
            Some(Ok(dialog)) => self.dialog = Some(dialog),
            Some(Err(why_not)) => self.remark = Some(why_not),
            None => {}
        }
    }

    pub fn press(&mut self, key: KeyCode) -> Flow {
        self.remark = None;
        let Some(dialog) = &mut self.dialog else { return self.browse(key) };
        match dialog.press(key) {
            Step::Stay => {}
            Step::Close => self.dialog = None,
            Step::Act(act) => {
                dialog.is_waiting = true;
                return Flow::Act(act);
            }
        }
        Flow::Go
    }

    pub fn paste(&mut self, text: &str) {
        match &mut self.dialog {
            Some(dialog) => dialog.paste(text),
            None if self.is_typing => self.filter += text,
            None => {}
        }
    }

    fn browse(&mut self, key: KeyCode) -> Flow {
        use KeyCode::{Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up};
        let page = self.extent.page.saturating_sub(1).max(1).cast_signed();
        match key {
            Char(c) if self.is_typing => self.filter.push(c),
            Backspace if self.is_typing => {
                self.filter.pop();
            }
            Enter if self.is_typing => self.is_typing = false,
            Char('q') => return Flow::Quit,
            _ if self.shows_help => self.shows_help = false,
            Esc if self.is_zoomed => self.is_zoomed = false,
            Esc => {
                self.is_typing = false;
                self.filter.clear();
            }
            Char('?') => self.shows_help = true,
            Char('/') => {
                self.is_typing = true;
                self.is_zoomed = false;
            }
            Char('f') => return self.selected.map_or(Flow::Go, Flow::Focus),
            Char('r') => self.open(Dialog::respond),
            Char('p') => self.open(|row| Ok(Dialog::prompt(row))),
            Char('x') => self.open(Dialog::interrupt),
            Char('a') => self.shows_ended ^= true,
            Enter => self.is_zoomed ^= true,
            Tab | Char('t') => {
                self.shows_terminal ^= true;
                self.scroll = 0;
                self.pan = 0;
            }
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
