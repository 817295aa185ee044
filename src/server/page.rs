//! The web page's files. They hold no data, so they need no credential.

use axum::{Router, http::header, routing::get};
use bytes::Bytes;
use include_dir::{Dir, include_dir};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/web");
/// The line of `index.html` that starts the page. A device gets `device/head.html` in its place.
const START: &str = r#"<script type="module" src="main.js"></script>"#;

/// Without `device/`, so that this page holds no code that acts.
pub fn for_readers() -> Router {
    let files = files_in(&FILES).into_iter().filter(|file| !file.path().starts_with("device"));
    files.fold(Router::new(), |router, file| serve(router, &name_of(file), file.contents().into()))
}

pub fn for_devices() -> Router {
    let text = |name| FILES.get_file(name).and_then(include_dir::File::contents_utf8);
    let index = text("index.html").unwrap_or_default().replace(START, text("device/head.html").unwrap_or(START));
    let mut router = serve(Router::new(), "index.html", index.into());
    for file in files_in(&FILES) {
        let name = name_of(file);
        let name = match name.as_str() {
            "index.html" | "worker.js" | "device/head.html" => continue,
            // Their scope is the folder that they are served from.
            "device/worker.js" | "device/manifest.webmanifest" => name.trim_start_matches("device/"),
            other => other,
        };
        router = serve(router, name, file.contents().into());
    }
    router
}

fn files_in(dir: &'static Dir<'_>) -> Vec<&'static include_dir::File<'static>> {
    dir.files().chain(dir.dirs().flat_map(files_in)).collect()
}

fn name_of(file: &include_dir::File<'_>) -> String {
    file.path().to_string_lossy().into_owned()
}

fn serve(router: Router, name: &str, content: Bytes) -> Router {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        Some("webmanifest") => "application/manifest+json",
        _ => return router,
    };
    let path = format!("/{}", name.trim_end_matches("index.html"));
    router.route(&path, get(move || std::future::ready(([(header::CONTENT_TYPE, kind)], content.clone()))))
}
