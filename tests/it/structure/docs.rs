//! The architecture page names files, and must not outlive them.

use std::path::Path;

#[test]
fn every_path_on_the_architecture_page_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let quoted = page.split('`').skip(1).step_by(2);
    let paths: Vec<&str> =
        quoted.filter(|text| text.contains('/') && !text.contains(' ') && !text.contains("NAME")).collect();
    // A part of an agent's folder is named without that folder.
    let exists = |path: &&str| ["", "src", "src/agents/pi"].iter().any(|base| root.join(base).join(path).exists());
    let missing: Vec<&str> = paths.iter().copied().filter(|path| !exists(path)).collect();
    assert!(paths.contains(&"index/status.rs"), "{paths:?}");
    assert_eq!(missing, [""; 0]);
}
