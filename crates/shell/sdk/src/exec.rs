//! Running a command in a task, over a websocket.

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use herder_wire::{ExecInput, ExecOutput};
use reqwest::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::request::ANSWER_LIMIT;
use crate::{Allocation, Client, Error, Request, Result};

type Socket = WebSocketStream<reqwest::Upgraded>;

pub struct ExecSender(Client, SplitSink<Socket, Message>);

pub struct ExecReceiver(Client, SplitStream<Socket>);

impl Client {
    /// Starts `command`. Use the halves concurrently, or a full pipe one way stalls the other.
    pub async fn exec(
        &self,
        allocation: &str,
        task: &str,
        command: &[String],
        tty: bool,
    ) -> Result<(ExecSender, ExecReceiver)> {
        let request = self.get(&["client", "allocation", allocation, "exec"]);
        self.session(request.param("command", serde_json::Value::from(command)), task, tty).await
    }

    /// The same for one of the task's `action` blocks.
    pub async fn action(
        &self,
        allocation: &Allocation,
        task: &str,
        name: &str,
        tty: bool,
    ) -> Result<(ExecSender, ExecReceiver)> {
        let request = self.get(&["job", &allocation.job_id, "action"]).param("action", name);
        let request = request.param("allocID", &allocation.id);
        self.session(request.param("group", &allocation.task_group), task, tty).await
    }

    async fn session(
        &self,
        request: Request<()>,
        task: &str,
        tty: bool,
    ) -> Result<(ExecSender, ExecReceiver)> {
        let request = request
            .param("task", task)
            .param("tty", tty)
            .prepare()?
            .header(CONNECTION, "Upgrade")
            .header(UPGRADE, "websocket")
            .header(SEC_WEBSOCKET_VERSION, "13")
            .header(SEC_WEBSOCKET_KEY, generate_key());
        let response = self.within(ANSWER_LIMIT, self.send(request)).await?;
        let connection = response.upgrade().await.map_err(|error| self.failed(error))?;
        let (sink, stream) = Socket::from_raw_socket(connection, Role::Client, None).await.split();
        Ok((ExecSender(self.clone(), sink), ExecReceiver(self.clone(), stream)))
    }
}

impl ExecSender {
    pub async fn send(&mut self, frame: &ExecInput) -> Result<()> {
        let text = serde_json::to_string(frame).map_err(Error::Encode)?;
        self.1.send(Message::text(text)).await.map_err(|error| self.0.broken(error))
    }
}

impl ExecReceiver {
    /// The last frame has `exited` set, so an end of the connection is always an error.
    pub async fn receive(&mut self) -> Result<ExecOutput> {
        let Self(client, stream) = self;
        loop {
            match stream.next().await.transpose().map_err(|error| client.broken(error))? {
                Some(message @ (Message::Text(_) | Message::Binary(_))) => {
                    return serde_json::from_slice(&message.into_data())
                        .map_err(|error| client.malformed(error));
                }
                Some(Message::Close(Some(frame))) if !frame.reason.is_empty() => {
                    return Err(Error::Aborted(frame.reason.to_string()));
                }
                Some(Message::Close(_)) | None => {
                    return Err(client.broken("it was closed before the command ended"));
                }
                Some(Message::Ping(_) | Message::Pong(_) | Message::Frame(_)) => {}
            }
        }
    }
}
