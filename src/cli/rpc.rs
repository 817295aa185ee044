//! `rpc`: the local socket on stdin and stdout, for ssh, `wsl.exe` and t3code's terminal.

use std::io::{self, IsTerminal, Read};

use tokio::{io::AsyncWriteExt, sync::mpsc};

use super::{context::CommandContext, lifecycle::stop_signal};
use crate::{
    client::{MAX_REPLY_BYTES, SidecarClient, connection_lost},
    model::{Call, GetParams, Result},
    platform::{RawInput, lines::LineReader},
};

/// Without line mode a terminal passes Ctrl-D on as a byte.
const END_OF_INPUT: u8 = 4;

pub async fn read(context: &CommandContext) -> Result<()> {
    relay(context, SidecarClient::for_read_socket(&context.dirs)).await
}

pub async fn control(context: &CommandContext) -> Result<()> {
    relay(context, context.control_client(None)).await
}

async fn relay(context: &CommandContext, mut client: SidecarClient) -> Result<()> {
    let stop = stop_signal().ok();
    let _raw = RawInput::enable();
    context.sidecar().await?;
    let (replies, mut requests) = tokio::io::split(client.take_connection().await?.into_inner());
    // A named pipe cannot be half closed, so one last request marks the end. Its reply comes after all the others.
    let last_id = uuid::Uuid::new_v4().to_string();
    let forward = async {
        let mut chunks = stdin_chunks();
        while let Some(chunk) = chunks.recv().await {
            let _ = requests.write_all(&chunk).await;
        }
        let last = serde_json::json!({ "id": last_id, "method": GetParams::NAME });
        let _ = requests.write_all(format!("\n{last}\n").as_bytes()).await;
        std::future::pending().await
    };
    let relay = async {
        let mut replies = LineReader::new(replies, MAX_REPLY_BYTES);
        loop {
            match replies.next().await.ok_or_else(|| connection_lost("it has stopped"))?.map_err(connection_lost)? {
                line if line.contains(&last_id) => return Ok(()),
                line => context.output.print(&(line + "\n"))?,
            }
        }
    };
    tokio::select! {
        outcome = relay => outcome,
        () = forward => Ok(()),
        Some(()) = futures_util::future::OptionFuture::from(stop) => Ok(()),
    }
}

fn stdin_chunks() -> mpsc::Receiver<Vec<u8>> {
    let (sender, chunks) = mpsc::channel(4);
    std::thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        let is_terminal = io::stdin().is_terminal();
        while let Ok(len @ 1..) = io::stdin().read(&mut buffer) {
            let end = buffer[..len].iter().position(|byte| is_terminal && *byte == END_OF_INPUT);
            // A Windows console ends a line with a carriage return alone.
            let chunk = buffer[..end.unwrap_or(len)]
                .iter()
                .map(|byte| if is_terminal && *byte == b'\r' { b'\n' } else { *byte });
            if sender.blocking_send(chunk.collect()).is_err() || end.is_some() {
                break;
            }
        }
    });
    chunks
}
