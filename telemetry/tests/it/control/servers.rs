//! Servers that follow a database, directly or through ingest.

use std::{fs, path::Path, time::Duration};

use slackline_experiments::{Config, Player};
use slackline_fleet::{Client, FollowOptions, Snapshot, Source, follow, protocol::NEXT_POLL};
use slackline_telemetry::{Database, ingest};
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::watch, time::timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    control::{FILE, Fleet, ramp},
    support::{PATIENCE, TOKEN, until},
};

/// An ingest service, which stops when this is dropped.
pub struct Ingest {
    pub url: String,
    _stop: DropGuard,
}

impl Ingest {
    pub async fn start(database: &Database) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (stop, tokens) = (CancellationToken::new(), vec![TOKEN.parse().unwrap()]);
        tokio::spawn(ingest::serve(
            listener,
            database.clone(),
            tokens,
            stop.clone(),
        ));
        let _stop = stop.drop_guard();
        Self { url, _stop }
    }

    pub fn client(&self) -> Client {
        Client::new(&self.url, TOKEN, None).unwrap()
    }

    pub fn source(&self) -> Box<dyn Source> {
        self.client().source("behind-ingest")
    }
}

fn options(folder: &Path) -> FollowOptions {
    FollowOptions {
        interval: Duration::from_millis(20),
        ..FollowOptions::for_ingest(folder)
    }
}

/// A server's view of the experiments, with its cache in `folder`.
pub async fn server(source: Box<dyn Source>, folder: &Path) -> watch::Receiver<Snapshot> {
    follow(Some(source), options(folder)).await.unwrap()
}

pub async fn sees(
    server: &watch::Receiver<Snapshot>,
    holds: impl Fn(&Snapshot) -> bool,
) -> Snapshot {
    let mut receiver = server.clone();
    let seen = timeout(PATIENCE, receiver.wait_for(holds)).await;
    Snapshot::clone(&seen.unwrap().unwrap())
}

#[tokio::test]
async fn a_cache_that_could_not_be_written_is_written_once_it_can() {
    let (fleet, folder) = (Fleet::new().await, TempDir::new().unwrap());
    let data = folder.path().join("data");
    // A file in the folder's place fails every write, as a full disk does.
    fs::write(&data, "").unwrap();
    let running = server(fleet.store.source("east"), &data).await;
    fleet.make(ramp(0.5)).await;
    let newest = sees(&running, |now| now.version == 2).await;
    fs::remove_file(&data).unwrap();
    until("it is written", || options(&data).cache.exists()).await;
    let restarted = follow(None, options(&data)).await.unwrap();
    assert_eq!(*restarted.borrow(), newest);
    fleet.database.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_server_runs_the_stated_defaults_until_ingest_answers() {
    let (fleet, folder) = (Fleet::new().await, TempDir::new().unwrap());
    let stated: Config = format!("default.policy = 'ewma'\n{FILE}").parse().unwrap();
    let mut options = options(folder.path());
    options.start_with = Some(stated);
    // It takes connections, and answers none yet.
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let source = Client::new(&url, TOKEN, None).unwrap().source("new");
    let server = follow(Some(source), options).await.unwrap();
    let first = server.borrow().config.assign(&Player::new("tester-7"));
    assert_eq!(first.settings.policy.unwrap().name(), "ewma");
    assert_eq!(first.enrollments, []);

    let (stop, tokens) = (CancellationToken::new(), vec![TOKEN.parse().unwrap()]);
    tokio::spawn(ingest::serve(
        listener,
        fleet.database.clone(),
        tokens,
        stop.clone(),
    ));
    let stored = sees(&server, |now| now.version == 1).await;
    assert_eq!(stored.config.default_settings().policy, None);
    stop.cancel();
    fleet.database.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_fleet_is_told_to_poll_less_often() {
    let fleet = Fleet::new().await;
    let ingest = Ingest::start(&fleet.database).await;
    let url = format!("{}/v1/experiments?version=1&server=", ingest.url);
    let told = tokio::task::spawn_blocking(move || {
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .build()
            .new_agent();
        let ask = |number: u32| {
            let request = agent.get(format!("{url}{number}"));
            let mut answer = request
                .header("authorization", format!("Bearer {TOKEN}"))
                .call()
                .unwrap();
            answer.body_mut().read_to_vec().unwrap();
            let wait = answer.headers().get(NEXT_POLL)?;
            Some((number, wait.to_str().unwrap().to_owned()))
        };
        (1..100_000).find_map(ask)
    });
    // Up to 6,000 servers that poll every 1.5 s make no more than 4,000 polls a second.
    let (servers, wait_ms) = told.await.unwrap().unwrap();
    assert!(servers > 6_000 && wait_ms == "1500", "{servers}, {wait_ms}");
    fleet.database.close().await;
}
