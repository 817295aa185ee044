//! Conversations that an agent's own daemon runs, and that a pane can only display.

use crate::model::ConversationKey;

#[derive(Clone, Debug, Default)]
pub struct BackgroundJobs {
    pub running: Vec<BackgroundJob>,
    pub handoffs: Vec<JobHandoff>,
}

#[derive(Clone, Debug)]
pub struct BackgroundJob {
    pub key: ConversationKey,
    /// The id that the agent's own commands take.
    pub id: String,
    /// Tells the user which commands show the job and end it.
    pub usage_hint: String,
    pub name: Option<String>,
    /// Some terminal shows the job, in herdr or not.
    pub is_watched: bool,
    /// The daemon started this process in advance, and it has no conversation yet.
    pub is_spare: bool,
}

/// A process that has handed its conversation on to a job, and since then only shows jobs.
#[derive(Clone, Debug)]
pub struct JobHandoff {
    /// The conversation that it used to hold.
    pub key: ConversationKey,
    /// The process's pid, followed by those of its ancestors.
    pub lineage: Vec<u32>,
    pub job_id: String,
}

impl BackgroundJobs {
    pub fn listed(&self) -> impl Iterator<Item = &BackgroundJob> {
        self.running.iter().filter(|job| !job.is_spare)
    }

    pub fn find(&self, key: &ConversationKey) -> Option<&BackgroundJob> {
        self.running.iter().find(|job| job.key == *key)
    }
}

impl FromIterator<Self> for BackgroundJobs {
    fn from_iter<T: IntoIterator<Item = Self>>(parts: T) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.running.extend(part.running);
            all.handoffs.extend(part.handoffs);
        }
        all
    }
}
