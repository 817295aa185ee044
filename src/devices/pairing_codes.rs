//! The pairing codes that have been issued and not yet used. They are kept only in memory.

use std::time::{Duration, Instant};

use subtle::ConstantTimeEq;

use crate::{
    model::{DeviceRole, Result, Time},
    platform::random_bytes,
};

/// Crockford's base 32, which has no two characters that look alike. Eight of them make 40 bits.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const CODE_LIFETIME: Duration = Duration::from_secs(600);
const MAX_WRONG_TRIES: usize = 5;
/// Beyond this many, the oldest code is discarded.
const MAX_PENDING_CODES: usize = 8;

/// The wall clock can be set back and the monotonic one may stop during sleep, so a code expires by either of them.
#[derive(Clone, Copy)]
pub struct DualClockTime {
    wall: Time,
    monotonic: Instant,
}

impl DualClockTime {
    pub fn now() -> Self {
        Self { wall: Time::now(), monotonic: Instant::now() }
    }

    fn is_before(self, other: Self) -> bool {
        self.wall < other.wall && self.monotonic < other.monotonic
    }
}

struct PendingCode {
    code: String,
    role: DeviceRole,
    expires_at: DualClockTime,
    wrong_tries: usize,
}

#[derive(Default)]
pub struct PairingCodes(Vec<PendingCode>);

impl PairingCodes {
    /// Issues a code. Returns it formatted for display, with the time at which it expires.
    pub fn add(&mut self, role: DeviceRole, now: DualClockTime) -> Result<(String, Time)> {
        let letter = |byte: u8| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]);
        let code: String = random_bytes::<8>()?.into_iter().map(letter).collect();
        let shown = format!("{}-{}", &code[..4], &code[4..]);
        let expires_at = DualClockTime { wall: now.wall.plus(CODE_LIFETIME), monotonic: now.monotonic + CODE_LIFETIME };
        if self.0.len() >= MAX_PENDING_CODES {
            self.0.remove(0);
        }
        self.0.push(PendingCode { code, role, expires_at, wrong_tries: 0 });
        Ok((shown, expires_at.wall))
    }

    /// A wrong try counts against every pending code, since it could have been a guess at any.
    pub fn redeem(&mut self, typed: &str, now: DualClockTime) -> Option<DeviceRole> {
        self.0.retain(|pending| now.is_before(pending.expires_at) && pending.wrong_tries < MAX_WRONG_TRIES);
        let typed = normalize_code(typed);
        if let Some(index) = self.0.iter().position(|pending| pending.code.as_bytes().ct_eq(typed.as_bytes()).into()) {
            return Some(self.0.remove(index).role);
        }
        for pending in &mut self.0 {
            pending.wrong_tries += 1;
        }
        None
    }
}

fn normalize_code(typed: &str) -> String {
    let letters: String = typed.chars().filter(char::is_ascii_alphanumeric).collect();
    letters.to_uppercase().replace('O', "0").replace(['I', 'L'], "1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_lasts_ten_minutes_by_either_clock() {
        for (wall, steady, expected) in [(599, 599, Some(DeviceRole::Control)), (600, 0, None), (-3600, 600, None)] {
            let mut codes = PairingCodes::default();
            let start = DualClockTime::now();
            let (code, _) = codes.add(DeviceRole::Control, start).unwrap();
            let later = DualClockTime {
                wall: start.wall.shifted(wall * 1000),
                monotonic: start.monotonic + Duration::from_secs(steady),
            };
            assert_eq!(codes.redeem(&code, later), expected);
        }
    }

    #[test]
    fn a_code_reads_the_same_however_a_phone_types_it() {
        assert_eq!(normalize_code(" o1il – abcd\n"), "0111ABCD");
    }
}
