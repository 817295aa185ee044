//! The kinds of value that a setting can have.

use std::{
    net::SocketAddr,
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;

/// Declares a string setting that is checked as it is read, so that a mistake is reported with its line.
macro_rules! checked {
    ($name:ident($inner:ty), $expected:literal, $parse:expr) => {
        #[derive(Clone, Debug, PartialEq, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(pub $inner);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                let parse: fn(&str) -> Option<$inner> = $parse;
                parse(&text).map(Self).ok_or_else(|| format!("expected {}, found {text:?}", $expected))
            }
        }
    };
}

checked!(Name(String), "a name of 1 to 200 bytes on one line", |text| is_name(text).then(|| text.to_owned()));
checked!(SessionName(String), "the name of a herdr session", |text| {
    (is_name(text) && !text.contains(['/', '\\']) && !matches!(text, "." | "..")).then(|| text.to_owned())
});
checked!(TimeSpan(std::time::Duration), "a time such as \"30s\" or \"5m\"", |text| {
    text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
});
checked!(ListenAddress(SocketAddr), "an IP address and port such as \"127.0.0.1:4773\"", |text| text
    .replace("localhost:", "127.0.0.1:")
    .parse()
    .ok());
checked!(HostName(String), "a host name without scheme or path, such as \"box.example.ts.net\"", |text| {
    (is_name(text) && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c)))
        .then(|| text.to_lowercase())
});
checked!(Contact(String), "a public address such as \"mailto:you@example.com\" or \"https://example.com\"", |text| {
    let mail_host = || Some(text.strip_prefix("mailto:")?.split_once('@')?.1);
    let host = text.strip_prefix("https://").or_else(mail_host)?;
    (is_name(text) && is_public_host(host) && !text.contains(' ')).then(|| text.to_owned())
});
checked!(
    UserPath(PathBuf),
    "an absolute path or one that starts with ~/ (write Windows paths in 'single quotes')",
    |text| {
        let path = Path::new(text);
        ((path.is_absolute() || path.starts_with("~")) && !text.contains(char::is_control)).then(|| path.to_owned())
    }
);

/// Apple's push service refuses every push whose contact is not on the internet. A port or a path may follow the host.
fn is_public_host(address: &str) -> bool {
    let host = address.split(['/', ':', '?', '#']).next().unwrap_or_default().trim_end_matches('.').to_lowercase();
    host.rsplit_once('.').is_some_and(|(_, top)| !["local", "invalid"].contains(&top)) && !host.contains("localhost")
}

pub fn is_name(text: &str) -> bool {
    !text.trim().is_empty() && text.len() <= 200 && !text.contains(char::is_control)
}

impl UserPath {
    pub fn resolve(&self, home: &Path) -> PathBuf {
        let path = self.0.strip_prefix("~").map_or_else(|_| self.0.clone(), |rest| home.join(rest));
        path.components().filter(|part| *part != Component::CurDir).collect()
    }
}
