use std::{
    fs,
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use slackline_fleet::{Client, Pipeline};
use slackline_http::{BadCertificate, Listener, Security};
use slackline_telemetry::{Database, Error, ingest, upkeep};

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

struct Postgres(Child);

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.0), Signal::INT);
        self.0.wait().unwrap();
    }
}

#[tokio::test]
async fn postgres_over_tls_is_verified_and_takes_the_readers_password() {
    let data = tempfile::tempdir_in("/tmp").unwrap();
    let private = Database::private(data.path()).await.unwrap();
    let password = upkeep::grant_reader(private.pool(), "reader")
        .await
        .unwrap()
        .unwrap();
    execute(&private, "ALTER ROLE slackline PASSWORD 'p@ss'").await;
    let has_tls = value(&private, "SELECT current_setting('ssl_library') <> ''").await;
    private.close().await;
    let cluster = data.path().join("postgres/cluster");
    if !(has_tls && certify(&cluster)) {
        return skip_without("openssl, and a Postgres that was built with TLS");
    }

    // The same cluster, now on TCP, for clients with TLS and a password.
    let owner = cluster.metadata().unwrap();
    fs::write(
        cluster.join("pg_hba.conf"),
        "hostssl all all 127.0.0.1/32 scram-sha-256\n",
    )
    .unwrap();
    for name in ["server.key", "server.pem"] {
        chown(cluster.join(name), Some(owner.uid()), None).unwrap();
    }
    for folder in cluster.ancestors().skip(1).take(2) {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o711)).unwrap();
    }
    let last_start = fs::read_to_string(cluster.join("postmaster.opts")).unwrap();
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let mut command = Command::new(PathBuf::from(last_start.split(" \"").next().unwrap()));
    command
        .arg("-D")
        .arg(&cluster)
        .args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", ""]);
    command
        .args(["--ssl=on", "--ssl_cert_file=server.pem"])
        .current_dir("/")
        .stderr(Stdio::null());
    let _postgres = Postgres(command.uid(owner.uid()).spawn().unwrap());

    let open = async |login: &str, host: &str, settings: &str| {
        let (url, began) = (
            format!("postgres://{login}@{host}:{port}/postgres?{settings}"),
            Instant::now(),
        );
        loop {
            match Database::open(&url).await {
                Err(Error::Unreachable { .. }) if began.elapsed() < PATIENCE => {}
                opened => return opened,
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let verified = format!(
        "sslmode=verify-full&sslrootcert={}",
        cluster.join("ca.pem").display()
    );
    let writer = open("slackline:p%40ss", "127.0.0.1", &verified)
        .await
        .unwrap();
    writer.store(&windows(0..50)).await.unwrap();
    let reader = open(&format!("reader:{password}"), "127.0.0.1", &verified)
        .await
        .unwrap();
    assert_stored(&reader, 0..50).await;
    assert!(
        value::<bool>(
            &reader,
            "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        )
        .await
    );

    for (login, host, settings, cause) in [
        (
            "slackline:p%40ss",
            "127.0.0.1",
            "sslmode=verify-full",
            "UnknownIssuer",
        ),
        (
            "slackline:p%40ss",
            "localhost",
            &format!("{verified}&hostaddr=127.0.0.1"),
            "not valid for name",
        ),
        (
            "slackline:p%40ss",
            "127.0.0.1",
            "sslmode=disable",
            "no encryption",
        ),
        (
            "reader:wrong",
            "127.0.0.1",
            &verified,
            "password authentication failed",
        ),
    ] {
        let error = open(login, host, settings).await.unwrap_err();
        assert!(
            matches!(error, Error::Refused { .. }) && error.to_string().contains(cause),
            "{error}"
        );
    }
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
