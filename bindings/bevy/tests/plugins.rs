//! A client app and a server app in virtual time, over a simulated link.

use std::time::{Duration, Instant};

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_time::{TimePlugin, TimeUpdateStrategy, prelude::*};
use slackline_bevy::{session::Micros, *};
use slackline_replay::{DelayLine, Link, Profile, run};
use slackline_throttle::Fate;

/// What each fixed step saw: its command's number, the command, and `Time::delta`.
#[derive(Resource, Default)]
struct Steps(Vec<(i64, Buttons, Duration)>);

#[derive(Resource, Default)]
struct Jumps(u32);

/// For each command that came due: its buffering unless it starved.
#[derive(Resource, Default)]
struct Fates(Vec<Option<Micros>>);

struct Game {
    client: App,
    server: App,
    player: Entity,
    link: Link,
    frame: Micros,
    start: Instant,
    now: Micros,
    next_frame: Micros,
    up: DelayLine<Vec<u8>>,
    down: DelayLine<Vec<u8>>,
}

fn app(plugin: impl Plugin) -> App {
    let mut app = App::new();
    app.add_plugins((TimePlugin, plugin))
        .init_resource::<Steps>();
    app
}

fn predict(
    it: Res<Predicted<Buttons>>,
    time: Res<Time>,
    mut steps: ResMut<Steps>,
    mut jumps: ResMut<Jumps>,
) {
    steps.0.push((it.number.get(), it.command, time.delta()));
    jumps.0 += u32::from(it.jumped);
}

fn simulate(
    player: Single<&Connection<Buttons>>,
    time: Res<Time>,
    mut steps: ResMut<Steps>,
    mut fates: ResMut<Fates>,
) {
    for (number, step) in player.steps() {
        steps
            .0
            .extend(step.command().map(|&it| (number.get(), it, time.delta())));
    }
    fates.0.extend(
        player
            .session()
            .fates()
            .iter()
            .map(|(_, fate)| match *fate {
                Fate::OnTime { waited } => Some(waited),
                _ => None,
            }),
    );
}

impl Game {
    fn new(policy: &str, link: Link, fps: i64) -> Self {
        let mut client = app(ClientPlugin::<Buttons>::default());
        client
            .init_resource::<Client<Buttons>>()
            .init_resource::<Jumps>()
            .add_systems(FixedUpdate, predict);
        let mut server = app(ServerPlugin::<Buttons>::default());
        let mut options = ServerOptions::new("test", Config::default());
        options.info.default_policy = policy.parse().unwrap();
        let resource = Server::from(fleet::Server::start(options, None).unwrap());
        server.insert_resource(resource);
        // The game starts on a tick, so that every run is the same.
        let mut start = Instant::now();
        for _ in 0..2 {
            start += Duration::from_millis(16);
            server
                .insert_resource(TimeUpdateStrategy::ManualInstant(start))
                .update();
        }
        start -= server.world().resource::<Time<Fixed>>().overstep();
        let resource = server.world().resource::<Server>();
        let connection = resource
            .join::<Buttons>(Player::new("ann"), "", start)
            .unwrap();
        server
            .init_resource::<Fates>()
            .add_systems(FixedUpdate, simulate);
        Self {
            player: server.world_mut().spawn(connection).id(),
            client,
            server,
            link,
            frame: Micros::millis(1000) / fps,
            start,
            now: Micros::ZERO,
            next_frame: Micros::ZERO,
            up: DelayLine::new(1000),
            down: DelayLine::new(1000),
        }
    }

    fn at(&self, time: Micros) -> Instant {
        self.start + Duration::from_micros(time.get() as u64)
    }

    fn connection(&mut self) -> Mut<'_, Connection<Buttons>> {
        self.server.world_mut().get_mut(self.player).unwrap()
    }

    fn client(&mut self) -> Mut<'_, Client<Buttons>> {
        self.client.world_mut().resource_mut()
    }

    /// The server has a frame every millisecond.
    fn play(&mut self, ms: i64) {
        for _ in 0..ms {
            self.now += Micros::millis(1);
            while self.next_frame <= self.now {
                self.client_frame(self.next_frame);
                self.next_frame += self.frame;
            }
            while let Some((arrival, packet)) = self.up.receive(self.now) {
                let arrival = self.at(arrival);
                self.connection().receive(arrival, &packet).unwrap();
            }
            let now = TimeUpdateStrategy::ManualInstant(self.at(self.now));
            self.server.insert_resource(now).update();
            while let Some(packet) = self.connection().poll_transmit().map(Vec::from) {
                self.down.send(self.now + self.link.up.floor(), packet);
            }
        }
    }

    fn client_frame(&mut self, now: Micros) {
        let instant = self.at(now);
        while let Some((_, packet)) = self.down.receive(now) {
            self.client().receive(instant, &packet).unwrap();
        }
        self.client
            .insert_resource(TimeUpdateStrategy::ManualInstant(instant))
            .update();
        let packet = self.client().poll_transmit().unwrap().map(Vec::from);
        if let Some((packet, delay)) = packet.zip(self.link.up.delay(now)) {
            self.up.send(now + delay, packet);
        }
    }
}

fn steady() -> Link {
    Link::steady(Micros::millis(30), Micros::millis(30))
}

fn steps(app: &App) -> &[(i64, Buttons, Duration)] {
    &app.world().resource::<Steps>().0
}

#[test]
fn at_any_frame_rate_a_tap_runs_once_and_in_the_step_that_predicted_it() {
    for fps in [20, 60, 240] {
        let mut game = Game::new("fixed:window=2s,margin=8", steady(), fps);
        game.play(3000);
        for _ in 0..10 {
            game.client
                .world_mut()
                .resource_mut::<Controls<Buttons>>()
                .0 = Buttons { held: 1, tapped: 2 };
            game.play(203);
        }
        let taps = |app| Vec::from_iter(steps(app).iter().filter(|it| it.1.tapped == 2));
        assert_eq!(taps(&game.client).len(), 10);
        assert_eq!(taps(&game.client), taps(&game.server));
        let predicted = steps(&game.client);
        assert!(predicted.windows(2).all(|it| it[1].0 == it[0].0 + 1));
        let (_, last, length) = predicted.last().unwrap();
        assert_eq!((last.held, length.as_millis()), (1, 16));
    }
}

#[test]
fn the_clients_fixed_steps_gain_what_the_server_asks_for() {
    let count = |policy| {
        let mut game = Game::new(policy, steady(), 250);
        game.play(4000);
        steps(&game.client).len()
    };
    let gained = count("constant:margin=200") - count("constant:margin=40");
    assert!((9..=11).contains(&gained), "160 ms gave {gained} steps");
}

#[test]
fn steps_and_overstep_add_up_to_a_clock_that_never_goes_back() {
    let mut game = Game::new("constant:margin=200", steady(), 250);
    game.play(500);
    let read = |game: &Game| {
        let fixed = game.client.world().resource::<Time<Fixed>>();
        (fixed.elapsed() + fixed.overstep()).as_micros()
    };
    for _ in 0..600 {
        let before = read(&game);
        game.play(4);
        let moved = read(&game) - before;
        assert!(
            (2400..=5600).contains(&moved),
            "a frame of 4 ms moved it by {moved} us"
        );
    }
}

#[test]
fn a_pause_is_one_jump_and_no_burst_of_steps() {
    let mut game = Game::new("forecast", steady(), 240);
    game.play(2000);
    game.next_frame += Micros::millis(5000);
    game.play(7000);
    assert_eq!(game.client.world().resource::<Jumps>().0, 2);
    assert!((220..250).contains(&steps(&game.client).len()));
}

#[test]
fn after_a_connection_the_game_has_its_own_timestep_back() {
    let mut game = Game::new("forecast", steady(), 60);
    game.client.insert_resource(Time::<Fixed>::from_hz(10.0));
    game.client
        .insert_resource(Controls(Buttons { held: 1, tapped: 0 }));
    game.play(1000);
    game.client.world_mut().remove_resource::<Client<Buttons>>();
    let frame = TimeUpdateStrategy::ManualDuration(Duration::from_millis(50));
    game.client
        .insert_resource(Steps::default())
        .insert_resource(frame);
    (0..20).for_each(|_| game.client.update());
    let lengths = steps(&game.client)
        .iter()
        .map(|it| (it.1.held, it.2.as_millis()));
    assert_eq!(Vec::from_iter(lengths), [(0, 100); 10]);
}

#[test]
#[should_panic(expected = "add ServerPlugin::<()>")]
fn a_connection_that_no_plugin_runs_is_refused() {
    let mut game = Game::new("forecast", steady(), 60);
    let server = game.server.world().resource::<Server>();
    let connection = server
        .join::<()>(Player::new("bo"), "", game.start)
        .unwrap();
    game.server.world_mut().spawn(connection);
}

#[test]
#[should_panic(expected = "one Slackline plugin")]
fn both_halves_in_one_app_are_refused() {
    app(ClientPlugin::<Buttons>::default()).add_plugins(ServerPlugin::<Buttons>::default());
}

#[test]
fn the_cost_is_within_two_milliseconds_of_a_replay() {
    for (profile, policy) in [
        (Profile::Wifi, "forecast"),
        (Profile::Cellular, "fixed:window=2s,margin=4"),
    ] {
        let trace = profile.generate(3, Micros::millis(60_000));
        let replayed = run::run(
            &trace,
            &policy.parse().unwrap(),
            &Default::default(),
            &mut (),
        )
        .unwrap()
        .cost_ms();
        let mut game = Game::new(policy, Link::playing(trace), 60);
        game.play(5000);
        game.server.insert_resource(Fates::default());
        game.play(54_000);
        let fates = &game.server.world().resource::<Fates>().0;
        let costs = fates.iter().map(|it| it.map_or(500.0, Micros::ms));
        let cost = costs.sum::<f64>() / fates.len() as f64;
        assert!(
            (cost - replayed).abs() < 2.0,
            "{policy}: {cost} and {replayed}"
        );
    }
}
