//! A headless game over UDP, in which a bot runs and jumps. Ctrl-C ends either side.
//!
//! ```sh
//! cargo run --release --example headless --all-features -- server 127.0.0.1:5000
//! cargo run --release --example headless --all-features -- client 127.0.0.1:5000 ann
//! ```
//!
//! `// +` marks each line that is there for Slackline.

mod udp;

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use bevy_app::{ScheduleRunnerPlugin, TerminalCtrlCHandlerPlugin, prelude::*};
use bevy_ecs::prelude::*;
use bevy_time::{TimePlugin, prelude::*};
use slackline_bevy::*; // +
use udp::Udp;

const RUN: u32 = 1;
const JUMP: u32 = 2;
const MAX_PLAYERS: usize = 64;
const GOODBYE: &[u8] = &[];
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Component, Debug, Default)]
struct Runner {
    metres: f32,
    jumps: u32,
}

impl Runner {
    fn step(&mut self, held: u32, tapped: u32) {
        self.metres += if held & RUN != 0 { 0.1 } else { 0.0 };
        self.jumps += u32::from(tapped & JUMP != 0);
    }
}

/// The other end: on the server a player's client, and on the client the server.
#[derive(Component)]
struct Peer {
    address: SocketAddr,
    heard: Instant,
    has_left: bool,
}

impl Peer {
    fn new(address: SocketAddr) -> Self {
        Self {
            address,
            heard: Instant::now(),
            has_left: false,
        }
    }
}

fn main() -> Result {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    tracing_subscriber::fmt().init();
    let mut app = App::new();
    let frame = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["server", address] => server(&mut app, address)?,
        ["client", address, name] => client(&mut app, address, name)?,
        _ => return Err("expected `server ADDRESS` or `client ADDRESS NAME`".into()),
    };
    let runner = ScheduleRunnerPlugin::run_loop(frame);
    app.add_plugins((TimePlugin, TerminalCtrlCHandlerPlugin, runner))
        .run();
    Ok(())
}

/// Returns the length of a frame.
fn server(app: &mut App, address: &str) -> Result<Duration> {
    let folder = ".slackline/bevy-example"; // +
    app.insert_resource(Server::from_env("bevy-example", Config::default(), folder)?); // +
    app.add_plugins(ServerPlugin::<Buttons>::default()); // +
    let udp = Udp::bind(address, "server")?;
    println!("Listening on {}", udp.socket.local_addr()?);
    app.insert_resource(udp)
        .add_systems(PreUpdate, hear_clients)
        .add_systems(FixedUpdate, simulate)
        .add_systems(PostUpdate, answer_clients);
    Ok(Duration::from_millis(1))
}

fn hear_clients(
    udp: Res<Udp>,
    server: Res<Server>,                                       // +
    mut players: Query<(&mut Peer, &mut Connection<Buttons>)>, // +
    mut commands: Commands,
) -> Result {
    while let Some(it) = udp.receive() {
        let count = players.iter().len();
        if let Some((mut peer, mut connection)) =
            players.iter_mut().find(|(peer, _)| peer.address == it.from)
        {
            peer.heard = it.arrival;
            peer.has_left |= it.bytes == GOODBYE;
            let _ = connection.receive(it.arrival, &it.bytes); // +
        } else if count < MAX_PLAYERS && it.bytes != GOODBYE {
            let mut player = Player::new(it.name); // +
            player.simulated = true; // +
            let connection = server.join::<Buttons>(player, "", it.arrival)?; // +
            commands.spawn((Peer::new(it.from), connection, Runner::default()));
            // The query has this player from the next frame on.
            break;
        }
    }
    Ok(())
}

fn simulate(mut players: Query<(&mut Runner, &Connection<Buttons>)>, // +
) {
    for (mut runner, connection) in &mut players {
        let commands = connection.steps().iter().flat_map(|it| it.1.command()); // +
        commands.for_each(|it| runner.step(it.held, it.tapped)); // +
    }
}

fn answer_clients(
    udp: Res<Udp>,
    mut players: Query<(Entity, &Peer, &Runner, &mut Connection<Buttons>)>, // +
    mut commands: Commands,
) {
    for (entity, peer, runner, mut connection) in &mut players {
        while let Some(packet) = connection.poll_transmit() {
            udp.send(peer.address, packet); // +, with the line above
        }
        if peer.has_left || peer.heard.elapsed() > TIMEOUT {
            println!("{} has left: {runner:?}", peer.address);
            commands.entity(entity).despawn();
        }
    }
}

/// Returns the length of a frame.
fn client(app: &mut App, address: &str, name: &str) -> Result<Duration> {
    app.add_plugins(ClientPlugin::<Buttons>::default()); // +
    app.init_resource::<Client<Buttons>>(); // +
    let peer = Peer::new(address.parse()?);
    app.world_mut().spawn((peer, Runner::default()));
    app.insert_resource(Udp::bind("0.0.0.0:0", name)?)
        .add_systems(PreUpdate, (hear_server, press_keys))
        .add_systems(FixedUpdate, predict)
        .add_systems(PostUpdate, answer_server)
        .add_systems(Last, say_goodbye.run_if(on_message::<AppExit>));
    Ok(Duration::from_secs(1) / 60)
}

fn hear_server(
    udp: Res<Udp>,
    mut client: ResMut<Client<Buttons>>, // +
) {
    while let Some(it) = udp.receive() {
        let _ = client.receive(it.arrival, &it.bytes); // +
    }
}

/// Runs in every other second, and jumps at the start of each.
fn press_keys(
    time: Res<Time>,
    mut controls: ResMut<Controls<Buttons>>, // +
) {
    let second = time.elapsed().as_secs();
    let is_new = second > (time.elapsed() - time.delta()).as_secs();
    controls.0.held = if second.is_multiple_of(2) { RUN } else { 0 }; // +
    controls.0.tapped |= if is_new { JUMP } else { 0 }; // +
}

fn predict(
    mut runner: Single<&mut Runner>,
    predicted: Res<Predicted<Buttons>>, // +
) {
    let jumps = runner.jumps;
    runner.step(predicted.command.held, predicted.command.tapped); // +
    if runner.jumps > jumps {
        println!("Predicted: {:?}", **runner);
    }
}

fn answer_server(
    udp: Res<Udp>,
    server: Single<&Peer>,
    mut client: ResMut<Client<Buttons>>, // +
) -> Result {
    let packet = client.poll_transmit()?; // +
    if let Some(packet) = packet {
        udp.send(server.address, packet);
    }
    Ok(())
}

fn say_goodbye(udp: Res<Udp>, server: Single<&Peer>) {
    udp.send(server.address, GOODBYE);
}
