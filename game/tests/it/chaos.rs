//! Random mixtures of all the stories. `SLACKLINE_SEEDS=FROM..TO` plays other seeds.

use std::panic::catch_unwind;
use std::sync::{Arc, Mutex};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_game::arena::RUN_SPEED;
use slackline_game::harness::{Channel, Event, Harness, Player};
use slackline_game::{Body, ClientId, Pilot, Policies, ServerConfig, Source};
use slackline_throttle::{ClientTime, Micros, ServerTime};

use crate::codec::Commands;
use crate::stage::*;

#[test]
fn no_mixture_of_faults_breaks_the_rules() {
    let seeds = std::env::var("SLACKLINE_SEEDS").unwrap_or("0..120".into());
    let (from, to) = seeds.split_once("..").expect("SLACKLINE_SEEDS is FROM..TO");
    for seed in from.parse::<u64>().unwrap()..to.parse().unwrap() {
        let held = catch_unwind(|| play(seed)).is_ok();
        assert!(
            held,
            "seed {seed} fails; play it with SLACKLINE_SEEDS={seed}..{}",
            seed + 1
        );
    }
}

/// What a player's link does at the moment.
#[derive(Default)]
struct Weather {
    delay: Micros,
    jitter_us: i64,
    loss: f64,
    spike_until: ServerTime,
    cut_until: ServerTime,
    held_until: ServerTime,
    /// The longest that a packet has taken.
    worst: Micros,
    /// So many of the next packets are numbered an hour ahead.
    forgeries: u32,
    false_offset_us: i64,
    /// Whether a packet that is lost takes the next with it, four times in five.
    bursts: bool,
    /// Some of the client's packets, to be sent again.
    kept: Vec<Vec<u8>>,
}

fn weathered(weather: &Arc<Mutex<Weather>>, seed: u64) -> Channel {
    let (weather, mut rng) = (weather.clone(), ChaCha8Rng::seed_from_u64(seed));
    let mut losing = false;
    Channel::duplicating(move |now| {
        let mut weather = weather.lock().unwrap();
        let spike = ms(if now < weather.spike_until { 150 } else { 0 });
        let least = weather.delay + spike + (weather.held_until - now).max(Micros::ZERO);
        weather.worst = weather.worst.max(least + Micros::new(weather.jitter_us));
        losing = rng.random_bool(match (weather.bursts, losing) {
            (false, _) => weather.loss,
            (true, false) => weather.loss / 4.0,
            (true, true) => weather.loss * 4.0,
        });
        let comes = now >= weather.cut_until && !losing;
        [comes, comes && rng.random_bool(weather.loss / 2.0)].map(|comes| {
            comes.then(|| least + Micros::new(rng.random_range(0..=weather.jitter_us)))
        })
    })
}

struct Actor {
    id: ClientId,
    weather: Arc<Mutex<Weather>>,
    sent: Sent,
    honest: bool,
    throttled: bool,
    /// The body after the last tick, and how many slots had been committed by then.
    last: Option<(Body, usize)>,
}

fn any_policies(rng: &mut ChaCha8Rng) -> Policies {
    let all = [&throttling()[..], &["none", "constant"]].concat();
    let mut chosen = policies(all.choose(rng).unwrap());
    chosen.world = all.choose(rng).unwrap().parse().unwrap();
    chosen.deadline_pacing = rng.random_bool(0.25);
    chosen
}

fn cast(game: &mut Harness, arm: &Policies, rng: &mut ChaCha8Rng) -> Actor {
    let delay = ms(*[0, 20, 30, 150, 200].choose(rng).unwrap());
    let weather = Arc::new(Mutex::new(Weather {
        delay,
        ..Weather::default()
    }));
    let mut pilot = Pilot::new(rng.random());
    let mut player = Player::behind(delay, delay)
        .at_fps(*[20, 30, 60, 60, 60, 144, 240, 500].choose(rng).unwrap())
        .with_controller(move |now, _| pilot.input(ClientTime::new(now.get())));
    player.clock_zero = ClientTime::new(rng.random_range(-1 << 50..1 << 50));
    player.clock_rate = *[1.0, 1.0, 1.0, 0.995, 1.005, 1.005, 1.2]
        .choose(rng)
        .unwrap();
    let sent = Sent::default();
    let (lies, note) = (weather.clone(), sent.clone());
    let mut next_sequence = 0;
    player.down = weathered(&weather, rng.random());
    player.up = weathered(&weather, rng.random()).tapped(move |bytes| {
        let Some(mut packet) = Commands::read(bytes) else {
            return;
        };
        let mut lies = lies.lock().unwrap();
        // A packet that is sent again may hold a number that has since been made anew.
        if packet.sequence >= next_sequence {
            next_sequence = packet.sequence + 1;
            note.note(&packet);
        }
        if packet.sequence % 50 == 0 && lies.kept.len() < 16 {
            lies.kept.push(bytes.clone());
        }
        if lies.forgeries > 0 || lies.false_offset_us != 0 {
            packet.first += if lies.forgeries > 0 { 225_000 } else { 0 };
            packet.offset += lies.false_offset_us;
            lies.forgeries = lies.forgeries.saturating_sub(1);
            *bytes = packet.write();
        }
    });
    let honest = player.clock_rate < 1.1;
    let id = game.join(player, arm).unwrap();
    Actor {
        id,
        weather,
        sent,
        honest,
        throttled: arm.command.name() != "none",
        last: None,
    }
}

fn mishap(game: &mut Harness, actor: &mut Actor, rng: &mut ChaCha8Rng) {
    let (now, shared) = (game.now(), actor.weather.clone());
    let mut weather = shared.lock().unwrap();
    match rng.random_range(0..17) {
        0 => weather.spike_until = now + ms(300),
        1 => weather.delay = ms(rng.random_range(0..400)),
        2 => (weather.loss, weather.jitter_us, weather.bursts) = (0.2, 60_000, rng.random()),
        3 => (weather.loss, weather.jitter_us) = (0.0, 2000),
        4 => weather.cut_until = now + ms(rng.random_range(50..3000)),
        5 => weather.held_until = now + ms(rng.random_range(50..5000)),
        6 => game.pause(actor.id, ms(rng.random_range(50..1200))),
        7 => game.pause(actor.id, ms(rng.random_range(1000..8000))),
        8 => game.stall_server(ms(*[20, 250, 250, 900, 2500].choose(rng).unwrap())),
        9 => {
            let arm = any_policies(rng);
            actor.throttled &= arm.command.name() != "none";
            game.set_policies(actor.id, &arm);
        }
        10 => game.set_recording(actor.id, rng.random()),
        11 => (weather.forgeries, actor.honest) = (rng.random_range(1..40), false),
        12 => {
            let old = std::mem::take(&mut weather.kept);
            drop(weather);
            old.iter().for_each(|bytes| game.send(actor.id, bytes));
        }
        13 => game.player(actor.id).frames = nearby().at_fps(rng.random_range(20..=500)).frames,
        14 if rng.random_bool(0.2) => game.pause(actor.id, ms(30_000)),
        15 if rng.random_bool(0.5) => {
            game.leave(actor.id);
            check_history(game, actor);
            forget(game, actor);
            *actor = cast(game, &any_policies(rng), rng);
        }
        _ if rng.random_bool(0.1) => {
            (weather.false_offset_us, actor.honest) = (rng.random_range(-200_000..200_000), false)
        }
        _ => {}
    }
}

/// Lets time pass, checking after every tick that nobody has gained ground or an outlandish target.
fn watch(game: &mut Harness, actors: &mut [Actor], span: Micros) {
    let until = game.now() + span;
    while let Some(event) = game.step(until) {
        if event != Event::Tick {
            continue;
        }
        for actor in &mut *actors {
            let (body, slots) = (
                game.server().body(actor.id).unwrap(),
                game.log(actor.id).commits.len(),
            );
            if let Some((before, slots_before)) = actor.last.replace((body, slots)) {
                let dash = 2.5 * f64::from(RUN_SPEED) * 0.016;
                let most = dash * (slots - slots_before) as f64;
                assert!(
                    before.life != body.life || before.distance(&body) <= most,
                    "{before:?} to {body:?}"
                );
            }
            let now = game.now();
            // Without a throttle, the target is whatever offset the client reports.
            let is_bounded = actor.honest || actor.throttled;
            if let Some(target) = game.client(actor.id).target().filter(|_| is_bounded) {
                let lead = (game.player(actor.id).clock(now) + target - now).ms();
                // The bounds are 100 ms below the least recent delay and 500 above. The rest is for
                // drift, and for a clock set from packets that waited through a stall.
                let worst = actor.weather.lock().unwrap().worst.ms();
                // A sped-up clock runs away from the last target all through a pause.
                let sped = (game.player(actor.id).clock_rate - 1.005).max(0.0) * 60_000.0;
                assert!(
                    (-600.0..worst + 3200.0 + sped).contains(&lead),
                    "{:?} is asked to lead by {lead} ms",
                    actor.id
                );
            }
        }
    }
}

fn play(seed: u64) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let start = at(*[0, 1_040_000, 4_294_950_000, 4_320_000_000]
        .choose(rng)
        .unwrap());
    let config = ServerConfig {
        snapshot_ticks: rng.random_range(1..=4),
        ..ServerConfig::default()
    };
    let mut game = Harness::new(config, start).unwrap();
    let mut joined = 0;
    let heap = allocation_counter::measure(|| joined = play_mishaps(&mut game, seed, rng));
    // The harness keeps the client of a player who has left.
    let each = heap.bytes_current / i64::from(joined);
    assert!(
        each < 256 * 1024,
        "{each} bytes a player, on the server, the client and the link"
    );
}

/// Returns how many players joined.
fn play_mishaps(game: &mut Harness, seed: u64, rng: &mut ChaCha8Rng) -> u32 {
    // The seeds go through the policies in turn, so that chance leaves none out.
    let all = throttling();
    let mut actors = vec![cast(game, &policies(all[seed as usize % all.len()]), rng)];
    for _ in 0..rng.random_range(0..=2) {
        actors.push(cast(game, &any_policies(rng), rng));
    }
    for _ in 0..25 {
        let actor = rng.random_range(0..actors.len());
        mishap(game, &mut actors[actor], rng);
        watch(game, &mut actors, ms(rng.random_range(0..2000)));
    }

    // Whatever came before, a clean link and a plain policy bring every honest player back.
    for actor in &actors {
        let mut weather = actor.weather.lock().unwrap();
        (weather.delay, weather.loss, weather.jitter_us) = (ms(20), 0.0, 0);
        game.set_policies(actor.id, &policies("fixed:window=1s,margin=8"));
        game.pause(actor.id, Micros::ZERO);
    }
    watch(game, &mut actors, ms(22_000));
    for actor in &actors {
        game.set_recording(actor.id, false);
        game.set_policies(actor.id, &policies("none"));
        check(game, actor);
        forget(game, actor);
    }
    actors.iter().map(|actor| actor.id.0 + 1).max().unwrap()
}

/// Frees what the test itself has kept of a player.
fn forget(game: &mut Harness, actor: &Actor) {
    game.take_log(actor.id);
    actor.sent.0.lock().unwrap().clear();
}

fn check_history(game: &Harness, actor: &Actor) {
    let log = game.log(actor.id);
    check_rules(log);
    actor.sent.check(log);
    assert!(!actor.honest || log.flags.is_empty(), "{:?}", log.flags);
}

fn check(game: &Harness, actor: &Actor) {
    check_history(game, actor);
    let log = game.log(actor.id);
    let total = log.total();
    if let Some(&first) = log.exposures.first() {
        let slots = (game.now() - first).get() / 16_000 + 1;
        assert_eq!(
            total.played_us + total.away_us,
            slots as u64 * 16_000,
            "each slot is in one row"
        );
    }
    if actor.honest {
        for commit in log.commits.iter().rev().take(100) {
            assert!(matches!(commit.source, Source::Player { .. }));
            assert!(
                waited_ms(commit).is_some_and(|waited| waited < 80.0),
                "{commit:?}"
            );
        }
    }
}
