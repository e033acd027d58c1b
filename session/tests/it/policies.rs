//! What may differ between players reaches the client, and does what it says.

use slackline_session::*;

use crate::pair::{Pair, policy};

#[test]
fn the_client_slews_at_the_servers_rate_and_follows_a_change() {
    let with_slew = |slew| policy("fixed").with_slew(slew).unwrap();
    let mut pair = Pair::new(&Config::default(), &with_slew(0.01));
    let fastest = |pair: &mut Pair| {
        pair.run(500);
        pair.delay_ms += 100;
        let advances = pair.run(1_000).advances;
        advances.iter().map(|it| it.rate).fold(1.0, f64::max)
    };
    assert_eq!(fastest(&mut pair), 1.01);
    pair.server.set_policies(pair.now(), &with_slew(0.25));
    assert_eq!(fastest(&mut pair), 1.25);
}

#[test]
fn a_goal_that_runs_late_on_purpose_is_not_predicted_unless_told() {
    let predicted = |goal: &str, predict_when| {
        let mut policies = policy(&format!("fixed:goal={goal}"));
        policies.predict_when = predict_when;
        let mut pair = Pair::new(&Config::default(), &policies);
        pair.jitter_ms = 2;
        pair.run(5_100);
        let total = pair.run(20_000).total();
        f64::from(total.predicted) / f64::from(total.commands)
    };
    for goal in ["no-deficit", "no-surplus", "no-prediction"] {
        assert!(predicted(goal, None) < 0.02, "{goal}");
    }
    assert!(predicted("no-prediction", Some(PredictWhen::Run)) > 0.5);
}

#[test]
fn a_change_of_policies_closes_the_interval_and_exposes_the_player_again() {
    let mut pair = Pair::new(&Config::default(), &policy("fixed"));
    pair.run(2_000);
    let changed = pair.now();
    pair.server.set_policies(changed, &policy("acf"));
    let events = pair.run(100).events;
    let [Event::Interval(interval), Event::Exposed(exposed)] = &events[..] else {
        panic!("{events:?}");
    };
    assert!(interval.end <= changed && changed < *exposed);
}
