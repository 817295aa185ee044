//! The two views of a conversation: its pane's screen, and its transcript.

use super::Api;
use crate::{
    access::Caller,
    agents::{key_rules, screen_digest},
    herdr::HerdrError,
    model::{
        ConversationKey, DEFAULT_PAGE_ENTRIES, Error, Reason, Result, Screen, ScreenFormat, TerminalParams,
        TranscriptPage, TranscriptParams, markdown_tree, text::clean_screen,
    },
    platform::blocking,
    providers::PageRequest,
};

impl Api {
    pub async fn terminal(&self, caller: Caller, params: TerminalParams) -> Result<Screen> {
        let (row, peer) = self.find(caller, &params.target).await?;
        let location = match row.views.terminal.reason {
            Some(reason) => return Err(Error::no_terminal(reason)),
            None => row.screen_location().ok_or_else(|| Error::no_terminal(Reason::NotOnScreen))?,
        };
        let _permit = self.reads.acquire(caller)?;
        let format = params.format.unwrap_or_default();
        let offline = || Error::no_terminal(Reason::Offline);
        let mut screen: Screen = match peer {
            Some(peer) => {
                let params = TerminalParams { target: row.id.to_string(), ..params };
                let screen: Screen = self.peers.call(&peer, &params).await.ok_or_else(offline)??;
                Screen { takes_keys: false, ..screen }
            }
            None => {
                let client = self.sessions.client(&location.herdr_session).ok_or_else(offline)?;
                let (text, captured_at) = self.screens.read(&client, &location.pane_id).await.map_err(|failure| {
                    let has_left = matches!(&failure, HerdrError::Refused(refusal) if refusal.code == "pane_not_found");
                    Error::no_terminal(if has_left { Reason::NotOnScreen } else { Reason::Offline })
                        .with("cause", failure.to_string())
                })?;
                Screen {
                    view: "terminal".to_owned(),
                    digest: screen_digest(&location.pane_id, &text),
                    takes_keys: row.sole_pane().is_ok() && key_rules::check_screen(&row, &text).is_ok(),
                    text: if format == ScreenFormat::Text { plain_text(&text) } else { text },
                    format,
                    captured_at,
                    complete: false,
                    pane_id: location.pane_id.clone(),
                    on_screen: location.on_screen,
                }
            }
        };
        screen.text = clean_screen(&screen.text, format == ScreenFormat::Ansi);
        Ok(screen)
    }

    pub async fn transcript(&self, caller: Caller, params: TranscriptParams) -> Result<TranscriptPage> {
        let (row, peer) = self.find(caller, &params.target).await?;
        let _permit = self.reads.acquire(caller)?;
        let wants_markdown = params.markdown == Some(true);
        let page: TranscriptPage = match (peer, &row.native_session_id) {
            (Some(peer), _) => {
                let params = TranscriptParams { target: row.id.to_string(), markdown: None, ..params };
                self.peers.call(&peer, &params).await.ok_or_else(|| Error::no_transcript(Reason::Offline))??
            }
            (None, None) => {
                let error = Error::no_transcript(row.views.transcript.reason.unwrap_or(Reason::NoNativeId));
                let notes: String = row.notes.iter().map(|note| format!(". {}", note.message)).collect();
                return Err(Error { message: error.message + &notes, ..error });
            }
            (None, Some(native_id)) => {
                let key = ConversationKey::new(&row.provider, native_id);
                let request = PageRequest {
                    limit: params.limit.unwrap_or(DEFAULT_PAGE_ENTRIES) as usize,
                    before: params.before,
                    after: params.after,
                };
                self.read_files(move |providers| providers.page(&key, &request))
                    .await
                    .map_err(|error| error.with("environment_id", &row.environment_id))?
            }
        };
        if !wants_markdown {
            return Ok(with_markdown(page, false));
        }
        // A page can hold a megabyte of Markdown, which is too much to parse on the runtime's thread.
        blocking(move || with_markdown(page, true)).await
    }
}

/// Gives the screen as herdr gives it without colours: with no spaces at the end of a line, and no empty lines below.
fn plain_text(ansi_screen: &str) -> String {
    let text = clean_screen(ansi_screen, false);
    let words = text.trim_end();
    let last_break = if text[words.len()..].contains('\n') { "\n" } else { "" };
    words.lines().map(str::trim_end).collect::<Vec<_>>().join("\n") + last_break
}

/// Replaces each entry's Markdown tree, so that a tree that a peer has sent is never passed on.
fn with_markdown(mut page: TranscriptPage, is_wanted: bool) -> TranscriptPage {
    for entry in &mut page.entries {
        entry.markdown = (is_wanted && entry.is_answer()).then(|| markdown_tree::parse(&entry.text));
    }
    page
}
