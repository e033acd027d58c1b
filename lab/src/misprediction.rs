//! How far the server corrects what a player was shown.

use slackline_game::{Pilot, harness::Event};
use slackline_throttle::{ClientTime, Micros};

use crate::{LabError, stage::Stage};

pub(crate) fn run(stage: &mut Stage) -> Result<(), LabError> {
    let setup = stage.setup;
    stage.open("arena", setup.server.clone())?;
    let mut pilot = Pilot::new(setup.seed);
    let player =
        (setup.player(0)).with_hands(move |now, _| pilot.input(ClientTime::new(now.get())));
    let id = stage.join("player", player, &setup.policies)?;
    stage.warm_up();
    for repeat in 0..setup.repeats {
        stage.begin(repeat);
        let (until, mut largest) = (stage.game.now() + Micros::millis(2000), 0.0_f64);
        while let Some(event) = stage.step(until) {
            if event == Event::Frame(id) {
                largest = largest.max(stage.game.client(id).view().correction);
            }
        }
        stage.record("arena_correction_mm", largest);
    }
    Ok(())
}
