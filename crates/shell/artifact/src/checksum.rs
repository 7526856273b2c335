//! The `checksum` option.

use std::io::{self, Read, Write};

use data_encoding::HEXLOWER;
use herder_config::Artifacts;
use md5::{Digest, Md5};
use reqwest::Url;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512};

use crate::error::Doing;
use crate::http::{self, Http};
use crate::source::{Origin, Source, shown, web_url};
use crate::{Error, Request, Result};

/// Each with the number of its hexadecimal digits.
const KINDS: [(&str, usize); 4] = [("md5", 32), ("sha1", 40), ("sha256", 64), ("sha512", 128)];

pub enum Given {
    Digest(Checksum),
    /// A list such as `sha256sum` writes.
    File(Url),
}

#[derive(Clone)]
pub struct Checksum {
    kind: &'static str,
    digits: String,
}

impl Given {
    pub fn parse(text: &str) -> Result<Self> {
        let (kind, digits) = text.trim().split_once(':').unwrap_or(("", text.trim()));
        if kind == "file" {
            return web_url(digits).map(Self::File);
        }
        let checksum = Checksum::guess(digits)
            .filter(|guess| kind.is_empty() || kind.eq_ignore_ascii_case(guess.kind));
        checksum.map(Self::Digest).ok_or_else(|| {
            Error::invalid(
                "a checksum is md5:, sha1:, sha256: or sha512: and all its digits, or file: and a URL",
            )
        })
    }

    pub async fn resolve(
        &self,
        source: &Source,
        request: &Request,
        limits: &Artifacts,
    ) -> Result<Checksum> {
        let url = match self {
            Self::Digest(checksum) => return Ok(checksum.clone()),
            Self::File(url) => url,
        };
        let headers = match &source.origin {
            Origin::Http(own) if own.origin() == url.origin() => http::headers(&request.headers)?,
            _ => Default::default(),
        };
        let http = Http::new(limits, request.insecure, &|_| ()).await?;
        let list = http::text(http.get(url, headers).await?).await?;
        list.lines().find_map(|line| listed(line, &source.name)).ok_or_else(|| Error::Transfer {
            url: shown(url),
            cause: format!("it has no checksum for {:?}", source.name),
        })
    }
}

/// Reads `DIGITS  name`, `SHA256 (name) = DIGITS`, or digits alone.
fn listed(line: &str, wanted: &str) -> Option<Checksum> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let bsd = line.split_once(" (").and_then(|(_, rest)| rest.rsplit_once(") = "));
    let gnu = || line.split_once(char::is_whitespace).map(|(digits, name)| (name, digits));
    let (name, digits) = bsd.or_else(gnu).unwrap_or((wanted, line));
    let name = name.trim_start_matches([' ', '*']).rsplit('/').next();
    Checksum::guess(digits).filter(|_| name == Some(wanted))
}

impl Checksum {
    fn guess(digits: &str) -> Option<Self> {
        let (kind, _) = KINDS.into_iter().find(|&(_, length)| length == digits.len())?;
        let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_hex.then(|| Self { kind, digits: digits.to_ascii_lowercase() })
    }

    pub fn verify(&self, mut file: impl Read) -> Result<()> {
        let mut hasher = match self.kind {
            "md5" => Hasher::Md5(Md5::new()),
            "sha1" => Hasher::Sha(Context::new(&SHA1_FOR_LEGACY_USE_ONLY).into()),
            "sha256" => Hasher::Sha(Context::new(&SHA256).into()),
            _ => Hasher::Sha(Context::new(&SHA512).into()),
        };
        io::copy(&mut file, &mut hasher).doing("cannot read the download")?;
        let found = match hasher {
            Hasher::Md5(state) => HEXLOWER.encode(&state.finalize()),
            Hasher::Sha(state) => HEXLOWER.encode(state.finish().as_ref()),
        };
        match found == self.digits {
            true => Ok(()),
            false => {
                Err(Error::Checksum { wanted: format!("{}:{}", self.kind, self.digits), found })
            }
        }
    }
}

enum Hasher {
    Md5(Md5),
    Sha(Box<Context>),
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Md5(state) => state.update(bytes),
            Self::Sha(state) => state.update(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
