//! Runs Bevy's fixed schedules when a session says so, in place of Bevy's own accumulator.

use std::{sync::LazyLock, time::Duration};

use bevy_app::{App, FixedMain, RunFixedMainLoop, RunFixedMainLoopSystems as Systems};
use bevy_ecs::prelude::*;
use bevy_platform::time::Instant;
use bevy_time::{Fixed, Time, TimeUpdateStrategy, Virtual};
use slackline_session::Micros;

/// The zero of every session's clock in this process.
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Marks an app whose fixed timestep is taken.
#[derive(Resource, Default)]
struct Taken {
    /// The game's own timestep, while a session has set another.
    own: Option<Duration>,
}

pub fn micros(instant: Instant) -> i64 {
    instant.saturating_duration_since(*ORIGIN).as_micros() as i64
}

/// Read afresh, since `Time<Real>` may be a frame old under pipelined rendering.
pub fn now(world: &World) -> i64 {
    match world.get_resource() {
        Some(&TimeUpdateStrategy::ManualInstant(instant)) => micros(instant),
        _ => micros(Instant::now()),
    }
}

/// Has `drive` run in place of Bevy's loop, for as long as the resource `R` exists.
pub fn take_over<R: Resource, Marker>(app: &mut App, drive: impl IntoSystem<(), (), Marker>) {
    assert!(
        !app.world().contains_resource::<Taken>(),
        "an app has one fixed timestep, so it takes one Slackline plugin; run a listen server as an \
         app of its own, on another thread"
    );
    LazyLock::force(&ORIGIN);
    let drive = (drive.run_if(resource_exists::<R>))
        .after(Systems::FixedMainLoop)
        .before(Systems::AfterFixedMainLoop);
    let give_back = (give_back.run_if(not(resource_exists::<R>)))
        .after(Systems::BeforeFixedMainLoop)
        .before(Systems::FixedMainLoop);
    app.init_resource::<Taken>()
        .configure_sets(
            RunFixedMainLoop,
            Systems::FixedMainLoop.run_if(not(resource_exists::<R>)),
        )
        .add_systems(RunFixedMainLoop, (give_back, drive));
}

pub fn require_time(app: &App) {
    let has_time = app.world().contains_resource::<Time<Fixed>>();
    assert!(
        has_time,
        "Slackline needs Bevy's TimePlugin; add it, or MinimalPlugins"
    );
}

fn give_back(mut taken: ResMut<Taken>, mut fixed: ResMut<Time<Fixed>>) {
    if let Some(own) = taken.own.take() {
        fixed.set_timestep(own);
    }
}

fn duration(length: Micros) -> Duration {
    Duration::from_micros(length.get().max(0) as u64)
}

/// Runs the fixed schedules once, for a step of this `length`.
pub fn step(world: &mut World, length: Micros) {
    let own = world.resource::<Time<Fixed>>().timestep();
    world.resource_mut::<Taken>().own.get_or_insert(own);
    let mut fixed = world.resource_mut::<Time<Fixed>>();
    fixed.set_timestep(duration(length));
    fixed.advance_by(duration(length));
    *world.resource_mut::<Time>() = world.resource::<Time<Fixed>>().as_generic();
    world.run_schedule(FixedMain);
    *world.resource_mut::<Time>() = world.resource::<Time<Virtual>>().as_generic();
}

/// Sets `Time<Fixed>::overstep`, by which games interpolate, from the time `left` until the next step.
pub fn set_overstep(world: &mut World, left: Micros) {
    let mut fixed = world.resource_mut::<Time<Fixed>>();
    let overstep = fixed.timestep().saturating_sub(duration(left));
    fixed.discard_overstep(Duration::MAX);
    fixed.accumulate_overstep(overstep);
}
