//! The baseline: a netcode server that sends each packet back and does nothing else.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use netcode::{MAX_CLIENTS, USER_DATA_BYTES};
use serde_json::json;

const PROTOCOL: u64 = 1;
/// As netcode's own examples do. Waking for each packet would make the baseline dearer.
const PAUSE: Duration = Duration::from_millis(1);

static RECEIVED: AtomicU64 = AtomicU64::new(0);
static ISSUED: AtomicU64 = AtomicU64::new(0);

/// Serves until the process is killed, with the two routes that the benchmark uses.
pub async fn serve(http: SocketAddr, players: usize) -> anyhow::Result<()> {
    let key = netcode::generate_key();
    let mut servers = Vec::new();
    for _ in 0..players.div_ceil(MAX_CLIENTS) {
        let mut server =
            netcode::Server::new((Ipv4Addr::LOCALHOST, 0).into(), PROTOCOL, &key, 0.0)?;
        server.start(MAX_CLIENTS)?;
        servers.push(server);
    }
    let addresses: Vec<_> = servers.iter().map(netcode::Server::address).collect();
    thread::spawn(move || echo(servers));

    let token = async move || {
        let id = ISSUED.fetch_add(1, Relaxed);
        let at = [addresses[id as usize % addresses.len()]];
        let no_data = [0; USER_DATA_BYTES];
        let token = netcode::generate_connect_token(&at, &at, 30, 45, id, PROTOCOL, &key, &no_data);
        Json(
            json!({"token": token.ok().map(|token| BASE64_STANDARD.encode(token)), "addresses": at}),
        )
    };
    let metrics = async || {
        let (received, players) = (RECEIVED.load(Relaxed), ISSUED.load(Relaxed));
        format!("slackline_packets_received_total {received}\nslackline_players {players}\n")
    };
    let routes = Router::new()
        .route("/token", post(token))
        .route("/metrics", get(metrics));
    Ok(axum::serve(tokio::net::TcpListener::bind(http).await?, routes).await?)
}

fn echo(mut servers: Vec<netcode::Server>) {
    let started = Instant::now();
    loop {
        for server in &mut servers {
            server.update(started.elapsed().as_secs_f64());
            for client in 0..MAX_CLIENTS {
                while let Some((packet, _)) = server.receive_packet(client) {
                    RECEIVED.fetch_add(1, Relaxed);
                    let _ = server.send_packet(client, &packet);
                }
            }
        }
        thread::sleep(PAUSE);
    }
}
