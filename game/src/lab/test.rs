//! The table of tests.

use std::str::FromStr;

use super::arena::{cover, delay, shots, smoothness};
use super::scenario::Scenario;
use super::{LabError, Measure, Setup, misprediction};

type Script = fn(&mut Scenario) -> Result<(), LabError>;

macro_rules! tests {
    ($($test:ident, $name:literal, $script:expr, $about:literal;)*) => {
        /// Something that the lab measures.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Test {
            $(#[doc = $about] $test,)*
        }

        impl Test {
            /// Every test.
            pub const ALL: &[Self] = &[$(Self::$test),*];

            fn entry(self) -> (&'static str, Script, &'static str) {
                match self {
                    $(Self::$test => ($name, $script, $about),)*
                }
            }
        }
    };
}

tests! {
    Input, "input", |it| it.run(["player"], delay::input),
        "From a press to the player's own screen, and to the server's confirmation";
    ScreenToScreen, "screen-to-screen",
        |it| it.run(["player", "opponent"], delay::screen_to_screen),
        "From a press to another player's screen";
    Damage, "damage", |it| it.run(["shooter", "victim"], shots::damage),
        "From firing to the victim's feedback";
    HitMarker, "hit-marker", |it| it.run(["shooter", "victim"], shots::hit_marker),
        "From firing to the shooter's feedback";
    TimeToKill, "time-to-kill",
        |it| it.run(["attacker", "victim", "observer"], shots::time_to_kill),
        "A kill, as attacker, victim and observer see it";
    LineOfSight, "line-of-sight", |it| it.run(["peeker", "holder"], cover::line_of_sight),
        "The peeker's advantage, to the left and to the right";
    Stance, "stance", |it| it.run(["player", "opponent"], delay::stance),
        "Each change of stance, as its player and an opponent see it";
    DropShot, "drop-shot", |it| it.run(["shooter", "target"], shots::drop_shot),
        "The share of shots that hit, fired at the head as the target drops";
    BehindWall, "behind-wall", |it| it.run(["shooter", "victim"], cover::behind_wall),
        "How far into cover a victim dies";
    Trade, "trade", |it| it.run(["first", "second"], shots::trade),
        "How often who shot first dies first";
    Smoothness, "smoothness", smoothness::run,
        "An observer's view of a lagging player: stalls and jumps";
    Misprediction, "misprediction", misprediction::run,
        "The size of corrections, with compensation on and off";
}

impl Test {
    /// Its name on the command line and in results.
    pub fn name(self) -> &'static str {
        self.entry().0
    }

    /// What it measures, in a line.
    pub fn about(self) -> &'static str {
        self.entry().2
    }

    pub(super) fn play(self, scenario: &mut Scenario) -> Result<(), LabError> {
        (self.entry().1)(scenario)
    }
}

impl FromStr for Test {
    type Err = LabError;

    fn from_str(name: &str) -> Result<Self, LabError> {
        let found = Self::ALL.iter().find(|test| test.name() == name);
        found.copied().ok_or_else(|| LabError::Unknown {
            name: name.into(),
            expected: Self::ALL.iter().map(|test| test.name().into()).collect(),
        })
    }
}

/// Runs a test. The same setup gives the same measures.
///
/// # Errors
/// If a setting is outside its range, or a policy lacks its model.
pub fn run(test: Test, setup: &Setup) -> Result<Vec<Measure>, LabError> {
    let mut scenario = Scenario::new(setup.clone())?;
    test.play(&mut scenario)?;
    Ok(scenario.measures())
}
