//! The web page's files. They hold no data, so they need no credential.
//!
//! Scripts and styles are served below a folder that is named for the page's version. A browser or a proxy therefore
//! cannot combine the modules of two versions, whatever it has cached.

use std::collections::BTreeMap;

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use bytes::Bytes;
use include_dir::{Dir, File, include_dir};
use tower_http::compression::CompressionLayer;

use crate::model::text::digest;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/web");
/// All code that acts is in this folder.
const DEVICE_FOLDER: &str = "device/";
/// The browser keeps the worker itself, and fetches these icons only when the app is installed.
const NOT_CACHED: [&str; 3] = ["worker.js", "device/icons/180.png", "device/icons/512.png"];
/// The page loads these folders when it first needs them, and the worker caches them then, to keep a first load small.
const ON_DEMAND_FOLDERS: [&str; 5] =
    ["changes/", "device/later/", "device/review/", "device/attachments/", "device/start-form/"];
/// This line of `index.html` starts the readers' page. A device gets `device/head.html` in its place.
const READERS_SCRIPT: &str = r#"<script type="module" src="{{version}}/main.js"></script>"#;

/// The contents of files, by their path below `src/web`.
type Files = BTreeMap<String, Bytes>;

/// The page without any code that acts.
pub fn for_readers() -> Router {
    let mut files = embedded_files(&FILES);
    files.retain(|path, _| !path.starts_with(DEVICE_FOLDER));
    router(files)
}

pub fn for_devices() -> Router {
    let mut files = embedded_files(&FILES);
    let head = files.remove("device/head.html").unwrap_or_default();
    replace_in(&mut files, "index.html", READERS_SCRIPT, &String::from_utf8_lossy(&head));
    router(files)
}

fn embedded_files(dir: &'static Dir<'_>) -> Files {
    let entry = |file: &'static File<'_>| (file.path().to_string_lossy().into_owned(), file.contents().into());
    dir.files().map(entry).chain(dir.dirs().flat_map(embedded_files)).collect()
}

fn replace_in(files: &mut Files, path: &str, placeholder: &str, value: &str) {
    if let Some(content) = files.get_mut(path) {
        *content = String::from_utf8_lossy(content).replace(placeholder, value).into();
    }
}

fn router(mut files: Files) -> Router {
    files.retain(|path, _| content_type(path).is_some());
    let version = version_of(&files);
    let (on_demand, in_advance): (Vec<_>, Vec<_>) = files
        .keys()
        .filter(|path| !NOT_CACHED.contains(&path.as_str()))
        .partition(|path| ON_DEMAND_FOLDERS.iter().any(|folder| path.starts_with(folder)));
    let urls_of = |paths: Vec<&String>| paths.iter().map(|path| url_of(path, &version)).collect::<Vec<_>>().join(" ");
    let (on_demand, in_advance) = (urls_of(on_demand), urls_of(in_advance));
    replace_in(&mut files, "index.html", "{{version}}", &version);
    replace_in(&mut files, "worker.js", "{{version}}", &version);
    replace_in(&mut files, "worker.js", "{{files}}", &in_advance);
    replace_in(&mut files, "worker.js", "{{on_demand}}", &on_demand);

    // The tag is weak because it holds for the compressed and the plain bytes alike.
    let etag = format!("W/\"{version}\"");
    let mut router = Router::new();
    for (path, content) in files {
        let file = StaticFile { content, content_type: content_type(&path).unwrap_or_default(), etag: etag.clone() };
        let handler = get(move |headers: HeaderMap| std::future::ready(file.respond(&headers)));
        if path == "index.html" {
            router = router.route("/", handler.clone());
        }
        router = router.route(&format!("/{}", url_of(&path, &version)), handler);
    }
    router.layer(CompressionLayer::new())
}

/// Returns a name that changes whenever any file does.
fn version_of(files: &Files) -> String {
    let parts: Vec<&[u8]> = files.iter().flat_map(|(path, content)| [path.as_bytes(), content]).collect();
    format!("page-{}", &digest(&parts.concat())[..16])
}

/// Returns where a file is served, relative to the page.
fn url_of(path: &str, version: &str) -> String {
    match path {
        // These two are at the root because their scope is the folder that they are served from.
        "worker.js" | "device/manifest.webmanifest" => path.trim_start_matches(DEVICE_FOLDER).to_owned(),
        // An installed app remembers the addresses of its icons.
        _ if content_type(path).is_some_and(|kind| kind.starts_with("image/")) => path.to_owned(),
        _ => format!("{version}/{path}"),
    }
}

fn content_type(path: &str) -> Option<&'static str> {
    match path.rsplit('.').next()? {
        "html" => Some("text/html; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "js" => Some("text/javascript; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        "png" => Some("image/png"),
        "webmanifest" => Some("application/manifest+json"),
        _ => None,
    }
}

#[derive(Clone)]
struct StaticFile {
    content: Bytes,
    content_type: &'static str,
    etag: String,
}

impl StaticFile {
    fn respond(&self, request: &HeaderMap) -> Response {
        let caching = [(header::ETAG, &*self.etag), (header::VARY, "accept-encoding")];
        if self.is_cached_by(request) {
            return (StatusCode::NOT_MODIFIED, caching).into_response();
        }
        (caching, [(header::CONTENT_TYPE, self.content_type)], self.content.clone()).into_response()
    }

    fn is_cached_by(&self, request: &HeaderMap) -> bool {
        let lists = request.get_all(header::IF_NONE_MATCH).iter().filter_map(|value| value.to_str().ok());
        let mut tags = lists.flat_map(|list| list.split(',')).map(str::trim);
        tags.any(|tag| tag == "*" || tag.trim_start_matches("W/") == self.etag.trim_start_matches("W/"))
    }
}
