use schemars::generate::SchemaSettings;
use serde_json::json;

use super::*;

#[test]
fn the_committed_schemas_match_the_types() {
    let error = SchemaSettings::draft07().for_serialize().into_generator().into_root_schema_for::<Error>();
    let mut schemas = vec![("error".to_owned(), error)];
    schemas.extend(Read::schemas());
    schemas.extend(Act::schemas());
    schemas.extend(Pairing::schemas());
    schemas.extend(DeviceCall::schemas());
    for (name, schema) in schemas {
        // A dependency makes maps keep their order, which a moved field must not change in these files.
        let mut schema = schema.to_value();
        schema.sort_all_objects();
        let schema = schemars::Schema::try_from(schema).unwrap();
        let generated = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        let path = format!("{}/schemas/{name}.json", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, &generated).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == generated,
            "{name} has drifted; run `UPDATE_SCHEMAS=1 cargo test --lib schema`"
        );
    }
}

#[test]
fn a_newer_versions_values_read_as_the_most_cautious_ones() {
    let mut row = serde_json::to_value(Conversation::default()).unwrap();
    for field in ["status", "status_source", "identity_source", "availability", "last_known_status"] {
        row[field] = json!("from_the_future");
    }
    row["owner"]["kind"] = json!("from_the_future");
    row["views"]["transcript"]["reason"] = json!("from_the_future");
    let row: Conversation = serde_json::from_value(row).unwrap();
    assert_eq!((row.status, row.status_source), (Status::Unknown, Source::None));
    assert_eq!((row.availability, row.owner.kind), (Availability::Stale, OwnerKind::Unknown));
    assert_eq!(row.views.transcript.reason, Some(Reason::Unreadable));

    let environment: Environment = serde_json::from_value(json!({ "id": "e", "kind": "plan9", "label": "" })).unwrap();
    assert_eq!(environment.kind, None);
    let entry =
        json!({ "id": "1", "kind": "song", "role": "choir", "text": "la", "clipped": false, "outcome": "sung" });
    let entry: Entry = serde_json::from_value(entry).unwrap();
    assert_eq!((entry.kind, entry.role, entry.outcome), (EntryKind::Notice, Role::System, None));
    let error: Error = serde_json::from_value(json!({ "code": "teapot", "message": "short and stout" })).unwrap();
    assert_eq!(error.code, Code::ServerError);
}

#[test]
fn an_agent_that_asks_and_works_on_needs_a_person() {
    let working = Conversation { status: Status::Working, ..Conversation::default() };
    let asking = Conversation { requests: vec![Request { blocking: false, ..Request::default() }], ..working.clone() };
    assert!(asking.needs_person() && !working.needs_person());
    assert!(asking.urgency_rank() < working.urgency_rank());
}
