//! One match: its players' bodies, its shots, and the snapshots that go out.

use slackline_session::{Feedback, Tick, codec::Writer};
use slackline_throttle::{Micros, ServerTime};

use super::config::ServerConfig;
use super::course::{Course, MatchState};
use super::host::{Host, MatchId};
use super::{rewind, seat::Seat};
use crate::arena::{Body, combat};
use crate::mode::Mode;
use crate::snapshot::{History, Snapshot, Viewpoint};
use crate::wire::{Own, write_snapshot};

/// A shot of this tick. All are judged after all have been fired, so that no seat shoots first.
struct Shot {
    seat: usize,
    shooter: Body,
    viewpoint: Viewpoint,
}

pub(super) struct Match {
    pub id: MatchId,
    pub seats: Box<[Option<Seat>]>,
    mode: Mode,
    course: Course,
    history: History,
    shots: Vec<Shot>,
    /// The last [`Body::life`] given out. Each spawn gets the next, so that neither a client nor a
    /// rewound shot takes the new body for the one that was in its seat before.
    life: u8,
}

impl Match {
    pub fn new(id: MatchId, config: &ServerConfig) -> Self {
        Self {
            id,
            seats: (0..config.match_size).map(|_| None).collect(),
            mode: config.mode,
            course: Course::new(id, config.mode),
            history: History::new(
                config.mode,
                config.timing.tick,
                config.snapshot_interval(),
                config.max_rewind,
            ),
            // More than a weapon fires in the longest stretch that one tick can commit.
            shots: Vec::with_capacity(config.match_size * 80),
            life: 0,
        }
    }

    pub fn free_seat(&self) -> Option<usize> {
        self.seats.iter().position(Option::is_none)
    }

    fn next_life(&mut self) -> u8 {
        self.life = self.life.wrapping_add(1);
        self.life
    }

    pub fn seat(&mut self, index: usize, mut seat: Seat) {
        seat.body = self.mode.spawn(index, self.next_life());
        self.seats[index] = Some(seat);
    }

    pub fn place(&mut self, index: usize, x: i32, y: i32) {
        let life = self.next_life();
        if let Some(seat) = &mut self.seats[index] {
            let [east, north] = self.mode.half_size().map(|metres| (metres * 1e3) as i32);
            let (x, y) = (x.clamp(-east, east), y.clamp(-north, north));
            let Body { hits, score, .. } = seat.body;
            seat.body = Body {
                x,
                y,
                hits,
                score,
                ..self.mode.spawn(index, life)
            };
        }
    }

    pub fn step(&mut self, tick: Tick, config: &ServerConfig, host: &mut impl Host) {
        let at = tick.time;
        self.course.step(at, config.timing.tick);
        let (mode, weather) = (self.mode, self.course.weather);
        for (index, seat) in self.seats.iter_mut().enumerate() {
            let Some(seat) = seat else { continue };
            seat.tick(tick, host, |body, command| {
                mode.step(body, command.input, weather, config.timing.quantum);
                if mode == Mode::Arena && combat::pull_trigger(body, command.input) {
                    self.shots.push(Shot {
                        seat: index,
                        shooter: *body,
                        viewpoint: command.viewpoint,
                    });
                }
            });
            if mode == Mode::JetCar {
                let lag = seat.lag(&config.timing);
                self.course
                    .obstruct(at, (index, &mut seat.body), lag, config);
            }
            if seat.body.health == 0 && seat.body.fire_wait == 0 {
                self.life = self.life.wrapping_add(1);
                let Body { hits, score, .. } = seat.body;
                seat.body = Body {
                    hits,
                    score,
                    ..self.mode.spawn(index, self.life)
                };
            }
        }
        while let Some(shot) = self.shots.pop() {
            let is_hit = self.judge(&shot, at, config);
            if let Some(shooter) = &self.seats[shot.seat] {
                host.shot(shooter.client, is_hit);
            }
        }
    }

    /// Wounds whoever is first in the way, and says whether anyone was.
    fn judge(&mut self, shot: &Shot, at: ServerTime, config: &ServerConfig) -> bool {
        let Some(bodies) = rewind::bodies(&self.history, shot.viewpoint, at, config) else {
            return false;
        };
        let in_the_way =
            self.seats
                .iter()
                .zip(bodies)
                .enumerate()
                .filter_map(|(index, (seat, then))| {
                    let (now, then) = (&seat.as_ref()?.body, then?);
                    let then = rewind::posed(then, now, config);
                    let target = index != shot.seat && now.health > 0 && now.life == then.life;
                    Some((
                        index,
                        combat::range_to(&shot.shooter, &then).filter(|_| target)?,
                    ))
                });
        let Some((victim, _)) = in_the_way.min_by(|a, b| a.1.total_cmp(&b.1)) else {
            return false;
        };
        let killed = self.seats[victim]
            .as_mut()
            .is_some_and(|seat| combat::wound(&mut seat.body));
        if let Some(Seat { body, .. }) = &mut self.seats[shot.seat] {
            body.hits = body.hits.wrapping_add(1);
            body.score = body.score.wrapping_add(killed.into());
        }
        true
    }

    pub fn match_state(&self) -> MatchState {
        let mut bodies = self.course.bodies();
        for (body, seat) in bodies.iter_mut().zip(&self.seats) {
            *body = seat.as_ref().map(|seat| seat.body);
        }
        MatchState {
            bodies,
            weather: self.course.weather,
        }
    }

    /// Keeps what others see of each player at `tick`.
    pub fn take_snapshot(&mut self, tick: i64, config: &ServerConfig) {
        let (timing, at) = (config.timing, self.history.time(tick));
        let into_quantum = at - timing.due(timing.command_at(at));
        let (mode, weather) = (self.mode, self.course.weather);
        let mut snapshot = Snapshot {
            tick,
            bodies: self.course.bodies(),
            scene: weather.to_scene(),
        };
        for (shown, seat) in snapshot.bodies.iter_mut().zip(&self.seats) {
            *shown = seat.as_ref().map(|seat| {
                let (mut body, input, slots) =
                    (seat.body, seat.extrapolation(), seat.session.pending());
                if slots > 0 && !config.show_extrapolation {
                    return body;
                }
                (0..slots).for_each(|_| mode.step(&mut body, input, weather, timing.quantum));
                if into_quantum > Micros::ZERO {
                    mode.coast(&mut body, into_quantum);
                }
                body
            });
        }
        self.history.insert(snapshot);
    }

    /// Sends every player its feedback for `tick`, with the snapshot if one was taken.
    pub fn send(&mut self, tick: i64, writer: &mut Writer, host: &mut impl Host) {
        let snapshot = self.history.newest().filter(|it| it.tick == tick);
        for (index, seat) in self.seats.iter_mut().enumerate() {
            let Some(seat) = seat else { continue };
            while let Some(mut feedback) = seat.session.poll_feedback() {
                match &mut feedback {
                    Feedback::Settings(settings) => {
                        settings.user_data = [index as u8, self.mode as u8]
                    }
                    Feedback::Update(update) => update.has_snapshot = snapshot.is_some(),
                    Feedback::Start(_) => {}
                }
                feedback.encode(writer);
                if let (Feedback::Update(_), Some(snapshot)) = (feedback, snapshot) {
                    let acked = seat.session.snapshot_ack().filter(|&acked| acked < tick);
                    let baseline = acked.and_then(|tick| self.history.baseline(tick));
                    let own = Own {
                        next: seat.session.next_step(),
                        body: seat.body,
                    };
                    write_snapshot(writer, snapshot, baseline, index, &own);
                }
                host.send(seat.client, writer.bytes());
            }
        }
    }
}
