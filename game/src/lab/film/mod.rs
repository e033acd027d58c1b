//! A scene or a test, filmed on both players' screens and on the server.
//!
//! ```
//! use slackline_game::lab::film::{Conditions, Film, SCENES};
//! use slackline_throttle::Micros;
//!
//! let conditions = Conditions::new(Micros::millis(50), Micros::millis(50), "acf".parse()?);
//! let film = Film::shoot(&SCENES[0], &conditions)?;
//! let [on_screen, on_server, _] = film.moments[1].ms;
//! assert!(on_screen < on_server);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod picture;
mod repeat;
pub(crate) mod scenes;
pub(crate) mod stage;
#[cfg(test)]
mod tests;

pub use crate::Mode;
use serde::Serialize;

pub use self::picture::{Course, Craft, Figure, Picture, Prop};
use self::scenes::Sign;
pub use self::scenes::{SCENES, Scene};
use self::stage::Stage;
pub use self::stage::{Conditions, Noise};
use crate::lab::LabError;

/// Every picture of a run. Lists of three hold the first player's view, the server's and the second's.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Film {
    /// What happens.
    pub story: String,
    /// What the two players are called.
    pub roles: [&'static str; 2],
    /// How long it runs.
    pub length_ms: f64,
    /// What never moves.
    pub course: Course,
    /// The pictures of each view, in order of time.
    pub views: [Vec<Picture>; 3],
    /// The turns of the story.
    pub moments: Vec<Moment>,
}

/// Something that happens, at a different time in each view.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Moment {
    /// A sentence.
    pub what: String,
    /// When each view first shows it, if ever.
    pub ms: [Option<f64>; 3],
}

impl Film {
    /// Plays a scene with the real clients and server. The same conditions give the same film.
    pub fn shoot(scene: &Scene, conditions: &Conditions) -> Result<Self, LabError> {
        let mut stage = Stage::new(scene.mode, conditions, scene.places)?;
        for (player, hands) in (scene.hands)().into_iter().enumerate() {
            stage.direct(player, hands);
        }

        let length = scene.length + conditions.up + conditions.down;
        let mut views = [0, 1, 2].map(|view| vec![stage.picture(view)]);
        while let Some((view, picture)) = stage.next(length) {
            views[view].push(picture);
        }
        let moment = |sign: &Sign| Moment {
            what: sign.0.into(),
            ms: views.each_ref().map(|view| first_shown(view, sign.1)),
        };
        Ok(Self {
            story: scene.story.into(),
            roles: scene.roles,
            length_ms: length.ms(),
            course: Course::of(scene.mode),
            moments: scene.signs.iter().map(moment).collect(),
            views,
        })
    }
}

fn first_shown(
    view: &[Picture],
    happened: impl Fn([&Figure; 2], [&Figure; 2]) -> bool,
) -> Option<f64> {
    let mut whole = view.iter().filter_map(|picture| {
        let [a, b] = &picture.figures;
        Some((picture.ms, [a.as_ref()?, b.as_ref()?]))
    });
    let (_, first) = whole.next()?;
    whole
        .find(|&(_, now)| happened(first, now))
        .map(|(ms, _)| ms)
}
