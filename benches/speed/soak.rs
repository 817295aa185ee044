//! Ten minutes of churn, through which memory, descriptors and the log should stay flat.

use std::time::{Duration, Instant};

use crate::{measure::megabytes, support::*};

const MINUTES: u64 = 10;
const PANES: usize = 20;
/// Conversations come back, so that the kept rows, which are meant to grow, level off too.
const CONVERSATIONS: usize = 100;

pub fn run() {
    let mut lab = Lab::new([]);
    lab.herdr.world().forgets_requests = true;
    lab.configure(&format!("[t3code]\npublish = {}", json!(lab.home.join("published"))));
    let (sidecar, http, began) = (lab.serve(), lab.http(), Instant::now());
    let (mut agents, mut next_report) = (std::collections::BTreeMap::new(), 1);
    println!(
        "\n| Minute | Rounds | Rows | Memory (MB) | Descriptors | Threads | Log (KB) |\n|---|---|---|---|---|---|---|"
    );
    for round in 0.. {
        let (pane, id) = (format!("w1:p{}", round % PANES), format!("c{}", round % CONVERSATIONS));
        lab.herdr.world().close(&pane);
        lab.herdr.world().open(Pane::agent(&pane, "copilot", ["idle", "working", "blocked"][round % 3], Some(&id)));
        let _ = std::fs::remove_dir_all(lab.copilot_dir(&id));
        agents.insert(pane.clone(), lab.hold(&pane, &id));
        lab.prompt(&id, "a question");
        lab.answer(&id, &"an answer ".repeat(200));
        lab.text(&["hook"]);
        let earlier = format!("/v1/conversations/c{}", (round + CONVERSATIONS - 5) % CONVERSATIONS);
        for route in
            [format!("{earlier}/transcript"), format!("{earlier}/terminal"), "/v1/conversations?all=true".to_owned()]
        {
            http.get(&route);
        }
        drop((http.open("GET", "/v1/events"), http.anonymous().get("/v1/environment"), http.connect()));
        if round % 20 == 0 {
            http.ok("/v1/search?q=question");
        }
        if round % 500 == 250 {
            lab.herdr.start().unwrap();
        }
        std::thread::sleep(Duration::from_millis(100));
        if began.elapsed().as_secs() >= next_report * 60 {
            let count = |what| std::fs::read_dir(format!("/proc/{}/{what}", sidecar.pid())).unwrap().count();
            let (log, memory) =
                (lab.state.join("spyglass.log").metadata().unwrap().len() / 1000, megabytes(sidecar.pid(), "VmRSS"));
            println!(
                "| {next_report} | {round} | {} | {memory:.1} | {} | {} | {log} |",
                lab.rows().len(),
                count("fd"),
                count("task")
            );
            next_report += 1;
        }
        if next_report > MINUTES {
            break;
        }
    }
}
