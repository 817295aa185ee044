//! The key that identifies this sidecar to push services (RFC 8292). A new key would invalidate every subscription.

use std::path::Path;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use p256::ecdsa::{Signature, SigningKey, signature::Signer};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    model::{Error, Result, Time},
    platform::{
        random_bytes,
        state_file::{self, StateFile},
    },
};

const SECONDS_PER_HOUR: i64 = 3600;

#[derive(Serialize, Deserialize)]
struct VapidKeyFile {
    secret: String,
}

pub struct VapidKey(SigningKey);

impl VapidKey {
    /// Blocks.
    pub fn load_or_create(path: &Path) -> Result<Self> {
        let damaged =
            || Error::file("use", path, "it is damaged; remove it, and turn notifications on again on each device");
        let secret = match state_file::load::<VapidKeyFile>(path)? {
            StateFile::Found(file) => BASE64.decode(file.secret).map_err(|_| damaged())?,
            StateFile::Damaged(_) => return Err(damaged()),
            StateFile::Absent => {
                let secret = random_bytes::<32>()?;
                state_file::save(path, &VapidKeyFile { secret: BASE64.encode(secret) })?;
                secret.into()
            }
        };
        SigningKey::from_slice(&secret).map(Self).map_err(|_| damaged())
    }

    pub fn public_key(&self) -> String {
        BASE64.encode(self.0.verifying_key().to_encoded_point(false))
    }

    /// Apple wants a token to be reused for an hour or more. Signing is deterministic, so a rounded expiry does that.
    pub fn authorization(&self, origin: &str, contact: &str, now: Time) -> String {
        let expiry = (now.millis() / 1000 / SECONDS_PER_HOUR + 12) * SECONDS_PER_HOUR;
        let header = BASE64.encode(r#"{"typ":"JWT","alg":"ES256"}"#);
        let claims = BASE64.encode(json!({ "aud": origin, "exp": expiry, "sub": contact }).to_string());
        let signed = format!("{header}.{claims}");
        let signature: Signature = self.0.sign(signed.as_bytes());
        format!("vapid t={signed}.{}, k={}", BASE64.encode(signature.to_bytes()), self.public_key())
    }
}
