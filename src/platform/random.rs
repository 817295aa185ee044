use crate::model::{Code, Result};

/// Returns random bytes from the operating system, which are suitable for secrets.
pub fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let failed = |error| Code::EnvironmentError.because("internal", format!("the system gives no randomness: {error}"));
    getrandom::fill(&mut bytes).map_err(failed)?;
    Ok(bytes)
}
