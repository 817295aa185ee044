//! An agent's open requests, as Markdown.

use crate::model::{
    Conversation,
    markdown::{request_body, request_facts, text_or_code},
};

/// Renders every open request in about `max_bytes`. `overflow_hint` says where to read what does not fit.
pub fn render_requests(row: &Conversation, max_bytes: usize, overflow_hint: &str) -> String {
    let requests = row.shown_requests();
    let mut out = String::new();
    for (request, number) in requests.iter().zip(1..) {
        if out.len() >= max_bytes {
            return format!("{out}\n**{} more wait.** {overflow_hint}\n", requests.len() + 1 - number);
        }
        let position = if requests.len() > 1 { format!(" ({number} of {})", requests.len()) } else { String::new() };
        let (body, is_cut) =
            request_body(&request.text, request.diff.as_deref(), &request.questions, max_bytes - out.len());
        out += &format!("\n**Waits for{position}:** {}\n", text_or_code(&request.label()));
        out += &request_facts(&request.facts);
        out += &body;
        if !request.blocking {
            out += "\nThe agent works on meanwhile.\n";
        }
        if request.is_undescribed() {
            out += "\nThe agent's record does not say what. Its terminal does.\n";
        }
        if is_cut || request.clipped {
            out += &format!("\n**This is cut short.** {overflow_hint}\n");
        }
    }
    out
}
