//! `environment.json`: the identity that every conversation id is derived from.

use serde::{Deserialize, Serialize};

use crate::{
    model::{Code, EnvironmentKind, Result},
    platform::{
        Dirs,
        state_file::{self, StateFile},
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EnvironmentPin {
    pub id: String,
    pub kind: EnvironmentKind,
    pub distro: Option<String>,
    /// The port that was chosen because the default was in use. It is kept so that links and tunnels stay valid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// Whether the default ports are WSL's own. State from before 0.4.0 keeps the usual ones, which tunnels may use.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_wsl_ports: bool,
}

const FILE: &str = "environment.json";

impl EnvironmentPin {
    /// Loads the stored pin. Fails if another kind of environment or another distro created it.
    pub fn load(dirs: &Dirs, kind: EnvironmentKind, distro: Option<&str>) -> Result<Option<Self>> {
        let path = dirs.state.join(FILE);
        let pin: Self = match state_file::load(&path)? {
            StateFile::Absent => return Ok(None),
            StateFile::Found(pin) => pin,
            StateFile::Damaged(cause) => {
                let fix = "restore it, or set [environment] id to the `environment_id` in snapshot.json and delete it";
                return Err(Code::EnvironmentError
                    .because("damaged_state", format!("{} is damaged ({cause}); {fix}", path.display())));
            }
        };
        // Sessions from sshd and systemd do not name the distro, so an unknown distro is not a mismatch.
        let is_other_distro =
            pin.distro.as_deref().zip(distro).is_some_and(|(pinned, here)| !pinned.eq_ignore_ascii_case(here));
        if pin.kind != kind || is_other_distro {
            let pinned = pin.kind.with_distro(pin.distro.as_deref());
            let here = kind.with_distro(distro);
            let message = format!(
                "the state in {} belongs to {pinned}, but this is {here}; give each environment its own SPYGLASS_HOME",
                dirs.state.display()
            );
            return Err(Code::EnvironmentError
                .because("environment_mismatch", message)
                .with("pinned", pinned)
                .with("found", here));
        }
        Ok(Some(pin))
    }

    pub fn save(&self, dirs: &Dirs) -> Result<()> {
        state_file::save(&dirs.state.join(FILE), self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Vars;

    #[test]
    fn a_session_that_does_not_name_the_distro_is_no_mismatch() {
        let home = tempfile::tempdir().unwrap();
        let dirs = Dirs::new(&Vars::default().with("SPYGLASS_HOME", home.path())).unwrap();
        let pin = EnvironmentPin {
            id: "x".into(),
            kind: EnvironmentKind::Wsl,
            distro: Some("Ubuntu".into()),
            port: None,
            has_wsl_ports: true,
        };
        pin.save(&dirs).unwrap();
        assert_eq!(EnvironmentPin::load(&dirs, EnvironmentKind::Wsl, None).unwrap(), Some(pin));
        assert!(EnvironmentPin::load(&dirs, EnvironmentKind::Linux, None).is_err());
    }
}
