//! Guardrails on simulated players, in virtual time, checked every 10 s.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_experiments::{
    Config,
    guardrail::Lookback,
    readout::{PlayerTotals, Totals},
    stats::SampleRatio,
};

use crate::{config, play, read};

const INTERVAL: i64 = 10;
const DAY: i64 = 86_400;

/// A player's one match of 1,000 commands, which arrives as one row.
#[derive(Clone, Copy)]
struct Match {
    time: i64,
    arm: usize,
    starved: f64,
}

/// Each arm's players, and the sums of their starved commands and of the squares.
type Moments = [[f64; 3]; 2];

/// An experiment's rows so far.
struct Fleet {
    config: Config,
    random: ChaCha8Rng,
    matches: Vec<Match>,
    /// Before each match, and after the last.
    moments: Vec<Moments>,
}

impl Fleet {
    fn new(lines: &str, seed: u64) -> Self {
        Self {
            config: config(&format!(
                "{lines}\narm = [{{ name = 'a' }}, {{ name = 'b' }}]"
            )),
            random: ChaCha8Rng::seed_from_u64(seed),
            matches: Vec::new(),
            moments: vec![Moments::default()],
        }
    }

    /// Most players starve little, and one in 20 much. `harm` is added in arm b.
    fn add(&mut self, time: i64, harm: f64) {
        let bits: u32 = self.random.random();
        let (arm, spread) = (bits as usize & 1, f64::from(bits >> 22) / 1024.0);
        let most = if (bits >> 1 & 0xffff).is_multiple_of(20) {
            300.0
        } else {
            20.0
        };
        let starved = ((spread * most).floor() + harm * arm as f64).min(1e3);
        self.matches.push(Match { time, arm, starved });
        let mut moments = self.moments[self.moments.len() - 1];
        let [n, sum, squares] = moments[arm];
        moments[arm] = [n + 1.0, sum + starved, squares + starved * starved];
        self.moments.push(moments);
    }

    /// The textbook z of arm b against arm a, from the match `first` on.
    fn z(&self, first: usize) -> f64 {
        let (from, to) = (&self.moments[first], &self.moments[self.matches.len()]);
        let (mut difference, mut variance) = (0.0, 0.0);
        for (arm, sign) in [(0, -1.0), (1, 1.0)] {
            let n = to[arm][0] - from[arm][0];
            let mean = (to[arm][1] - from[arm][1]) / n;
            difference += sign * mean;
            variance += ((to[arm][2] - from[arm][2]) / n - mean * mean) / n;
        }
        difference / variance.sqrt()
    }

    fn is_harm_shown(&self, lookback: Lookback, first: usize) -> bool {
        let mut arms = [Vec::new(), Vec::new()];
        for it in &self.matches[first..] {
            arms[it.arm].push(Totals::new(&[1e3, it.starved]));
        }
        !lookback
            .harms(&self.config.experiments()[0], "all", &arms)
            .is_empty()
    }

    fn is_harm_shown_by_the_phase(&self) -> bool {
        let player =
            |(id, it): (usize, &Match)| play(id, "all", ["a", "b"][it.arm], it.starved, 20.0);
        let players: Vec<PlayerTotals> = self.matches.iter().enumerate().map(player).collect();
        read(&self.config, &players).cohorts[0].arms[1]
            .harm
            .is_some()
    }
}

/// Plays a month of equal arms. Returns whether it was stopped, and whether it would have been by a
/// one-sided test at 2.5% over the last minutes.
///
/// The guardrail has no tolerance, which is the hardest case. A month has 259,200 looks, so the
/// real checks run only at those where a textbook z says that they could fire.
fn month_of_equal_arms(seed: u64) -> (bool, bool) {
    let mut fleet = Fleet::new(
        "min_units = 10\nguardrail = [{ metric = 'starved', max_increase = 0 }]",
        seed,
    );
    let (mut is_naively_stopped, mut highest_z) = (false, 3.2);
    for time in (0..30 * DAY).step_by(INTERVAL as usize) {
        fleet.add(time, 0.0);
        for lookback in Lookback::ALL {
            let first = (lookback.start(time).max(0) / INTERVAL) as usize;
            let z = fleet.z(first);
            is_naively_stopped |= time > DAY && z > 1.96;
            if z > 4.0 && fleet.is_harm_shown(lookback, first) {
                return (true, is_naively_stopped);
            }
        }
        // Reading the whole phase is slow, so it waits for a z that is well above the last one read.
        if fleet.z(0) > highest_z && time > 100 * INTERVAL {
            highest_z = fleet.z(0) + 0.15;
            if fleet.is_harm_shown_by_the_phase() {
                return (true, is_naively_stopped);
            }
        }
        let [a, b] = fleet.moments[fleet.matches.len()].map(|arm| arm[0]);
        if (a - b).powi(2) > 9.0 * (a + b)
            && SampleRatio::sequential([(a as u64, 0.5), (b as u64, 0.5)])
                .is_some_and(|it| it.mismatch)
        {
            return (true, is_naively_stopped);
        }
    }
    (false, is_naively_stopped)
}

#[test]
fn a_month_of_equal_arms_is_stopped_at_most_once_in_twenty() {
    let runs = std::env::var("SLACKLINE_MONTHS").map_or(40, |runs| runs.parse().unwrap());
    let (stopped, naively): (Vec<_>, Vec<_>) = (0..runs).map(month_of_equal_arms).unzip();
    let [stopped, naively] =
        [stopped, naively].map(|all| all.iter().filter(|&&it| it).count() as u64);
    println!("of {runs} simulated months, {stopped} were stopped; a plain test stops {naively}");
    assert!(stopped * 20 <= runs && naively * 2 > runs);
}

#[test]
fn a_harm_after_14_healthy_days_is_found_within_10_minutes() {
    // Players who end a match in each 10 s, and what arm b adds to their starved commands of 1,000.
    for (seed, (players, harm)) in [(3, 900.0), (10, 300.0), (100, 100.0)]
        .into_iter()
        .enumerate()
    {
        let mut fleet = Fleet::new("", seed as u64);
        let (onset, lookback) = (14 * DAY + 70, Lookback::ALL[0]);
        // The days are thinly played, which takes less time and does not touch the last minutes.
        (0..onset - 600)
            .step_by(60)
            .for_each(|time| fleet.add(time, 0.0));
        let found = (onset - 600..onset + 600)
            .step_by(INTERVAL as usize)
            .find(|&time| {
                (0..players).for_each(|_| fleet.add(time, if time < onset { 0.0 } else { harm }));
                let first = fleet
                    .matches
                    .partition_point(|it| it.time < lookback.start(time));
                fleet.is_harm_shown(lookback, first)
            });
        let seconds = found.expect("no pause within 10 minutes") - onset;
        println!(
            "{players} players in 10 s, {harm} more of 1,000 starved: found after {seconds} s"
        );
        assert!(seconds >= 0 && !fleet.is_harm_shown_by_the_phase());
    }
}
