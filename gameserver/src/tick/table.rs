//! The game and the players seated at it. It reads no clock, so tests drive it in virtual time.

use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_game::{ClientId, Policies, ServerConfig};
use slackline_rows::Subject;
use slackline_throttle::{Micros, PolicySpec, ServerTime};

use super::outlet::{Note, Notes, Outlet, Watch};
use crate::{
    DEFAULT_POLICY, Options, Player, Rules, StartError,
    net::{Outbound, Seat},
    relay::Filler,
};

struct Seated {
    seat: Seat,
    player: Arc<Player>,
    subject: Arc<Subject>,
    /// Uniform from 0 to 1, drawn once: the connection is in every sample larger than this.
    draw: f64,
    watch: Watch,
}

pub(crate) struct Table {
    pub(crate) game: slackline_game::Server,
    pub(crate) outlet: Outlet,
    /// The time from one tick to the next.
    pub(crate) interval: Micros,
    seated: Vec<Option<Seated>>,
    rules: Arc<Rules>,
    /// Slots from here on may still follow the rules before these.
    next_to_reassign: usize,
    default_policy: PolicySpec,
    options: Options,
    /// Makes match ids unique across the fleet, and across restarts.
    run: u64,
    random: ChaCha8Rng,
}

impl Table {
    pub(crate) fn new(
        options: &Options,
        rules: Arc<Rules>,
        slots: usize,
        seed: u64,
        now: ServerTime,
        (packets, notes): (Filler<Outbound>, Filler<Notes>),
    ) -> Result<Self, StartError> {
        let refused = |why: &dyn std::error::Error| StartError::Options(why.to_string());
        let mut config = ServerConfig::default();
        config.max_players = slots;
        (config.mode, config.contingency) = (options.mode, options.contingency);
        config.match_size = options.match_size;
        config.snapshot_ticks = options.snapshot_ticks;
        config.window = Micros::from_ms(options.window.as_secs_f64() * 1e3);
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        Ok(Self {
            interval: config.timing.tick,
            game: slackline_game::Server::new(config, now).map_err(|error| refused(&error))?,
            outlet: Outlet {
                packets,
                notes,
                seats: vec![None; slots],
            },
            seated: (0..slots).map(|_| None).collect(),
            rules,
            next_to_reassign: slots,
            default_policy: DEFAULT_POLICY.parse().map_err(|error| refused(&error))?,
            options: options.clone(),
            run: random.random(),
            random,
        })
    }

    fn holds(&self, seat: Seat) -> bool {
        self.outlet.seats[seat.slot as usize].is_some_and(|(held, _)| held == seat)
    }

    /// Packets from a client that is not seated yet are dropped; it repeats them.
    pub(crate) fn receive(&mut self, seat: Seat, arrival: ServerTime, bytes: &[u8]) {
        if self.holds(seat)
            && let Err(why) =
                self.game
                    .receive(arrival, ClientId(seat.slot), bytes, &mut self.outlet)
        {
            self.outlet.notes.current.sample(Note::Refused(why.name()));
        }
    }

    pub(crate) fn join(&mut self, now: ServerTime, seat: Seat, player: Arc<Player>) {
        let match_id = format!("{:016x}-{}", self.run, self.game.next_match().0);
        // Positive, so that the database shows the same number as a recording's file name, and
        // below 2^53, so that it survives a JSON reader that knows only floats.
        let session = self.random.random::<u64>() >> 11;
        let (policies, subject) = self.assign(&player, &match_id, session);
        let client = ClientId(seat.slot);
        if self.game.connect(now, client, &policies).is_err() {
            return self.outlet.packets.current.expelled.push(seat);
        }
        let subject = Arc::new(subject);
        self.outlet.note(Note::Labelled(seat.slot, subject.clone()));
        self.outlet.seats[seat.slot as usize] = Some((seat, false));
        let (draw, watch) = (self.random.random(), Watch::default());
        self.seated[seat.slot as usize] = Some(Seated {
            seat,
            player,
            subject,
            draw,
            watch,
        });
        self.rewatch(seat.slot as usize);
    }

    pub(crate) fn leave(&mut self, now: ServerTime, seat: Seat) {
        if self.holds(seat) {
            self.game
                .disconnect(now, ClientId(seat.slot), &mut self.outlet);
            self.outlet.note(Note::Left(seat.slot));
            self.outlet.seats[seat.slot as usize] = None;
            self.seated[seat.slot as usize] = None;
        }
    }

    /// Players who join follow `rules` at once, the others as [`reassign_one`](Self::reassign_one)
    /// reaches them.
    pub(crate) fn follow(&mut self, rules: Arc<Rules>) {
        if !Arc::ptr_eq(&rules, &self.rules) {
            self.rules = rules;
            self.next_to_reassign = 0;
        }
    }

    /// Moves one more player to the current rules. False once everyone follows them.
    pub(crate) fn reassign_one(&mut self, now: ServerTime) -> bool {
        let mut waiting = self.seated.iter().enumerate().skip(self.next_to_reassign);
        let Some((slot, Some(seated))) = waiting.find(|(_, seated)| seated.is_some()) else {
            self.next_to_reassign = self.seated.len();
            return false;
        };
        self.next_to_reassign = slot + 1;
        let (policies, subject) = self.assign(
            &seated.player,
            &seated.subject.match_id,
            seated.subject.session,
        );
        if let Some(seated) = self.seated[slot]
            .as_mut()
            .filter(|seated| *seated.subject != subject)
        {
            // This closes the open window, which still gets the old labels.
            self.game
                .set_policies(now, ClientId(slot as u32), &policies, &mut self.outlet);
            seated.subject = Arc::new(subject);
            self.outlet
                .note(Note::Labelled(slot as u32, seated.subject.clone()));
        }
        self.rewatch(slot);
        true
    }

    fn assign(&self, player: &Player, match_id: &str, session: u64) -> (Policies, Subject) {
        let (policies, mut subject) = self.rules.assign(player, match_id, &self.default_policy);
        subject.server = self.options.name.clone();
        subject.session = session;
        (policies, subject)
    }

    fn rewatch(&mut self, slot: usize) {
        let Some(seated) = &mut self.seated[slot] else {
            return;
        };
        let (id, options) = (&seated.player.id, &self.options);
        let watch = Watch {
            recorded: seated.draw < options.record_share
                || options.record_players.contains(id)
                || self.rules.records(id),
            shadowed: seated.draw < options.shadow_share && !options.shadows.is_empty(),
        };
        if watch != seated.watch {
            seated.watch = watch;
            let is_observed = watch.recorded || watch.shadowed;
            self.game
                .set_recording(ClientId(slot as u32), is_observed, &mut self.outlet);
            self.outlet.seats[slot] = Some((seated.seat, watch.recorded));
            self.outlet.note(Note::Watched(slot as u32, watch));
        }
    }

    /// Closes every player's open window and hands over the last of everything.
    pub(crate) fn close(mut self, now: ServerTime) {
        let seats: Vec<_> = self
            .seated
            .iter()
            .flatten()
            .map(|seated| seated.seat)
            .collect();
        for seat in seats {
            self.leave(now, seat);
        }
        self.outlet.notes.finish();
        self.outlet.packets.finish();
    }
}
