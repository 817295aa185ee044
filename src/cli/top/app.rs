//! What `top` shows, as plain data.

use std::{collections::BTreeMap, sync::Arc};

use crossterm::event::KeyCode;
use uuid::Uuid;

use super::dialog::{ActDialog, DialogAct, DialogOutcome};
use crate::{
    cli::lineage,
    cli::location,
    model::{Conversation, DEFAULT_PAGE_ENTRIES, EnvironmentState, Listing, MAX_PAGE_ENTRIES, Screen, TranscriptPage},
};

/// The preview to fetch. It is fetched again whenever this changes.
#[derive(Clone, Debug, PartialEq)]
pub struct PreviewRequest {
    pub id: Uuid,
    pub is_terminal: bool,
    pub entry_limit: u32,
    revision: Option<String>,
}

#[derive(Clone)]
pub enum Preview {
    Transcript(TranscriptPage),
    Terminal(Screen),
    Unavailable(String),
}

pub enum TreeItem {
    Environment(Box<EnvironmentState>),
    /// A path without its last segment, such as `unmanaged/<session>`.
    Folder(String),
    /// A row, and how many listed ancestors it has.
    Row(Arc<Conversation>, usize),
}

#[derive(Debug)]
pub enum KeyOutcome {
    Continue,
    /// Show this conversation's pane in herdr.
    Focus(Uuid),
    Act(DialogAct),
    Quit,
}

/// How many of the preview's lines fit, and how many do not.
#[derive(Clone, Copy, Default)]
pub struct ScrollExtent {
    pub page: usize,
    pub hidden: usize,
}

#[derive(Default)]
pub struct TopApp {
    pub has_colour: bool,
    pub is_connected: bool,
    pub tree: Vec<TreeItem>,
    pub blocked_count: usize,
    selected: Option<Uuid>,
    /// How the last act went. The next key clears it.
    pub notice: Option<String>,
    /// While a dialog is open, it receives every key.
    pub dialog: Option<ActDialog>,
    pub filter: String,
    pub is_editing_filter: bool,
    pub shows_ended: bool,
    pub shows_help: bool,
    pub shows_terminal: bool,
    /// The preview fills the screen.
    pub is_zoomed: bool,
    pub preview: Option<(PreviewRequest, Preview)>,
    /// The answer that is being written, as text to follow the transcript.
    pub partial_answer: Option<String>,
    /// Lines up from the preview's end.
    pub scroll: usize,
    pub pan: u16,
    /// The extent from the last layout.
    extent: ScrollExtent,
    entry_limit: u32,
}

impl TopApp {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, entry_limit: DEFAULT_PAGE_ENTRIES, ..Self::default() }
    }

    pub fn update(&mut self, listing: &Listing, is_connected: bool) {
        self.is_connected = is_connected;
        if let Some(dialog) = &mut self.dialog
            && let Some(row) = listing.get(dialog.row.id)
        {
            dialog.row = row.clone();
        }
        self.blocked_count = listing.conversations.iter().filter(|row| row.needs_person()).count();
        let words: Vec<String> = self.filter.to_lowercase().split_whitespace().map(str::to_owned).collect();
        self.tree.clear();
        for state in &listing.environments {
            let matches = |row: &Conversation| {
                let text = || {
                    let names =
                        [location::name(row), location::directory(row), row.status_label(), row.short_id()].join(" ");
                    [row.display_title(), &row.path, &row.provider, &names, state.name()].join(" ").to_lowercase()
                };
                row.environment_id == state.environment.id
                    && (self.shows_ended || !row.is_ended())
                    && words.iter().all(|word| text().contains(word))
            };
            let mut rows: Vec<_> = listing.conversations.iter().filter(|row| matches(row)).collect();
            rows.sort_by_key(|row| (row.urgency_rank(), row.queue_position.unwrap_or(usize::MAX), &row.path));
            let mut folders: BTreeMap<&str, Vec<TreeItem>> = BTreeMap::new();
            let mut folder = "";
            for (depth, row) in lineage::tree_order(&rows) {
                // A child is listed under its parent, whatever its own path.
                if depth == 0 {
                    folder = row.path.rsplit_once('/').map_or("managed", |(folder, _)| folder);
                }
                folders.entry(folder).or_default().push(TreeItem::Row(row.clone(), depth));
            }
            self.tree.push(TreeItem::Environment(Box::new(state.clone())));
            for (folder, items) in folders {
                self.tree.push(TreeItem::Folder(folder.to_owned()));
                self.tree.extend(items);
            }
        }
        // A provisional row keeps the selection when its native id arrives.
        let previous = self.selected.and_then(|id| listing.get(id)).map(|row| row.id);
        let still_listed = self.rows().find(|row| Some(row.id) == previous);
        let selected = still_listed.or_else(|| self.rows().min_by_key(|row| row.urgency_rank()));
        self.select(selected.map(|row| row.id));
    }

    fn rows(&self) -> impl Iterator<Item = &Arc<Conversation>> {
        self.tree.iter().filter_map(|item| if let TreeItem::Row(row, _) = item { Some(row) } else { None })
    }

    pub fn selection(&self) -> Option<&Arc<Conversation>> {
        self.rows().find(|row| Some(row.id) == self.selected)
    }

    fn select(&mut self, id: Option<Uuid>) {
        if std::mem::replace(&mut self.selected, id) != id {
            self.scroll = 0;
            self.pan = 0;
            self.entry_limit = DEFAULT_PAGE_ENTRIES;
        }
    }

    pub fn preview_request(&self) -> Option<PreviewRequest> {
        let row = self.selection()?;
        Some(PreviewRequest {
            id: row.id,
            is_terminal: self.shows_terminal,
            entry_limit: self.entry_limit,
            revision: row.transcript_revision.clone(),
        })
    }

    /// The fetched preview, unless it belongs to an earlier selection.
    pub fn current_preview(&self) -> Option<&Preview> {
        let (fetched, preview) = self.preview.as_ref()?;
        (Some(fetched.id) == self.selected && fetched.is_terminal == self.shows_terminal).then_some(preview)
    }

    fn move_selection(&mut self, by: isize) {
        let ids: Vec<Uuid> = self.rows().map(|row| row.id).collect();
        let at = ids.iter().position(|id| Some(*id) == self.selected).unwrap_or(0);
        self.select(ids.get(at.saturating_add_signed(by)).or(ids.last()).copied());
    }

    fn scroll_by(&mut self, up: isize) {
        if up > 0 && self.scroll >= self.extent.hidden {
            self.entry_limit = MAX_PAGE_ENTRIES.min(self.entry_limit * 2);
        }
        self.scroll = self.scroll.saturating_add_signed(up);
    }

    pub fn set_extent(&mut self, extent: ScrollExtent) {
        self.extent = extent;
        let Some(dialog) = &mut self.dialog else {
            self.scroll = self.scroll.min(extent.hidden);
            return;
        };
        dialog.scroll = dialog.scroll.min(extent.hidden);
        dialog.has_shown_all |= extent.page > 0 && dialog.scroll == extent.hidden;
    }

    /// After a refusal the dialog stays, with what was typed in it.
    pub fn handle_act_result(&mut self, outcome: Result<String, String>) {
        match &mut self.dialog {
            Some(dialog) if dialog.is_waiting && outcome.is_ok() => self.dialog = None,
            Some(dialog) => dialog.is_waiting = false,
            None => {}
        }
        self.notice = Some(outcome.unwrap_or_else(|refusal| refusal));
    }

    fn open_dialog(&mut self, dialog: fn(&Arc<Conversation>) -> Result<ActDialog, String>) {
        match self.selection().map(dialog) {
            Some(Ok(dialog)) => self.dialog = Some(dialog),
            Some(Err(why_not)) => self.notice = Some(why_not),
            None => {}
        }
    }

    pub fn handle_key(&mut self, key: KeyCode) -> KeyOutcome {
        self.notice = None;
        let Some(dialog) = &mut self.dialog else { return self.handle_list_key(key) };
        match dialog.handle_key(key) {
            DialogOutcome::Stay => {}
            DialogOutcome::Close => self.dialog = None,
            DialogOutcome::Act(act) => {
                dialog.is_waiting = true;
                return KeyOutcome::Act(act);
            }
        }
        KeyOutcome::Continue
    }

    pub fn paste(&mut self, text: &str) {
        match &mut self.dialog {
            Some(dialog) => dialog.paste(text),
            None if self.is_editing_filter => self.filter += text,
            None => {}
        }
    }

    fn handle_list_key(&mut self, key: KeyCode) -> KeyOutcome {
        use KeyCode::{Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up};
        let page = self.extent.page.saturating_sub(1).max(1).cast_signed();
        match key {
            Char(c) if self.is_editing_filter => self.filter.push(c),
            Backspace if self.is_editing_filter => {
                self.filter.pop();
            }
            Enter if self.is_editing_filter => self.is_editing_filter = false,
            Char('q') => return KeyOutcome::Quit,
            _ if self.shows_help => self.shows_help = false,
            Esc if self.is_zoomed => self.is_zoomed = false,
            Esc => {
                self.is_editing_filter = false;
                self.filter.clear();
            }
            Char('?') => self.shows_help = true,
            Char('/') => {
                self.is_editing_filter = true;
                self.is_zoomed = false;
            }
            Char('f') => return self.selected.map_or(KeyOutcome::Continue, KeyOutcome::Focus),
            Char('r') => self.open_dialog(ActDialog::respond),
            Char('p') => self.open_dialog(|row| Ok(ActDialog::prompt(row))),
            Char('x') => self.open_dialog(ActDialog::interrupt),
            Char('a') => self.shows_ended ^= true,
            Enter => self.is_zoomed ^= true,
            Tab | Char('t') => {
                self.shows_terminal ^= true;
                self.scroll = 0;
                self.pan = 0;
            }
            Up | Char('k') if self.is_zoomed => self.scroll_by(1),
            Down | Char('j') if self.is_zoomed => self.scroll_by(-1),
            Up | Char('k') => self.move_selection(-1),
            Down | Char('j') => self.move_selection(1),
            PageUp | Char('u') => self.scroll_by(page),
            PageDown | Char('d' | ' ') => self.scroll_by(-page),
            Home | Char('g') => self.scroll_by(isize::MAX),
            End | Char('G') => self.scroll = 0,
            Left | Char('h') => self.pan = self.pan.saturating_sub(10),
            Right | Char('l') if self.shows_terminal => self.pan = self.pan.saturating_add(10).min(1000),
            _ => {}
        }
        KeyOutcome::Continue
    }
}
