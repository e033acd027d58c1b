//! A server that keeps its records in memory, and a client that a test steps by hand.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    thread::sleep,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use slackline_experiments::Config;
use slackline_fleet::Player;
use slackline_game::ServerConfig;
use slackline_game::{Client, Input};
use slackline_gameserver::{Bot, Bots, Options, Server, StartError};
use slackline_replay::Link;
use slackline_replay::Profile;
use slackline_rows::{Record, Window};
use slackline_throttle::ClientTime;
use slackline_throttle::Micros;
use tokio::runtime::Runtime;

pub const TWO_ARMS: &str = r#"
    [[experiment]]
    name = "windows"
    arm = [
        { name = "short", policy = "fixed:window=100" },
        { name = "long", policy = "fixed:window=4s", forced = ["tester"] },
    ]
"#;

pub fn experiments(text: &str) -> Config {
    text.parse().unwrap()
}

/// Short windows, so that rows come soon.
pub fn options() -> Options {
    Options {
        max_players: 16,
        has_fixed_rows: true,
        game: ServerConfig {
            window: Micros::millis(200),
            ..ServerConfig::default()
        },
        ..Options::default()
    }
}

#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed().as_secs() < 60, "still waiting for {what}");
        sleep(Duration::from_millis(10));
    }
}

pub struct Live {
    pub server: Server,
    pub records: Arc<Mutex<Vec<Record>>>,
    runtime: Runtime,
}

impl Live {
    pub fn try_start(options: Options, experiments: Config) -> Result<Self, StartError> {
        let (runtime, records) = (Runtime::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let server = runtime.block_on(Server::start(options, experiments, records.clone()))?;
        Ok(Self {
            server,
            records,
            runtime,
        })
    }

    pub fn start(options: Options) -> Self {
        Self::try_start(options, experiments(TWO_ARMS)).unwrap()
    }

    pub fn stop(self) -> Vec<Record> {
        self.runtime.block_on(self.server.stop());
        std::mem::take(&mut self.records.lock().unwrap())
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.http_address())
    }

    pub fn bots(&self, names: &[&str]) -> Bots {
        let bot = |name: &&str| Bot::new(Player::new(*name), Link::generated(Profile::Wired, 1), 1);
        Bots::start(names.iter().map(bot).collect(), &[self.url()], None).unwrap()
    }

    pub fn windows(&self, player: &str) -> Vec<Window> {
        windows(&self.records.lock().unwrap(), player)
    }

    /// The status and the body. With a `body` the request is a POST.
    pub fn ask(&self, path: &str, headers: &[(&str, &str)], body: Option<&str>) -> (u16, String) {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false);
        let mut request = ureq::http::Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(self.url() + path)
            .header("Content-Type", "application/json");
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = request.body(body.unwrap_or_default()).unwrap();
        let mut answer = config.build().new_agent().run(request).unwrap();
        (
            answer.status().as_u16(),
            answer.body_mut().read_to_string().unwrap(),
        )
    }

    pub fn ask_token(&self, player: &str) -> (u16, String) {
        self.ask("/token", &[], Some(&json!({"player": player}).to_string()))
    }

    pub fn token(&self, player: &str) -> [u8; netcode::CONNECT_TOKEN_BYTES] {
        let granted: Value = serde_json::from_str(&self.ask_token(player).1).unwrap();
        BASE64_STANDARD
            .decode(granted["token"].as_str().unwrap())
            .unwrap()
            .try_into()
            .unwrap()
    }

    /// The sum of the series whose line starts with `series`.
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.ask("/metrics", &[], None).1;
        let lines = text.lines().filter(|line| line.starts_with(series));
        lines
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }
}

pub fn windows(records: &[Record], player: &str) -> Vec<Window> {
    let of_player = |record: &Record| match record {
        Record::Window(row) if row.subject.player == player => Some(row.clone()),
        _ => None,
    };
    records.iter().filter_map(of_player).collect()
}

/// The game's client on netcode's, with none of the bots' code.
pub struct Hand {
    pub transport: netcode::Client,
    pub game: Client,
    began: Instant,
    /// What its wall clock read when it began, in microseconds.
    clock_zero: i64,
}

impl Hand {
    pub fn new(token: &[u8; netcode::CONNECT_TOKEN_BYTES], clock_zero: i64) -> Self {
        let mut transport =
            netcode::Client::new(SocketAddr::from(([127, 0, 0, 1], 0)), 0.0).unwrap();
        transport.connect(token).unwrap();
        Self {
            transport,
            game: Client::new(),
            began: Instant::now(),
            clock_zero,
        }
    }

    /// One that has done its handshake.
    pub fn connected(token: &[u8; netcode::CONNECT_TOKEN_BYTES]) -> Self {
        let mut hand = Self::new(token, 0);
        wait_for("the handshake", || hand.frame().is_connected());
        hand
    }

    pub fn is_connected(&self) -> bool {
        self.transport.state() == netcode::ClientState::Connected
    }

    pub fn frame(&mut self) -> &mut Self {
        let elapsed = self.began.elapsed();
        let now = ClientTime::new(self.clock_zero + elapsed.as_micros() as i64);
        self.transport.update(elapsed.as_secs_f64());
        while let Some((packet, _)) = self.transport.receive_packet() {
            self.game.receive(now, &packet).unwrap();
        }
        if let Some(packet) = self.game.frame(now, Input::default()) {
            self.transport.send_packet(packet).unwrap();
        }
        self
    }
}
