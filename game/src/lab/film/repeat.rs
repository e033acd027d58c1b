//! The first repeat of one of the lab's own tests, filmed as it is measured.

use crate::Mode;
use crate::harness::Harness;
use slackline_throttle::ServerTime;

use super::scenes::in_sight;
use super::stage::{PLAYERS, picture, view_of};
use super::{Conditions, Course, Figure, Film, Moment, Picture, first_shown};
use crate::lab::{LabError, Test, watch};

/// Whether a player has done something, given how it was at first and how it is now.
type Deed = (&'static str, fn(&Figure, &Figure) -> bool);

const DEEDS: [Deed; 5] = [
    ("moves", |first, now| first.at != now.at),
    ("changes stance", |first, now| first.height != now.height),
    ("fires", |_, now| now.shot.is_some()),
    ("is hit", |first, now| now.health < first.health),
    ("dies", |_, now| now.health == 0),
];

#[derive(Default)]
struct Camera {
    roles: [&'static str; 2],
    /// When the film starts, and the first player's life as the repeat began.
    start: Option<(ServerTime, u8)>,
    arranged: bool,
    views: [Vec<Picture>; 3],
}

impl Camera {
    fn see(&mut self, game: &Harness, moment: &crate::lab::Moment) {
        let (Some(_), Some(view), [first, second, ..]) =
            (moment.repeat, view_of(moment.event), moment.roles)
        else {
            return;
        };
        self.roles = [first.0, second.0];
        let lives = PLAYERS.map(|id| game.server().body(id).map_or(0, |body| body.life));
        let (start, life) = self.start.get_or_insert((game.now(), lives[0]));
        // A repeat opens by putting its players in place. The film starts once both screens show that.
        let shown = PLAYERS.iter().all(|&id| {
            let view = game.client(id).view();
            (0..2).all(|seat| {
                view.others[seat]
                    .or(view.own)
                    .is_some_and(|body| body.life == lives[seat])
            })
        });
        if !self.arranged && lives[0] != *life && shown {
            (self.arranged, *start) = (true, game.now());
            self.views = Default::default();
        }
        for (index, pictures) in self.views.iter_mut().enumerate() {
            if index == view || pictures.is_empty() {
                pictures.push(picture(game, Mode::Arena, index, game.now() - *start));
            }
        }
    }
}

impl Film {
    /// The tests that can be filmed: those with two players in the arena.
    pub fn tests() -> impl Iterator<Item = Test> {
        let all = Test::ALL.iter().copied();
        all.filter(|test| !matches!(test, Test::Input | Test::Misprediction))
    }

    /// Runs one repeat of one of [`tests`](Self::tests).
    pub fn of_test(test: Test, conditions: &Conditions) -> Result<Self, LabError> {
        let name = test.name();
        if !Self::tests().any(|other| other == test) {
            return Err(LabError::new(format!(
                "{name} is not a test of two players; film a scene"
            )));
        }
        if !conditions.compensation {
            return Err(LabError::new(format!(
                "{name} always runs with prediction; leave it on, or film a scene"
            )));
        }
        let mut camera = Camera::default();
        watch(test, &conditions.setup(), &mut |game, moment| {
            camera.see(game, moment)
        })?;

        let Camera { roles, views, .. } = camera;
        let mut moments = Vec::new();
        for (player, (deed, done)) in (0..2).flat_map(|player| DEEDS.map(|deed| (player, deed))) {
            let happened =
                |first: [&Figure; 2], now: [&Figure; 2]| done(first[player], now[player]);
            moments.push(Moment {
                what: format!("The {} {deed}", roles[player]),
                ms: views.each_ref().map(|view| first_shown(view, happened)),
            });
        }
        let line_changes =
            |first: [&Figure; 2], now: [&Figure; 2]| in_sight(first) != in_sight(now);
        moments.push(Moment {
            what: "The line of sight opens or closes".into(),
            ms: views.each_ref().map(|view| first_shown(view, line_changes)),
        });
        if test == Test::ScreenToScreen {
            // Its press is a flick of the aim, which is held to the end.
            let last = views[0]
                .last()
                .and_then(|picture| picture.figures[0].as_ref());
            let flicked = |_: [&Figure; 2], now: [&Figure; 2]| {
                last.is_some_and(|last| last.heading == now[0].heading)
            };
            moments.push(Moment {
                what: format!("The {} has turned", roles[0]),
                ms: views.each_ref().map(|view| first_shown(view, flicked)),
            });
        }
        moments.retain(|moment| moment.ms != [None; 3]);
        moments.sort_by_key(|moment| moment.ms[1].map_or(i64::MAX, |ms| ms as i64));
        let ends = views.iter().filter_map(|view| view.last());
        Ok(Self {
            story: format!("{} (one repeat of {name})", test.about()),
            roles,
            length_ms: ends.map(|picture| picture.ms).fold(0.0, f64::max),
            course: Course::of(Mode::Arena),
            views,
            moments,
        })
    }
}
