//! The server's half: one fixed step for each tick.

use std::{
    env,
    marker::PhantomData,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bevy_app::{App, AppExit, Plugin, PreUpdate};
use bevy_ecs::{lifecycle::HookContext, prelude::*, world::DeferredWorld};
use bevy_platform::{cell::SyncCell, time::Instant};
use signal_hook::consts::{SIGINT, SIGTERM};
use slackline_fleet::{self as fleet, Error, Player, PlayerHandle, ServerOptions};
use slackline_session::{
    Command, CommandNumber, Config, Rejected, ServerSession, ServerTime, Step, Tick, TickClock,
    codec::Encode,
};

use crate::fixed;

/// How long an app that exits waits for ingest to make progress. What is left stays in the spool.
const PATIENCE: Duration = Duration::from_secs(5);

/// While a [`Server`] exists, runs the fixed schedules once for each of its ticks. It also turns
/// SIGINT and SIGTERM into `AppExit`, so that the last rows are delivered.
///
/// A tick runs on the first frame after it is due, so make frames short: a millisecond is good.
pub struct ServerPlugin<C>(PhantomData<C>);

impl<C> Default for ServerPlugin<C> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<C: Command + Send + Sync + 'static> Plugin for ServerPlugin<C> {
    fn build(&self, app: &mut App) {
        fixed::take_over::<Server, _>(app, run_ticks::<C>);
        app.insert_resource(HasPlugin::<C>(PhantomData));
    }

    /// Not in `build`, since Bevy sets its own handler for Ctrl-C only if there is none yet.
    fn finish(&self, app: &mut App) {
        fixed::require_time(app);
        let is_asked = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            let registered = signal_hook::flag::register(signal, is_asked.clone());
            registered.expect("any process may handle these two signals");
        }
        app.add_systems(PreUpdate, move |mut exit: MessageWriter<AppExit>| {
            if is_asked.load(Relaxed) {
                exit.write(AppExit::Success);
            }
        });
    }
}

#[derive(Resource)]
struct HasPlugin<C: Send + Sync + 'static>(PhantomData<C>);

fn require_plugin<C: Send + Sync + 'static>(world: DeferredWorld, _: HookContext) {
    let name = std::any::type_name::<C>();
    assert!(
        world.contains_resource::<HasPlugin<C>>(),
        "nothing runs this connection; add ServerPlugin::<{name}> first"
    );
}

/// Delivers the last rows when it is dropped. The [`Server`] and each [`Connection`] share it, since
/// an app drops them in no set order, and the players' rows must come first.
struct Fleet(Option<fleet::Server>);

impl Drop for Fleet {
    fn drop(&mut self) {
        if let Some(server) = self.0.take() {
            server.stop(PATIENCE);
        }
    }
}

/// Assigns players to arms and reports on them. Insert one as a resource.
///
/// When it and all its connections are dropped, as at the app's end, the last rows are delivered.
/// That blocks for as long as ingest takes rows, and for five seconds if it takes none.
#[derive(Resource)]
pub struct Server {
    fleet: Arc<Fleet>,
    /// `None` until the first frame, so that the time spent loading is no hitch.
    ticks: Option<TickClock>,
    tick: i64,
    /// How many matches run, for the Fleet page: 1 until you change it.
    pub matches: u32,
}

impl From<fleet::Server> for Server {
    fn from(fleet: fleet::Server) -> Self {
        Self {
            fleet: Arc::new(Fleet(Some(fleet))),
            ticks: None,
            tick: 0,
            matches: 1,
        }
    }
}

impl Server {
    /// Follows the experiments of the ingest service in `SLACKLINE_INGEST_URL`, and sends it the rows
    /// with `SLACKLINE_INGEST_TOKEN`. They wait in `data_folder`. With no URL it keeps no rows.
    ///
    /// `name` must be unique in the fleet. This server records nobody, and joins no experiment that
    /// sets `world_policy`. For those, start a [`fleet::Server`] yourself and convert it.
    ///
    /// # Errors
    /// As [`fleet::Server::connect`], and if the URL or the token is refused.
    pub fn from_env(
        name: &str,
        config: Config,
        data_folder: impl AsRef<Path>,
    ) -> Result<Self, Error> {
        let mut options = ServerOptions::new(name, config);
        options.info.has_world_clock = false;
        let [url, token] = ["SLACKLINE_INGEST_URL", "SLACKLINE_INGEST_TOKEN"]
            .map(|name| env::var(name).unwrap_or_default());
        let fleet = match url.trim() {
            "" => fleet::Server::start(options, None),
            _ if token.is_empty() => Err(Error::Invalid(
                "set SLACKLINE_INGEST_TOKEN beside SLACKLINE_INGEST_URL".into(),
            )),
            url => fleet::Server::connect(
                options,
                fleet::Client::new(url, &token, None)?,
                data_folder.as_ref(),
            ),
        };
        fleet.map(Self::from)
    }

    /// Assigns a client that connected at `arrival`. Put the result on the player's entity.
    ///
    /// # Errors
    /// If the player's id is empty, or either id has over 256 bytes.
    pub fn join<C: Command + Send + Sync>(
        &self,
        player: Player,
        match_id: &str,
        arrival: Instant,
    ) -> Result<Connection<C>, Error> {
        let now = ServerTime::new(fixed::micros(arrival));
        player.check(match_id).map_err(Error::Invalid)?;
        let joined = self.fleet().join(player, match_id, now)?;
        let mut session = ServerSession::new(self.fleet().config(), &joined.policies, now);
        session.set_recording(joined.needs_packets);
        Ok(Connection {
            session,
            handle: SyncCell::new(joined.handle),
            steps: Vec::with_capacity(self.fleet().config().max_steps()),
            now,
            _fleet: self.fleet.clone(),
        })
    }

    /// The number of the tick that is running, or that ran last. Put it in your snapshots.
    pub fn tick(&self) -> i64 {
        self.tick
    }

    /// For experiments, outcomes, metrics and the counts of rows.
    pub fn fleet(&self) -> &fleet::Server {
        self.fleet.0.as_ref().expect("only a drop takes it")
    }
}

/// One player's session. Despawn or remove it when they leave, which hands over their last row.
#[derive(Component)]
#[component(on_add = require_plugin::<C>)]
pub struct Connection<C: Command + Send + Sync + 'static> {
    session: ServerSession<C>,
    handle: SyncCell<PlayerHandle>,
    steps: Vec<(CommandNumber, Step<C>)>,
    /// When it joined or last ticked.
    now: ServerTime,
    _fleet: Arc<Fleet>,
}

impl<C: Command + Send + Sync> Connection<C> {
    /// Takes a packet from the client. Call it in `PreUpdate`, with the time at which the packet
    /// reached this machine.
    ///
    /// # Errors
    /// If the packet is refused. That is the client's doing, so carry on.
    pub fn receive(&mut self, arrival: Instant, packet: &[u8]) -> Result<(), Rejected>
    where
        C: Encode,
    {
        let arrival = ServerTime::new(fixed::micros(arrival));
        self.session.handle_datagram(arrival, packet)
    }

    /// What to simulate on this tick, in order, each for one quantum. There is no step while a late
    /// command is waited for, and then there are several. Outside the fixed schedules there are none.
    pub fn steps(&self) -> &[(CommandNumber, Step<C>)] {
        &self.steps
    }

    /// The next packet to send, unreliably. Call it in `PostUpdate` until it returns `None`.
    pub fn poll_transmit(&mut self) -> Option<&[u8]> {
        self.session.poll_transmit()
    }

    /// The session, for its pending slots and its last decision.
    pub fn session(&self) -> &ServerSession<C> {
        &self.session
    }

    /// The player's policy and arms, and what the client has been caught at.
    pub fn handle(&mut self) -> &PlayerHandle {
        self.handle.get()
    }

    fn run(&mut self, tick: Tick) {
        self.now = tick.now;
        self.handle.get().reassign(tick.now, &mut self.session);
        self.session.handle_tick(tick);
        self.steps
            .extend(std::iter::from_fn(|| self.session.poll_step()));
        self.handle.get().forward(tick.now, &mut self.session);
    }
}

impl<C: Command + Send + Sync> Drop for Connection<C> {
    fn drop(&mut self) {
        self.handle.get().close(self.now, &mut self.session);
    }
}

fn run_ticks<C: Command + Send + Sync + 'static>(
    world: &mut World,
    players: &mut QueryState<&mut Connection<C>>,
) {
    // Read once, so that a game which cannot keep up still gets to its packets.
    let now = ServerTime::new(fixed::now(world));
    while let Some(server) = world.get_resource_mut::<Server>().map(Mut::into_inner) {
        let config = *server.fleet().config();
        let length = config.timing().tick;
        let ticks = server
            .ticks
            .get_or_insert_with(|| TickClock::new(&config, now));
        let due = ticks.next_tick();
        let Some(tick) = ticks.poll(now) else {
            return fixed::set_overstep(world, due - now);
        };
        server.tick = tick.number;
        server.fleet().note_tick(now - due, server.matches);
        players.iter_mut(world).for_each(|mut it| it.run(tick));
        fixed::step(world, length);
        players.iter_mut(world).for_each(|mut it| it.steps.clear());
    }
}
