//! Choosing the commit with which a branch's work is compared.

use std::collections::BTreeMap;

use super::work_tree::WorkTree;
use crate::model::{Result, Time};

const ORIGIN_HEAD: &str = "refs/remotes/origin/HEAD";
/// Of two that are equally near, the earlier one names the base.
const MAIN_BRANCHES: [&str; 5] =
    ["refs/heads/main", "refs/heads/master", ORIGIN_HEAD, "refs/remotes/origin/main", "refs/remotes/origin/master"];

pub struct Base {
    /// A branch's name, or else the same as `id`.
    pub name: String,
    /// The last commit that the branch shares with its base, or the empty tree.
    pub id: String,
    pub commits: u32,
}

struct Reference {
    id: String,
    /// The reference that this one points to, or empty.
    target: String,
    upstream: String,
}

impl WorkTree {
    /// `known` is the commit at which a worktree of ours began. `began_at` is awaited only if no branch is a base.
    pub async fn base(
        &self,
        known: Option<&str>,
        began_at: impl Future<Output = Option<Time>>,
    ) -> Result<Option<Base>> {
        let Some(head) = &self.head else { return Ok(None) };
        let known = known.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let [mut parents, copy] = self.candidates().await?;
        // After a rebase or a merge, a parent is nearer than the first commit, and its work is not this branch's.
        parents.splice(0..0, known.map(str::to_owned));
        for candidates in [parents, copy] {
            if let Some(base) = self.nearest(head, candidates).await? {
                return Ok(Some(base));
            }
        }
        match began_at.await {
            Some(time) => self.base_at(head, time).await,
            None => Ok(None),
        }
    }

    /// The branches that this one may have left, and then its own copy on a remote.
    async fn candidates(&self) -> Result<[Vec<String>; 2]> {
        let branch = self.branch.as_deref().unwrap_or("HEAD");
        let own = format!("refs/heads/{branch}");
        let on_origin = format!("refs/remotes/origin/{branch}");
        let references = self.references(MAIN_BRANCHES.into_iter().chain([&*own, &*on_origin])).await?;
        let upstream = references.get(&own).map(|found| found.upstream.clone()).filter(|name| !name.is_empty());
        let is_origins_main = references.get(ORIGIN_HEAD).is_some_and(|found| found.target == on_origin);
        let mut parents = Vec::new();
        if !is_origins_main && !MAIN_BRANCHES.contains(&&*own) {
            parents.extend(upstream.clone().filter(|name| !name.ends_with(&format!("/{branch}"))));
            let mut seen = Vec::new();
            for (name, found) in MAIN_BRANCHES.iter().filter_map(|name| references.get_key_value(*name)) {
                if !seen.contains(&&found.id) {
                    seen.push(&found.id);
                    parents.push(if found.target.is_empty() { name } else { &found.target }.clone());
                }
            }
        }
        let copy = upstream.or_else(|| references.contains_key(&on_origin).then_some(on_origin));
        Ok([parents, Vec::from_iter(copy)])
    }

    async fn references(&self, names: impl Iterator<Item = &str>) -> Result<BTreeMap<String, Reference>> {
        let command = self.git.command(["for-each-ref", "--format=%(refname) %(objectname) %(symref) %(upstream)"]);
        let text = command.args(names).text().await?;
        let parse = |line: &str| {
            let mut words = line.split(' ').map(str::to_owned);
            Some((words.next()?, Reference { id: words.next()?, target: words.next()?, upstream: words.next()? }))
        };
        Ok(text.lines().filter_map(parse).collect())
    }

    /// The candidate beyond which `head` has the fewest commits. One that is gone, or shares no history, is skipped.
    async fn nearest(&self, head: &str, candidates: impl IntoIterator<Item = String>) -> Result<Option<Base>> {
        let mut counted = Vec::new();
        for candidate in candidates {
            counted.extend(self.count(&format!("{candidate}..{head}")).await?.map(|commits| (commits, candidate)));
        }
        counted.sort_by_key(|(commits, _)| *commits);
        for (commits, candidate) in counted {
            let shared = self.git.command(["merge-base", "--end-of-options", &candidate, head]).output().await?;
            if shared.succeeded() {
                let name = candidate.trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/").to_owned();
                return Ok(Some(Base { name, id: String::from_utf8_lossy(&shared.stdout).trim().to_owned(), commits }));
            }
        }
        Ok(None)
    }

    /// The last commit that was made by this time, or the empty tree if every commit is newer.
    async fn base_at(&self, head: &str, time: Time) -> Result<Option<Base>> {
        let limit = format!("--min-age={}", time.millis() / 1000);
        let found = self.git.command(["rev-list", "-1", "--first-parent", &limit, head, "--"]).text().await?;
        let range = if found.is_empty() { head.to_owned() } else { format!("{found}..{head}") };
        let id = if found.is_empty() { self.empty_tree.to_owned() } else { found };
        Ok(self.count(&range).await?.map(|commits| Base { name: id.clone(), id, commits }))
    }

    async fn count(&self, range: &str) -> Result<Option<u32>> {
        let output = self.git.command(["rev-list", "--count", "--end-of-options", range, "--"]).output().await?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().parse().ok())
    }
}
