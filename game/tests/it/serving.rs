//! The server as its host sees it: matches, exposures, rows, recordings and allocation.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_game::harness::{Channel, Harness};
use slackline_game::{
    Client, ClientId, Host, JoinError, MatchId, Mode, Pilot, Refused, Server, ServerConfig,
};
use slackline_rows::SignalKind;
use slackline_throttle::{ClientTime, Micros};

use crate::stage::*;

/// Keeps the packets that a server sends, without allocating.
pub struct Post {
    bytes: Vec<u8>,
    ends: Vec<(ClientId, usize)>,
}

impl Post {
    pub fn new() -> Self {
        Self {
            bytes: Vec::with_capacity(1 << 16),
            ends: Vec::with_capacity(256),
        }
    }

    pub fn deliver(&mut self, mut to: impl FnMut(ClientId, &[u8])) {
        let mut start = 0;
        for (client, end) in self.ends.drain(..) {
            to(client, &self.bytes[std::mem::replace(&mut start, end)..end]);
        }
        self.bytes.clear();
    }
}

impl Host for Post {
    fn send(&mut self, client: ClientId, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.ends.push((client, self.bytes.len()));
    }
}

#[test]
fn neither_the_server_nor_a_playing_client_allocates() {
    Mode::ALL.iter().copied().for_each(play_without_allocating);
}

fn play_without_allocating(mode: Mode) {
    let mut config = ServerConfig::default();
    (config.mode, config.contingency) = (mode, true);
    let (mut server, mut post) = (Server::new(config, at(0)).unwrap(), Post::new());
    let mut clients = Vec::new();
    for (id, policy) in (0..).zip(throttling()) {
        server
            .connect(at(0), ClientId(id), &policies(policy))
            .unwrap();
        server.set_recording(ClientId(id), true, &mut post);
        clients.push((Client::new(), Pilot::new(id.into())));
    }
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for time in (16..30_000)
        .step_by(16)
        .filter(|time| !(20_000..22_000).contains(time))
    {
        let wall = ClientTime::new(time * 1000);
        let heap = allocation_counter::measure(|| {
            for (id, (client, pilot)) in (0..).zip(&mut clients) {
                if let Some(packet) = client
                    .frame(wall, pilot.drive(wall, client.view()))
                    .filter(|_| rng.random_bool(0.7))
                {
                    server
                        .receive(at(time), ClientId(id), packet, &mut post)
                        .unwrap();
                }
            }
            server.tick(at(time), &mut post);
        });
        assert_eq!(heap.count_total, 0, "at {time} ms");
        let heap = allocation_counter::measure(|| {
            post.deliver(|id, bytes| clients[id.0 as usize].0.receive(wall, bytes).unwrap());
        });
        // The settings come with every tick until the client has echoed them.
        assert!(time < 200 || heap.count_total == 0, "at {time} ms");
    }
    assert!(
        clients
            .iter()
            .all(|(client, _)| client.view().time > Some(at(29_000)))
    );
}

#[test]
fn players_fill_matches_and_see_only_their_own() {
    let mut config = ServerConfig::default();
    (config.match_size, config.max_players) = (3, 8);
    let (mut game, plain) = (Harness::new(config, at(0)).unwrap(), policies("fixed"));
    let ids: Vec<_> = (0..7)
        .map(|_| game.join(nearby(), &plain).unwrap())
        .collect();
    game.run_for(ms(1000));
    let sees = |game: &Harness, id| game.client(id).view().others.iter().flatten().count();
    assert_eq!(
        ids.iter().map(|&id| sees(&game, id)).collect::<Vec<_>>(),
        [2, 2, 2, 2, 2, 2, 0]
    );
    assert_eq!((game.server().players(), game.server().matches()), (7, 3));

    game.leave(ids[6]);
    assert_eq!(
        (game.server().matches(), game.server().next_match()),
        (2, MatchId(4))
    );
    game.leave(ids[4]);
    game.run_for(ms(500));
    assert_eq!(
        (sees(&game, ids[3]), game.server().next_match()),
        (1, MatchId(2))
    );
    let newcomer = game.join(nearby(), &plain).unwrap();
    game.run_for(ms(500));
    assert_eq!(
        (sees(&game, ids[3]), game.client(newcomer).view().seat),
        (2, 1)
    );
    assert_eq!(
        game.join(nearby(), &plain),
        Err(JoinError::Full {
            client: 8,
            max_players: 8
        })
    );
}

#[test]
fn a_host_s_mistakes_are_named() {
    let config = ServerConfig {
        match_size: 17,
        ..ServerConfig::default()
    };
    assert_eq!(
        Server::new(config, at(0)).err().unwrap().to_string(),
        "the match size is 17; expected 1 to 16"
    );
    let mut server = Server::new(ServerConfig::default(), at(0)).unwrap();
    assert_eq!(
        server.receive(at(0), ClientId(5), &[], &mut Post::new()),
        Err(Refused::NotConnected)
    );
    server
        .connect(at(0), ClientId(5), &policies("none"))
        .unwrap();
    assert_eq!(
        server.connect(at(0), ClientId(5), &policies("none")),
        Err(JoinError::Taken(5))
    );
}

#[test]
fn every_arm_is_exposed_at_the_same_moment_its_first_simulated_command() {
    let mut moments = Vec::new();
    for policy in [&throttling()[..], &["none", "constant"]].concat() {
        let mut solo = Solo::new(policy, nearby());
        solo.finish(6000);
        let first = solo.commits(0..6000).find(|commit| is_own(commit)).unwrap();
        assert_eq!(solo.said().exposures, [first.at], "{policy}");
        moments.push(first.at);
    }
    moments.dedup();
    assert_eq!(moments.len(), 1);

    let mut mute = Solo::new("none", with_uplink(nearby(), link(|_| None)));
    mute.finish(6000);
    assert!(mute.said().exposures.is_empty() && mute.said().intervals.is_empty());
}

#[test]
fn a_thirty_hertz_server_plays_too() {
    let mut config = ServerConfig::default();
    (config.timing.tick, config.snapshot_ticks) = (Micros::new(33_333), 1);
    let mut game = Harness::new(config, at(0)).unwrap();
    let id = game.join(nearby(), &policies("fixed:margin=8")).unwrap();
    game.run_for(ms(20_000));
    let row = game.log(id).intervals[2].counters;
    assert!(
        (312..=316).contains(&row.commands) && row.starved() == 0,
        "{row:?}"
    );
    assert_eq!(row.world_extrapolated_us, 0);
}

#[test]
fn a_player_gone_for_minutes_still_has_rows() {
    let mut solo = Solo::new("fixed:margin=8", nearby());
    let id = solo.id;
    solo.until(6000).pause(id, ms(600_000));
    let total = solo.until(100_000).said().total();
    assert!(
        total.away_us > 89_000_000 && total.starved() == 0,
        "{total:?}"
    );
}

#[test]
fn a_recording_is_the_link_s_own_story() {
    let fate = |now: i64| (now / 100 % 7 != 3).then_some(30 + now * 7919 % 60);
    let mut player = with_uplink(nearby(), link(fate));
    player.clock_zero = ClientTime::new(77_000_000);
    let mut solo = Solo::new("fixed:margin=8", player);
    let id = solo.id;
    solo.until(2000).set_recording(id, true);
    let total = solo.finish(12_000);

    let log = solo.said();
    assert!(log.packets.len() > 590);
    assert!(
        log.packets
            .windows(2)
            .all(|pair| pair[1].sequence == pair[0].sequence + 1)
    );
    // The last few were still on their way.
    for packet in &log.packets[..log.packets.len() - 6] {
        let sent = packet.sent_us - 77_000_000;
        // A lost packet's time is estimated, and may be a microsecond off.
        let expected = fate((sent + i64::from(packet.arrival_us.is_none())) / 1000);
        assert_eq!(
            packet.arrival_us,
            expected.map(|delay| sent + delay * 1000),
            "{packet:?}"
        );
    }
    assert_eq!(log.ticks.len(), 625);
    let starved: Vec<_> = log
        .ticks
        .iter()
        .filter(|tick| tick.starved)
        .map(|tick| tick.server_time_us / 1000)
        .collect();
    assert_eq!(starved, solo.starved(2001..12_001));
    assert!(!starved.is_empty() && total.packets_lost > 90);
}

#[test]
fn rows_name_the_link_s_shape_and_round_trip() {
    type Delay = fn(f64, f64) -> f64;
    let shapes: [(SignalKind, Delay); 7] = [
        (SignalKind::Steady, |_, noise| noise),
        // A standard deviation of 1.3 ms, which `inspect` calls steady too.
        (SignalKind::Steady, |_, noise| 4.5 * noise),
        (SignalKind::Noisy, |_, noise| 25.0 * noise),
        (SignalKind::Periodic, |now, noise| {
            15.0 * (now / 100.0).sin() + 15.0 + noise
        }),
        (SignalKind::Spiky, |now, noise| {
            if (7000.0..7100.0).contains(&now) {
                80.0
            } else {
                noise
            }
        }),
        (SignalKind::Stepping, |now, noise| {
            if now > 7000.0 { 40.0 + noise } else { noise }
        }),
        (SignalKind::Drifting, |now, noise| now / 150.0 + noise),
    ];
    for (kind, delay) in shapes {
        let mut rng = ChaCha8Rng::seed_from_u64(4);
        let up =
            Channel::new(move |now| Some(Micros::from_ms(30.0 + delay(now.ms(), rng.random()))));
        let mut solo = Solo::new("fixed", with_uplink(nearby(), up));
        solo.finish(11_000);
        let window = &solo.said().intervals[1];
        assert_eq!(window.signal_kind, kind);
        assert!(
            (60.0..66.0).contains(&window.min_rtt.unwrap().ms()),
            "{window:?}"
        );
    }
}
