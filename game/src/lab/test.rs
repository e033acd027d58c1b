//! The table of tests.

use std::{fmt, str::FromStr};

use crate::harness::Harness;

use crate::lab::arena::{cover, delay, shots, smoothness};
use crate::lab::stage::Stage;
use crate::lab::{LabError, Measure, Moment, Setup, misprediction};

type Script = fn(&mut Stage) -> Result<(), LabError>;

macro_rules! tests {
    ($($test:ident, $name:literal, $script:path, $about:literal;)*) => {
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
    Input, "input", delay::input,
        "From a press to the player's own screen, and to the server's word on it";
    ScreenToScreen, "screen-to-screen", delay::screen_to_screen,
        "From a press to another player's screen";
    Damage, "damage", shots::damage,
        "From firing to the victim's feedback";
    HitMarker, "hit-marker", shots::hit_marker,
        "From firing to the shooter's feedback";
    TimeToKill, "time-to-kill", shots::time_to_kill,
        "A kill, as attacker, victim and observer see it";
    LineOfSight, "line-of-sight", cover::line_of_sight,
        "The peeker's advantage, to the left and to the right";
    Stance, "stance", delay::stance,
        "Each change of stance, as its player and an opponent see it";
    DropShot, "drop-shot", shots::drop_shot,
        "The share of shots that hit, fired at the head as the target drops";
    BehindWall, "behind-wall", cover::behind_wall,
        "How far into cover a victim dies";
    Trade, "trade", shots::trade,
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
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Test {
    type Err = LabError;

    fn from_str(text: &str) -> Result<Self, LabError> {
        let found = Self::ALL.iter().find(|test| test.name() == text);
        found.copied().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|test| test.name()).collect();
            LabError::new(format!(
                "there is no test {text:?}; expected one of {}",
                names.join(", ")
            ))
        })
    }
}

/// Runs a test. The same setup gives the same measures.
pub fn run(test: Test, setup: &Setup) -> Result<Vec<Measure>, LabError> {
    watch(test, setup, &mut |_, _| {})
}

/// As [`run`], showing `watcher` the game after each of its steps.
pub fn watch(
    test: Test,
    setup: &Setup,
    watcher: &mut dyn FnMut(&Harness, &Moment),
) -> Result<Vec<Measure>, LabError> {
    setup.check()?;
    let mut stage = Stage::new(setup, watcher)?;
    (test.entry().1)(&mut stage)?;
    Ok(stage.measures())
}
