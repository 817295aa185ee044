//! A prompt on the command line.

use std::io::Read;

use crate::model::{Code, Result};

const MAX_STDIN_BYTES: u64 = 1 << 20;

/// A prompt may begin with a dash. A single word that does is a mistyped flag, unless `--` has ended the flags.
pub fn parse(word: &str) -> Result<String, String> {
    let name = word.split('=').next().unwrap_or_default();
    let looks_like_flag = word.starts_with('-') && word != "-" && !name.contains(char::is_whitespace);
    if looks_like_flag && !std::env::args_os().skip_while(|earlier| earlier != "--").any(|later| later == word) {
        return Err("there is no such flag; to give this as the text, pass it on stdin with -".to_owned());
    }
    Ok(word.to_owned())
}

/// The argument, or stdin if it is `-`.
pub fn read_text(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    let read = std::io::stdin().take(MAX_STDIN_BYTES).read_to_end(&mut bytes);
    let text = read.ok().and_then(|_| crate::platform::files::decode_text(&bytes));
    let text = text.ok_or_else(|| Code::InvalidRequest.because("not_text", "stdin is not UTF-8 text"))?;
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}
