use std::{fs, path::Path, process::Command, time::Duration};

use slackline_fleet::{Client, Pipeline};
use slackline_http::{BadCertificate, Listener, Security};
use slackline_telemetry::{Database, ingest};

use crate::{shared::skip_without, support::*};

/// Makes `ca.pem`, and `server.pem` and `server.key` for 127.0.0.1.
fn certify(folder: &Path) -> bool {
    let script = "set -e; key='-newkey rsa:2048 -nodes'
        openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.pem
        openssl req $key -subj /CN=server -keyout server.key -out server.csr
        echo subjectAltName=IP:127.0.0.1 >names
        openssl x509 -req -sha256 -in server.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile names -out server.pem
        chmod 600 server.key";
    let made = Command::new("/bin/sh")
        .args(["-c", script])
        .current_dir(folder)
        .output();
    made.unwrap().status.success()
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_go_over_https_only_to_a_certificate_that_is_trusted() {
    let (folder, spool) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    if !certify(folder.path()) {
        return skip_without("openssl");
    }
    let database = Database::temporary().await.unwrap();
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    let refusal = |chain, key| Security::tls(&read(chain), &read(key)).unwrap_err();
    assert!(matches!(
        refusal("server.pem", "ca.key"),
        BadCertificate::Mismatch
    ));
    assert!(matches!(
        refusal("server.key", "server.pem"),
        BadCertificate::NoCertificate
    ));
    assert!(matches!(
        refusal("server.pem", "server.pem"),
        BadCertificate::NoKey
    ));
    // As PowerShell saves it.
    let text = String::from_utf8(read("server.pem"))
        .unwrap()
        .replace('\n', "\r\n");
    let chain: Vec<_> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let listener = Listener {
        socket: crate::ingest::listen().await.0,
        security: Security::tls(&chain, &read("server.key")).unwrap(),
    };
    let (url, tokens) = (listener.url().unwrap(), vec![TOKEN.parse().unwrap()]);
    // A peer that never begins its handshake keeps nobody else waiting.
    let _silent = std::net::TcpStream::connect(listener.socket.local_addr().unwrap());
    tokio::spawn(ingest::serve(
        listener,
        database.clone(),
        tokens,
        Default::default(),
    ));

    let pipeline = Pipeline::start(
        spool.path(),
        Client::new(&url, TOKEN, None).unwrap(),
        quick(),
    )
    .unwrap();
    offer(&pipeline, windows(0..20));
    until("it has been tried", || {
        metric(&pipeline, "failures_total") > 0.0
    })
    .await;
    assert_eq!(
        as_array(finish(pipeline, Duration::ZERO).await),
        [20, 0, 20, 0]
    );

    let authority = fs::read(folder.path().join("ca.pem")).unwrap();
    let destination = Client::new(&url, TOKEN, Some(&authority)).unwrap();
    let pipeline = Pipeline::start(spool.path(), destination, quick()).unwrap();
    assert_eq!(as_array(finish(pipeline, PATIENCE).await), [20, 20, 0, 0]);
    assert_stored(&database, 0..20).await;
}
