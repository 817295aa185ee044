//! Choosing the daemon threads that a bridge joins: those that a pane shows, if we ran them or the user enabled it.

use tokio::sync::watch;

use crate::{index::IndexReader, observation::ShownThread};

pub async fn run(
    mut index: IndexReader,
    mut is_enabled: watch::Receiver<bool>,
    wanted: watch::Sender<Vec<ShownThread>>,
) {
    loop {
        let mut shown = index.view().threads.clone();
        if !*is_enabled.borrow_and_update() {
            shown.retain(|thread| thread.is_managed);
        }
        if *wanted.borrow() != shown {
            tracing::debug!(?shown, "the threads to join have changed");
            wanted.send_replace(shown);
        }
        tokio::select! {
            () = index.changed() => {}
            Ok(()) = is_enabled.changed() => {}
        }
    }
}
