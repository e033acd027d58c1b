//! TLS to Postgres.

use slackline_telemetry::{Database, Error, upkeep};

use crate::{
    proxy::{Fault, Proxy},
    server::{Cluster, free_port, open},
    shared::skip_without,
    support::*,
};

/// `own` is self-signed and has only a CN, and `old` is signed with no extensions, as in the
/// Postgres manual. OpenSSL 3.2 and later make `old` version 3.
const CERTIFY: &str = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    for name in ca other db.example; do
        openssl req -x509 $key -subj /CN=$name -keyout $name.key -out $name.pem
    done
    mv db.example.key own.key; mv db.example.pem own.pem
    sign() {
        openssl req $key -subj /CN=$2 -keyout $1.key |
            openssl x509 -req -CA ca.pem -CAkey ca.key -set_serial 1 $3 -out $1.pem
    }
    echo subjectAltName=IP:127.0.0.1,DNS:db.example >names
    sign good server '-extfile names'; sign client slackline '-extfile names'; sign old db.example
    chmod 600 *.key
    echo 'hostssl template1 all 127.0.0.1/32 cert
          hostssl all all 127.0.0.1/32 scram-sha-256' >pg_hba.conf";

#[tokio::test]
async fn certificates_are_checked_at_least_as_strictly_as_by_psql() {
    let (mut password, mut has_tls) = (None, false);
    let cluster = Cluster::new(async |private| {
        password = upkeep::grant_reader(private.pool(), "reader")
            .await
            .unwrap();
        execute(private, "ALTER ROLE slackline PASSWORD 'p@ss'").await;
        has_tls = value(private, "SELECT current_setting('ssl_library') <> ''").await;
    })
    .await;
    if !(has_tls && cluster.shell(CERTIFY)) {
        return skip_without("openssl, and a Postgres that was built with TLS");
    }
    let port = free_port();
    let start = |name: &str| {
        let files = [
            format!("--ssl_cert_file={name}.pem"),
            format!("--ssl_key_file={name}.key"),
        ];
        cluster.start(
            "",
            port,
            &["--ssl=on", "--ssl_ca_file=ca.pem", &files[0], &files[1]],
        )
    };
    // Whatever the host's name, the connection goes to loopback.
    let url = |host: &str, settings: &str| {
        let settings = settings.replace("./", &format!("{}/", cluster.folder.display()));
        format!("postgres://slackline:p%40ss@{host}:{port}/postgres?hostaddr=127.0.0.1&{settings}")
    };
    let expect = async |cases: &[(&str, &str, Option<&str>)]| {
        for &(host, settings, cause) in cases {
            match (open(&url(host, settings)).await, cause) {
                (Ok(database), None) => {
                    let sql = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
                    assert!(value::<bool>(&database, sql).await, "{host} {settings}");
                    database.close().await;
                }
                (Err(error @ Error::Refused { .. }), Some(cause)) => {
                    let text = error.to_string();
                    assert!(
                        text.contains(cause) && text.contains(host),
                        "{settings}: {text}"
                    );
                }
                (opened, _) => panic!("{host} {settings}: {opened:?}"),
            }
        }
    };

    let running = start("good");
    let verified = "sslmode=verify-full&sslrootcert=./ca.pem";
    let writer = open(&url("127.0.0.1", verified)).await.unwrap();
    writer.store(&windows(0..2_000)).await.unwrap();
    let as_reader = format!("{verified}&user=reader&password={}", password.unwrap());
    assert_stored(
        &open(&url("db.example", &as_reader)).await.unwrap(),
        0..2_000,
    )
    .await;
    let by_certificate =
        format!("{verified}&dbname=template1&password=&sslcert=./client.pem&sslkey=./client.key");
    let unknown = Some("UnknownIssuer");
    expect(&[
        ("localhost", "", None),
        ("db.example", "", unknown),
        ("db.example", "sslrootcert=./ca.pem", None),
        ("db.example", "sslmode=require", None),
        (
            "db.example",
            "sslmode=require&sslrootcert=./other.pem",
            unknown,
        ),
        (
            "localhost",
            "sslmode=prefer&sslrootcert=./other.pem",
            unknown,
        ),
        ("db.example", "sslrootcert=system", unknown),
        ("127.0.0.1", "sslmode=verify-full", unknown),
        ("localhost", verified, Some("not valid for name")),
        ("localhost", "sslmode=verify-ca&sslrootcert=./ca.pem", None),
        ("127.0.0.1", "sslmode=disable", Some("no encryption")),
        (
            "127.0.0.1",
            &format!("{verified}&password=wrong"),
            Some("password authentication failed"),
        ),
        ("db.example", &by_certificate, None),
    ])
    .await;

    drop(running);
    let running = start("own");
    expect(&[
        ("db.example", "sslmode=require&sslrootcert=./own.pem", None),
        (
            "db.example",
            "sslmode=require&sslrootcert=./ca.pem",
            Some("self-signed"),
        ),
        (
            "db.example",
            "sslrootcert=./own.pem",
            Some("subjectAltName"),
        ),
    ])
    .await;
    drop(running);
    let _running = start("old");
    expect(&[("db.example", verified, Some("subjectAltName"))]).await;
}

#[tokio::test]
async fn clear_text_to_a_host_that_is_not_local_must_be_asked_for() {
    let database = Database::temporary().await.unwrap();
    let proxy = Proxy::to(&database, Fault::None).await;
    let asked = proxy.url.replace("127.0.0.1", "db.example") + "&hostaddr=127.0.0.1";
    Database::open(&asked).await.unwrap();
    let error = Database::open_lazily(&asked.replace("sslmode=disable&", ""))
        .await
        .unwrap_err();
    assert!(
        error.is_bad_setting() && error.to_string().contains("sslmode=disable"),
        "{error}"
    );

    for setting in [
        "channel_binding=require",
        "sslcrl=revoked.pem",
        "statement-cache-capacity=0",
    ] {
        let error = Database::open_lazily(&format!("{asked}&{setting}"))
            .await
            .unwrap_err();
        let name = setting.split('=').next().unwrap();
        assert!(
            error.is_bad_input() && error.to_string().contains(name),
            "{error}"
        );
    }
    Database::open(&format!("{asked}&channel_binding=prefer"))
        .await
        .unwrap();
}
