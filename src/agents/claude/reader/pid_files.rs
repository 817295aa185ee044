//! What the pid files in `sessions/` say of Claude Code's live processes.

use std::{path::PathBuf, time::Duration};

use crate::{
    model::{ConversationKey, Time},
    observation::{BackgroundJob, BackgroundJobs, JobHandoff},
    platform::process,
    providers::{
        home::{Home, modified_at},
        provider::is_valid_id,
    },
    transcript::record::JsonRecord,
};

/// File times and process start times are both coarse.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

struct ProcessFile {
    pid: u32,
    session_id: String,
    job: Option<BackgroundJob>,
    /// The job that took over the process's conversation. The file's session id and status then stop changing.
    parked_as: Option<String>,
}

pub fn pid_file_path(home: &Home, pid: u32) -> PathBuf {
    home.join("sessions").join(format!("{pid}.json"))
}

pub fn holders(home: &Home) -> Vec<(String, u32)> {
    let holds = |file: &ProcessFile| file.parked_as.is_none() && !file.job.as_ref().is_some_and(|job| job.is_spare);
    read_live_files(home).into_iter().filter(holds).map(|file| (file.session_id, file.pid)).collect()
}

pub fn jobs(home: &Home) -> BackgroundJobs {
    let files = read_live_files(home);
    let mut jobs = BackgroundJobs::default();
    for file in &files {
        if let Some(job_id) = &file.parked_as {
            let key = ConversationKey::new("claude", &file.session_id);
            let lineage = [vec![file.pid], process::ancestors(file.pid)].concat();
            jobs.handoffs.push(JobHandoff { key, lineage, job_id: final_job_id(&files, job_id).to_owned() });
        } else {
            jobs.running.extend(file.job.clone());
        }
    }
    jobs
}

/// Follows the handovers from job to job, since a job can itself be parked.
fn final_job_id<'a>(files: &'a [ProcessFile], mut job_id: &'a str) -> &'a str {
    // No chain is longer than this, unless it is a loop.
    for _ in files {
        let holder = files.iter().find(|file| file.job.as_ref().is_some_and(|job| job.id == job_id));
        let Some(next) = holder.and_then(|file| file.parked_as.as_deref()) else { break };
        job_id = next;
    }
    job_id
}

fn read_live_files(home: &Home) -> Vec<ProcessFile> {
    let pids = home.names_in(&home.join("sessions")).filter_map(|name| name.strip_suffix(".json")?.parse().ok());
    pids.filter_map(|pid| read(home, pid)).collect()
}

/// Returns `None` for a file that outlived its process, even if the pid is in use again.
fn read(home: &Home, pid: u32) -> Option<ProcessFile> {
    let process = process::find(pid)?;
    let path = pid_file_path(home, pid);
    let text = home.read_small(&path)?;
    let record = JsonRecord::parse(&text)?;
    let is_same_process = match record.number("procStart").zip(process.start_ticks) {
        Some((recorded, actual)) => recorded == actual,
        None => process.started <= Time::from(modified_at(&path)?).plus(CLOCK_SLACK),
    };
    let id_in = |field| record.first_text(&[field]).filter(|id| is_valid_id(id));
    let session_id = if is_same_process { id_in("sessionId")? } else { return None };
    let job_id = if record.str("kind") == "bg" { id_in("jobId") } else { None };
    let job = job_id.map(|id| BackgroundJob {
        key: ConversationKey::new("claude", &session_id),
        usage_hint: format!("`claude attach {id}` shows it, and `claude stop {id}` ends it"),
        id,
        name: record.first_text(&["name"]),
        is_watched: !record.flag("unwatched"),
        is_spare: record.flag("spare"),
    });
    Some(ProcessFile { pid, session_id, job, parked_as: id_in("parkedJobId") })
}
