//! The events that subscribers get for a long queue of managed agents.

use crate::support::*;

#[test]
fn a_step_of_a_long_queue_announces_only_its_front_and_no_stale_position() {
    let lab = Lab::new([]).with("PATH", std::path::absolute(binary()).unwrap().parent().unwrap());
    lab.configure("[managed]\nmax = 0\nagent = 'herdr-spyglass'\n");
    let _sidecar = lab.serve();
    for number in 1..=30 {
        lab.ok(&["run", "--path", &format!("agent_{number}")]);
    }
    lab.row("agent_30", json!({ "queue_position": 30 }));
    let mut events = lab.http().events();
    let snapshot = events.next().unwrap();
    let rows = snapshot["conversations"].as_array().unwrap();
    assert_eq!(rows.iter().filter(|row| row["phase"] == "queued").count(), 30);
    assert_eq!(rows.iter().filter_map(|row| row["queue_position"].as_u64()).max(), Some(20));

    lab.ok(&["kill", "agent_1"]);
    lab.row("agent_30", json!({ "queue_position": 29 }));
    // This agent's event marks the end of the events that the kill caused.
    lab.ok(&["run", "--path", "last"]);
    let changed = events.filter(|event| event["type"] == "conversation").map(|mut event| event["conversation"].take());
    let mut moved: Vec<_> = changed
        .take_while(|row| row["path"] != "last")
        .filter(|row| row["path"] != "agent_1")
        .map(|row| (row["queue_position"].as_u64(), row["path"].as_str().unwrap().to_owned()))
        .collect();
    moved.sort();
    let front: Vec<_> = (1..=20).map(|position| (Some(position), format!("agent_{}", position + 1))).collect();
    assert_eq!(moved, front);
    assert_eq!(lab.rows().iter().filter_map(|row| row["queue_position"].as_u64()).max(), Some(30));
}
