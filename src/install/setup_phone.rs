//! The steps of `setup` that lead to a phone: the tunnel, and a pairing code.

use std::time::Duration;

use super::{
    additions::{Addition, Additions},
    setup::{SetupRunner, SetupStep, StepOutcome, skipped},
    tailscale::{self, ServeConfig, Tailnet},
    tunnel,
};
use crate::{
    client::SidecarLauncher,
    model::{Code, DeviceRole, Invitation, InviteParams, ListenParams, Result},
};

const TUNNEL: &str = "tunnel";
const PAIRING: &str = "pairing";
/// A person may have to enable HTTPS for the tailnet in a browser meanwhile.
const ATTENDED_TIMEOUT: Duration = Duration::from_mins(5);

/// Opens the devices' listener, and returns its port. A tunnel to a port that we do not hold could expose another
/// program.
async fn open_listener(launcher: &SidecarLauncher) -> Result<u16> {
    let listen = launcher.act(ListenParams {}).await?.listen.unwrap_or_default();
    let unusable = || {
        let message = format!("Tailscale cannot reach {listen}; set `listen` under [devices] to a port of 127.0.0.1");
        Code::EnvironmentError.because("tailscale_failed", message)
    };
    tunnel::port_of(&listen).filter(|_| listen.starts_with("http://127.0.0.1:")).ok_or_else(unusable)
}

impl SetupRunner<'_> {
    /// Also returns the address that leads to the devices' listener, if one does afterwards.
    pub(super) async fn open_tunnel(&self) -> Result<(SetupStep, Option<String>)> {
        let tailnet = match Tailnet::find().await {
            Ok(tailnet) => tailnet,
            Err(error) if self.agreed.tunnel => return Err(error),
            Err(error) => {
                return Ok((skipped(TUNNEL, format!("{}. A phone needs it, or another tunnel", error.message)), None));
            }
        };
        let config = ServeConfig::read().await?;
        let is_served = |port| tailnet.https_port_of(&config, port).is_some();
        let mut port = tunnel::local_port(self.launcher).await?;
        // The listener may open on another port than expected, so the question can come before or after that.
        if is_served(port) && !self.is_dry_run {
            port = open_listener(self.launcher).await?;
        }
        if !is_served(port) {
            if !self.may_open_tunnel(&tailnet.url(config.free_https_port()?)) {
                return Ok((skipped(TUNNEL, "a phone cannot connect; `setup --tunnel` fixes that"), None));
            }
            if !self.is_dry_run {
                port = open_listener(self.launcher).await?;
            }
        }
        let (outcome, https_port) = match tailnet.https_port_of(&config, port) {
            Some(https_port) => (StepOutcome::Unchanged, https_port),
            None if self.is_dry_run => (StepOutcome::Planned, config.free_https_port()?),
            None => (StepOutcome::Done, self.serve(&tailnet, &config, port).await?),
        };
        let url = tailnet.url(https_port);
        let step = SetupStep::new(TUNNEL, outcome, format!("{url} leads to the devices' listener"));
        Ok((step, (outcome != StepOutcome::Planned).then_some(url)))
    }

    fn may_open_tunnel(&self, url: &str) -> bool {
        let change = format!(
            "Runs `tailscale serve --bg`, so that your tailnet reaches {url}. Only a paired device can read anything there."
        );
        self.may_change(self.agreed.tunnel, &[change], "Open a tunnel with Tailscale?")
    }

    /// Returns the HTTPS port that now leads to the local `port`.
    async fn serve(&self, tailnet: &Tailnet, config: &ServeConfig, port: u16) -> Result<u16> {
        let https_port = config.free_https_port()?;
        Additions::open(&self.launcher.dirs)?.record(Addition::Tunnel { port })?;
        let limit = if self.may_ask { ATTENDED_TIMEOUT } else { tailscale::CHANGE_TIMEOUT };
        tailnet.serve(port, https_port, limit, &|line| self.user.show_line(line)).await?;
        Ok(https_port)
    }

    /// `url` is the address that the tunnel's step has found, if that ran.
    pub(super) async fn pair(&self, url: Option<String>) -> Result<(SetupStep, Option<Invitation>)> {
        let devices = tunnel::devices(self.launcher).await?.devices;
        let needs_control = self.agreed.pairing == Some(DeviceRole::Control);
        if let Some(device) = devices.iter().find(|device| !needs_control || device.role == DeviceRole::Control) {
            let detail = format!("{} is paired, for {}; `herdr-spyglass pair` adds another", device.name, device.role);
            return Ok((SetupStep::new(PAIRING, StepOutcome::Unchanged, detail), None));
        }
        if self.is_dry_run {
            return Ok((SetupStep::new(PAIRING, StepOutcome::Planned, "a code that pairs one device"), None));
        }
        let Some(role) = self.agreed.pairing.or_else(|| self.ask_for_role()) else {
            return Ok((skipped(PAIRING, "`herdr-spyglass pair --control` pairs a phone"), None));
        };
        let url = match url {
            Some(url) => Some(url),
            None => tunnel::served_url(self.launcher).await,
        };
        let invitation = self.launcher.act(InviteParams { role, url }).await?;
        let step = SetupStep::new(PAIRING, StepOutcome::Done, format!("a code that pairs one device, for {role}"));
        Ok((step, Some(invitation)))
    }

    fn ask_for_role(&self) -> Option<DeviceRole> {
        let reading = "Prints a code for one device, which can then read every conversation.".to_owned();
        if !self.user.agrees(&[reading], "Pair a phone or a browser?") {
            return None;
        }
        let acting = "A device that can approve any command is as good as a shell here.".to_owned();
        let may_act = self.user.agrees(&[acting], "May it also approve, prompt and start agents?");
        Some(if may_act { DeviceRole::Control } else { DeviceRole::View })
    }
}
