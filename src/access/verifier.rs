//! Asks t3code whether a credential is valid.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use hyper::header;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::Instant};

use super::t3code::{Installation, Unasked};
use crate::{
    model::{Cause, Code, Error, Result},
    platform::locked,
};

const SESSION: &str = "/api/auth/session";
const READ_SCOPE: &str = "orchestration:read";
/// The scope that t3code requires for reading the published folder, from 0.1 on.
const FILE_SCOPE: &str = "filesystem:read";
const REMEMBER_FOR: Duration = Duration::from_secs(2);
/// For this long after a credential was confirmed, its checks count against `known_checks`.
const FAMILIAR_FOR: Duration = Duration::from_secs(600);
/// This limit applies to known and to unknown credentials separately.
const LANE_WIDTH: usize = 8;
const LONGEST_QUEUEING: Duration = Duration::from_secs(5);

/// Not `Debug`, so that it cannot be logged by accident.
#[derive(Clone)]
pub enum Credential {
    Bearer(String),
    /// A browser sends every cookie of the host name; only t3code's own is passed on.
    Cookies(Vec<(String, String)>),
}

impl Credential {
    fn hash(&self) -> [u8; 32] {
        let text = match self {
            Self::Bearer(token) => format!("bearer {token}"),
            Self::Cookies(pairs) => format!("cookies {pairs:?}"),
        };
        Sha256::digest(text).into()
    }
}

pub struct Verifier {
    installation: Installation,
    /// When each credential was last confirmed, by a hash of it.
    confirmed: Mutex<HashMap<[u8; 32], Instant>>,
    /// Unknown credentials wait separately, so that a flood of guesses does not delay those who have signed in.
    strangers: Semaphore,
    familiar: Semaphore,
    /// Why t3code could not be asked last time, so that each cause is logged once.
    obstacle: Mutex<Option<String>>,
}

impl Verifier {
    pub fn new(installation: Installation) -> Self {
        Self {
            installation,
            confirmed: Mutex::default(),
            strangers: Semaphore::new(LANE_WIDTH),
            familiar: Semaphore::new(LANE_WIDTH),
            obstacle: Mutex::default(),
        }
    }

    /// Fails if t3code could not be asked, which says nothing about the credential.
    pub async fn confirms(&self, credential: &Credential) -> Result<bool> {
        let hash = credential.hash();
        let age = locked(&self.confirmed).get(&hash).map(Instant::elapsed);
        if age.is_some_and(|age| age < REMEMBER_FOR) {
            return Ok(true);
        }
        let checks = if age.is_some() { &self.familiar } else { &self.strangers };
        let permit = tokio::time::timeout(LONGEST_QUEUEING, checks.acquire()).await;
        let _permit = permit.map_err(|_| Error::busy("checks with t3code", LANE_WIDTH))?;
        let asked_at = Instant::now();
        let answer = self.ask(credential).await;
        self.note_obstacle(answer.as_ref().err());
        let is_valid = match answer {
            Ok(is_valid) => is_valid,
            Err(Unasked::Foreign(_)) => false,
            Err(Unasked::Silent(why)) => {
                let message = format!("the credential cannot be checked: {why}; try again, or use our token");
                return Err(Code::ServerError.because(Cause::T3codeUnreachable, message));
            }
        };
        tracing::debug!(is_good = is_valid, "asked t3code about a credential");
        let mut confirmed = locked(&self.confirmed);
        confirmed.retain(|known, at| *known != hash && at.elapsed() < FAMILIAR_FOR);
        if is_valid {
            confirmed.insert(hash, asked_at);
        }
        Ok(is_valid)
    }

    fn note_obstacle(&self, error: Option<&Unasked>) {
        let now = error.map(Unasked::to_string);
        let mut before = locked(&self.obstacle);
        if now != *before
            && let Some(why) = &now
        {
            tracing::warn!("refusing t3code's credentials: {why}");
        }
        *before = now;
    }

    async fn ask(&self, credential: &Credential) -> Result<bool, Unasked> {
        let server = self.installation.server().await?;
        let header = match credential {
            Credential::Bearer(token) => (header::AUTHORIZATION, format!("Bearer {token}")),
            Credential::Cookies(pairs) => {
                let anonymous = server.get(SESSION, None).await?;
                let own = pairs.iter().find(|(name, _)| anonymous["auth"]["sessionCookieName"] == *name);
                let Some((name, value)) = own else { return Ok(false) };
                (header::COOKIE, format!("{name}={value}"))
            }
        };
        let session = server.get(SESSION, Some(header)).await?;
        Ok(grants(&session, READ_SCOPE) && (!server.has_file_scope || grants(&session, FILE_SCOPE)))
    }
}

/// t3code answers 200 whatever the credential. Newer servers add `permissions`, which takes precedence over `scopes`.
fn grants(session: &Value, wanted: &str) -> bool {
    let granted = session.get("permissions").filter(|list| !list.is_null()).unwrap_or(&session["scopes"]);
    session["authenticated"] == true && granted.as_array().is_some_and(|granted| granted.contains(&wanted.into()))
}
