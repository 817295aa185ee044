use std::{fs, path::Path, time::Duration};

use super::{
    ActDetails, ActRecord, Actor, ActorOrigin, QueueEntry, Store, StoredPrompt, Transaction, Uptime,
    change_set::ChangeSet, database::Database,
};
use crate::{
    model::{AuditLine, Code, Receipt, ReceiptState},
    platform::HealthRegistry,
};

fn actor(origin: ActorOrigin) -> Actor {
    Actor { who: "someone".to_owned(), origin, client: None }
}

pub fn record(id: &str, state: ReceiptState, details: ActDetails) -> ActRecord {
    ActRecord {
        receipt: Receipt { command_id: id.into(), state, ..Receipt::default() },
        digest: String::new(),
        actor: actor(ActorOrigin::Person),
        audit_line: AuditLine { command_id: id.into(), ..AuditLine::default() },
        details,
        sent_at: Uptime::default(),
    }
}

fn queued(id: &str, text: &str) -> ActRecord {
    let entry = QueueEntry { text: text.to_owned(), ..QueueEntry::default() };
    record(
        id,
        ReceiptState::Queued,
        ActDetails::Prompt(StoredPrompt { queue_entry: Some(entry), ..StoredPrompt::default() }),
    )
}

fn open(folder: &Path) -> Store {
    Store::open(folder, &HealthRegistry::default()).0
}

async fn insert(store: &Store, record: ActRecord) {
    let work = |transaction: &mut Transaction| {
        transaction.insert(record);
        Ok(())
    };
    store.transact(work).await.unwrap();
}

async fn change(store: &Store, id: &'static str, change: fn(&mut ActRecord)) -> Receipt {
    store.record_outcome(move |transaction| transaction.update(&id.into(), change)).await.unwrap().receipt
}

async fn events(store: &Store) -> Vec<String> {
    let lines = store.transact(|transaction| transaction.audit_lines(u32::MAX)).await.unwrap();
    lines.into_iter().map(|line| format!("{} {}", line.command_id, line.event)).collect()
}

#[tokio::test]
async fn applied_and_dropped_never_change() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    for id in ["a", "d"] {
        insert(&store, record(id, ReceiptState::Unconfirmed, ActDetails::Pane)).await;
    }
    let applied = change(&store, "a", |record| record.mark_applied(None)).await;
    let dropped = change(&store, "d", |record| record.mark_dropped("ended", "first")).await;
    let later_changes: [fn(&mut ActRecord); 3] = [
        |record| record.mark_applied(Some("late".to_owned())),
        |record| record.mark_dropped("late", "late"),
        |record| record.receipt.state = ReceiptState::Queued,
    ];
    for later in later_changes {
        assert_eq!(change(&store, "a", later).await, applied);
        assert_eq!(change(&store, "d", later).await, dropped);
    }
    assert_eq!(events(&store).await, ["a attempt", "d attempt", "a applied", "d dropped"]);
}

#[tokio::test]
async fn a_transaction_that_fails_leaves_neither_a_record_nor_an_audit_line() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let work = |transaction: &mut Transaction| {
        transaction.insert(queued("a", "text"));
        transaction.get(&"missing".into())
    };
    assert_eq!(store.transact(work).await.unwrap_err().code, Code::NotFound);
    assert!(store.cache().queued_prompts.is_empty() && events(&store).await.is_empty());
}

#[tokio::test]
async fn the_text_of_a_prompt_leaves_every_file_with_the_queue() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let has_text = || {
        let contents = fs::read_dir(folder.path()).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        contents.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains("private words"))
    };
    insert(&store, queued("a", &"private words ".repeat(5000))).await;
    assert!(has_text());
    change(&store, "a", |record| record.mark_dropped("canceled", "")).await;
    assert!(!has_text());
}

#[test]
fn a_receipt_lasts_a_day_from_its_last_change_and_a_queued_one_for_as_long_as_it_is_queued() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::open(folder.path()).unwrap();
    let hour = |hours: u64| Uptime(Duration::from_hours(hours).as_millis().try_into().unwrap());
    let write = |database: &Database, record: ActRecord, hours| {
        database.write(&[&ChangeSet::of_record(record)], hour(hours)).unwrap();
    };
    let has = |database: &Database, id: &str, hours| database.find_record(&id.into(), hour(hours)).unwrap().is_some();
    write(&database, queued("waits", "text"), 0);
    write(&database, record("done", ReceiptState::Applied, ActDetails::Pane), 0);
    assert!(has(&database, "done", 24) && !has(&database, "done", 25) && has(&database, "waits", 72));

    write(&database, record("waits", ReceiptState::Dropped, ActDetails::Pane), 72);
    assert!(has(&database, "waits", 96) && !has(&database, "waits", 97));
    assert!(!has(&database, "done", 0), "an expired receipt is removed with the next write");
    assert_eq!(database.last_change().unwrap(), hour(72));
}

#[tokio::test]
async fn a_flood_of_refusals_pushes_out_only_that_callers_own_refusals() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let error = Code::Forbidden.because("view_only", "");
    let line = |id: &str| AuditLine { command_id: id.into(), ..AuditLine::default() };
    let flooder = actor(ActorOrigin::Device("flooder".into()));
    insert(&store, ActRecord { actor: flooder.clone(), ..queued("own", "text") }).await;
    store.log_refusal(actor(ActorOrigin::Device("other".into())), line("other"), &error).await;
    for round in 0..3000 {
        store.log_refusal(flooder.clone(), line("flood"), &error).await;
        if round % 700 == 0 {
            store.flush().await;
        }
    }
    store.flush().await;
    let events = events(&open(folder.path())).await;
    assert_eq!(events[..2], ["own queued", "other refused"]);
    assert_eq!(events.len(), 1002);
}

#[tokio::test]
async fn every_kind_of_damage_is_named_and_the_file_is_left_alone() {
    let original = tempfile::tempdir().unwrap();
    let store = open(original.path());
    for number in 0..40 {
        insert(&store, queued(&number.to_string(), &"text ".repeat(400))).await;
    }
    let whole = fs::read(original.path().join("state.db")).unwrap();
    let zeroed = |from: usize, to: usize| [&whole[..from], &vec![0; to - from], &whole[to..]].concat();
    let mut newer = whole.clone();
    // The last byte of `user_version`.
    newer[63] = 200;
    for (bytes, reason) in [
        (Vec::new(), "store_damaged"),
        (zeroed(0, whole.len()), "store_damaged"),
        (whole[..whole.len() / 2].to_vec(), "store_damaged"),
        (zeroed(4096 * 12, 4096 * 20), "store_damaged"),
        (newer, "newer_format"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state.db");
        fs::write(&path, &bytes).unwrap();
        let health = HealthRegistry::default();
        let (store, agents) = Store::open(folder.path(), &health);
        let error = store.transact(|transaction| transaction.find(&"0".into())).await.unwrap_err();
        assert_eq!((error.reason(), agents.is_none()), (Some(reason), true), "{} bytes", bytes.len());
        assert!(health.list()[0].message.contains("state.db"));
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}
