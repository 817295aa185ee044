//! Asks t3code whether a credential is valid.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use hyper::header;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::Instant};

use super::t3code::{T3codeError, T3codeInstallation};
use crate::{
    model::{Code, Error, ErrorCause, Result},
    platform::locked,
};

const SESSION_PATH: &str = "/api/auth/session";
const READ_SCOPE: &str = "orchestration:read";
/// The scope that t3code requires for reading the published folder, from 0.1 on.
const FILE_SCOPE: &str = "filesystem:read";
const CACHE_TTL: Duration = Duration::from_secs(2);
/// For this long after a credential was confirmed, its checks count against `known_checks`.
const KNOWN_CREDENTIAL_TTL: Duration = Duration::from_secs(600);
/// This limit applies to known and to unknown credentials separately.
const MAX_CONCURRENT_CHECKS: usize = 8;
const PERMIT_TIMEOUT: Duration = Duration::from_secs(5);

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

pub struct T3codeVerifier {
    installation: T3codeInstallation,
    /// When each credential was last confirmed, by a hash of it.
    confirmed_at: Mutex<HashMap<[u8; 32], Instant>>,
    /// Unknown credentials wait separately, so that a flood of guesses does not delay those who have signed in.
    unknown_checks: Semaphore,
    known_checks: Semaphore,
    /// Why t3code could not be asked last time, so that each cause is logged once.
    last_error: Mutex<Option<String>>,
}

impl T3codeVerifier {
    pub fn new(installation: T3codeInstallation) -> Self {
        Self {
            installation,
            confirmed_at: Mutex::default(),
            unknown_checks: Semaphore::new(MAX_CONCURRENT_CHECKS),
            known_checks: Semaphore::new(MAX_CONCURRENT_CHECKS),
            last_error: Mutex::default(),
        }
    }

    /// Fails if t3code could not be asked, which says nothing about the credential.
    pub async fn verify(&self, credential: &Credential) -> Result<bool> {
        let hash = credential.hash();
        let age = locked(&self.confirmed_at).get(&hash).map(Instant::elapsed);
        if age.is_some_and(|age| age < CACHE_TTL) {
            return Ok(true);
        }
        let checks = if age.is_some() { &self.known_checks } else { &self.unknown_checks };
        let permit = tokio::time::timeout(PERMIT_TIMEOUT, checks.acquire()).await;
        let _permit = permit.map_err(|_| Error::busy("checks with t3code", MAX_CONCURRENT_CHECKS))?;
        let asked_at = Instant::now();
        let answer = self.check_with_server(credential).await;
        self.log_new_error(answer.as_ref().err());
        let is_valid = match answer {
            Ok(is_valid) => is_valid,
            Err(T3codeError::WrongServer(_)) => false,
            Err(T3codeError::Unreachable(why)) => {
                let message = format!("the credential cannot be checked: {why}; try again, or use our token");
                return Err(Code::ServerError.because(ErrorCause::T3codeUnreachable, message));
            }
        };
        tracing::debug!(is_good = is_valid, "asked t3code about a credential");
        let mut confirmed = locked(&self.confirmed_at);
        confirmed.retain(|known, at| *known != hash && at.elapsed() < KNOWN_CREDENTIAL_TTL);
        if is_valid {
            confirmed.insert(hash, asked_at);
        }
        Ok(is_valid)
    }

    fn log_new_error(&self, error: Option<&T3codeError>) {
        let now = error.map(T3codeError::to_string);
        let mut before = locked(&self.last_error);
        if now != *before
            && let Some(why) = &now
        {
            tracing::warn!("refusing t3code's credentials: {why}");
        }
        *before = now;
    }

    async fn check_with_server(&self, credential: &Credential) -> Result<bool, T3codeError> {
        let server = self.installation.verified_server().await?;
        let header = match credential {
            Credential::Bearer(token) => (header::AUTHORIZATION, format!("Bearer {token}")),
            Credential::Cookies(pairs) => {
                let anonymous = server.get(SESSION_PATH, None).await?;
                let own = pairs.iter().find(|(name, _)| anonymous["auth"]["sessionCookieName"] == *name);
                let Some((name, value)) = own else { return Ok(false) };
                (header::COOKIE, format!("{name}={value}"))
            }
        };
        let session = server.get(SESSION_PATH, Some(header)).await?;
        Ok(has_scope(&session, READ_SCOPE) && (!server.needs_file_scope || has_scope(&session, FILE_SCOPE)))
    }
}

/// t3code answers 200 whatever the credential. Newer servers add `permissions`, which takes precedence over `scopes`.
fn has_scope(session: &Value, wanted: &str) -> bool {
    let granted = session.get("permissions").filter(|list| !list.is_null()).unwrap_or(&session["scopes"]);
    session["authenticated"] == true && granted.as_array().is_some_and(|granted| granted.contains(&wanted.into()))
}
