//! The checks of `doctor` for managed agents: whether each profile could start, and whether any agent is stuck.

use std::time::Duration;

use super::doctor_check::{Check, failed, passed};
use crate::{
    config::ResolvedConfig,
    managed::try_profile,
    model::{Conversation, EnvironmentInfo, Listing, Phase, Status, Time, format_age},
};

/// An agent that herdr is restoring has no status for a few seconds.
const UNKNOWN_FOR_TOO_LONG: Duration = Duration::from_mins(1);

pub async fn check_profiles(resolved: &ResolvedConfig, sidecar_pid: Option<u32>) -> Vec<Check> {
    let mut checks = Vec::new();
    for profile in resolved.config.managed.profiles(&resolved.dirs.home) {
        let name = &profile.name;
        checks.push(match try_profile(&profile, &resolved.vars, sidecar_pid).await {
            Ok(found) => passed("profile", format!("{name}: {found}")),
            Err(problem) => failed("profile", format!("{name}: {}", problem.cause), problem.fix)
                .losing("a phone or t3code cannot start this profile"),
        });
    }
    checks
}

pub fn check_managed_agents(resolved: &ResolvedConfig, listing: &Listing, info: &EnvironmentInfo) -> Vec<Check> {
    let local = listing.conversations.iter().filter(|row| row.environment_id == info.environment.id);
    let session = &resolved.config.managed.session.0;
    local.filter_map(|row| check_managed_agent(row, session, Time::now())).collect()
}

fn check_managed_agent(row: &Conversation, session: &str, now: Time) -> Option<Check> {
    let age = now.since(row.status_changed_at);
    let is_active = matches!(row.phase, Some(Phase::Running | Phase::Parked));
    if !is_active || row.status != Status::Unknown || age < UNKNOWN_FOR_TOO_LONG {
        return None;
    }
    let detail = format!("{} has had no status for {}; herdr may have failed to resume it", row.path, format_age(age));
    let fix =
        format!("look at its pane in `herdr --session {session}`, or run `herdr-spyglass kill {}`", row.short_id());
    Some(failed("managed", detail, fix).losing("it takes no prompt, and still counts towards the limit of agents"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_running_managed_agent_that_has_long_had_no_status_is_named() {
        let since = Time::now();
        let is_named = |phase, status, seconds| {
            let row = Conversation { phase, status, status_changed_at: since, ..Conversation::default() };
            check_managed_agent(&row, "ours", since.plus(Duration::from_secs(seconds))).is_some()
        };
        assert!(is_named(Some(Phase::Running), Status::Unknown, 180));
        assert!(!is_named(Some(Phase::Running), Status::Unknown, 5));
        assert!(!is_named(Some(Phase::Running), Status::Idle, 180));
        assert!(!is_named(Some(Phase::Queued), Status::Unknown, 180));
        assert!(!is_named(None, Status::Unknown, 180));
    }
}
