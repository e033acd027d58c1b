//! What every listener and every command must do with strangers and with secrets.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    time::Duration,
};

use tempfile::TempDir;

use crate::support::{Postgres, Process, STORED, get, metric, wait_for};

/// Every secret here holds this, and no output may.
const MARK: &str = "hush";
const TOKEN: &str = "hush-right-0123456789";
const ADMIN: &str = "hush-admin-0123456789";
const WRONG: &str = "hush-wrong-0123456789";

#[track_caller]
fn keeps_quiet(text: &str) {
    assert!(!text.to_lowercase().contains(MARK), "a secret in:\n{text}");
}

fn connect(url: &str) -> TcpStream {
    let stream = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    let patience = Some(Duration::from_secs(60));
    stream.set_read_timeout(patience).unwrap();
    stream
}

fn status(url: &str, route: &str, token: &str) -> u16 {
    let head = format!("{route} HTTP/1.0\r\nauthorization: Bearer {token}\r\n\r\n");
    let (mut stream, mut answer) = (connect(url), String::new());
    stream.write_all(head.as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    keeps_quiet(&answer);
    answer[9..12].parse().unwrap()
}

#[test]
fn every_listener_has_its_limits_and_a_working_fleet_prints_no_secret() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("right"), TOKEN).unwrap();
    fs::write(folder.path().join("wrong"), WRONG).unwrap();
    let postgres = Postgres::start(folder.path().join("own"));
    let database = format!("{}&password={TOKEN}&sslpassword={TOKEN}", postgres.url);
    let start = |line: &str, ingest_token| {
        let variables = [
            ("SLACKLINE_DATABASE_URL", &database[..]),
            ("SLACKLINE_INGEST_TOKEN", ingest_token),
            ("SLACKLINE_DASHBOARD_TOKEN", TOKEN),
            ("SLACKLINE_ADMIN_TOKEN", ADMIN),
        ];
        Process::start_with(folder.path(), line, &variables)
    };
    let mut ingest = start("ingest --listen 127.0.0.1:0", TOKEN);
    let mut dashboard = start("dashboard --listen 0", TOKEN);
    let url = |process: &mut Process| format!("http://{}", process.url("http://"));
    let (rows, pages) = (url(&mut ingest), url(&mut dashboard));
    let serve = format!("serve --http 0 --secret-file right --row-seconds 0.2 --ingest-url {rows}");
    let mut server = start(&format!("{serve} --data a"), TOKEN);
    let mut shut_out = start(&format!("{serve} --data b"), WRONG);
    let (game, other) = (server.url(" is at "), shut_out.url(" is at "));
    let bots =
        |servers: &str, file| start(&format!("bots -n 2 --secret-file {file} {servers}"), "");
    let players = bots(&format!("--server {game} --server {other}"), "right");
    let mut strangers = bots(&format!("--server {game}"), "wrong");
    strangers.ends_with(2);
    wait_for("rows", || metric(&game, STORED) > 0);
    wait_for("a refusal", || shut_out.stderr().contains("token"));

    for (url, route, token) in [
        (&game, "GET /experiments", TOKEN),
        (&rows, "POST /v1/rows", TOKEN),
        (&pages, "GET /api/options", TOKEN),
        (&pages, "GET /api/control/config", ADMIN),
    ] {
        wait_for("wrong secrets to be limited", || {
            (0..200).any(|_| status(url, route, WRONG) == 429)
        });
        assert_eq!(status(url, route, token), 200, "{route}");
        assert_eq!(status(url, "GET /healthz", ""), 200, "{route}");
    }
    for url in [&game, &pages] {
        let mut silent: Vec<_> = (0..520).map(|_| connect(url)).collect();
        assert_eq!(status(url, "GET /healthz", ""), 200);
        assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
    }
    keeps_quiet(&get(&format!("{game}/metrics")).1);

    for mut process in [players, server, shut_out, dashboard, ingest] {
        process.ctrl_c();
        process.ends_with(0);
        keeps_quiet(&process.output());
    }
    keeps_quiet(&strangers.output());
}

#[test]
fn no_help_shows_a_secret_from_the_environment() {
    let folder = TempDir::new().unwrap();
    let help = |command: &str, variables: &[(&str, &str)]| {
        Process::start_with(folder.path(), &format!("{command} --help"), variables).ends_with(0)
    };
    let (mut commands, mut checked) = (vec![String::new()], 0);
    while let Some(command) = commands.pop() {
        let text = help(&command, &[]);
        let listed = text.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
        let names = names.filter(|name| !["", "help"].contains(name));
        commands.extend(names.map(|name| format!("{command} {name}")));

        let variables = text.split(|c: char| !c.is_ascii_uppercase() && c != '_');
        let kinds = ["_TOKEN", "_URL", "_SECRET", "_KEY", "_PASSWORD"];
        let secret = variables.filter(|name| kinds.iter().any(|kind| name.ends_with(kind)));
        let variables: Vec<_> = secret.map(|name| (name, TOKEN)).collect();
        keeps_quiet(&help(&command, &variables));
        checked += variables.len();
    }
    assert!(checked > 20, "{checked}");
}

#[test]
fn no_error_quotes_a_secret() {
    let folder = TempDir::new().unwrap();
    let fails = |line: &str, variables: &[(&str, &str)], code, cause: &str| {
        let mut process = Process::start_with(folder.path(), line, variables);
        process.ends_with(code);
        keeps_quiet(&process.output());
        assert!(process.stderr().contains(cause), "{}", process.stderr());
    };
    // A database that hangs up on everyone.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));

    let passwords = folder.path().join("pgpass");
    fs::write(&passwords, format!("*:*:*:*\n*:*:*:{TOKEN}")).unwrap();
    fs::set_permissions(&passwords, fs::Permissions::from_mode(0o600)).unwrap();
    for (url, code, cause) in [
        (
            format!("postgres://u:{TOKEN}@{host}/d"),
            1,
            "cannot connect",
        ),
        (format!("postgres://u@{host}/d?pwd={TOKEN}"), 1, "key=pwd"),
        (format!("postgres://{TOKEN}@{host}/d"), 1, "pgpass"),
        (format!("mysql://u:{TOKEN}@{host}/d"), 2, "not a Postgres"),
        (format!("host=h password={TOKEN}"), 2, "not a Postgres"),
        // Passwords with a character that should have been percent-encoded.
        (format!("postgres://u:{TOKEN}/a@{host}/d"), 2, "encoded"),
        (
            format!("postgres://u:a@{host}?{TOKEN}@{host}/d"),
            2,
            "encoded",
        ),
        (
            format!("postgres://u:a@{host}#{TOKEN}@{host}/d"),
            2,
            "encoded",
        ),
        (format!("postgres://u:a@{host}/{TOKEN}@{host}/d"), 1, "%2F"),
    ] {
        let variables = [
            ("SLACKLINE_DATABASE_URL", &url[..]),
            ("PGPASSFILE", passwords.to_str().unwrap()),
        ];
        fails("database status", &variables, code, cause);
    }

    fs::write(folder.path().join("weak"), "hush").unwrap();
    fails("serve --http 0 --secret-file weak", &[], 2, "16 to 512");
    let database = format!("postgres://u:{TOKEN}@{host}/d");
    let line = "ingest --listen 127.0.0.1:0 --token-file weak";
    fails(
        line,
        &[("SLACKLINE_DATABASE_URL", &database)],
        2,
        "16 or more",
    );
    for (view, admin, cause) in [("hush", ADMIN, "at least 16"), (ADMIN, ADMIN, "the same")] {
        let variables = [
            ("SLACKLINE_DASHBOARD_TOKEN", view),
            ("SLACKLINE_ADMIN_TOKEN", admin),
        ];
        fails("dashboard --listen 0", &variables, 2, cause);
    }
    for (url, token, cause) in [
        (format!("http://{host}"), "hush", "16 or more"),
        (format!("http://u:{TOKEN}@{host}"), TOKEN, "URL is wrong"),
        (
            format!("http://{host}/?token={TOKEN}"),
            TOKEN,
            "URL is wrong",
        ),
    ] {
        let variables = [
            ("SLACKLINE_INGEST_URL", &url[..]),
            ("SLACKLINE_INGEST_TOKEN", token),
        ];
        fails("serve --http 0", &variables, 2, cause);
    }
}
