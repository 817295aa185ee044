//! What a test can change about the scripted model while it runs.

use jiff::{SignedDuration, Timestamp};

use super::AgentFixture;

pub const DEFAULT_INPUT_TOKENS: u64 = 1200;

pub struct ModelSettings {
    /// A streamed answer stops after this many words.
    pub held_after: Option<usize>,
    pub holds_closing_events: bool,
    pub input_tokens: u64,
    limits: Option<[ReportedLimit; 2]>,
}

#[derive(Clone, Copy)]
struct ReportedLimit {
    percent: u8,
    minutes: i64,
    resets_at: Timestamp,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self { held_after: None, holds_closing_events: false, input_tokens: DEFAULT_INPUT_TOKENS, limits: None }
    }
}

impl ModelSettings {
    pub fn has_spent_limit(&self) -> bool {
        self.limits.iter().flatten().any(|limit| limit.percent >= 100)
    }

    /// The headers in which Anthropic's and OpenAI's servers report rate limits.
    pub fn limit_headers(&self) -> Vec<(String, String)> {
        let Some(limits) = self.limits else { return Vec::new() };
        let status = if self.has_spent_limit() { "rejected" } else { "allowed" };
        let mut headers = vec![("anthropic-ratelimit-unified-status".to_owned(), status.to_owned())];
        for (limit, (window, rank)) in limits.iter().zip([("5h", "primary"), ("7d", "secondary")]) {
            let reset = limit.resets_at.as_second().to_string();
            if limit.percent >= 100 {
                let claim = if rank == "primary" { "five_hour" } else { "seven_day" };
                headers.extend([
                    ("anthropic-ratelimit-unified-representative-claim".to_owned(), claim.to_owned()),
                    ("anthropic-ratelimit-unified-reset".to_owned(), reset.clone()),
                    (format!("anthropic-ratelimit-unified-{window}-status"), "rejected".to_owned()),
                ]);
            }
            let share = f64::from(limit.percent) / 100.0;
            headers.extend([
                (format!("anthropic-ratelimit-unified-{window}-utilization"), share.to_string()),
                (format!("anthropic-ratelimit-unified-{window}-reset"), reset.clone()),
                (format!("x-codex-{rank}-used-percent"), limit.percent.to_string()),
                (format!("x-codex-{rank}-window-minutes"), limit.minutes.to_string()),
                (format!("x-codex-{rank}-reset-at"), reset),
            ]);
        }
        headers
    }
}

impl AgentFixture {
    /// From now on, an answer to `stream:` stays open after this many words. A higher number lets it go on.
    pub fn hold_answers_after(&self, words: usize) {
        self.model.settings.send_modify(|settings| settings.held_after = Some(words));
    }

    pub fn release_answers(&self) {
        self.model.settings.send_modify(|settings| settings.held_after = None);
    }

    /// From now on, Claude Code gets the whole content of a reply, but not the events that close it.
    pub fn hold_closing_events(&self) {
        self.model.settings.send_modify(|settings| settings.holds_closing_events = true);
    }

    pub fn release_closing_events(&self) {
        self.model.settings.send_modify(|settings| settings.holds_closing_events = false);
    }

    /// Every later reply reports this many input tokens, and 30 output tokens.
    pub fn report_input_tokens(&self, tokens: u64) {
        self.model.settings.send_modify(|settings| settings.input_tokens = tokens);
    }

    /// Every later reply reports that so much of the two rate limits is spent. Returns when each resets.
    pub fn report_limits(&self, five_hour_percent: u8, weekly_percent: u8) -> [Timestamp; 2] {
        let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
        let limits = [(five_hour_percent, 5 * 60), (weekly_percent, 7 * 24 * 60)].map(|(percent, minutes)| {
            ReportedLimit { percent, minutes, resets_at: now + SignedDuration::from_mins(minutes) }
        });
        self.model.settings.send_modify(|settings| settings.limits = Some(limits));
        limits.map(|limit| limit.resets_at)
    }
}
