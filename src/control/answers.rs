//! Checks that a decision and its answers fit a request, as the agent's own dialog would.

use serde_json::{Value, json};

use super::preconditions::{invalid_request, refusal_error, validate_prompt};
use crate::{
    bridge::Response,
    model::{
        AnswerLimits, AnswerType, Decision, Error, NO, Question, Refusal, Request, RequestKind, RespondParams, Result,
        YES, text::inert_line,
    },
};

/// Builds the bridge's response, or fails if the decision does not fit the request.
pub fn build_response(request: &Request, params: RespondParams) -> Result<Response> {
    if !request.answerable {
        return Err(refusal_error(Refusal::not_answerable()));
    }
    if params.message.is_some() && params.decision != Decision::Deny {
        return Err(invalid_request("invalid_params", "a `message` goes only with `deny`"));
    }
    if params.remember && params.decision != Decision::Approve {
        return Err(invalid_request("invalid_params", "`remember` goes only with `approve`"));
    }
    if params.answers.is_some() != (params.decision == Decision::Answer) {
        return Err(invalid_request("invalid_params", "`answers` go with the decision `answer`, and with no other"));
    }
    match (params.decision, request.kind) {
        (Decision::Deny, _) => {
            let message = params.message.filter(|message| !message.trim().is_empty());
            Ok(Response::Deny { message: message.as_deref().map(validate_prompt).transpose()? })
        }
        _ if request.clipped => {
            let explanation = "this request is too long to be shown whole, so here it can only be denied";
            Err(refusal_error(Refusal::new("request_clipped", explanation)))
        }
        _ if request.deny_only => {
            let explanation = "only the agent's own terminal can agree to this request, so here it can only be denied";
            Err(refusal_error(Refusal::new("deny_only", explanation)))
        }
        _ if params.remember && !request.can_remember && !request.takes_answers() => {
            let explanation = "the agent offers no rule that can be granted from here; approve it once instead";
            Err(refusal_error(Refusal::new("no_rule", explanation)))
        }
        (Decision::Approve, RequestKind::Approval) if params.remember => Ok(Response::ApproveAndRemember),
        (Decision::Approve, RequestKind::Approval | RequestKind::Plan) => Ok(Response::Approve),
        // A default could be a row that nobody has read, such as one that exits.
        (Decision::Answer, RequestKind::Dialog)
            if params.answers.iter().flatten().flatten().all(|text| text.trim().is_empty()) =>
        {
            Err(invalid_request("wrong_answers", "choose one of the dialog's rows"))
        }
        (Decision::Answer, RequestKind::Question | RequestKind::Dialog) => {
            let answers = check(&request.questions, params.answers.unwrap_or_default(), params.typed)?;
            Ok(Response::Answer(answers))
        }
        (Decision::Approve, _) => Err(invalid_request("wrong_decision", "a question can only be answered or denied")),
        (Decision::Answer, _) => Err(invalid_request("wrong_decision", "this can only be approved or denied")),
    }
}

/// Returns one answer for each question, with each option by its label. An optional question's may be empty.
///
/// Questions at the end may go without an answer if they are optional or have a default.
fn check(questions: &[Question], answers: Vec<Vec<String>>, are_typed: bool) -> Result<Vec<Vec<String>>> {
    if !questions.get(answers.len()..).is_some_and(|rest| rest.iter().all(Question::can_be_skipped)) {
        let message = format!("give one answer for each question: it asks {}, not {}", questions.len(), answers.len());
        return Err(invalid_request("wrong_answers", message));
    }
    let mut answers = answers.into_iter();
    let checked = questions.iter().map(|question| match answers.next() {
        Some(answer) => check_one(question, answer, are_typed),
        None => Ok(question.default_answer()),
    });
    checked.collect()
}

fn check_one(question: &Question, mut answer: Vec<String>, is_typed: bool) -> Result<Vec<String>> {
    answer.retain(|text| !text.trim().is_empty() || question.options.contains(text));
    if let [text] = &answer[..]
        && let Some(options) = options_named_by(question, text, is_typed)?
    {
        answer = options;
    }
    if answer.is_empty() && !question.required {
        return Ok(answer);
    }
    if answer.is_empty() {
        answer = question.default_answer();
    }
    if answer.is_empty() || (answer.len() > 1 && !question.multiple) {
        return Err(wrong(question, if question.multiple { "at least one answer" } else { "one answer" }));
    }
    let written: Vec<_> = answer.iter().filter(|text| !question.options.contains(text)).collect();
    if !written.is_empty() && !question.free_text {
        return Err(wrong(question, &format!("only: {}", question.options.join(", "))));
    }
    for text in &written {
        validate_prompt(text)?;
    }
    match &question.limits {
        Some(limits) if !is_within(limits, answer.len(), &written) => {
            Err(wrong(question, &limits.in_words().join(", ")))
        }
        _ => Ok(answer),
    }
}

fn wrong(question: &Question, takes: &str) -> Error {
    let message = format!("`{}` takes {}", inert_line(&question.text, 80), inert_line(takes, 400));
    invalid_request("wrong_answers", message)
}

/// The options that `text` names, joined by commas if several may be chosen. `None` if it is not made of options.
fn options_named_by(question: &Question, text: &str, is_typed: bool) -> Result<Option<Vec<String>>> {
    if let Some(option) = option_named_by(question, text, is_typed) {
        return Ok(Some(vec![option]));
    }
    if !is_typed {
        return Ok(None);
    }
    let parts = text.split([',', ' ']).filter(|part| !part.is_empty());
    let has_numbers = question.is_numbered() && !question.options.is_empty();
    if !has_numbers || !parts.clone().all(|part| part.parse::<usize>().is_ok()) {
        return Ok(question.multiple.then(|| split_into_options(question, text)).flatten());
    }
    let numbers = parts.collect::<Vec<_>>().join(",");
    // A wrong number would otherwise reach the agent as the person's own words.
    split_into_options(question, &numbers).map(Some).ok_or_else(|| {
        let otherwise = if question.free_text { "; to give a number as your own words, add a word to it" } else { "" };
        wrong(question, &format!("a number from 1 to {}{otherwise}", question.options.len()))
    })
}

fn option_named_by(question: &Question, text: &str, is_typed: bool) -> Option<String> {
    let is_boolean = question.answer_type() == AnswerType::Boolean;
    let text = match text {
        "true" if is_boolean => YES,
        "false" if is_boolean => NO,
        _ => text,
    };
    let exact = question.options.iter().find(|option| *option == text);
    if exact.is_some() || !is_typed {
        return exact.cloned();
    }
    let text = text.trim();
    if let Ok(number) = text.parse::<usize>()
        && question.is_numbered()
    {
        return question.options.get(number.checked_sub(1)?).cloned();
    }
    let alike: Vec<_> = question.options.iter().filter(|option| option.trim().eq_ignore_ascii_case(text)).collect();
    if let [option] = alike[..] { Some(option.clone()) } else { None }
}

/// A label may have commas of its own, so at each place the longest run of parts that names an option is taken.
fn split_into_options(question: &Question, text: &str) -> Option<Vec<String>> {
    let most_parts = question.options.iter().map(|option| option.split(',').count()).max()?;
    let parts: Vec<_> = text.split(',').collect();
    let mut rest = &parts[..];
    let mut options = Vec::new();
    while !rest.is_empty() {
        let named = |count| Some((count, option_named_by(question, &rest[..count].join(","), true)?));
        let (count, option) = (1..=most_parts.min(rest.len())).rev().find_map(named)?;
        if !options.contains(&option) {
            options.push(option);
        }
        rest = &rest[count..];
    }
    Some(options)
}

/// A limit that is itself invalid, such as a pattern in another dialect, is left to the agent.
fn is_within(limits: &AnswerLimits, count: usize, written: &[&String]) -> bool {
    let count = count as u64;
    if limits.min_items.is_some_and(|least| count < least) || limits.max_items.is_some_and(|most| count > most) {
        return false;
    }
    let keywords = [
        // Yes and No are options, so a written answer to such a question is the person's own words.
        ("type", json!((limits.kind != AnswerType::Boolean).then_some(limits.kind))),
        ("minimum", json!(limits.minimum)),
        ("maximum", json!(limits.maximum)),
        ("minLength", json!(limits.min_length)),
        ("maxLength", json!(limits.max_length)),
        ("format", json!(limits.format)),
        ("pattern", json!(limits.pattern)),
    ];
    let values: Vec<Value> = written.iter().map(|text| limits.kind.value_of(text)).collect();
    let stated = keywords.into_iter().filter(|(_, limit)| !limit.is_null());
    let options = jsonschema::options().should_validate_formats(true);
    let mut validators = stated.filter_map(|(keyword, limit)| options.build(&json!({ keyword: limit })).ok());
    validators.all(|validator| values.iter().all(|value| validator.is_valid(value)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DefaultAnswer;

    fn choice(options: &[&str]) -> Question {
        Question { options: options.iter().map(ToString::to_string).collect(), free_text: true, ..Question::default() }
    }

    fn limited(limits: Value) -> Question {
        Question { text: "field".to_owned(), limits: serde_json::from_value(limits).unwrap(), ..choice(&[]) }
    }

    fn typed(question: &Question, text: &str) -> Result<Vec<String>> {
        Ok(check(std::slice::from_ref(question), vec![vec![text.to_owned()]], true)?.remove(0))
    }

    #[test]
    fn a_typed_number_means_its_option_and_is_never_passed_on() {
        let colour = choice(&["Red", "Blue"]);
        assert_eq!(typed(&colour, "2").unwrap(), ["Blue"]);
        assert_eq!(typed(&colour, "blue").unwrap(), ["Blue"]);
        assert_eq!(typed(&colour, "2 coats").unwrap(), ["2 coats"]);
        for wrong in ["0", "3", "1,2"] {
            assert_eq!(typed(&colour, wrong).unwrap_err().reason(), Some("wrong_answers"));
        }
        // A form has buttons for the options, so a number in its text field is the person's own words.
        assert_eq!(check(&[colour], vec![vec!["2".to_owned()]], false).unwrap(), [["2"]]);
    }

    #[test]
    fn a_number_means_itself_among_options_that_are_numbers() {
        assert_eq!(typed(&choice(&["2", "4"]), "2").unwrap(), ["2"]);
        assert_eq!(typed(&choice(&["2", "4"]), "1").unwrap(), ["1"]);
    }

    #[test]
    fn several_options_are_split_around_their_own_commas() {
        let tasks = Question { multiple: true, ..choice(&["Lint, format", "Tests", "Docs, guides"]) };
        for text in ["Lint, format,Docs, guides", "1,3", "1 3", "1, Docs, guides"] {
            assert_eq!(typed(&tasks, text).unwrap(), ["Lint, format", "Docs, guides"]);
        }
        assert_eq!(typed(&tasks, "Tests, and soon").unwrap(), ["Tests, and soon"]);
    }

    #[test]
    fn an_answer_may_be_left_out_only_if_it_is_optional_or_has_a_default() {
        let tag = choice(&[]);
        let note = Question { required: false, ..choice(&[]) };
        let port = Question { default: Some(DefaultAnswer::One("1080".into())), ..choice(&[]) };
        let answers = check(&[tag.clone(), note.clone(), port.clone()], vec![vec!["v1".to_owned()]], false).unwrap();
        assert_eq!(answers, [vec!["v1"], vec![], vec!["1080"]]);
        assert!(typed(&note, "").unwrap().is_empty());
        assert_eq!(typed(&port, "").unwrap(), ["1080"]);
        assert!(typed(&tag, " ").is_err());
        assert!(check(&[tag], vec![], false).is_err());
        assert!(check(&[note], vec![vec![], vec![]], false).is_err());
    }

    #[test]
    fn an_answer_must_keep_to_the_limits() {
        let port = limited(json!({ "type": "integer", "minimum": 1024, "maximum": 2000 }));
        assert_eq!(typed(&port, "1024").unwrap(), ["1024"]);
        for wrong in ["99", "2001", "1500.5", "many"] {
            assert_eq!(typed(&port, wrong).unwrap_err().message, "`field` takes a whole number, 1024 to 2000");
        }
        let email = limited(json!({ "format": "email", "max_length": 13 }));
        assert!(typed(&email, "a@example.org").is_ok());
        assert!(typed(&email, "ab@example.org").is_err());
        assert!(typed(&email, "nobody").is_err());
        for (format, right, wrong) in [
            ("uri", "https://example.org/a", "example.org"),
            ("date", "2027-02-28", "2027-02-30"),
            ("date-time", "2027-02-28T10:00:00Z", "2027-02-28"),
            ("duration", "PT5M", "five minutes"),
            ("uuid", "7b070595-adbc-435e-ade1-6a4d5da97190", "7b070595"),
        ] {
            let question = limited(json!({ "format": format }));
            assert!(typed(&question, right).is_ok(), "{right}");
            assert!(typed(&question, wrong).is_err(), "{wrong}");
        }
        let pair =
            Question { multiple: true, limits: limited(json!({ "min_items": 2 })).limits, ..choice(&["a", "b"]) };
        assert!(typed(&pair, "a").is_err());
        assert_eq!(typed(&pair, "a,b").unwrap(), ["a", "b"]);
        let yes_or_no = Question { limits: limited(json!({ "type": "boolean" })).limits, ..choice(&[YES, NO]) };
        assert_eq!(typed(&yes_or_no, "false").unwrap(), [NO]);
    }
}
