//! A scene or a test, recorded on both players' screens and on the server.

#[cfg(test)]
mod tests;

use serde::Serialize;

use super::scenario::Scenario;
use super::scenes::{SCENES, Scene, in_sight};
use super::view::{Course, PlayerView, WorldView};
use super::{LabError, Setup, Test};
use crate::Mode;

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
    /// What never moves.
    pub course: Course,
    /// What each machine had, in order of time.
    pub views: [Vec<WorldView>; 3],
    /// The key events.
    pub moments: Vec<Milestone>,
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

const ACTIONS: [Action; 5] = [
    ("moves", |first, now| first.at != now.at),
    ("changes stance", |first, now| first.height != now.height),
    ("fires", |_, now| now.shot.is_some()),
    ("is hit", |first, now| now.health < first.health),
    ("dies", |_, now| now.health == 0),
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

    /// Plays a scene, or one repeat of a test. The same setup gives the same playback.
    ///
    /// # Errors
    /// If `name` is not among [`names`](Self::names), or the setup is refused.
    pub fn record(name: &str, setup: Setup) -> Result<Self, LabError> {
        if let Some(scene) = SCENES.iter().find(|scene| scene.name == name) {
            return Self::of_scene(scene, setup);
        }
        let (_, test) = (tests().find(|test| test.0 == name)).ok_or_else(|| LabError::Unknown {
            name: name.into(),
            expected: Self::names(),
        })?;
        Self::of_test(test, setup)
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

    fn of_test(test: Test, mut setup: Setup) -> Result<Self, LabError> {
        if !setup.compensation {
            return Err(LabError::NeedsPrediction(test.name()));
        }
        (setup.server.mode, setup.repeats) = (Mode::Arena, 1);
        let mut scenario = Scenario::new(setup)?;
        scenario.views = Some(Default::default());
        test.play(&mut scenario)?;
        let story = format!("{} (one repeat of {})", test.about(), test.name());
        let mut playback = Self::new(story, scenario);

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
        Self {
            story,
            roles: [scenario.roles[0], scenario.roles[1]],
            length_ms: scenario.elapsed().ms(),
            course: Course::of(scenario.setup.server.mode),
            views: scenario.views.unwrap_or_default(),
            moments: Vec::new(),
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
