//! The web page's files. They hold no data, so they need no credential.

use axum::{Router, http::header, routing::get};

macro_rules! script {
    ($name:literal) => {
        (concat!("/", $name), "text/javascript; charset=utf-8", include_str!(concat!("page/", $name)))
    };
}

const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    script!("ansi.js"),
    script!("api.js"),
    script!("attention.js"),
    script!("clock.js"),
    script!("connection.js"),
    script!("conversation.js"),
    script!("dom.js"),
    script!("entries.js"),
    script!("facts.js"),
    script!("filters.js"),
    script!("history.js"),
    script!("list.js"),
    script!("main.js"),
    script!("markdown.js"),
    script!("route.js"),
    script!("row.js"),
    script!("search.js"),
    script!("settings.js"),
    script!("sign-in.js"),
    script!("store.js"),
    script!("terminal.js"),
    script!("transcript.js"),
    script!("words.js"),
    script!("worker.js"),
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(path, kind, content)| {
        router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], content) }))
    })
}

#[cfg(test)]
mod tests {
    use super::FILES;

    #[test]
    fn every_imported_module_is_served() {
        let imports = FILES.iter().flat_map(|file| file.2.lines()).filter(|line| !line.contains("@import"));
        for (_, rest) in imports.filter_map(|line| line.split_once(" from \".")) {
            let path = rest.trim_end_matches("\";");
            assert!(FILES.iter().any(|file| file.0 == path), "{path} is not in FILES");
        }
    }
}
