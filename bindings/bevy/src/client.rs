//! The client's half: one fixed step for each command.

use std::marker::PhantomData;

use bevy_app::{App, Plugin, RunFixedMainLoop, RunFixedMainLoopSystems};
use bevy_ecs::prelude::*;
use bevy_platform::time::Instant;
use slackline_session::{
    ClientSession, ClientTime, Command, CommandNumber, Rejected,
    codec::{Encode, MAX_PACKET, NoRoom},
};

use crate::fixed;

/// While a [`Client`] exists, runs the fixed schedules once for each command that it makes. They then
/// run a little fast or slow as the server asks, and not at all while the clock syncs.
pub struct ClientPlugin<C>(PhantomData<C>);

impl<C> Default for ClientPlugin<C> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<C: Command + Default + Send + Sync + 'static> Plugin for ClientPlugin<C> {
    fn build(&self, app: &mut App) {
        app.init_resource::<Controls<C>>()
            .init_resource::<Predicted<C>>();
        fixed::take_over::<Client<C>, _>(app, make_commands::<C>);
        let reset = |mut predicted: ResMut<Predicted<C>>| *predicted = Predicted::default();
        let reset = reset.run_if(resource_removed::<Client<C>>);
        app.add_systems(
            RunFixedMainLoop,
            reset.in_set(RunFixedMainLoopSystems::BeforeFixedMainLoop),
        );
    }

    fn finish(&self, app: &mut App) {
        fixed::require_time(app);
    }
}

/// What the next command will be. Write it in `PreUpdate`.
///
/// Each command leaves its [`repeated`](Command::repeated) form behind. So set what is held, and only
/// ever add what is tapped: a tap then goes into exactly one command, at any frame rate.
#[derive(Resource, Default)]
pub struct Controls<C: Send + Sync + 'static>(pub C);

/// The command of the fixed step that is running. Predict your own player with it. With no
/// [`Client`] it is the default command.
#[derive(Resource, Default)]
pub struct Predicted<C: Send + Sync + 'static> {
    /// Its number, which the server's step for it has too.
    pub number: CommandNumber,
    /// The command.
    pub command: C,
    /// Whether it is the first since the clock was set in one step, at the start or after a pause.
    /// Drop what you predicted from earlier ones.
    pub jumped: bool,
}

/// One connection to a server. Insert a new one on connecting, and remove it on leaving.
#[derive(Resource, Default)]
pub struct Client<C: Send + Sync + 'static> {
    session: ClientSession<C>,
    /// Whether the clock has jumped since the last command.
    jumped: bool,
    world_tick: Option<f64>,
}

impl<C: Encode + Send + Sync> Client<C> {
    /// Takes a packet from the server. Call it in `PreUpdate`.
    ///
    /// # Errors
    /// If the packet is refused. Carry on.
    pub fn receive(&mut self, arrival: Instant, packet: &[u8]) -> Result<(), Rejected> {
        let arrival = ClientTime::new(fixed::micros(arrival));
        self.session.handle_datagram(arrival, packet)
    }

    /// The packet to send, unreliably, of up to 1,200 bytes. Call it once a frame, in `PostUpdate`.
    ///
    /// # Errors
    /// If one command is too large for a packet.
    pub fn poll_transmit(&mut self) -> Result<Option<&[u8]>, NoRoom> {
        self.session.poll_transmit(MAX_PACKET)
    }

    /// Says that your snapshot of the server's tick with this number has arrived.
    pub fn snapshot(&mut self, arrival: Instant, tick: i64) {
        let arrival = ClientTime::new(fixed::micros(arrival));
        self.session.handle_snapshot(arrival, tick);
    }

    /// The tick at which to draw the other players on this frame, with a fraction to interpolate by.
    /// `None` until a snapshot has come.
    pub fn world_tick(&self) -> Option<f64> {
        self.world_tick
    }

    /// The session, for its clock and its timing.
    pub fn session(&self) -> &ClientSession<C> {
        &self.session
    }
}

fn make_commands<C: Command + Send + Sync + 'static>(world: &mut World) {
    let now = ClientTime::new(fixed::now(world));
    let mut controls = world.resource::<Controls<C>>().0.clone();
    let client = world.resource_mut::<Client<C>>().into_inner();
    let mut made = Vec::new();
    let advance = client.session.advance(now, |number| {
        let next = controls.repeated();
        made.push((number, controls.clone()));
        std::mem::replace(&mut controls, next)
    });
    let mut jumped = client.jumped || advance.jumped;
    client.jumped = jumped && made.is_empty();
    let Some(timing) = client.session.timing() else {
        return;
    };
    let drawn = client.session.advance_world(now);
    client.world_tick = drawn.map(|time| time.ms() / timing.tick.ms());
    let next_command = client.session.poll_timeout();

    world.resource_mut::<Controls<C>>().0 = controls;
    for (number, command) in made {
        let jumped = std::mem::take(&mut jumped);
        *world.resource_mut() = Predicted {
            number,
            command,
            jumped,
        };
        fixed::step(world, timing.quantum);
    }
    if let Some(due) = next_command {
        fixed::set_overstep(world, due - now);
    }
}
