//! DNS over UDP and TCP. Each question is put to a server, which may be this agent.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{Request, StatusCode};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use herder_config::{Builtin, Credential};
use herder_dns::{Failure, LONGEST_QUESTION, Question, Transport};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::Api;
use crate::access::{AUDITED, TOKEN};
use crate::body::read_body;
use crate::error::{Error, Result};
use crate::front::{Front, Origin};
use crate::routes::consul::DNS;

/// Of questions over UDP that are being answered, and also of connections.
const MOST_AT_ONCE: usize = 128;
/// Less than resolvers wait, so that they hear of a failure.
const PATIENCE: Duration = Duration::from_secs(2);
/// For a question over TCP to come, and its answer to be taken.
const TURN: Duration = Duration::from_secs(10);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(60);

struct Resolver {
    front: Arc<Front>,
    token: Option<Credential>,
    complained: Mutex<Option<Instant>>,
}

/// Dropping the future closes every connection.
pub async fn serve_dns(api: Api, builtin: Builtin, udp: UdpSocket, tcp: TcpListener) {
    let front = Front::new(&api, Origin::Catalog, super::routes(&api, &builtin));
    let (token, complained) = (builtin.dns_token, Mutex::default());
    let resolver = Arc::new(Resolver { front, token, complained });
    let seats = Arc::new(Semaphore::new(MOST_AT_ONCE));
    let connection = |socket, _| {
        let (resolver, seat) = (resolver.clone(), seats.clone().try_acquire_owned());
        async move {
            let (Ok(_seat), mut socket) = (seat, socket) else { return };
            while let Ok(Ok(())) = timeout(TURN, resolver.take_turn(&mut socket)).await {}
        }
    };
    tokio::select! {
        () = datagrams(resolver.clone(), Arc::new(udp)) => {}
        _ = herder_transport::accept_each(tcp, connection) => {}
    }
}

/// Never ends.
async fn datagrams(resolver: Arc<Resolver>, socket: Arc<UdpSocket>) {
    let (mut answering, mut buffer) = (JoinSet::new(), vec![0; LONGEST_QUESTION + 1]);
    loop {
        while answering.try_join_next().is_some() {}
        // Further questions wait in the socket, which drops those that it has no room for.
        if answering.len() >= MOST_AT_ONCE {
            answering.join_next().await;
        }
        // An error is about one datagram.
        let Ok((length, peer)) = socket.recv_from(&mut buffer).await else { continue };
        let (resolver, socket, bytes) =
            (resolver.clone(), socket.clone(), buffer[..length].to_vec());
        answering.spawn(async move {
            if let Some(answer) = resolver.answer(&bytes, Transport::Udp).await {
                // Whoever gets no answer asks again.
                let _ = socket.send_to(&answer, peer).await;
            }
        });
    }
}

impl Resolver {
    async fn take_turn(&self, socket: &mut TcpStream) -> io::Result<()> {
        let mut bytes = vec![0; socket.read_u16().await?.into()];
        socket.read_exact(&mut bytes).await?;
        let answer = self.answer(&bytes, Transport::Tcp).await.ok_or(io::ErrorKind::InvalidData)?;
        let length = u16::try_from(answer.len()).map_err(io::Error::other)?;
        socket.write_all(&[&length.to_be_bytes()[..], &answer].concat()).await
    }

    async fn answer(&self, bytes: &[u8], transport: Transport) -> Option<Vec<u8>> {
        let question = Question::read(bytes)?;
        let asked = timeout(PATIENCE, self.ask(bytes, transport)).await;
        let (failure, why) = match asked.unwrap_or_else(|_| Err(Error::failed("no server answers")))
        {
            Ok(answer) => return Some(answer),
            Err(why) if why.is_denial() => (
                Failure::Denied,
                format!("{why}; set `consul.dns_token`, or let the anonymous policy read jobs"),
            ),
            Err(why) => (Failure::Unavailable, why.to_string()),
        };
        let mut complained = self.complained.lock();
        if complained.is_none_or(|at| at.elapsed() > COMPLAINT_INTERVAL) {
            *complained = Some(Instant::now());
            tracing::warn!("cannot answer in DNS: {why}");
        }
        Some(question.fail(failure))
    }

    async fn ask(&self, bytes: &[u8], transport: Transport) -> Result<Vec<u8>> {
        let (message, is_tcp) = (URL_SAFE_NO_PAD.encode(bytes), transport == Transport::Tcp);
        let request = Request::get(format!("{DNS}?stale&tcp={is_tcp}&message={message}"));
        // A line for each refusal would flood the audit log.
        let mut request = request.header("host", "herder").header(AUDITED, "true");
        if let Some(Credential(token)) = &self.token {
            request = request.header(TOKEN, token);
        }
        let request = request.body(Body::empty()).map_err(Error::failed)?;
        let reply = self.front.route(request).await;
        let (status, body) = (reply.status(), read_body(reply.into_body()).await?);
        match status {
            StatusCode::OK => Ok(body.into()),
            _ => Err(Error::new(status, String::from_utf8_lossy(&body))),
        }
    }
}
