//! Calling the control table.

use super::{binary::is_newer, connection::Client, launch::Launcher};
use crate::model::{Call, Cause, Code, CommandId, Result, VERSION};

pub fn new_command_id() -> CommandId {
    uuid::Uuid::new_v4().to_string().into()
}

impl Launcher {
    /// If the sidecar dies meanwhile, the next one is asked again. The `command_id` keeps that from acting twice.
    pub async fn act<C: Call + Clone>(&self, params: C) -> Result<C::Output> {
        let (sidecar, _) = self.sidecar().await?;
        let mut client = Client::acting(&self.dirs);
        match client.call(params.clone()).await {
            // Only `--no-start` leaves one running, and 0.1.0 has no control socket.
            Err(error) if error.cause() == Some(Cause::ConnectionLost) && is_newer(VERSION, &sidecar.version) => {
                let message =
                    format!("the sidecar is of version {}; `herdr-spyglass start` replaces it", sidecar.version);
                Err(Code::EnvironmentError.because("older_sidecar", message))
            }
            Err(error) if error.cause() == Some(Cause::ConnectionLost) && self.may_start => {
                self.sidecar().await.map_err(|_| error)?;
                client.call(params).await
            }
            outcome => outcome,
        }
    }
}
