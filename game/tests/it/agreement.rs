//! The real client and server against the replay model, which shares only the throttle with them.

use std::sync::Arc;

use slackline_game::harness::{Channel, Player};
use slackline_replay::run::{Settings, run};
use slackline_replay::{Profile, Trace};
use slackline_throttle::{Micros, Pacing, ServerTime};

use crate::stage::*;

/// How far the live game lies above the replay, in milliseconds of buffering and in points of
/// starved share.
fn gap(trace: &Arc<Trace>, policy: &str, pacing: Pacing) -> (f64, f64) {
    let settings = Settings {
        pacing,
        ..Settings::default()
    };
    let replayed = run(trace, &policy.parse().unwrap(), &settings, &mut ()).unwrap();

    let link = trace.clone();
    let up = Channel::new(move |now| link.fate_at(now - ServerTime::ZERO));
    let mut solo = Solo::new(
        policy,
        with_uplink(Player::behind(ms(0), trace.floor()), up),
    );
    let (id, mut arm) = (solo.id, policies(policy));
    arm.deadline_pacing = pacing == Pacing::Deadline;
    solo.set_policies(id, &arm);
    // A change of policies closes the row, so the rows between these two are what a replay scores.
    solo.until(4999).set_policies(id, &arm);
    solo.take_log(id);
    let live = solo.finish(trace.end().get() / 1000 - 1000);

    let commands = f64::from(live.commands);
    let buffering = live.buffering_us as f64 / 1e3 / commands;
    let starved = f64::from(live.starved()) / commands;
    assert_eq!(live.played_us + live.away_us, replayed.commands * 16_000);
    (
        buffering - replayed.buffering_ms(),
        (starved - replayed.starved_share()) * 100.0,
    )
}

fn check(traces: &[(String, Arc<Trace>)], policies: &[&'static str], pacing: Pacing) {
    under(policies, |policy| {
        let gaps: Vec<_> = traces
            .iter()
            .map(|(name, trace)| (name, gap(trace, policy, pacing)))
            .collect();
        let mean = |of: fn(&(f64, f64)) -> f64| {
            gaps.iter().map(|gap| of(&gap.1)).sum::<f64>() / gaps.len() as f64
        };
        let bias = (mean(|gap| gap.0), mean(|gap| gap.1));
        println!("{policy}, {pacing:?}: on average {bias:.3?} apart");
        // A single trace may differ by three times as much as the average, either way, since a live client starts a round trip
        // later. A slow slew remembers that past the warm-up. It also shifts the ticks on which a
        // period is estimated or an expert takes the lead.
        let limit = match policy {
            "forecast" => (2.0, 0.5),
            "cs2" => (3.0, 0.5),
            "acf:goal=no-prediction" | "psd:goal=no-prediction" => (3.0, 3.0),
            _ => (1.0, 0.5),
        };
        let is_unbiased = bias.0.abs() < limit.0 / 3.0 && bias.1.abs() < limit.1 / 3.0;
        assert!(is_unbiased, "{bias:?}");
        let apart: Vec<_> = gaps
            .iter()
            .filter(|(_, gap)| gap.0.abs() > limit.0 || gap.1.abs() > limit.1)
            .collect();
        assert!(apart.is_empty(), "{apart:?}");
    });
}

#[test]
fn the_live_game_scores_what_a_replay_does_on_generated_links() {
    let generate = |profile: &Profile| {
        (
            profile.name().to_owned(),
            Arc::new(profile.generate(1, ms(60_000))),
        )
    };
    let traces: Vec<_> = Profile::ALL.iter().map(generate).collect();
    check(&traces, &throttling(), Pacing::Frame);
    check(&traces, TUNED, Pacing::Deadline);
}

#[test]
fn the_live_game_scores_what_a_replay_does_on_real_traces() {
    let Some(folder) = crate::shared::shared("traces") else {
        return;
    };
    let files = folder.read_dir().unwrap();
    let paths = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension() == Some("csv".as_ref()));
    let traces: Vec<_> = paths
        .map(|path| {
            let text = std::fs::read_to_string(&path).unwrap();
            let number = |cell: &str| cell.parse().ok().map(Micros::from_ms);
            let cells = text
                .lines()
                .skip(1)
                .map(|line| line.split_once(',').unwrap());
            let rows = cells.map(|(time, delay)| (number(time).unwrap(), number(delay)));
            (
                format!("{:?}", path.file_name().unwrap()),
                Arc::new(Trace::from_rows(rows).unwrap()),
            )
        })
        .collect();
    check(
        &traces,
        &["fixed:window=400,margin=8", "forecast"],
        Pacing::Frame,
    );
}
