//! Seeded acts from several clients at once, through faults, checked against the agents' own records.
//!
//! `FAULT_ACTS` and `FAULT_SEED` choose the run, and `FAULT_ONLY` narrows it to the faults that it names.
//! The seed fixes the random choices, but not the agents' timing.

mod act;
mod agent_logs;
mod broken_agent;
mod check;
mod check_self_test;
mod client;
mod fault_run;
mod injection;
mod races;
mod revocation;
mod store;
mod transports;

use std::{collections::BTreeMap, thread};

use fastrand::Rng;

use self::{act::Act, client::Client, fault_run::FaultRun, injection::FaultKind, transports::Transports};
use super::harness::{device::DEVICES_CONFIG, *};

const CLIENTS: usize = 4;
/// How many acts each client performs around one fault.
const ACTS_IN_A_ROUND: usize = 2;

fn number_from_env(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

fn chosen_faults(may_run: bool) -> Vec<FaultKind> {
    let mut faults = FaultKind::weighted_list(may_run);
    if let Ok(names) = std::env::var("FAULT_ONLY") {
        faults.retain(|fault| names.split(',').any(|name| name == format!("{fault:?}")));
        assert!(!faults.is_empty(), "FAULT_ONLY names no fault");
    }
    faults
}

fn enable_transports(fixture: &AgentFixture) -> Transports {
    fixture.ok(&["control", "enable", "copilot", "claude", "codex", "--yes"]);
    Transports::new(fixture)
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and libfaketime"]
fn no_act_is_doubled_misdirected_misreported_or_lost() {
    if std::env::var_os("HERDR_BIN").is_none() {
        let fixture = AgentFixture::new();
        fixture.configure(DEVICES_CONFIG);
        return run_rounds(&fixture, false);
    }
    let profile =
        |kind: AgentKind| format!("[[managed.profiles]]\nname = '{0}'\nagent = '{0}'\ncwd = '~/demo'\n", kind.name());
    let profiles = AgentKind::ALL.map(profile).concat();
    let fixture =
        ManagedFixture::new(&format!("max = 2\npark_after = '1s'\nreap_after = '1s'\n{profiles}{DEVICES_CONFIG}"));
    // `ManagedFixture` removes Codex's hooks, but the Codex that is started by hand needs them.
    fixture.herdr_command(&["integration", "install", "codex"]);
    run_rounds(&fixture, true);
}

fn run_rounds(fixture: &AgentFixture, may_run: bool) {
    let seed = number_from_env("FAULT_SEED", 1);
    let faults = chosen_faults(may_run);
    let round_size = (CLIENTS * ACTS_IN_A_ROUND) as u64;
    let rounds = number_from_env("FAULT_ACTS", faults.len() as u64 * round_size).div_ceil(round_size);
    let mut rng = Rng::with_seed(seed);
    let transports = enable_transports(fixture);
    let mut run = FaultRun::new(fixture, &transports, &AgentKind::ALL);
    let mut remaining = Vec::new();
    let mut old_rows = Vec::new();
    for round in 1..=rounds {
        if remaining.is_empty() {
            remaining = faults.clone();
            rng.shuffle(&mut remaining);
        }
        let fault = remaining.pop().unwrap();
        println!("{} round {round}: {fault:?}", jiff::Timestamp::now());
        run.prepare(fault, &mut rng.fork());
        let uses_only_the_device = fault == FaultKind::RevokeDevice;
        let rows: Vec<Value> = (0..run.slots.len()).map(|slot| run.row(slot)).collect();
        thread::scope(|scope| {
            let mut clients = Vec::new();
            for _ in 0..CLIENTS {
                let mut client = Client {
                    rng: rng.fork(),
                    transports: &transports,
                    rows: &rows,
                    old_rows: &old_rows,
                    may_run,
                    uses_only_the_device,
                };
                let tags: [String; ACTS_IN_A_ROUND] = std::array::from_fn(|_| run.next_tag());
                clients.push(scope.spawn(move || tags.map(|tag| client.perform(&tag))));
            }
            run.inject(fault, &mut rng.fork(), || clients.iter().any(|client| !client.is_finished()));
            run.history.acts.extend(clients.into_iter().flat_map(|client| client.join().unwrap()));
        });
        run.end_round(round == rounds);
        old_rows = rows;
    }
    run.drain();
    let violations = run.violations();
    println!("Seed {seed}: {}", tally(&run.history.acts));
    let lines: Vec<_> = violations.iter().map(|it| format!("{:?}, {}: {}", it.rule, it.tag, it.what)).collect();
    assert!(lines.is_empty(), "{lines:#?}");
    // A sidecar that refused everything would break no rule.
    for method in ["prompt.send", "request.respond"] {
        assert!(run.history.acts.iter().any(|act| act.method == method && act.state() == "applied"), "{method}");
    }
}

fn tally(acts: &[Act]) -> String {
    let mut counts: BTreeMap<String, BTreeMap<&str, usize>> = BTreeMap::new();
    for act in acts {
        let kind = format!("{} {}{}", act.method, act.param("when"), act.param("decision"));
        *counts.entry(kind).or_default().entry(act.state()).or_default() += 1;
    }
    let tries: usize = acts.iter().map(|act| act.replies.len()).sum();
    let lines: Vec<_> = counts.iter().map(|(kind, states)| format!("{kind}: {states:?}")).collect();
    format!("{} acts in {tries} tries\n{}", acts.len(), lines.join("\n"))
}
