//! Error rates over many seeded experiments. `--nocapture` prints them.

use std::ops::RangeInclusive;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, LogNormal};
use slackline_experiments::{
    readout::Decision,
    stats::{Arms, CapSurvey, Comparison, Method, Observation, Sample, Tail},
};

use crate::{PLATFORMS, config, play, read};

/// Simulated players. A player's link sets the level of all of their rows, and both the links and
/// the time played are skewed.
struct Population {
    random: ChaCha8Rng,
    /// Of the links' logarithm. At 1, the worst player in twenty starves five times the median.
    spread: f64,
}

impl Population {
    fn new(seed: u64) -> Self {
        Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            spread: 1.0,
        }
    }

    /// Log-normal, with a mean of 1.
    fn skewed(&mut self, sigma: f64) -> f64 {
        LogNormal::new(-sigma * sigma / 2.0, sigma)
            .unwrap()
            .sample(&mut self.random)
    }

    /// The share of commands that a player starves; 1% on average.
    fn link(&mut self) -> f64 {
        0.01 * self.skewed(self.spread)
    }

    /// Starved and all commands, for each row of one player.
    fn rows(&mut self, link: f64) -> Vec<(f64, f64)> {
        let count = (4.0 * self.skewed(0.6)).ceil() as usize;
        (0..count)
            .map(|_| ((300.0 * link * self.skewed(0.5)).round(), 300.0))
            .collect()
    }

    fn player(&mut self, link: f64) -> Observation {
        summed(&self.rows(link))
    }

    fn arm(&mut self, players: usize, effect: f64) -> Sample {
        self.players(players, effect).into_iter().collect()
    }

    fn players(&mut self, players: usize, effect: f64) -> Vec<Observation> {
        let player = |_| {
            let link = self.link();
            self.player(link * effect)
        };
        (0..players).map(player).collect()
    }
}

fn summed(rows: &[(f64, f64)]) -> Observation {
    Observation::ratio(
        rows.iter().map(|r| r.0).sum(),
        rows.iter().map(|r| r.1).sum(),
    )
}

/// The second arm against the first, as a report compares them.
pub fn capped(arms: [Vec<Observation>; 2], method: Method) -> Comparison {
    let cap = CapSurvey::from_iter(arms.concat()).cap();
    let samples = arms.map(|arm| arm.into_iter().map(|unit| cap.apply(unit)).collect());
    two(samples).means(method).remove(1)
}

pub fn two(samples: [Sample; 2]) -> Arms {
    Arms {
        samples: samples.into(),
        control: 0,
        min_units: 0,
    }
}

pub fn found(comparison: &Comparison) -> bool {
    comparison.p_value.is_some_and(|p| p < 0.05)
}

#[track_caller]
pub fn rate(what: &str, count: usize, runs: u64, allowed: RangeInclusive<f64>) {
    let percent = 100.0 * count as f64 / runs as f64;
    println!("{what}: {percent:.1}% of {runs}");
    assert!(allowed.contains(&percent), "{what}: {percent}%");
}

#[test]
fn a_a_experiments_are_significant_one_time_in_twenty_unless_rows_are_taken_for_players() {
    const RUNS: u64 = 2_000;
    let (mut over_players, mut over_rows) = (0, 0);
    for seed in 0..RUNS {
        let mut population = Population::new(seed);
        let [a, b] = [(); 2].map(|()| {
            let (mut players, mut rows) = (Sample::default(), Sample::default());
            for _ in 0..200 {
                let link = population.link();
                let own = population.rows(link);
                players.add(summed(&own));
                if seed % 10 == 0 {
                    own.chunks(1).for_each(|row| rows.add(summed(row)));
                }
            }
            (players, rows)
        });
        over_players += usize::from(found(&b.0.against(&a.0, Method::fixed_horizon())));
        over_rows += usize::from(found(&b.1.against(&a.1, Method::fixed_horizon())));
    }
    rate("A/A, over players", over_players, RUNS, 3.5..=6.5);
    rate("A/A, over rows", over_rows, RUNS / 10, 20.0..=100.0);
}

#[test]
fn a_hundred_looks_keep_false_positives_under_the_level() {
    const RUNS: u64 = 1_000;
    let (mut sequential, mut peeking) = (0, 0);
    for seed in 0..RUNS {
        let mut population = Population::new(10_000 + seed);
        let (mut arms, mut ever, mut ever_peeking) =
            ([Sample::default(), Sample::default()], false, false);
        for look in 0..100 {
            // The first look is at the 30 players that a verdict needs.
            for at in 0..if look == 0 { 60 } else { 10 } {
                let link = population.link();
                arms[at % 2].add(population.player(link));
            }
            let now = arms[1].against(&arms[0], Method::sequential());
            ever |= found(&now);
            ever_peeking |= now.difference.unwrap().abs() > 1.96 * now.std_error.unwrap();
        }
        sequential += usize::from(ever);
        peeking += usize::from(ever_peeking);
    }
    rate("100 looks, sequential", sequential, RUNS, 0.1..=4.9);
    rate("100 looks, fixed-horizon", peeking, RUNS, 20.0..=100.0);
}

/// Sizes the arms for a power of 80% from a large pilot, and counts how often `effect` is found.
fn planted(spread: f64, effect: f64, method: Method, allowed: RangeInclusive<f64>) {
    const RUNS: u64 = 500;
    let mut population = Population {
        spread,
        ..Population::new(20_000)
    };
    let control = population.arm(40_000, 1.0);
    let pilot = population.arm(40_000, effect).against(&control, method);
    let difference = control.value().unwrap() * (1.0 - effect);
    let needed = method.units_needed(difference, pilot.std_error.unwrap(), 80_000.0, 0.8);
    let each = (needed.unwrap() / 2.0).ceil() as usize;
    let run = |_: &u64| {
        let [arm, control] = [effect, 1.0].map(|effect| population.players(each, effect));
        found(&capped([control, arm], method))
    };
    let what =
        format!("power at a spread of {spread} and a ratio of {effect}, {each} an arm, {method:?}");
    rate(&what, (0..RUNS).filter(run).count(), RUNS, allowed);
}

// Three standard errors of 500 runs are 5.4 points.
#[test]
fn a_planted_effect_is_found_at_the_predicted_power() {
    planted(0.5, 0.88, Method::fixed_horizon(), 74.6..=85.4);
}

#[test]
fn a_sequential_test_finds_it_at_its_predicted_power_too() {
    planted(0.5, 0.85, Method::sequential(), 74.6..=85.4);
}

/// A sample that lacks the worst players shows a smaller effect, but also varies less.
#[test]
fn with_a_heavy_tail_the_prediction_is_cautious() {
    planted(1.0, 0.75, Method::fixed_horizon(), 80.0..=92.0);
}

#[test]
fn earlier_play_narrows_the_interval_and_keeps_the_level() {
    const RUNS: u64 = 1_000;
    let (mut count, mut narrowing) = (0, 0.0);
    for seed in 0..RUNS {
        let mut population = Population::new(30_000 + seed);
        let [a, b] = [(); 2].map(|()| {
            let (mut plain, mut adjusted) = (Sample::default(), Sample::default());
            for number in 0..150 {
                let link = population.link();
                let now = population.player(link);
                plain.add(now);
                let is_new = number % 5 == 0;
                adjusted.add(if is_new {
                    now
                } else {
                    now.with_earlier(population.player(link))
                });
            }
            (plain, adjusted)
        });
        let adjusted = b.1.against(&a.1, Method::fixed_horizon());
        count += usize::from(found(&adjusted));
        narrowing += adjusted.std_error.unwrap()
            / b.0.against(&a.0, Method::sequential()).std_error.unwrap();
    }
    rate("A/A with CUPED", count, RUNS, 3.5..=6.5);
    rate("CUPED's width", narrowing as usize, RUNS, 0.0..=85.0);
}

#[test]
fn the_tails_interval_keeps_its_level_when_a_match_shares_its_luck() {
    const RUNS: u64 = 500;
    let run = |seed: &u64| {
        let mut population = Population::new(40_000 + seed);
        let [a, b] = [(); 2].map(|()| {
            Tail::new((0..200).map(|_| {
                let shared = population.link();
                [(); 4].map(|()| shared * population.skewed(0.3))
            }))
        });
        found(&b.against(&a, 0.95, Method::fixed_horizon()))
    };
    rate(
        "A/A, 95th percentile by match",
        (0..RUNS).filter(run).count(),
        RUNS,
        1.0..=6.5,
    );
}

#[test]
fn a_planted_reversal_is_reported_and_an_even_effect_is_not() {
    const RUNS: u64 = 20;
    let config = config(PLATFORMS);
    let readout = |seed, on_pc| {
        let mut population = Population::new(50_000 + seed);
        let cells = [
            ("console", "a", 1.0),
            ("console", "b", 0.7),
            ("pc", "a", 1.0),
            ("pc", "b", on_pc),
        ];
        let player = |(id, (cohort, arm, effect)): (usize, (&str, &str, f64))| {
            play(
                id,
                cohort,
                arm,
                1e3 * population.link() * effect,
                20.0 * population.skewed(0.4) * effect,
            )
        };
        read(
            &config,
            &Vec::from_iter(cells.into_iter().cycle().take(800).enumerate().map(player)),
        )
    };
    let mut differing = 0;
    for seed in 0..RUNS {
        let reversed = readout(seed, 1.3);
        let difference = &reversed.differences[0];
        assert!(
            difference.reversal
                && difference.better_in == ["console"]
                && difference.worse_in == ["pc"],
            "{seed}: {difference:?}"
        );
        let verdicts: Vec<_> = reversed
            .cohorts
            .iter()
            .map(|c| c.verdict.decision)
            .collect();
        assert_eq!(verdicts, [Decision::Ship, Decision::Stop]);
        let even = readout(seed, 0.7);
        assert!(!even.differences[0].reversal);
        differing += usize::from(even.differences[0].differs);
    }
    rate("an even effect said to differ", differing, RUNS, 0.0..=5.0);
}
