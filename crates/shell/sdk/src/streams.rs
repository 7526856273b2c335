//! Logs and files, as they arrive.

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use herder_wire::StreamFrame;

use crate::{Client, Error, Request, Result};

/// Agents send frames of well under a megabyte.
const LARGEST_FRAME: usize = 32 << 20;

/// Bytes in order. An empty chunk is a heartbeat: there is nothing more for now.
pub type Chunks = BoxStream<'static, Result<Vec<u8>>>;
pub(crate) type Frames = BoxStream<'static, Result<StreamFrame>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogKind {
    Stdout,
    Stderr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Start,
    /// This many bytes before the end, or the start if there are fewer.
    BeforeEnd(u64),
}

impl Client {
    /// A task's log across its rotated files. With `follow`, until the task ends.
    pub async fn logs(
        &self,
        allocation: &str,
        task: &str,
        kind: LogKind,
        origin: Origin,
        follow: bool,
    ) -> Result<Chunks> {
        unframed(self.log_request(allocation, task, kind, origin, follow)).await
    }

    pub(crate) fn log_request(
        &self,
        allocation: &str,
        task: &str,
        kind: LogKind,
        origin: Origin,
        follow: bool,
    ) -> Request<()> {
        let kind = match kind {
            LogKind::Stdout => "stdout",
            LogKind::Stderr => "stderr",
        };
        let (origin, offset) = match origin {
            Origin::Start => ("start", 0),
            Origin::BeforeEnd(bytes) => ("end", bytes),
        };
        let request = self.get(&["client", "fs", "logs", allocation]);
        let request = request.param("task", task).param("type", kind).param("follow", follow);
        request.param("origin", origin).param("offset", offset)
    }

    /// A file in an allocation's directory. With `follow`, also what is added to it.
    pub async fn read_file(
        &self,
        allocation: &str,
        path: &str,
        origin: Origin,
        follow: bool,
    ) -> Result<Chunks> {
        let offset = match origin {
            Origin::Start => 0,
            Origin::BeforeEnd(bytes) => {
                self.stat_file(allocation, path).await?.size.saturating_sub(bytes)
            }
        };
        let request = |verb| self.get(&["client", "fs", verb, allocation]).param("path", path);
        match origin {
            _ if follow => {
                unframed(request("stream").param("origin", "start").param("offset", offset)).await
            }
            Origin::Start => plain(request("cat")).await,
            // To the agent, a limit of 0 means none.
            Origin::BeforeEnd(0) => Ok(stream::empty().boxed()),
            Origin::BeforeEnd(bytes) => {
                plain(request("readat").param("offset", offset).param("limit", bytes)).await
            }
        }
    }
}

pub(crate) async fn plain(request: Request<()>) -> Result<Chunks> {
    let body = request.open().await?.bytes_stream();
    Ok(body.map_ok(Vec::from).map_err(move |error| request.client.failed(error)).boxed())
}

pub(crate) async fn unframed(request: Request<()>) -> Result<Chunks> {
    Ok(frames(request).await?.map_ok(|frame| frame.data.0).boxed())
}

pub(crate) async fn frames(request: Request<()>) -> Result<Frames> {
    let start = (request.client.clone(), plain(request).await?, Vec::new());
    let frames = stream::try_unfold(start, |(client, mut body, mut buffer)| async {
        loop {
            if let Some(frame) = take_frame(&mut buffer)? {
                return Ok(Some((frame, (client, body, buffer))));
            }
            if buffer.len() > LARGEST_FRAME {
                return Err(client.malformed("a frame of the stream has no end"));
            }
            match body.try_next().await? {
                Some(chunk) => buffer.extend(chunk),
                None if buffer.trim_ascii().is_empty() => return Ok(None),
                None => return Err(client.broken("the stream ended inside a frame")),
            }
        }
    });
    Ok(frames.boxed())
}

/// Removes the first frame from `buffer`, if all of it is there.
fn take_frame(buffer: &mut Vec<u8>) -> Result<Option<StreamFrame>> {
    let mut frames = serde_json::Deserializer::from_slice(buffer).into_iter();
    match frames.next() {
        Some(Ok(frame)) => {
            let used = frames.byte_offset();
            buffer.drain(..used);
            Ok(Some(frame))
        }
        Some(Err(error)) if !error.is_eof() => {
            // Once the status has gone out, an agent can only put its error in the body.
            Err(Error::Aborted(String::from_utf8_lossy(buffer).trim().to_owned()))
        }
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_any_cut() {
        let body = br#"{"Data":"aGkK","Offset":3}{} {"File":"a}","Data":"eW8="}"#;
        for size in 1..=body.len() {
            let (mut buffer, mut data) = (Vec::new(), Vec::new());
            for chunk in body.chunks(size) {
                buffer.extend(chunk);
                while let Some(frame) = take_frame(&mut buffer).unwrap() {
                    data.push(frame.data.0);
                }
            }
            assert_eq!(data, [&b"hi\n"[..], b"", b"yo"], "chunks of {size}");
        }
    }

    #[test]
    fn text_in_a_stream_is_the_agents_error() {
        let error = take_frame(&mut b"unknown task\n".to_vec()).unwrap_err();
        assert_eq!(error.to_string(), "unknown task");
    }
}
