//! A scripted game in progress. Tests, scenes and live games all run on it.

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use slackline_throttle::{ClientTime, Micros, ServerTime};

use super::view::{WorldView, redrawn_by};
use super::{LabError, Measure, Setup};
use crate::harness::{Event, Harness, steady_frames};
use crate::{Body, ClientId, Input, Pilot, View, arena};

/// Longer than any policy's history, so that the first repeat is like the last.
const WARM_UP: Micros = Micros::millis(10_000);
/// Enough for a policy with a window of a few seconds to find its target, while a page waits.
const SHORT_WARM_UP: Micros = Micros::millis(5000);
/// The most views that are kept of one viewpoint: 166 s at 60 frames a second.
pub const MAX_VIEWS: usize = 10_000;

/// Millimetres east and north of the centre.
pub type Position = (i32, i32);

pub struct Scenario {
    pub setup: Setup,
    pub game: Harness,
    /// What the players are called, in the order of their ids.
    pub roles: Vec<&'static str>,
    /// If `Some`, each view that is drawn after [`begin`](Self::begin) is added to its list.
    pub views: Option<[Vec<WorldView>; 3]>,
    /// Each measure's name and its value in each repeat.
    pub values: Vec<(String, Vec<Option<f64>>)>,
    began: Option<ServerTime>,
    rng: ChaCha8Rng,
}

/// A player and its opponent, as the player's screen shows them.
pub struct Duel {
    pub own: Body,
    pub other: Body,
}

impl Duel {
    /// Whether the opponent is alive and in the line of sight.
    pub fn has_target(&self) -> bool {
        let Self { own, other } = self;
        other.health > 0 && arena::can_see((own.x, own.y), (other.x, other.y))
    }
}

/// Returns a check of whether the player has had a target for at least `reaction`.
pub fn reacting(reaction: Micros) -> impl FnMut(Micros, &Duel) -> bool {
    let mut since = None;
    move |now, duel| {
        since = duel.has_target().then(|| since.unwrap_or(now));
        since.is_some_and(|since| now - since >= reaction)
    }
}

impl Scenario {
    /// A server with nobody on it.
    pub fn new(setup: Setup) -> Result<Self, LabError> {
        setup.check().map_err(LabError::Setting)?;
        Ok(Self {
            game: Harness::new(setup.server.clone(), ServerTime::ZERO)?,
            roles: Vec::new(),
            views: None,
            values: Vec::new(),
            began: None,
            rng: setup.rng(0),
            setup,
        })
    }

    /// Two players whose clocks have settled, for a page to show. Without `positions` they start
    /// where the mode puts them.
    pub fn of_two(
        mut setup: Setup,
        roles: [&'static str; 2],
        positions: Option<[Position; 2]>,
    ) -> Result<Self, LabError> {
        // Short telemetry intervals keep a live game's totals current.
        setup.server.window = Micros::millis(200);
        setup.server.first_match = setup.seed % (1 << 32);
        let mut scenario = Self::new(setup)?;
        for id in scenario.join(roles)? {
            if scenario.setup.frames.is_none() {
                // Steady frames must keep time with a browser's, so their rate is exact.
                scenario.game.player(id).frames = steady_frames(scenario.setup.fps);
            }
            if let Some((x, y)) = positions.map(|positions| positions[id.0 as usize]) {
                scenario.game.place(id, x, y);
            }
        }
        scenario.wait(SHORT_WARM_UP);
        scenario.clear_logs();
        Ok(scenario)
    }

    /// Connects an idle player for each role.
    pub fn join<const N: usize>(
        &mut self,
        roles: [&'static str; N],
    ) -> Result<[ClientId; N], LabError> {
        let mut ids = [ClientId(0); N];
        for (number, id) in (0..).zip(&mut ids) {
            let player = self.setup.player(number);
            *id = self.game.join(player, &self.setup.policies)?;
        }
        self.roles = roles.to_vec();
        Ok(ids)
    }

    /// Lets the clocks settle, and then runs `once` for each repeat, with empty logs. Views are
    /// kept of the last repeat only.
    pub fn repeat(&mut self, mut once: impl FnMut(&mut Self)) {
        self.wait(WARM_UP);
        let mut views = self.views.take();
        for repeat in 1..=self.setup.repeats {
            if repeat == self.setup.repeats && views.is_some() {
                (self.views, self.began) = (views.take(), None);
            }
            self.clear_logs();
            once(self);
        }
    }

    pub fn clear_logs(&mut self) {
        for id in 0..self.roles.len() as u32 {
            self.game.take_log(ClientId(id));
        }
    }

    /// Marks the end of the preparations, from which [`elapsed`](Self::elapsed) counts. Only the
    /// first call has an effect.
    pub fn begin(&mut self) {
        if self.began.is_none() {
            self.began = Some(self.game.now());
            (0..3).for_each(|viewpoint| self.keep_view(viewpoint));
        }
    }

    pub fn elapsed(&self) -> Micros {
        self.game.now() - self.began.unwrap_or(ServerTime::ZERO)
    }

    /// What the first player (0), the server (1) or the second player (2) has now.
    pub fn view(&self, viewpoint: usize) -> WorldView {
        let mode = self.setup.server.mode;
        WorldView::capture(&self.game, mode, viewpoint, self.elapsed())
    }

    fn keep_view(&mut self, viewpoint: usize) {
        let is_kept = |views: &mut [Vec<_>; 3]| views[viewpoint].len() < MAX_VIEWS;
        if self.began.is_some()
            && let Some(mut views) = self.views.take_if(is_kept)
        {
            views[viewpoint].push(self.view(viewpoint));
            self.views = Some(views);
        }
    }

    /// As [`Harness::step`].
    pub fn step(&mut self, until: ServerTime) -> Option<Event> {
        let event = self.game.step(until)?;
        if let Some(viewpoint) = redrawn_by(event) {
            self.keep_view(viewpoint);
        }
        Some(event)
    }

    pub fn wait(&mut self, span: Micros) {
        let until = self.game.now() + span;
        while self.step(until).is_some() {}
    }

    /// A uniformly random span from zero to `max`.
    pub fn random_span(&mut self, max: Micros) -> Micros {
        max.scaled(self.rng.random())
    }

    /// Gives a player a controller, which is told the [`elapsed`](Self::elapsed) time.
    pub fn control(
        &mut self,
        id: ClientId,
        mut controller: impl FnMut(Micros, &View) -> Input + Send + 'static,
    ) {
        let began = self.began.unwrap_or(ServerTime::ZERO);
        self.game.player(id).controller = Box::new(move |now, view| controller(now - began, view));
    }

    /// Holds the controls from now on, and returns the time.
    pub fn hold(&mut self, id: ClientId, input: Input) -> ServerTime {
        self.control(id, move |_, _| input);
        self.game.now()
    }

    /// Keeps a player's aim on its opponent's head from now on, leaves the other controls to `act`,
    /// and returns the time. The opponent is the first other player.
    pub fn aim(
        &mut self,
        id: ClientId,
        mut act: impl FnMut(Micros, &Duel, &mut Input) + Send + 'static,
    ) -> ServerTime {
        self.control(id, move |now, view| {
            let mut input = Input::default();
            if let (Some(own), Some(&other)) = (view.own, view.others.iter().flatten().next()) {
                (input.yaw, input.pitch) = arena::aim(&own, &other);
                act(now, &Duel { own, other }, &mut input);
            }
            input
        });
        self.game.now()
    }

    /// Gives a player's controls to a [`Pilot`].
    pub fn autopilot(&mut self, id: ClientId, seed: u64) {
        let mut pilot = Pilot::new(seed);
        self.control(id, move |now, view| {
            pilot.drive(ClientTime::ZERO + now, view)
        });
    }

    /// Keeps one repeat's value, or `None` if the thing never happened. The name ends in its unit.
    pub fn record(&mut self, name: &str, value: impl Into<Option<f64>>) {
        let value = value.into().filter(|value| value.is_finite());
        match self.values.iter_mut().find(|(known, _)| known == name) {
            Some((_, values)) => values.push(value),
            None => self.values.push((name.into(), vec![value])),
        }
    }

    pub fn measures(self) -> Vec<Measure> {
        let measure = |(name, values): (String, Vec<_>)| Measure::new(name, &values);
        self.values.into_iter().map(measure).collect()
    }
}
