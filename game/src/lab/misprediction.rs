//! How far a player's own view is from the truth in each mode, with delay compensation and
//! without, and how often the jet car crashes, with contingency control and without.

use std::collections::BTreeMap;

use slackline_throttle::{CommandNumber, Micros};

use super::{LabError, scenario::Scenario};
use crate::harness::Event;
use crate::vehicles::Vehicle;
use crate::{Body, ClientId, Mode};

const REPEAT: Micros = Micros::millis(2000);
/// A jet car's repeat lasts until it has met an obstacle, but no longer than this.
const TIMEOUT: Micros = Micros::millis(10_000);

/// Each game's name, its mode, and whether it has compensation and contingency control.
const GAMES: [(&str, Mode, bool, bool); 7] = [
    ("arena", Mode::Arena, true, false),
    ("arena_uncompensated", Mode::Arena, false, false),
    ("sailing", Mode::Sailing, true, false),
    ("sailing_uncompensated", Mode::Sailing, false, false),
    ("jet_car", Mode::JetCar, true, false),
    ("jet_car_uncompensated", Mode::JetCar, false, false),
    ("jet_car_contingency", Mode::JetCar, true, true),
];

/// Plays each game in a scenario of its own, and collects their values in `all`.
pub fn run(all: &mut Scenario) -> Result<(), LabError> {
    for (name, mode, compensation, contingency) in GAMES {
        let mut setup = all.setup.clone();
        setup.compensation = compensation;
        (setup.server.mode, setup.server.contingency) = (mode, contingency);
        (setup.server.match_size, setup.server.first_match) = (1, setup.seed);
        let (mut scenario, mut errors) = (Scenario::new(setup)?, Errors::default());
        let [id] = scenario.join(["player"])?;
        scenario.autopilot(id, all.setup.seed);
        scenario.repeat(|scenario| {
            let (correction, crashed) = play(scenario, id, &mut errors);
            all.record(&format!("{name}_error_mm"), errors.take_mean());
            all.record(&format!("{name}_correction_mm"), correction);
            if mode == Mode::JetCar {
                all.record(&format!("{name}_collision_share"), crashed.map(f64::from));
            }
        });
    }
    Ok(())
}

/// Plays one repeat. Returns its largest correction, if anything was drawn, and whether the car
/// crashed, if it met an obstacle.
fn play(scenario: &mut Scenario, id: ClientId, errors: &mut Errors) -> (Option<f64>, Option<bool>) {
    let racing = scenario.setup.server.mode == Mode::JetCar;
    let until = scenario.game.now() + if racing { TIMEOUT } else { REPEAT };
    let car = |scenario: &Scenario| scenario.game.server().body(id).map(Vehicle::from);
    let (mut largest, mut crashed, mut before) = (None, None, car(scenario));
    while crashed.is_none()
        && let Some(event) = scenario.step(until)
    {
        let view = scenario.game.client(id).view();
        if event == Event::Frame(id)
            && let Some(shown) = view.command.zip(view.own)
        {
            errors.shown.push(shown);
            largest = Some(view.correction.max(largest.unwrap_or(0.0)));
        } else if racing && event == Event::Tick {
            let now = car(scenario);
            crashed = (before.zip(now))
                .filter(|(before, now)| before.obstacle.is_some() && now.obstacle.is_none())
                .map(|(before, now)| now.collisions != before.collisions);
            before = now;
        }
    }
    let commits = scenario.game.log(id).commits.iter();
    (errors.truth).extend(commits.map(|commit| (commit.number, commit.body)));
    (largest, crashed)
}

/// The distance between the player as each frame draws it and as the server has it after the same
/// command. That is the state on which the player's next input will act.
#[derive(Default)]
struct Errors {
    /// Frames that are not yet scored, by their newest command.
    shown: Vec<(CommandNumber, Body)>,
    truth: BTreeMap<CommandNumber, Body>,
}

impl Errors {
    /// The mean over the frames whose command has been committed. The rest wait for the next repeat.
    fn take_mean(&mut self) -> Option<f64> {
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
    use slackline_replay::Link;

    use super::*;
    use crate::Policies;
    use crate::lab::{Setup, Test};

    /// The mean of each measure, on a steady link with this round trip.
    fn means(ping: i64, seed: u64) -> impl Fn(&str) -> f64 {
        let link = Link::steady(Micros::millis(ping / 2), Micros::millis(ping / 2));
        let mut setup = Setup::new(
            Policies::new("fixed:window=2s,margin=2".parse().unwrap()),
            link,
        );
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
