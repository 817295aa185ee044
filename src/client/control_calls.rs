//! Calling the control table.

use super::{connection::SidecarClient, launch::SidecarLauncher, stable_binary::is_newer};
use crate::{
    agents,
    model::{AcpClient, Call, Code, CommandId, CommandParams, DeclareParams, Error, ErrorCause, Result, VERSION},
};

pub fn new_command_id() -> CommandId {
    uuid::Uuid::new_v4().to_string().into()
}

impl SidecarLauncher {
    /// A client that tells the sidecar on whose behalf it acts, and which agent's variables it has.
    pub fn control_client(&self, client: Option<AcpClient>) -> SidecarClient {
        let started_by = agents::session_variables().filter_map(|name| self.vars.text(name)).collect();
        let declaration = Some(DeclareParams { client, started_by }).filter(|it| *it != DeclareParams::default());
        SidecarClient::for_control_socket(&self.dirs).with_declaration(declaration)
    }

    pub async fn act<C: Call + Clone>(&self, params: C) -> Result<C::Output> {
        self.act_for(None, params).await
    }

    /// If the sidecar dies during the call, retries with a new sidecar. The `command_id` prevents acting twice.
    pub async fn act_for<C: Call + Clone>(&self, acp_client: Option<AcpClient>, params: C) -> Result<C::Output> {
        let (sidecar, _) = self.sidecar().await?;
        // An older sidecar, which only `--no-start` leaves running, would not apply this version's rules.
        if is_newer(VERSION, &sidecar.version) {
            let message = format!("the sidecar is of version {}; `herdr-spyglass start` replaces it", sidecar.version);
            return Err(Code::EnvironmentError.because("older_sidecar", message));
        }
        let mut client = self.control_client(acp_client);
        let may_have_happened = |error: Error| match command_id_of(&params) {
            Some(command_id) => error.unconfirmed(&command_id),
            None => error,
        };
        let lost = match client.connect().await {
            Ok(()) => match client.call(params.clone()).await {
                Err(error) if error.cause() == Some(ErrorCause::ConnectionLost) => may_have_happened(error),
                outcome => return outcome,
            },
            Err(error) if error.cause() == Some(ErrorCause::ConnectionLost) => error,
            Err(error) => return Err(error),
        };
        if !self.may_start || self.sidecar().await.is_err() {
            return Err(lost);
        }
        // A refusal proves that the new sidecar has no record of the first try. An internal failure proves nothing.
        let is_failure = |error: &Error| matches!(error.code, Code::EnvironmentError | Code::ServerError);
        let outcome = client.call(params.clone()).await;
        outcome.map_err(|error| if is_failure(&error) { may_have_happened(error) } else { error })
    }
}

/// Returns `None` for a call that is not an act.
fn command_id_of<C: Call>(params: &C) -> Option<CommandId> {
    if C::NAME == CommandParams::NAME {
        return None;
    }
    params.request(0)["params"]["command_id"].as_str().map(CommandId::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::DevicesParams,
        platform::{Dirs, Vars, instance::create_state_dir, ipc::Address, lines::write_line},
    };

    #[tokio::test]
    async fn nothing_is_sent_to_a_sidecar_of_an_older_version() {
        let home = tempfile::tempdir().unwrap();
        let vars = Vars::for_home(home.path());
        let launcher = SidecarLauncher { dirs: Dirs::new(&vars).unwrap(), vars, may_start: false };
        create_state_dir(&launcher.dirs).unwrap();
        let admin = Address::admin(&launcher.dirs).listen().unwrap();
        let old_sidecar = async {
            let mut stream = admin.accept().await;
            write_line(&mut stream, r#"{"version":"0.2.0"}"#.to_owned()).await.unwrap();
            stream
        };
        let (_stream, outcome) = tokio::join!(old_sidecar, launcher.act(DevicesParams {}));
        assert_eq!(outcome.unwrap_err().reason(), Some("older_sidecar"));
    }
}
