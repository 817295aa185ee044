//! Our bearer token. Its file is read on every check, so a rotation needs no restart.

use std::path::{Path, PathBuf};

use subtle::ConstantTimeEq;

use crate::{
    model::{Error, Result},
    platform::{
        self,
        files::{self, Survive},
    },
};

/// Marks any spyglass token, old ones and other environments' too, so that none is ever sent on to t3code.
pub const PREFIX: &str = "spyglass_";
const SECRET_BYTES: usize = 32;

pub(super) fn new_secret() -> Result<String> {
    let digits: String = platform::random_bytes::<SECRET_BYTES>()?.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(format!("{PREFIX}{digits}"))
}

/// A file with any other content is damaged, and that content may be easy to guess.
fn is_well_formed(token: &str) -> bool {
    let is_secret = |digits: &str| digits.len() == SECRET_BYTES * 2 && digits.bytes().all(|it| it.is_ascii_hexdigit());
    token.strip_prefix(PREFIX).is_some_and(is_secret)
}

#[derive(Clone)]
pub struct TokenFile(PathBuf);

impl TokenFile {
    pub fn new(state_dir: &Path) -> Self {
        Self(state_dir.join("token"))
    }

    fn read(&self) -> Option<String> {
        files::read_text(&self.0, 4096).ok().map(|text| text.trim().to_owned()).filter(|token| is_well_formed(token))
    }

    pub fn get_or_create(&self) -> Result<String> {
        self.read().map_or_else(|| self.rotate(), Ok)
    }

    pub fn rotate(&self) -> Result<String> {
        let token = new_secret()?;
        files::create_parent(&self.0)
            .and_then(|()| files::replace(&self.0, format!("{token}\n").as_bytes(), Survive::PowerLoss))
            .map_err(|error| Error::file("write", &self.0, error))?;
        Ok(token)
    }

    pub async fn accepts(&self, offered: &str) -> Result<bool> {
        let file = self.clone();
        let token = platform::blocking(move || file.read()).await?;
        Ok(token.is_some_and(|token| token.as_bytes().ct_eq(offered.as_bytes()).into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_damaged_token_is_refused_and_replaced() {
        let state = tempfile::tempdir().unwrap();
        let file = TokenFile::new(state.path());
        let good = file.get_or_create().unwrap();
        assert_eq!(file.get_or_create().unwrap(), good);
        let half_zeroed = format!("{}{}", &good[..40], "\0".repeat(33));
        for junk in ["\0".repeat(74), "x".repeat(74), good[..40].to_owned(), half_zeroed] {
            std::fs::write(&file.0, &junk).unwrap();
            assert!(!file.accepts(&junk).await.unwrap());
            let new = file.get_or_create().unwrap();
            assert!(new != junk && file.accepts(&new).await.unwrap());
        }
    }
}
