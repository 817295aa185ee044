//! `conversation.search`, over this environment and its peers.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;

use super::Api;
use crate::{
    access::Caller,
    model::{Conversation, EnvironmentState, ListParams, Match, Matches, Problem, Reason, Result, SearchParams},
    peers::INCOMPLETE,
    platform::blocking,
    providers::{Providers, SearchQuery, StopReason},
};

const TIME_LIMIT: Duration = Duration::from_secs(2);
const DEFAULT_MATCHES: usize = 100;
/// One conversation with many matches must not hide the others, so it gets a quarter of the limit, or this many.
const MIN_MATCHES_PER_CONVERSATION: usize = 25;

impl Api {
    pub async fn search(&self, caller: Caller, params: SearchParams) -> Result<Matches> {
        let query = SearchQuery::new(&params.q)?;
        let limit = params.limit.map_or(DEFAULT_MATCHES, |limit| limit as usize);
        let wanted = ListParams {
            all: Some(true),
            environment: params.environment.clone(),
            provider: params.provider.clone(),
            status: params.status,
            ..ListParams::default()
        };
        let listing = self.list(caller, &wanted).await?;
        let permit = self.searches.acquire(caller)?;

        let is_own = |row: &&Arc<Conversation>| listing.environment_of(row).is_some_and(|state| state.peer.is_none());
        let rows: Vec<_> = listing.conversations.iter().filter(is_own).cloned().collect();
        let providers = self.providers.clone();
        let own = blocking(move || {
            let _permit = permit;
            search_rows(&providers, &rows, &query, limit)
        });
        let passed_on = SearchParams { environment: Some("local".to_owned()), ..params };
        let peer_states = listing.environments.iter().filter(|state| state.peer.is_some());
        let (own, peers) = tokio::join!(own, join_all(peer_states.map(|state| self.search_peer(state, &passed_on))));

        let mut all = own?;
        for found in peers {
            all.matches.extend(found.matches.into_iter().filter(|found| listing.get(found.conversation_id).is_some()));
            all.gaps.extend(found.gaps);
        }
        if all.matches.len() > limit {
            all.matches.truncate(limit);
            add_gap(&mut all, StopReason::MatchLimit);
        }
        all.complete = all.gaps.is_empty();
        Ok(all)
    }

    async fn search_peer(&self, state: &EnvironmentState, params: &SearchParams) -> Matches {
        let peer = state.name();
        let message = match &state.problem {
            // Matches in the rows that we lack would be dropped silently.
            Some(problem) if problem.kind == INCOMPLETE => format!("{peer} could not be searched: {}", problem.message),
            _ => match self.peers.call(peer, params).await {
                Some(Ok(matches)) => return matches,
                _ => format!("{peer} could not be searched"),
            },
        };
        Matches { gaps: vec![Problem::new("offline", message)], ..Matches::default() }
    }
}

fn add_gap(found: &mut Matches, stop: StopReason) {
    let gap = match stop {
        StopReason::TimeLimit => {
            Problem::new("time_limit", format!("older messages were not searched within {} s", TIME_LIMIT.as_secs()))
        }
        StopReason::MatchLimit => Problem::new("match_limit", "there are more matches than are shown"),
    };
    if !found.gaps.contains(&gap) {
        found.gaps.push(gap);
    }
}

/// What a list calls the row: its title or else its folder, and a managed agent's name.
fn names_of(row: &Conversation) -> impl Iterator<Item = String> {
    let title = row.title.clone().or_else(|| row.cwd.clone());
    title.into_iter().chain(row.managed.then(|| row.path.to_string()))
}

/// Titles and names are always searched; transcripts for as long as there is time.
fn search_rows(providers: &Providers, rows: &[Arc<Conversation>], query: &SearchQuery, limit: usize) -> Matches {
    let mut found = Matches::default();
    let deadline = Instant::now() + TIME_LIMIT;
    let matches_per_conversation = MIN_MATCHES_PER_CONVERSATION.max(limit / 4);
    let mut unreadable = 0;
    for (index, row) in rows.iter().enumerate() {
        if found.matches.len() > limit {
            break;
        }
        let now = Instant::now();
        let before = found.matches.len();
        let left = deadline.saturating_duration_since(now);
        // A huge transcript must leave some time for the transcripts after it.
        let share = if index + 1 == rows.len() { left } else { left * 3 / 4 };
        match row.key() {
            Some(_) if left.is_zero() => add_gap(&mut found, StopReason::TimeLimit),
            Some(key) => match providers.search(&key, query, matches_per_conversation, now + share) {
                Ok((hits, stop)) => {
                    found.matches.extend(hits.into_iter().map(|hit| Match {
                        conversation_id: row.id,
                        snippet: hit.snippet,
                        cursor: Some(hit.cursor),
                        kind: Some(hit.kind),
                        role: Some(hit.role),
                        at: hit.at,
                    }));
                    if let Some(stop) = stop {
                        add_gap(&mut found, stop);
                    }
                }
                Err(error) => unreadable += usize::from(error.view_reason() == Some(Reason::Unreadable)),
            },
            None => {}
        }
        if found.matches.len() == before {
            let in_title = names_of(row).find_map(|name| query.snippet(&name));
            found.matches.extend(in_title.map(|snippet| Match {
                conversation_id: row.id,
                snippet,
                ..Match::default()
            }));
        }
    }
    if unreadable > 0 {
        found.gaps.push(Problem::new("unreadable", format!("unreadable transcripts were not searched ({unreadable})")));
    }
    found
}
