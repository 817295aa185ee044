//! The Start form's switch for a worktree, and what a conversation says of its worktree.

use super::paired_browser::*;
use crate::worktrees::commit_first_files;

on_a_phone!(the_switch_follows_the_profile_and_the_worktree_is_shown);

fn the_switch_follows_the_profile_and_the_worktree_is_shown(browser: &Browser) {
    let profile = |name| format!("[[managed.profiles]]\nname = '{name}'\ncwd = '~/project'\n");
    let settings = format!("[managed]\nmax = 0\n{}worktree = true\n{}", profile("apart"), profile("shared"));
    let (lab, _sidecar, _bridge) = bridged_lab(&settings);
    commit_first_files(&lab, &lab.home.join("project"));
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.click("[aria-label='Start an agent']");
    phone.wait("$('.sheet [name=worktree]')?.checked", true);
    phone.click(".sheet [value=shared]");
    phone.wait("$('.sheet [name=worktree]').checked", false);
    phone.click(".sheet [name=worktree]");
    phone.press(".sheet [aria-label=Name]", "fix\n");
    phone.sees(".worktree", "Worktree on spyglass/fix");
    lab.ok(&["kill", "fix"]);
    phone.sees(".worktree", "removed");
}
