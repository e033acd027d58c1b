//! How far a player's own picture is from the truth in each mode, with delay compensation and
//! without, and how often the jet car crashes, with contingency control and without.

use std::collections::BTreeMap;

use crate::harness::Event;
use crate::vehicles::Vehicle;
use crate::{Body, ClientId, Mode, Pilot};
use slackline_throttle::{ClientTime, CommandNumber, Micros};

use crate::lab::{LabError, stage::Stage};

const REPEAT: Micros = Micros::millis(2000);
/// A jet car's repeat lasts until it has met an obstacle, but no longer than this.
const PATIENCE: Micros = Micros::millis(10_000);

#[derive(Clone, Copy, PartialEq)]
enum Help {
    None,
    Compensation,
    /// With compensation too.
    Contingency,
}

const TAKES: [(&str, Mode, Help); 7] = [
    ("arena", Mode::Arena, Help::Compensation),
    ("arena-uncompensated", Mode::Arena, Help::None),
    ("sailing", Mode::Sailing, Help::Compensation),
    ("sailing-uncompensated", Mode::Sailing, Help::None),
    ("jet-car", Mode::JetCar, Help::Compensation),
    ("jet-car-uncompensated", Mode::JetCar, Help::None),
    ("jet-car-contingency", Mode::JetCar, Help::Contingency),
];

pub(crate) fn run(stage: &mut Stage) -> Result<(), LabError> {
    let setup = stage.setup;
    for (take, mode, help) in TAKES {
        let mut config = setup.server.clone();
        (config.mode, config.contingency) = (mode, help == Help::Contingency);
        (config.match_size, config.first_match) = (1, setup.seed);
        stage.open(take, config)?;
        let mut pilot = Pilot::new(setup.seed);
        let mut player = (setup.player(0))
            .with_hands(move |now, view| pilot.drive(ClientTime::new(now.get()), view));
        player.compensation = help != Help::None;
        let id = stage.join("player", player, &setup.policies)?;
        stage.warm_up();
        let (name, mut errors) = (take.replace('-', "_"), Errors::default());
        for repeat in 0..setup.repeats {
            stage.begin(repeat);
            let (correction, crashed) = play(stage, id, mode, &mut errors);
            stage.record(&format!("{name}_error_mm"), errors.settle());
            stage.record(&format!("{name}_correction_mm"), correction);
            if mode == Mode::JetCar {
                stage.record(&format!("{name}_collision_share"), crashed.map(f64::from));
            }
        }
    }
    Ok(())
}

/// Plays one repeat. Gives its largest correction, if anything was drawn, and whether the car
/// crashed, if it met an obstacle.
fn play(
    stage: &mut Stage,
    id: ClientId,
    mode: Mode,
    errors: &mut Errors,
) -> (Option<f64>, Option<bool>) {
    let racing = mode == Mode::JetCar;
    let until = stage.game.now() + if racing { PATIENCE } else { REPEAT };
    let car = |stage: &Stage| stage.game.server().body(id).map(Vehicle::from);
    let (mut largest, mut crashed, mut before) = (None, None, car(stage));
    while crashed.is_none()
        && let Some(event) = stage.step(until)
    {
        let view = stage.game.client(id).view();
        if event == Event::Frame(id)
            && let Some(shown) = view.command.zip(view.own)
        {
            errors.shown.push(shown);
            largest = Some(view.correction.max(largest.unwrap_or(0.0)));
        } else if racing && event == Event::Tick {
            let now = car(stage);
            crashed = (before.zip(now))
                .filter(|(before, now)| before.obstacle.is_some() && now.obstacle.is_none())
                .map(|(before, now)| now.collisions != before.collisions);
            before = now;
        }
    }
    let commits = stage.game.log(id).commits.iter();
    (errors.truth).extend(commits.map(|commit| (commit.number, commit.body)));
    (largest, crashed)
}

/// Each frame's player against the server's after the same command: the state on which the next
/// touch of the controls will act.
#[derive(Default)]
struct Errors {
    /// Frames that are not yet scored, by their newest command.
    shown: Vec<(CommandNumber, Body)>,
    truth: BTreeMap<CommandNumber, Body>,
}

impl Errors {
    /// The mean over the frames whose command has been committed. The rest wait for the next repeat.
    fn settle(&mut self) -> Option<f64> {
        let (&newest, _) = self.truth.last_key_value()?;
        let (mut sum, mut frames) = (0.0, 0);
        for (number, shown) in self.shown.extract_if(.., |(number, _)| *number <= newest) {
            if let Some(truth) = self
                .truth
                .get(&number)
                .filter(|truth| truth.life == shown.life)
            {
                (sum, frames) = (sum + shown.distance(truth), frames + 1);
            }
        }
        // A client that runs late still draws commands that the server has passed.
        self.truth.retain(|&number, _| newest - number < 1000);
        (frames > 0).then(|| sum / f64::from(frames))
    }
}

#[cfg(test)]
mod tests {
    use crate::Policies;

    use super::*;
    use crate::lab::{Setup, Test};

    /// The mean of each measure, on a steady link with this round trip.
    fn means(ping: i64, seed: u64) -> impl Fn(&str) -> f64 {
        let mut setup = Setup::new(Policies::new("fixed:window=2s,margin=2".parse().unwrap()));
        (setup.up, setup.down) = (Micros::millis(ping / 2), Micros::millis(ping / 2));
        setup.seed = seed;
        let measures = crate::lab::run(Test::Misprediction, &setup).unwrap();
        for measure in &measures {
            println!("{ping} ms, {}: {:?}", measure.name, measure.mean);
            assert_eq!(measure.missed, 0, "{}", measure.name);
        }
        move |name| {
            let measure = measures.iter().find(|measure| measure.name == name);
            measure.unwrap().mean.unwrap()
        }
    }

    #[test]
    fn at_200_ms_compensation_and_contingency_control_do_their_work() {
        // As a round trip, and each way.
        for (ping, seed) in [(200, 1), (400, 2)] {
            let mean = means(ping, seed);
            // The weather changes, so some error is left.
            let boat = mean("sailing_error_mm");
            assert!(boat > 0.0 && boat * 10.0 < mean("sailing_uncompensated_error_mm"));
            let crashes = mean("jet_car_collision_share");
            assert!(
                crashes >= 0.1,
                "too few of the 50 obstacles were hit to show a cut"
            );
            assert!(mean("jet_car_contingency_collision_share") < crashes / 3.0);
            assert_eq!(mean("arena_error_mm") + mean("arena_correction_mm"), 0.0);

            // Without compensation a car at 30 to 50 m/s trails by its round trip, and by up to
            // 100 ms of buffer, frame and snapshot age.
            let trail = mean("jet_car_uncompensated_error_mm");
            assert!((30.0 * ping as f64..50.0 * (ping + 100) as f64).contains(&trail));
        }
    }
}
