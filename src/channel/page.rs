//! The web page's files. They hold no data, so they need no credential.

use axum::{Router, http::header, routing::get};

const HTML: &str = "text/html; charset=utf-8";

const FILES: &[(&str, &str, &str)] = &[("/", HTML, include_str!("page/index.html"))];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(path, kind, content)| {
        router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], content) }))
    })
}
