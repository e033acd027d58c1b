//! The demo game's outcomes.

use slackline_fleet::Player;
use slackline_replay::{Link, Profile};
use slackline_rows::Record;

use super::Rig;
use crate::{Bot, Options};

const EXPERIMENT: &str = r#"
    [[experiment]]
    name = "e"
    phase = 3
    arm = [{ name = "a", policy = "acf" }, { name = "b", policy = "psd" }]
"#;
const HIT_RATE: &str =
    "outcome = { name = 'aim', better = 'higher', numerator = 'hits', denominator = 'shots' }";

#[test]
fn shots_are_reported_to_the_experiments_that_declare_them() {
    let play = |file: &str| {
        let options = Options {
            max_players: 1,
            ..Options::default()
        };
        let bot = Bot::new(Player::new("p"), Link::generated(Profile::Wired, 1), 1);
        let records = Rig::new(&options, file).play(&bot, 60_000);
        Vec::from_iter(records.into_iter().filter_map(|record| match record {
            Record::Outcome(outcome) => Some(outcome),
            _ => None,
        }))
    };
    assert_eq!(play(EXPERIMENT), []);
    let outcomes = play(&format!("{EXPERIMENT}{HIT_RATE}"));
    assert!(
        outcomes
            .iter()
            .all(|it| (&*it.player, it.phase) == ("p", 3))
    );
    let values = |name| {
        Vec::from_iter(
            outcomes
                .iter()
                .filter(|it| it.name == name)
                .map(|it| it.value),
        )
    };
    // Once on the way, and once on leaving. There is nobody to hit.
    assert_eq!(values("hits"), [0.0, 0.0]);
    // A bot fires at three in ten of its decisions, which are 0.7 s apart: 26 ± 4 a minute.
    let shots: f64 = values("shots").iter().sum();
    assert!((13.0..39.0).contains(&shots), "{shots}");
}
