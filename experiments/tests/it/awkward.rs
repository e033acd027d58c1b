//! Data on which large-sample methods fail: rare, tied, or ruled by one account. All is simulated.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, LogNormal, Poisson};
use slackline_experiments::stats::{
    CapSurvey, Comparison, Method, Observation, Sample, SampleRatio, Tail,
};

use crate::studies::{capped, found, rate, two};

const ONE_LOOK: Method = Method::fixed_horizon();

/// Runs 1,000 A/A experiments, and 100 in which the arm's level is `effect` times the control's.
#[track_caller]
fn holds_its_level(what: &str, effect: f64, run: impl Fn(&mut ChaCha8Rng, f64) -> Comparison) {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let false_alarms = (0..1_000).filter(|_| found(&run(random, 1.0))).count();
    rate(&format!("A/A, {what}"), false_alarms, 1_000, 0.0..=6.5);
    let right_way = |it: Comparison| found(&it) && it.difference.unwrap() * (effect - 1.0) > 0.0;
    let finds = (0..100).filter(|_| right_way(run(random, effect))).count();
    rate(&format!("{effect} times, {what}"), finds, 100, 85.0..=100.0);
}

fn uncapped(arms: [Vec<Observation>; 2]) -> Comparison {
    two(arms.map(Sample::from_iter)).means(ONE_LOOK).remove(1)
}

fn skewed(random: &mut ChaCha8Rng, sigma: f64) -> f64 {
    LogNormal::new(0.0, sigma).unwrap().sample(random)
}

#[test]
fn rare_events_in_a_small_arm_get_a_valid_test() {
    for (control, arm, chance, effect) in [
        (1_900, 100, 0.01, 12.0),
        (60, 600, 0.05, 6.0),
        (1_000, 200, 0.05, 3.0),
        (300, 12, 0.3, 3.0),
    ] {
        let what = format!("a chance of {chance} in {arm} units against {control}");
        holds_its_level(&what, effect, |random, effect| {
            uncapped(
                [(control, chance), (arm, chance * effect)].map(|(units, chance)| {
                    let event = |_| Observation::value(random.random_bool(chance).into());
                    (0..units).map(event).collect()
                }),
            )
        });
    }
}

#[test]
fn tied_percentiles_get_a_valid_test() {
    // At a mean of 1.97, 95% of the counts are at most 4, so the percentile is 4 or 5 by chance.
    for (control, arm, mean) in [(400, 400, 1.97), (900, 150, 0.355), (400, 400, 20.0)] {
        let what = format!("the 95th percentile of counts around {mean}, {arm} against {control}");
        holds_its_level(&what, 3.0, |random, effect| {
            let tails = [(control, mean), (arm, mean * effect)].map(|(units, mean)| {
                let counts = Poisson::new(mean).unwrap();
                Tail::new((0..units).map(|_| [counts.sample(random)]))
            });
            let arms = two(Default::default());
            arms.percentiles(&tails, 0.95, ONE_LOOK).remove(1)
        });
    }
}

#[test]
fn percentiles_a_whole_step_apart_differ_though_neither_has_an_error() {
    let tails = [5.0, 6.0].map(|top| Tail::new((0..400).map(|at| [top * f64::from(at % 2)])));
    let found = two(Default::default()).percentiles(&tails, 0.95, ONE_LOOK);
    assert!(found[1].ci_low.unwrap() > 0.5, "{found:?}");
}

/// Pearson's chi-squared for such a table is the number of units.
#[test]
fn arms_of_all_or_nothing_differ_once_they_are_large() {
    let compare = |units| uncapped([0.0, 1.0].map(|it| vec![Observation::value(it); units]));
    assert!((compare(50).std_error.unwrap().powi(-2) - 99.0).abs() < 1e-9);
    assert_eq!(compare(5).p_value, None);
}

/// 300 players an arm. One more, in either, has `weight` times the play and `level` times the cost.
fn with_huge_account(
    random: &mut ChaCha8Rng,
    effect: f64,
    weight: f64,
    level: f64,
) -> [Vec<Observation>; 2] {
    let mut arms = [1.0, effect].map(|effect| {
        let player = |_| {
            let played = skewed(random, 0.6);
            Observation::ratio(played * effect * skewed(random, 1.0), played)
        };
        Vec::from_iter((0..300).map(player))
    });
    let huge = Observation::ratio(weight * level * skewed(random, 1.0), weight);
    arms[random.random_range(0..2)].push(huge);
    arms
}

#[test]
fn one_huge_account_neither_makes_a_difference_nor_hides_one() {
    holds_its_level("heavy tails and one huge account", 0.6, |random, effect| {
        capped(with_huge_account(random, effect, 500.0, 30.0), ONE_LOOK)
    });
}

#[test]
fn without_a_cap_a_huge_account_still_makes_no_difference() {
    for (weight, level) in [(100.0, 1.0), (2_000.0, 1.0), (500.0, 30.0)] {
        let random = &mut ChaCha8Rng::seed_from_u64(2);
        let run = |_: &u32| found(&uncapped(with_huge_account(random, 1.0, weight, level)));
        let what = format!("A/A, uncapped, {weight} times the weight and {level} times the value");
        rate(&what, (0..1_000).filter(run).count(), 1_000, 0.0..=6.5);
    }
}

#[test]
fn a_cap_spares_rare_events_and_a_harm_to_a_minority() {
    let healthy = |at: u32| 0.01 + f64::from(at % 97) / 1e4;
    let shapes: [&dyn Fn(u32) -> f64; 4] = [
        &|at| if at < 21 { 0.9 } else { healthy(at) },
        &|at| if at % 10 == 0 { 0.9 } else { healthy(at) },
        &|at| f64::from(at < 7),
        &|at| f64::from(at >= 7),
    ];
    for (number, shape) in shapes.into_iter().enumerate() {
        let units = Vec::from_iter((0..5_000).map(|at| Observation::value(shape(at))));
        let cap = CapSurvey::from_iter(units.clone()).cap();
        assert!(units.iter().all(|&it| cap.apply(it) == it), "{number}");
    }
}

#[test]
fn ten_accounts_at_either_end_are_outliers_and_nobody_else_is() {
    let ordinary = (0..2_000).map(|at| 35.0 + f64::from(at) / 200.0);
    let units = ordinary.chain([0.0; 10]).chain([945.0; 10]);
    let units = Vec::from_iter(units.map(Observation::value));
    let cap = CapSurvey::from_iter(units.clone()).cap();
    for (at, &unit) in units.iter().enumerate() {
        assert_eq!(cap.excess(unit).is_some(), at >= 2_000);
        assert!((35.0..45.0).contains(&cap.apply(unit).own().unwrap()));
    }
}

#[test]
fn a_sketched_tail_is_close_to_the_sorted_values_in_any_order() {
    let random = &mut ChaCha8Rng::seed_from_u64(3);
    let mut values = Vec::from_iter((0..50_000).map(|_| skewed(random, 1.5) - 0.5));
    let sketch = |values: &[f64]| {
        let mut tail = Tail::default();
        values.iter().for_each(|&value| tail.add([value]));
        tail
    };
    let (shuffled, exact) = (sketch(&values), Tail::new(values.iter().map(|&it| [it])));
    values.sort_by(f64::total_cmp);
    assert_eq!(shuffled, sketch(&values));
    for share in [0.05, 0.5, 0.95, 0.99] {
        let sorted = values[(share * 49_999.0) as usize];
        assert!((shuffled.value(share).unwrap() / sorted - 1.0).abs() < 0.003);
        let error = |tail: &Tail| tail.against(tail, share, ONE_LOOK).std_error.unwrap();
        assert!(
            (error(&shuffled) / error(&exact) - 1.0).abs() < 0.1,
            "{share}"
        );
    }
}

#[test]
fn the_sequential_sample_ratio_check_holds_its_level_at_every_look() {
    let ever_fails = |seed: u64, share: f64, check: fn([(u64, f64); 2]) -> Option<SampleRatio>| {
        let (mut random, mut arms) = (ChaCha8Rng::seed_from_u64(seed), [(0, 9.0), (0, 1.0)]);
        (0..500).any(|_| {
            for _ in 0..4 {
                arms[usize::from(random.random_bool(share))].0 += 1;
            }
            check(arms).unwrap().p_value < 0.05
        })
    };
    let count = |share, check| (0..200).filter(|&it| ever_fails(it, share, check)).count();
    rate(
        "500 looks, sequential",
        count(0.1, SampleRatio::sequential),
        200,
        0.0..=5.0,
    );
    rate(
        "500 looks, chi-squared",
        count(0.1, SampleRatio::test),
        200,
        20.0..=100.0,
    );
    rate(
        "half of an arm lost",
        count(0.05, SampleRatio::sequential),
        200,
        99.0..=100.0,
    );
}

/// Twenty units in a row fall in one of two equal arms: a Pólya urn that starts with 25 of each.
#[test]
fn its_p_value_is_the_ratio_of_two_likelihoods() {
    let urn = (0..20).map(|drawn| f64::from(25 + drawn) / f64::from(50 + drawn));
    let expected = 0.5_f64.powi(20) / urn.product::<f64>();
    let found = SampleRatio::sequential([(20, 1.0), (0, 1.0)]).unwrap();
    assert!((found.p_value / expected - 1.0).abs() < 1e-9);
}
