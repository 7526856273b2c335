use std::io::IsTerminal;
use std::path::PathBuf;

use futures_util::TryStreamExt;
use herder_sdk::{Client, Config, RawRequest};

use crate::context::Context;
use crate::error::Outcome;
use crate::frame::Command;
use crate::input;
use crate::output::Page;
use crate::output::units::quoted;

const TOKEN: &str = "X-Nomad-Token";

/// Send any request to the HTTP API, as curl would
///
/// The address, the token and the other general options apply. What is piped in is the request's
/// body. The reply's body is printed, and the exit code is 0 whatever its status is.
#[derive(clap::Args)]
pub struct Api {
    /// The method. The default is GET, or POST if there is a body
    #[arg(long = "X", value_name = "METHOD")]
    method: Option<String>,
    /// A header, as 'Name: value'. May be given several times
    #[arg(long = "H", value_name = "HEADER", value_parser = header)]
    headers: Vec<(String, String)>,
    /// Keep only the items of a list that match this expression
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// Print a curl command, and send nothing
    #[arg(long)]
    dryrun: bool,
    /// Print the request, and the reply's status and headers, on standard error
    #[arg(long)]
    verbose: bool,
    /// Such as /v1/jobs?prefix=web, or a whole URL
    path: String,
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("write it as 'Name: value'")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// The address, if `target` is a whole URL, and the rest.
fn split_url(target: &str) -> (Option<&str>, &str) {
    let Some(rest) = target.strip_prefix("http://").or(target.strip_prefix("https://")) else {
        return (None, target);
    };
    let path = rest.find(['/', '?']).map_or("", |start| &rest[start..]);
    (target.strip_suffix(path), path)
}

impl Command for Api {
    async fn run(self, context: &Context) -> Outcome {
        let (ui, mut config) = (context.ui, context.config.clone());
        let (address, path) = split_url(&self.path);
        config.address = address.map(str::to_owned).or(config.address);
        let client = Client::new(config.clone())?;
        let body = if std::io::stdin().is_terminal() { Vec::new() } else { input::bytes("-")? };
        let usual = if body.is_empty() { "GET" } else { "POST" };
        let method = self.method.as_deref().unwrap_or(usual).to_uppercase();
        let (path, filter, headers) = (path.to_owned(), self.filter, self.headers);
        let request = RawRequest { method, path, filter, headers, body };
        let url = client.raw_address(&request);
        if self.dryrun {
            return ui.write(curl(&config, &request, &url, self.verbose)).map(|()| 0);
        }
        if self.verbose {
            ui.note(Page::default().line(format!("> {} {url}", request.method)));
        }
        let mut reply = client.send_raw(request).await?;
        if self.verbose {
            let headers = reply.headers.iter().map(|(name, value)| format!("{name}: {value}"));
            for line in [reply.status].into_iter().chain(headers) {
                ui.note(Page::default().line(format!("< {line}")));
            }
        }
        while let Some(chunk) = reply.body.try_next().await? {
            ui.write(chunk)?;
        }
        Ok(0)
    }
}

/// curl checks a certificate against the host in its URL. So this gives the URL with `name` as its
/// host, and the host and port to which curl must connect instead.
fn under_name(url: &str, name: &str) -> Option<(String, String)> {
    let (address, path) = split_url(url);
    let address = address?.strip_prefix("https://")?;
    let with_port = address.rsplit_once(':').filter(|_| !address.ends_with(']'));
    let (host, port) = with_port.unwrap_or((address, "443"));
    let name = if name.contains(':') { format!("[{name}]") } else { name.to_owned() };
    Some((format!("https://{name}:{port}{path}"), format!("{host}:{port}")))
}

/// The token and the proxy's password appear only as the variables that hold them.
fn curl(config: &Config, request: &RawRequest, url: &str, verbose: bool) -> String {
    let has_own_token = request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(TOKEN));
    let socket = config.address.as_deref().and_then(|address| address.strip_prefix("unix://"));
    let tls = &config.tls;
    let file = |flag: &str, path: &Option<PathBuf>| {
        path.as_ref().map(|path| format!("{flag} {}", quoted(&path.to_string_lossy())))
    };
    let renamed = tls.server_name.as_deref().and_then(|name| under_name(url, name));
    let url = renamed.as_ref().map_or(url, |(url, _)| url.as_str());
    let options = [
        verbose.then(|| "--verbose".to_owned()),
        Some(format!("-X {}", quoted(&request.method))),
        (!request.body.is_empty()).then(|| "--data-binary @-".to_owned()),
        socket.map(|path| format!("--unix-socket {}", quoted(path))),
        file("--cacert", &tls.ca_file).or_else(|| file("--capath", &tls.ca_path)),
        file("--cert", &tls.cert_file),
        file("--key", &tls.key_file),
        renamed.as_ref().map(|(_, host)| format!("--connect-to {}", quoted(&format!("::{host}")))),
        tls.skip_verify.then(|| "--insecure".to_owned()),
        config.basic_auth.as_ref().map(|_| "-u \"${NOMAD_HTTP_AUTH}\"".to_owned()),
        (config.token.is_some() && !has_own_token)
            .then(|| format!("-H \"{TOKEN}: ${{NOMAD_TOKEN}}\"")),
    ];
    let headers = request
        .headers
        .iter()
        .map(|(name, value)| format!("-H {}", quoted(&format!("{name}: {value}"))));
    let words: Vec<_> = options.into_iter().flatten().chain(headers).chain([quoted(url)]).collect();
    format!("curl \\\n  {}\n", words.join(" \\\n  "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dry_run_checks_the_certificate_for_the_servers_name() {
        let tls = herder_tls::Client { server_name: Some("s.nomad".into()), ..Default::default() };
        let config = Config { tls, ..Config::default() };
        let (method, path) = ("GET".to_owned(), String::new());
        let request = RawRequest { method, path, filter: None, headers: vec![], body: vec![] };
        let cases = [
            ("https://a:1/v1/jobs", "--connect-to ::a:1 https://s.nomad:1/v1/jobs"),
            ("https://[::1]/v1/jobs", "--connect-to ::[::1]:443 https://s.nomad:443/v1/jobs"),
            ("http://a:1/v1/jobs", "http://a:1/v1/jobs"),
        ];
        for (url, want) in cases {
            let line = curl(&config, &request, url, false).replace("\\\n  ", "").replace('\'', "");
            assert_eq!(line, format!("curl -X GET {want}\n"));
        }
    }

    #[test]
    fn a_dry_run_quotes_its_words_and_shows_no_token() {
        let (address, path) = split_url("http://me:pw@a:1/v1/jobs?namespace=own");
        let config = Config {
            address: address.map(str::to_owned),
            token: Some("secret".to_owned()),
            namespace: Some("usual".to_owned()),
            tls: herder_tls::Client { ca_file: Some("my ca.pem".into()), ..Default::default() },
            ..Config::default()
        };
        let (method, headers) = ("GET".to_owned(), vec![header("A: it's $x").unwrap()]);
        let filter = Some("a == 1".to_owned());
        let request =
            RawRequest { method, path: path.to_owned(), filter, headers, body: Vec::new() };
        let url = Client::new(config.clone()).unwrap().raw_address(&request);
        assert_eq!(
            curl(&config, &request, &url, false).replace("\\\n  ", ""),
            "curl -X GET --cacert 'my ca.pem' -H \"X-Nomad-Token: ${NOMAD_TOKEN}\" \
             -H 'A: it'\\''s $x' 'http://a:1/v1/jobs?namespace=own&filter=a+%3D%3D+1'\n"
        );
    }
}
