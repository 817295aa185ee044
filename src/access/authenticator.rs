//! Checks an HTTP request's credential, and identifies its caller.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::sleep};

use super::{
    Caller, Credential, DeviceStore, T3codeVerifier,
    token::{self, TokenFile},
};
use crate::model::{Code, Error, Result};

/// How often an open stream's credential is checked again, since most kinds are revoked without notice.
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);

/// Each of the two HTTP listeners has its own, and accepts none of the other's credentials.
pub enum Authenticator {
    Readers {
        token: TokenFile,
        /// `None` until t3code is linked.
        t3code: watch::Receiver<Option<Arc<T3codeVerifier>>>,
    },
    Devices(Arc<DeviceStore>),
}

fn unauthorized() -> Error {
    let message = "send `Authorization: Bearer` with the token that `herdr-spyglass token` prints";
    Code::Unauthorized.because("unauthorized", message)
}

impl Authenticator {
    /// Fails with `unauthorized` only if the credential is missing, or known to be bad.
    pub async fn authenticate(&self, credential: Option<&Credential>) -> Result<Caller> {
        let (token, t3code) = match self {
            Self::Readers { token, t3code } => (token, t3code),
            Self::Devices(devices) => return devices.authenticate(credential).map(|paired| Caller::device(&paired.id)),
        };
        let credential = credential.ok_or_else(unauthorized)?;
        if let Credential::Bearer(bearer) = credential {
            if token.accepts(bearer).await? {
                return Ok(Caller::TOKEN);
            }
            if bearer.is_empty() || bearer.contains(token::PREFIX) {
                tracing::debug!("refusing a token of ours that is not the current one");
                return Err(unauthorized());
            }
        }
        let t3code = t3code.borrow().clone().ok_or_else(unauthorized)?;
        if t3code.verify(credential).await? { Ok(Caller::T3CODE) } else { Err(unauthorized()) }
    }

    /// Returns once a credential that was accepted is no longer accepted.
    pub async fn wait_until_rejected(&self, credential: Option<&Credential>) {
        if let Self::Devices(devices) = self {
            while let Ok(device) = devices.authenticate(credential) {
                let _ = tokio::time::timeout(RECHECK_INTERVAL, device.revoked.cancelled()).await;
            }
            return;
        }
        sleep(RECHECK_INTERVAL).await;
        while self.authenticate(credential).await.is_ok() {
            sleep(RECHECK_INTERVAL).await;
        }
    }
}
