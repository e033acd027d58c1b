//! A scene or a test, recorded on both players' screens and on the server.

#[cfg(test)]
mod tests;

use serde::Serialize;
use slackline_throttle::Micros;

use super::scenario::{MAX_VIEWS, Scenario};
use super::scenes::{SCENES, Scene, in_sight};
use super::view::{Course, PlayerView, WorldView};
use super::{LabError, Measure, Setup, Test};
use crate::Mode;

/// A test's playback goes on for this long after the downlink's delay, so that what was measured on
/// one machine reaches the others. A dead player respawns after 2 s.
const TAIL: Micros = Micros::millis(500);

/// Every view of a run. Arrays of three are the first player's, the server's and the second
/// player's.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Playback {
    /// What happens, in a sentence.
    pub story: String,
    /// What the two players are called.
    pub roles: [&'static str; 2],
    /// How long it runs.
    pub length_ms: f64,
    /// Whether it ends early, because a machine drew more than 10,000 views.
    pub is_cut: bool,
    /// What never moves.
    pub course: Course,
    /// What each machine had, in order of time.
    pub views: [Vec<WorldView>; 3],
    /// The key events.
    pub moments: Vec<Milestone>,
    /// What a test measured. A scene measures nothing.
    pub measures: Vec<Reading>,
}

/// A measure over all the repeats, with its value in the one that was recorded.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reading {
    /// As [`run`](super::run) gives it.
    #[serde(flatten)]
    pub measure: Measure,
    /// `None` if the recorded repeat was missed.
    pub value: Option<f64>,
    /// The first repeat that was missed, or else the first with the worst value, counting from 1.
    pub worst_repeat: u32,
}

impl Reading {
    fn new(name: String, repeats: &[Option<f64>], value: Option<f64>) -> Self {
        let measure = Measure::new(name, repeats);
        let worst = match measure.higher_is_better() {
            true => measure.min,
            false => measure.max,
        };
        let worst = worst.filter(|_| measure.missed == 0);
        let found = (1..).zip(repeats).find(|(_, value)| **value == worst);
        Self {
            measure,
            value,
            worst_repeat: found.map_or(1, |(repeat, _)| repeat),
        }
    }
}

/// An event, which each machine sees at a different time.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Milestone {
    /// A sentence.
    pub what: String,
    /// When each machine first shows it, if ever.
    pub ms: [Option<f64>; 3],
}

/// Something that a player does, and whether it has, given its state at first and now.
type Action = (&'static str, fn(&PlayerView, &PlayerView) -> bool);

const ACTIONS: [Action; 7] = [
    ("moves", |first, now| first.at != now.at),
    ("changes stance", |first, now| first.height != now.height),
    ("fires", |_, now| now.shot.is_some()),
    ("is hit", |first, now| now.health < first.health),
    ("dies", |_, now| now.health == 0),
    ("gets a hit marker", |first, now| now.hits != first.hits),
    ("scores a kill", |first, now| now.score != first.score),
];

/// The tests that have two players in the arena, with their names as playbacks.
fn tests() -> impl Iterator<Item = (String, Test)> {
    let tests = Test::ALL.iter().copied();
    let duels = tests.filter(|test| !matches!(test, Test::Input | Test::Misprediction));
    duels.map(|test| (format!("test:{}", test.name()), test))
}

impl Playback {
    /// What can be recorded: the scenes, then the tests as `test:NAME`.
    pub fn names() -> Vec<String> {
        let scenes = SCENES.iter().map(|scene| scene.name.to_owned());
        scenes.chain(tests().map(|(name, _)| name)).collect()
    }

    /// Plays a scene, or a whole test of which one `repeat` is recorded, counting from 1. The same
    /// setup gives the same playback.
    ///
    /// # Errors
    /// If `name` is not among [`names`](Self::names), the test has no such repeat, or the setup
    /// is refused.
    pub fn record(name: &str, setup: Setup, repeat: u32) -> Result<Self, LabError> {
        if let Some(scene) = SCENES.iter().find(|scene| scene.name == name) {
            return Self::of_scene(scene, setup);
        }
        let (_, test) = (tests().find(|test| test.0 == name)).ok_or_else(|| LabError::Unknown {
            name: name.into(),
            expected: Self::names(),
        })?;
        Self::of_test(test, setup, repeat)
    }

    fn of_scene(scene: &Scene, mut setup: Setup) -> Result<Self, LabError> {
        setup.server.mode = scene.mode;
        let length = scene.length + setup.link.up.base + setup.link.down.base;
        let mut scenario = Scenario::of_two(setup, scene.roles, scene.positions)?;
        scenario.views = Some(Default::default());
        scenario.begin();
        (scene.script)(&mut scenario);
        scenario.wait(length);
        let mut playback = Self::new(scene.story.into(), scenario);
        for &(what, happened) in scene.triggers {
            playback.mark(what.into(), happened);
        }
        Ok(playback)
    }

    fn of_test(test: Test, mut setup: Setup, repeat: u32) -> Result<Self, LabError> {
        if !setup.compensation {
            return Err(LabError::NeedsPrediction(test.name()));
        }
        setup.server.mode = Mode::Arena;
        let mut whole = Scenario::new(setup.clone())?;
        if !(1..=setup.repeats).contains(&repeat) {
            return Err(LabError::NoSuchRepeat(repeat, setup.repeats));
        }
        test.play(&mut whole)?;

        // The recording has a run of its own, since its tail would move the later repeats.
        setup.repeats = repeat;
        let mut scenario = Scenario::new(setup)?;
        scenario.views = Some(Default::default());
        test.play(&mut scenario)?;
        let [first, second] = [0, 1].map(|number| scenario.setup.link_of(number).down.floor());
        scenario.wait(first.max(second) + TAIL);

        let pairs = whole.values.into_iter().zip(&scenario.values);
        let measures = pairs
            .map(|((name, all), (_, own))| Reading::new(name, &all, own.last().copied().flatten()))
            .collect();
        let story = format!("{} (repeat {repeat} of {})", test.about(), test.name());
        let mut playback = Self::new(story, scenario);
        playback.measures = measures;

        let roles = playback.roles;
        for (player, role) in roles.into_iter().enumerate() {
            for (verb, done) in ACTIONS {
                let what = format!("The {role} {verb}");
                playback.mark(what, |first, now| done(first[player], now[player]));
            }
        }
        let what = "The line of sight opens or closes".into();
        playback.mark(what, |first, now| in_sight(first) != in_sight(now));
        if test == Test::ScreenToScreen {
            // Its press is a flick of the aim, which is held to the end.
            let last = playback.views[0].last().and_then(WorldView::players);
            let heading = last.map(|[player, _]| player.heading);
            let what = format!("The {} has turned", roles[0]);
            playback.mark(what, |_, now| Some(now[0].heading) == heading);
        }
        let moments = &mut playback.moments;
        moments.retain(|moment| moment.ms != [None; 3]);
        moments.sort_by_key(|moment| moment.ms[1].map_or(i64::MAX, |ms| ms as i64));
        Ok(playback)
    }

    fn new(story: String, scenario: Scenario) -> Self {
        let all = scenario.views.iter().flatten();
        let cuts = all.filter_map(|views| Some(views.get(MAX_VIEWS - 1)?.ms));
        let cut = cuts.reduce(f64::min);
        Self {
            story,
            roles: [scenario.roles[0], scenario.roles[1]],
            length_ms: cut.unwrap_or(scenario.elapsed().ms()),
            is_cut: cut.is_some(),
            course: Course::of(scenario.setup.server.mode),
            views: scenario.views.unwrap_or_default(),
            moments: Vec::new(),
            measures: Vec::new(),
        }
    }

    /// Adds a milestone at the first view in which `happened` holds of the players at first and now.
    fn mark(
        &mut self,
        what: String,
        happened: impl Fn([&PlayerView; 2], [&PlayerView; 2]) -> bool,
    ) {
        let ms = self.views.each_ref().map(|views| {
            let mut with_both = (views.iter()).filter_map(|view| Some((view.ms, view.players()?)));
            let (_, first) = with_both.next()?;
            Some(with_both.find(|&(_, now)| happened(first, now))?.0)
        });
        self.moments.push(Milestone { what, ms });
    }
}
