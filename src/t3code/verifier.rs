//! Asking t3code whether a credential is good.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use hyper::header;
use serde_json::Value;
use tokio::{sync::Semaphore, time::Instant};
use uuid::Uuid;

use super::Installation;
use crate::platform::locked;

const SESSION: &str = "/api/auth/session";
const READ_SCOPE: &str = "orchestration:read";
const REMEMBER_FOR: Duration = Duration::from_secs(2);
/// How long a credential that was confirmed keeps its own lane.
const FAMILIAR_FOR: Duration = Duration::from_secs(600);
/// Checks at once, in each lane.
const LANE_WIDTH: usize = 8;
const LONGEST_QUEUEING: Duration = Duration::from_secs(5);

/// Not `Debug`, so that it cannot be logged by accident.
#[derive(Clone)]
pub enum Credential {
    Bearer(String),
    /// A browser sends every cookie of the host name; only t3code's own is passed on.
    Cookies(Vec<(String, String)>),
}

pub struct Verifier {
    installation: Installation,
    /// When each credential was last confirmed, by a salted hash of it.
    confirmed: Mutex<HashMap<Uuid, Instant>>,
    salt: Uuid,
    /// A flood of guesses queues in one lane, and does not hold up those who have signed in.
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
            salt: Uuid::new_v4(),
            strangers: Semaphore::new(LANE_WIDTH),
            familiar: Semaphore::new(LANE_WIDTH),
            obstacle: Mutex::default(),
        }
    }

    pub async fn confirms(&self, credential: &Credential) -> bool {
        let hash = match credential {
            Credential::Bearer(token) => Uuid::new_v5(&self.salt, format!("bearer {token}").as_bytes()),
            Credential::Cookies(pairs) => Uuid::new_v5(&self.salt, format!("cookies {pairs:?}").as_bytes()),
        };
        let age = locked(&self.confirmed).get(&hash).map(Instant::elapsed);
        if age.is_some_and(|age| age < REMEMBER_FOR) {
            return true;
        }
        let lane = if age.is_some() { &self.familiar } else { &self.strangers };
        let Ok(_turn) = tokio::time::timeout(LONGEST_QUEUEING, lane.acquire()).await else { return false };
        let asked_at = Instant::now();
        let is_good = self.ask(credential).await.is_some_and(|session| grants_reading(&session));
        let mut confirmed = locked(&self.confirmed);
        confirmed.retain(|known, at| *known != hash && at.elapsed() < FAMILIAR_FOR);
        confirmed.extend(is_good.then_some((hash, asked_at)));
        is_good
    }

    async fn ask(&self, credential: &Credential) -> Option<Value> {
        let server = self.installation.server().await;
        let before = std::mem::replace(&mut *locked(&self.obstacle), server.as_ref().err().cloned());
        if let Some(why) = server.as_ref().err().filter(|why| before.as_ref() != Some(why)) {
            tracing::warn!("refusing t3code's credentials: {why}");
        }
        let server = server.ok()?;
        let header = match credential {
            Credential::Bearer(token) => (header::AUTHORIZATION, format!("Bearer {token}")),
            Credential::Cookies(pairs) => {
                let anonymous = server.get(SESSION, None).await?;
                let (name, value) = pairs.iter().find(|(name, _)| anonymous["auth"]["sessionCookieName"] == *name)?;
                (header::COOKIE, format!("{name}={value}"))
            }
        };
        server.get(SESSION, Some(header)).await
    }
}

/// t3code answers 200 whatever the credential. Newer servers add `permissions`, which outranks `scopes`.
fn grants_reading(session: &Value) -> bool {
    let granted = session.get("permissions").filter(|list| !list.is_null()).unwrap_or(&session["scopes"]);
    session["authenticated"] == true
        && granted.as_array().is_some_and(|granted| granted.iter().any(|scope| scope == READ_SCOPE))
}
