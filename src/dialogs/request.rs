//! The request that stands for a dialog on a screen.

use uuid::{Uuid, Version};

use crate::{
    dialog_parser::{Dialog, DialogRow, RowChoice},
    model::{DefaultAnswer, Question, Request, RequestId, RequestKind},
};

/// It is random, whereas the id of any other request is a digest of the agent's own.
pub fn new_dialog_id() -> RequestId {
    Uuid::new_v4().simple().to_string().into()
}

/// Whether the id is, or was, that of a dialog on a screen.
pub fn is_dialog_id(id: &RequestId) -> bool {
    Uuid::try_parse(id).is_ok_and(|id| id.get_version() == Some(Version::Random))
}

/// The caller supplies the id and the time. `first_choice` is the label on which the pointer was first seen.
pub fn describe(dialog: &Dialog, first_choice: Option<&str>) -> Request {
    let request =
        Request { kind: RequestKind::Dialog, text: dialog.text.clone(), takes_message: false, ..Request::default() };
    if !dialog.is_list() {
        return request;
    }
    let offered = dialog.offered_rows().map(|(row, choice)| (row.label.clone(), describe_row(row, choice)));
    let mut question = Question { text: dialog.text.clone(), description: remarks(dialog), ..Question::default() }
        .with_options(offered);
    let default = question.options.iter().find(|label| Some(label.as_str()) == first_choice);
    question.default = default.cloned().map(DefaultAnswer::One);
    let deny_only = question.options.is_empty();
    Request { questions: vec![question], answerable: true, deny_only, clipped: dialog.is_cut, ..request }
}

fn describe_row(row: &DialogRow, choice: RowChoice) -> String {
    match (row.description.as_str(), choice.note) {
        (description, None) => description.to_owned(),
        ("", Some(note)) => note.to_owned(),
        (description, Some(note)) => format!("{description}\n{note}"),
    }
}

/// Names the rows that are not offered, so that the request still shows all that the dialog does.
fn remarks(dialog: &Dialog) -> Option<String> {
    let remark = |row: &DialogRow| {
        let reason = dialog.choice_of(row).err()?;
        let words = [row.label.as_str(), &row.description].join("  ");
        Some(format!("Only at the terminal, since it {reason}: {}", words.trim_end()))
    };
    let remarks: Vec<String> = dialog.rows.iter().filter_map(remark).collect();
    (!remarks.is_empty()).then(|| remarks.join("\n"))
}
