//! All that a task writes to one stream, each byte once, through restarts of the agents.

use std::cmp::Ordering;
use std::time::Duration;

use futures_util::stream::{self, StreamExt, TryStreamExt};
use tokio::time::{Instant, sleep};

use crate::streams::{Frames, frames};
use crate::{Chunks, Client, Error, LogKind, Origin, Request, Result};

/// How long a node may be out of reach before its log is given up.
const PATIENCE: Duration = Duration::from_secs(300);
const PACE: Duration = Duration::from_millis(500);

impl Client {
    /// From the log's start until the task ends. [`Error::Rotated`] marks a gap, and the log goes
    /// on after it; any other error is its end.
    pub fn whole_log(&self, allocation: &str, task: &str, kind: LogKind) -> Chunks {
        let request = self.log_request(allocation, task, kind, Origin::Start, true);
        let reader = Reader { request, frames: None, progress: Progress::default() };
        let pieces = stream::try_unfold(reader, |mut reader| async {
            Ok::<_, Error>(reader.next().await?.map(|piece| (piece, reader)))
        });
        let with_gaps = pieces.map_ok(|Piece { follows_gap, data }| {
            stream::iter(follows_gap.then_some(Err(Error::Rotated)).into_iter().chain([Ok(data)]))
        });
        with_gaps.try_flatten().boxed()
    }
}

struct Reader {
    request: Request<()>,
    frames: Option<Frames>,
    progress: Progress,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Piece>> {
        let mut failing_since = None;
        loop {
            match self.read().await {
                Err(error) if error.is_transient() => {
                    if failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                        return Err(error);
                    }
                    sleep(PACE).await;
                }
                done => return done,
            }
        }
    }

    async fn read(&mut self) -> Result<Option<Piece>> {
        let mut open = match self.frames.take() {
            Some(open) => open,
            None => {
                // An offset counts from the oldest file that is left, so it cannot mark a place.
                self.progress.reading = Place::default();
                frames(self.request.read_as()).await?
            }
        };
        let frame = open.try_next().await?;
        self.frames = Some(open);
        Ok(frame.map(|frame| self.progress.take(&frame.file, frame.data.0)))
    }
}

#[derive(Debug, Default)]
struct Piece {
    follows_gap: bool,
    data: Vec<u8>,
}

/// So many bytes into the log's file of that number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    file: u64,
    bytes: usize,
}

#[derive(Debug, Default)]
struct Progress {
    given: Place,
    /// Behind `given` while a new connection catches up.
    reading: Place,
}

impl Progress {
    /// What is new in the next bytes of the connection.
    fn take(&mut self, name: &str, mut data: Vec<u8>) -> Piece {
        if data.is_empty() {
            return Piece::default();
        }
        let number = name.rsplit('.').next().and_then(|number| number.parse().ok());
        let (before, file) = (self.reading, number.unwrap_or(self.reading.file));
        let start = if file == before.file { before.bytes } else { 0 };
        self.reading = Place { file, bytes: start + data.len() };
        let (known, follows_gap) = match file.cmp(&self.given.file) {
            Ordering::Less => (data.len(), false),
            Ordering::Equal => (self.given.bytes.saturating_sub(start).min(data.len()), false),
            // Only a file that this connection has just left is known to have been read whole.
            Ordering::Greater => (0, before.bytes == 0 || file.checked_sub(1) != Some(before.file)),
        };
        self.given = self.given.max(self.reading);
        data.drain(..known);
        Piece { follows_gap, data }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_given_once_and_each_gap_is_told() {
        // A word is a file's number and bytes of it. `|` is a new connection, and `!` a gap.
        let cases = [
            ("0ab 0c 1d", "abcd"),
            ("0ab | 0a 0bc 1d", "abcd"),
            ("0ab 1c | 0ab 1cd | 1cde", "abcde"),
            ("2ab 3c", "!abc"),
            ("0ab 2c", "ab!c"),
            ("0ab | 1c", "ab!c"),
        ];
        for (frames, want) in cases {
            let (mut progress, mut got) = (Progress::default(), String::new());
            for word in frames.split(' ') {
                let (number, text) = word.split_at(1);
                if number == "|" {
                    progress.reading = Place::default();
                }
                let piece = progress.take(&format!("alloc/logs/t.stdout.{number}"), text.into());
                got.extend(piece.follows_gap.then_some('!'));
                got += str::from_utf8(&piece.data).unwrap();
            }
            assert_eq!(got, want, "{frames}");
        }
    }
}
