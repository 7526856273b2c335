//! What can go wrong. No message holds a token or a password.

use std::time::Duration;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the agent's address {0}; write it like http://127.0.0.1:4646 or unix:///run/api.sock")]
    Address(String),
    #[error(transparent)]
    Tls(#[from] herder_tls::Error),
    #[error(
        "the agent at {address} does not speak HTTPS; begin its address with http://, or set its tls.http"
    )]
    NotHttps { address: String },
    #[error(
        "TLS with the agent at {address} failed: {cause}\nSee NOMAD_CACERT, NOMAD_CLIENT_CERT, \
         NOMAD_CLIENT_KEY and NOMAD_TLS_SERVER_NAME, or their flags."
    )]
    Handshake { address: String, cause: String },
    #[error("the token holds a character that cannot be sent, such as a line break")]
    Token,
    #[error("{0} holds a character that cannot be sent")]
    Unsendable(String),
    #[error(
        "{0:?} cannot be part of a request's path, where it would name something else; \
         use a name that is not \".\" or \"..\", and has no tab or line break"
    )]
    Name(String),
    #[error("the request cannot be written as JSON: {0}")]
    Encode(serde_json::Error),
    #[error(
        "cannot reach an agent at {address}: {cause}; \
         start one, or name another with -address or NOMAD_ADDR"
    )]
    Unreachable { address: String, cause: String },
    #[error("the connection to the agent at {address} broke: {cause}")]
    Broken { address: String, cause: String },
    #[error("the agent at {address} did not answer within {} s", .limit.as_secs())]
    Timeout { address: String, limit: Duration },
    #[error("{message} (HTTP {status})")]
    Refused { status: u16, message: String },
    #[error("the reply from {address} is not what a herder or Nomad agent sends: {cause}")]
    Malformed { address: String, cause: String },
    /// The agent gave up in the middle of a stream, in these words.
    #[error("{0}")]
    Aborted(String),
    #[error("rotation removed some of it before it was read; raise the task's `logs.max_files`")]
    Rotated,
}

impl Error {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: 404, .. })
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Refused { status: 403, .. })
    }

    /// Whether the same read may succeed soon, as after an election or a restart of the agent.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::Broken { .. }
                | Self::Timeout { .. }
                | Self::Refused { status: 429 | 500.., .. }
        )
    }
}
