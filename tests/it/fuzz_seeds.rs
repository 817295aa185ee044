//! Replays the fuzz targets' seeds, which include each input that once made a target fail.

use herdr_spyglass::internals::{fuzz_act, fuzz_bridge, fuzz_store};

use crate::support::*;

#[test]
fn no_seed_breaks_its_target() {
    for (name, target) in [("act", fuzz_act as fn(&[u8])), ("bridge", fuzz_bridge), ("store", fuzz_store)] {
        let seeds = files_in(&fixture("fuzz").join(name));
        assert!(!seeds.is_empty(), "{name}");
        for (bytes, _) in seeds.values() {
            target(bytes);
        }
    }
}
