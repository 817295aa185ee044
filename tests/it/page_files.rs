//! How the web page's files are served: who gets which, and how they are cached and compressed.

use std::io::Read;

use crate::support::{http::Http, *};

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

/// Returns the path of the folder that has this version's scripts and styles.
fn version_folder(http: &Http) -> String {
    let page = http.get("/").body;
    let (_, script) = page.split_once("<script type=\"module\" src=\"").unwrap();
    format!("/{}", script.split('/').next().unwrap())
}

/// Returns the paths of the files that the service worker caches, in advance or on first use.
fn cached_paths(http: &Http) -> Vec<String> {
    let worker = http.get("/worker.js").body;
    let list = |name: &str| worker.split_once(&format!("const {name} = \"")).unwrap().1.split('"').next().unwrap();
    ["FILES", "ON_DEMAND_FILES"]
        .into_iter()
        .flat_map(|name| list(name).split_whitespace())
        .map(|path| format!("/{path}"))
        .collect()
}

#[test]
fn an_unchanged_file_is_not_sent_again() {
    let lab = Lab::new([]);
    let http = lab.http().anonymous();
    for path in cached_paths(&http).iter().map(String::as_str).chain(["/", "/worker.js"]) {
        let first = http.get(path);
        assert_eq!((first.status, header(&first.head, "cache-control")), (200, Some("no-cache")), "{path}");
        let etag = header(&first.head, "etag").unwrap();
        // The test client gives the head in lower case.
        let again = http.with("If-None-Match", &format!("\"other\", {}", etag.replace("w/", "W/"))).get(path);
        assert_eq!((again.status, again.body.as_str(), header(&again.head, "etag")), (304, "", Some(etag)), "{path}");
        assert_eq!(http.with("If-None-Match", "\"other\"").get(path).body, first.body, "{path}");
    }
}

#[test]
fn a_file_is_compressed_for_a_client_that_asks() {
    let lab = Lab::new([]);
    let http = lab.http();
    let path = format!("{}/app.js", version_folder(&http));
    let plain = http.get(&path);
    assert_eq!(header(&plain.head, "content-encoding"), None);

    let (_, head, mut reader) = http.with("Accept-Encoding", "gzip").open("GET", &path);
    let mut body = Vec::new();
    reader.read_to_end(&mut body).unwrap();
    assert_eq!((header(&head, "content-encoding"), header(&head, "vary")), (Some("gzip"), Some("accept-encoding")));
    assert!(body.starts_with(b"\x1f\x8b") && body.len() < plain.body.len(), "{} bytes", body.len());
}

#[test]
fn data_is_neither_stored_nor_compressed() {
    let lab = Lab::new([]);
    let http = lab.http().with("Accept-Encoding", "gzip").with("If-None-Match", "*");
    for path in ["/v1/environment", "/v1/conversations", "/v1/events"] {
        let (status, head, _) = http.open("GET", path);
        let caching = ["cache-control", "etag", "content-encoding"].map(|name| header(&head, name));
        assert_eq!((status, caching), (200, [Some("no-store"), None, None]), "{path}");
    }
}

#[test]
fn the_scripts_of_another_version_are_not_served() {
    let lab = Lab::new([]);
    let http = lab.http();
    assert_eq!(http.get(&format!("{}/main.js", version_folder(&http))).status, 200);
    for path in ["/page-0000000000000000/main.js", "/main.js"] {
        let response = http.get(path);
        assert_eq!((response.status, header(&response.head, "cache-control")), (404, Some("no-store")), "{path}");
    }
}

#[cfg(unix)]
#[test]
fn readers_are_served_no_code_that_acts() {
    let lab = Lab::new([]);
    lab.configure(device::DEVICES_CONFIG);
    let readers = lab.http();
    let (_, devices) = lab.invite(&[]);
    let can_act = |http: &Http, path: &str| {
        let body = http.get(path).body;
        body.contains("\"POST\"") || body.contains("control/")
    };
    let for_devices = cached_paths(&devices);
    assert!(for_devices.iter().any(|path| can_act(&devices, path)));
    for path in cached_paths(&readers).iter().map(String::as_str).chain(["/worker.js"]) {
        assert!(!can_act(&readers, path), "{path}");
    }

    let (devices_folder, readers_folder) = (version_folder(&devices), version_folder(&readers));
    for path in for_devices.iter().filter(|path| path.contains("/device/")) {
        assert_eq!(readers.get(path).status, 404, "{path}");
        assert_eq!(readers.get(&path.replace(&devices_folder, &readers_folder)).status, 404, "{path}");
    }
}
