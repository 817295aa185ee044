//! Where WSL has mounted Windows' drives, by the kernel's mount table.

use std::{
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};

use super::locked;

/// The table is cached because every file open checks it, but only briefly, as a drive may be mounted at any time.
const CACHE_TTL: Duration = Duration::from_secs(5);

static TABLE: Mutex<Option<(MountTable, Instant)>> = Mutex::new(None);

/// The kernel serves its table from memory, so this never waits for a disk or for a mount that hangs.
pub fn contains(path: &Path) -> bool {
    let mut cached = locked(&TABLE);
    cached.take_if(|(_, read_at)| read_at.elapsed() > CACHE_TTL);
    let (table, _) = cached.get_or_insert_with(|| {
        let bytes = std::fs::read("/proc/self/mounts").unwrap_or_default();
        (MountTable::parse(&String::from_utf8_lossy(&bytes)), Instant::now())
    });
    table.is_on_windows(path)
}

/// The mounts, in the order in which they were made.
struct MountTable(Vec<Mount>);

struct Mount {
    point: PathBuf,
    is_windows: bool,
}

impl MountTable {
    fn parse(text: &str) -> Self {
        Self(text.lines().filter_map(Mount::parse).collect())
    }

    fn is_on_windows(&self, path: &Path) -> bool {
        // A table without a Windows drive may be missing or incomplete, so assume WSL's default mount points.
        if !self.0.iter().any(|mount| mount.is_windows) {
            let drive = path.strip_prefix("/mnt").ok().and_then(|rest| rest.iter().next());
            return drive.is_some_and(|drive| matches!(drive.as_encoded_bytes(), [b'a'..=b'z']));
        }
        // The deepest mount holds the path. Of two at one place, `max_by_key` gives the later, which hides the other.
        let containing = self.0.iter().filter(|mount| path.starts_with(&mount.point));
        containing.max_by_key(|mount| mount.point.as_os_str().len()).is_some_and(|mount| mount.is_windows)
    }
}

impl Mount {
    fn parse(line: &str) -> Option<Self> {
        let [_, point, file_system, options, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        // WSL 1 has `drvfs`. WSL 2 reaches Windows by 9P, which also carries its GPU drivers, or by virtiofs.
        let is_windows = match file_system {
            "drvfs" | "virtiofs" => true,
            "9p" => options.contains("aname=drvfs"),
            _ => false,
        };
        let point = point.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\012", "\n").replace(r"\134", r"\");
        Some(Self { point: point.into(), is_windows })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOUNTS: &str = r"/dev/sdc / ext4 rw,relatime 0 0
drivers /usr/lib/wsl/drivers 9p ro,dirsync,aname=drivers;fmask=222;dmask=222 0 0
C:\134 /c 9p rw,noatime,dirsync,aname=drvfs;path=C:\;uid=1000;symlinkroot=/,trans=fd 0 0
D: /my\040drives/d drvfs rw,noatime,uid=1000 0 0
drvfsE0 /win/e virtiofs rw,relatime 0 0
/dev/sdd /c/linux ext4 rw 0 0
/dev/sde /mnt/f ext4 rw 0 0";

    #[test]
    fn a_drive_is_known_wherever_it_is_mounted() {
        let table = MountTable::parse(MOUNTS);
        for path in ["/c", "/c/Users/me/.copilot", "/my drives/d/x", "/win/e/x"] {
            assert!(table.is_on_windows(path.as_ref()), "{path}");
        }
        for path in ["/home/me", "/code", "/c/linux/x", "/mnt/f/x", "/usr/lib/wsl/drivers/x"] {
            assert!(!table.is_on_windows(path.as_ref()), "{path}");
        }
    }

    #[test]
    fn without_a_table_the_default_places_are_assumed() {
        let table = MountTable::parse("");
        assert!(table.is_on_windows("/mnt/c/Users/me".as_ref()));
        assert!(!table.is_on_windows("/mnt/data/.copilot".as_ref()));
    }
}
