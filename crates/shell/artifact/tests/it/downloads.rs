use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::Command;
use std::sync::{Arc, Mutex};

use herder_artifact::{Request, fetch};
use herder_model::job::ArtifactMode;
use herder_model::{Duration, Progress};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::server::{Server, header, read_request, reply};
use crate::{Alloc, run_again, until};

const MD5: &str = "900150983cd24fb0d6963f7d28e17f72";
const SHA1: &str = "a9993e364706816aba3e25717850c26c9cd0d89d";
const SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const SHA512: &str = "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a\
                      2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f";

fn stalling() -> Server {
    Server::new(|_, _| b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\npart".into())
}

#[tokio::test]
async fn a_file_goes_where_its_mode_and_destination_say() {
    let server = Server::of("abc");
    for (path, mode, destination, want) in [
        ("a%20b.txt?x=1", ArtifactMode::Any, "local/", "a b.txt"),
        ("a", ArtifactMode::Any, "local/in/here", "in/here/a"),
        ("?filename=named", ArtifactMode::Any, "/local", "named"),
        ("a", ArtifactMode::File, "local/in/renamed", "in/renamed"),
        ("a.zip?archive=false", ArtifactMode::Any, "../alloc/data", "root/alloc/data/a.zip"),
        ("a", ArtifactMode::Any, "ROOT/alloc", "root/alloc/a"),
    ] {
        let alloc = Alloc::new();
        let request = alloc.request(&format!("{}/{path}", server.url));
        let destination = destination.replace("ROOT", request.root.to_str().unwrap());
        for _ in 0..2 {
            let destination = destination.clone();
            alloc.fetch(Request { mode, destination, ..request.clone() }).await.unwrap();
            assert_eq!(alloc.files(), [format!("{want}=abc")]);
        }
    }
}

#[tokio::test]
async fn progress_is_reported_and_anyone_can_use_the_file() {
    let (alloc, server, seen) = (Alloc::new(), Server::of("abc"), Mutex::new(None));
    let request = alloc.request(&format!("{}/a?filename=in/a", server.url));
    fetch(request, &alloc.limits, &|now| *seen.lock().unwrap() = Some(now)).await.unwrap();
    assert_eq!(*seen.lock().unwrap(), Some(Progress { done: 3, total: 3 }));
    assert_eq!((alloc.mode("in"), alloc.mode("in/a")), (0o777, 0o644));
}

#[tokio::test]
async fn nothing_is_written_outside_the_two_folders() {
    let (alloc, server) = (Alloc::new(), Server::of("abc"));
    let request = alloc.request(&format!("{}/a", server.url));
    symlink(alloc.top.path().join("outside"), alloc.local("link")).unwrap();
    for (destination, word) in [
        ("..", "escapes"),
        ("../other", "escapes"),
        ("local/../../../outside", "escapes"),
        ("local/link", "is a link"),
        ("local/link/below", "is a link"),
    ] {
        let said =
            alloc.refusal(Request { destination: destination.into(), ..request.clone() }).await;
        assert!(said.contains(word), "{destination}: {said}");
    }
    for path in ["a?filename=../../other/a", "..%2F..%2Fother%2Fa"] {
        let said = alloc.refusal(alloc.request(&format!("{}/{path}", server.url))).await;
        assert!(said.contains("escape"), "{path}: {said}");
    }
    alloc.get(&format!("{}/link", server.url)).await;
    assert_eq!(alloc.files(), ["link=abc"]);
}

#[tokio::test]
async fn checksums_are_verified() {
    let server = Server::new(|target, _| match target {
        "/gnu" => reply("200 OK", format!("{MD5}  other\r\n{SHA256} *./a\r\n")),
        "/bsd" => reply("200 OK", format!("SHA1 (a) = {SHA1}")),
        "/wrong/a" => reply("200 OK", "abd"),
        _ => reply("200 OK", "abc"),
    });
    let url = &server.url;
    for checksum in [
        format!("md5:{MD5}"),
        format!("sha1:{}", SHA1.to_uppercase()),
        SHA256.to_owned(),
        format!("sha512:{SHA512}"),
        format!("file:{url}/gnu"),
        format!("file:{url}/bsd"),
    ] {
        let alloc = Alloc::new();
        let of = |path: &str| Request {
            options: [("checksum".to_owned(), checksum.clone())].into(),
            ..alloc.request(&format!("{url}/{path}"))
        };
        assert!(alloc.refusal(of("wrong/a")).await.contains("checksum does not match"));
        alloc.fetch(of("a")).await.unwrap();
    }
    let alloc = Alloc::new();
    for checksum in [format!("sha256:{MD5}"), "file:file:///sums".to_owned()] {
        let error = alloc.fetch(alloc.request(&format!("{url}/a?checksum={checksum}"))).await;
        assert!(!error.unwrap_err().restart_may_help());
    }
}

#[tokio::test]
async fn credentials_follow_redirects_only_on_their_host() {
    let other = Server::of("abc");
    let away = format!("302 Found\r\nLocation: {}/c", other.url);
    let first = Server::new(move |target, _| match target {
        "/a?s=x%2fy&extra=1+2" => reply("302 Found\r\nLocation: /b", ""),
        _ => reply(&away, ""),
    });
    let alloc = Alloc::new();
    let request = Request {
        headers: [("X-Token".into(), "hush".into())].into(),
        options: [("extra".into(), "1 2".into())].into(),
        ..alloc.request(&format!("{}/a?s=x%2fy", first.url.replace("//", "//me:p%2Fw@")))
    };
    alloc.fetch(request).await.unwrap();
    assert_eq!(first.heads().len(), 2);
    for head in first.heads() {
        assert_eq!(header(&head, "authorization"), Some("Basic bWU6cC93"));
        assert_eq!(header(&head, "x-token"), Some("hush"));
    }
    let head = &other.heads()[0];
    assert_eq!(["authorization", "x-token", "referer"].map(|name| header(head, name)), [None; 3]);
}

#[tokio::test]
async fn failures_say_why_and_show_no_credentials() {
    let server = Server::new(|target, _| match &target[..2] {
        "/f" => reply("302 Found\r\nLocation: file:///etc/hostname", ""),
        "/r" => reply("302 Found\r\nLocation: /r", ""),
        "/b" => reply("200 OK", [0; 101]),
        "/u" => [&b"HTTP/1.1 200 OK\r\n\r\n"[..], &[0; 101]].concat(),
        "/g" => b"garbage\r\n\r\n".into(),
        _ => reply("404 Not Found", ""),
    });
    let mut alloc = Alloc::new();
    alloc.limits.http_max_size = 100;
    for (path, words) in [
        ("none", "404"),
        ("file", "no http or https URL"),
        ("round", "redirects over 10 times"),
        ("big", "limit of 100 bytes"),
        ("unannounced", "limit of 100 bytes"),
        ("garbage", "cannot get"),
    ] {
        let source = format!("{}/{path}?token=hush", server.url.replace("//", "//me:hush@"));
        let said = alloc.refusal(alloc.request(&source)).await;
        assert!(said.contains(words) && !said.contains("hush"), "{path}: {said}");
    }
}

#[tokio::test]
async fn a_download_has_a_deadline() {
    let (mut alloc, server) = (Alloc::new(), stalling());
    alloc.limits.http_read_timeout = Duration::from_millis(300);
    let said = alloc.refusal(alloc.request(&format!("{}/a", server.url))).await;
    assert!(said.contains("http_read_timeout"), "{said}");
}

#[tokio::test]
async fn a_dropped_download_leaves_nothing() {
    let (alloc, server, begun) = (Alloc::new(), stalling(), tokio::sync::Notify::new());
    let progress = |_| begun.notify_one();
    tokio::select! {
        done = fetch(alloc.request(&format!("{}/a", server.url)), &alloc.limits, &progress) => {
            panic!("{done:?}");
        }
        () = begun.notified() => {}
    }
    until(|| server.ended() == 1).await;
    assert!(alloc.is_tidy() && alloc.files().is_empty());
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_destination_may_be_on_another_file_system() {
    let (alloc, server) = (Alloc::new(), Server::of("abc"));
    let run = |words: &[&str]| {
        let status = Command::new(words[0]).args(&words[1..]).arg(alloc.local("")).status();
        assert!(status.unwrap().success());
    };
    run(&["mount", "-t", "tmpfs", "tmpfs"]);
    let fetched = fetch(alloc.request(&format!("{}/a", server.url)), &alloc.limits, &|_| ()).await;
    let files = alloc.files();
    run(&["umount"]);
    fetched.unwrap();
    assert_eq!(files, ["a=abc"]);
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn https_trusts_only_the_nodes_roots() {
    let alloc = Alloc::new();
    if let Ok(source) = std::env::var("TRUSTED_SOURCE") {
        alloc.get(&source).await;
        return assert_eq!(alloc.files(), ["a=abc"]);
    }
    let keys = tempfile::tempdir().unwrap();
    let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert \
                 -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let made = Command::new("openssl").args(words.split(' ')).current_dir(&keys).output().unwrap();
    assert!(made.status.success());
    let (cert, key) = (keys.path().join("cert"), keys.path().join("key"));
    #[expect(deprecated, reason = "rustls frowns on ring, which has no post-quantum algorithms")]
    let config = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(
        vec![CertificateDer::from_pem_file(&cert).unwrap()],
        PrivateKeyDer::from_pem_file(key).unwrap(),
    );
    let (config, listener) =
        (Arc::new(config.unwrap()), std::net::TcpListener::bind("127.0.0.1:0"));
    let listener = listener.unwrap();
    let source = format!("https://{}/a", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let connection = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut stream = rustls::StreamOwned::new(connection, stream);
            read_request(&mut stream);
            let _ = stream.write_all(&reply("200 OK", "abc")).and_then(|()| stream.flush());
        }
    });

    assert!(alloc.refusal(alloc.request(&source)).await.contains("certificate"));
    let env = [("SSL_CERT_FILE", cert.as_os_str()), ("TRUSTED_SOURCE", source.as_ref())];
    run_again("https_trusts_only_the_nodes_roots", &env);

    alloc.fetch(Request { insecure: true, ..alloc.request(&source) }).await.unwrap();
    assert_eq!(alloc.files(), ["a=abc"]);
}

#[tokio::test]
#[ignore = "needs root"]
async fn an_owner_gets_the_artifact_and_nothing_that_was_there() {
    let (alloc, mut archive) = (Alloc::new(), tar::Builder::new(Vec::new()));
    let outside = alloc.top.path().join("outside");
    let mut header = tar::Header::new_gnu();
    header.set_size(1);
    header.set_mode(0o644);
    archive.append_data(&mut header, "inner/a", &b"a"[..]).unwrap();
    let server = Server::of(archive.into_inner().unwrap());
    std::fs::create_dir(alloc.local("old")).unwrap();
    std::fs::write(alloc.local("old/kept"), "").unwrap();
    symlink(&outside, alloc.local("old/link")).unwrap();
    for destination in ["local/old", "local/new"] {
        let request = Request {
            owner: Some(herder_artifact::Owner { user: 4242, group: 4343 }),
            destination: destination.to_owned(),
            ..alloc.request(&format!("{}/a.tar", server.url))
        };
        alloc.fetch(request).await.unwrap();
    }
    let owner = |path| std::fs::metadata(alloc.local(path)).map(|it| (it.uid(), it.gid())).unwrap();
    assert_eq!(["new", "new/inner", "new/inner/a", "old/inner/a"].map(owner), [(4242, 4343); 4]);
    assert_eq!(["", "old", "old/kept", "old/link"].map(owner), [(0, 0); 4]);
}
