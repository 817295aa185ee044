//! The connection on stdio. Nothing that arrives is logged: `session/new` carries the client's own credentials.

use std::io;

use agent_client_protocol::{Builder, ConnectionTo, Dispatch, Lines};
use futures_util::{sink, stream};
use tokio::sync::mpsc;

use super::{methods::AcpServer, t3code_quirks};
use crate::{
    client::SidecarLauncher,
    model::{Code, Result},
    platform::lines::{LineReader, write_line},
};

/// This leaves room for a prompt with images.
const MAX_LINE_BYTES: usize = 128 << 20;

/// Returns when the client closes its end.
pub async fn serve(launcher: SidecarLauncher, may_act: bool) -> Result<()> {
    let outgoing = sink::unfold(tokio::io::stdout(), |mut stdout, line: String| async move {
        write_line(&mut stdout, line).await.map(|()| stdout)
    });
    let incoming = stream::unfold(LineReader::new(tokio::io::stdin(), MAX_LINE_BYTES), |mut lines| async move {
        // An unreadable line is replaced by its error message, and so gets the usual reply to invalid JSON.
        let line = lines.next().await?.unwrap_or_else(|bad_line| bad_line.to_string());
        Some((io::Result::Ok(t3code_quirks::strip_empty_id(line)), lines))
    });
    let (sender, mut inbox) = mpsc::unbounded_channel();
    let connection = Builder::new(agent_client_protocol::Agent).on_receive_dispatch(
        async move |dispatch: Dispatch, _: ConnectionTo<agent_client_protocol::Client>| match dispatch {
            Dispatch::Response(result, router) => router.route_with_result(result),
            message => sender.send(message).map_err(|_| agent_client_protocol::Error::internal_error()),
        },
        agent_client_protocol::on_receive_dispatch!(),
    );
    let served = connection.connect_with(Lines::new(Box::pin(outgoing), Box::pin(incoming)), async |client| {
        let mut server = AcpServer::new(launcher, may_act, client.clone());
        loop {
            tokio::select! {
                biased;
                Some(message) = inbox.recv() => server.handle(message).await,
                () = client.incoming_closed() => return Ok(()),
            }
        }
    });
    served.await.map_err(|error| Code::EnvironmentError.because("acp_failed", format!("lost the ACP client: {error}")))
}
