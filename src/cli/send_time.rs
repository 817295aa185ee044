//! The times that `send --at` takes.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp, civil, tz::TimeZone};

use crate::model::{Code, Conversation, Result, Time};

/// The provider's clock may be behind ours, and a prompt that comes too early fails on the same limit.
const RESET_MARGIN: Duration = Duration::from_secs(60);
const EXPECTED: &str = "expected 15:30, '2027-01-03 09:00', an RFC 3339 time, a wait such as +90m or 2h, or reset";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SendTime {
    At(Time),
    /// Just after the limit that binds has reset.
    Reset,
}

pub fn parse(text: &str) -> Result<SendTime, String> {
    if text == "reset" {
        return Ok(SendTime::Reset);
    }
    let time = parse_from(text.trim(), Timestamp::now(), &TimeZone::system());
    time.and_then(|time| Time::from_millis(time.as_millisecond())).map(SendTime::At).ok_or_else(|| EXPECTED.to_owned())
}

fn parse_from(text: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    if let Ok(time) = text.parse::<Timestamp>() {
        return Some(time);
    }
    if !text.contains(':') {
        return now.checked_add(parse_wait(text)?).ok();
    }
    let mut formats = ["%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"].into_iter();
    if let Some(local) = formats.find_map(|format| civil::DateTime::strptime(format, text).ok()) {
        return zone.to_timestamp(local).ok();
    }
    let time = ["%H:%M", "%H:%M:%S"].into_iter().find_map(|format| civil::Time::strptime(format, text).ok())?;
    let today = zone.to_datetime(now).date();
    let days = [today, today.tomorrow().ok()?];
    days.into_iter().filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok()).find(|time| *time > now)
}

/// A day counts as 24 hours. A bare number is refused, since it could be an hour or a count of any unit.
fn parse_wait(text: &str) -> Option<SignedDuration> {
    let Some((days, rest)) = text.split_once('d') else { return text.parse().ok() };
    let days = SignedDuration::from_hours(i64::from(days.parse::<u16>().ok()?) * 24);
    if rest.is_empty() { Some(days) } else { days.checked_add(rest.trim().parse().ok()?) }
}

pub fn after_reset(row: &Conversation) -> Result<Time> {
    let reset = row.usage.as_ref().and_then(|usage| usage.binding_limit()?.resets_at);
    let message = "this agent has not said when its limit resets; give a time instead, such as --at 15:30 or --at +2h";
    reset.map(|time| time.plus(RESET_MARGIN)).ok_or_else(|| Code::StateConflict.because("no_reset_time", message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_in_the_local_zone_and_across_a_change_to_summer_time() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2027-03-27T11:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("15:30", "2027-03-27T14:30:00Z"),
            ("9:00", "2027-03-28T07:00:00Z"),
            ("12:00", "2027-03-28T10:00:00Z"),
            ("2027-03-29 09:00", "2027-03-29T07:00:00Z"),
            ("2027-03-29T09:00:30", "2027-03-29T07:00:30Z"),
            ("2027-03-29T09:00:00-05:00", "2027-03-29T14:00:00Z"),
            ("+90m", "2027-03-27T12:30:00Z"),
            ("2h", "2027-03-27T13:00:00Z"),
            ("+1d", "2027-03-28T11:00:00Z"),
            ("2d1h30m", "2027-03-29T12:30:00Z"),
        ] {
            assert_eq!(parse_from(text, now, &zone), expected.parse().ok(), "{text}");
        }
        for text in ["", "15", "1530", "25:00", "3:30pm", "soon", "2027-03-29", "2027-02-30 09:00"] {
            assert_eq!(parse_from(text, now, &zone), None, "{text}");
        }
    }
}
