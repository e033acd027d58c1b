//! Runs other policies closed-loop on the link that a player's packets reveal.
//!
//! Each shadow is a replay that keeps pace with the game: a client of its own, whose packets leave
//! when the real client's did and meet the same delay or loss.

use slackline_replay::run::{Runner, Score, Settings};
use slackline_rows::{Counters, RecordedPacket};
use slackline_session::{Interval, Policies};
use slackline_throttle::{Micros, Pacing, PolicySpec, ServerTime, Timing};

use crate::ClientKind;

/// The most packets kept for one interval: a minute at 1,000 frames a second.
const MAX_HELD: usize = 65_536;
/// Intervals that begin within this of a run's start are not scored, much as in a replay.
const WARM_UP: Micros = Micros::millis(4_500);
/// A packet that takes longer is as good as lost.
const MAX_DELAY: Micros = Micros::millis(10_000);
/// A run starts again when no packet has come within this of the floor for [`ADRIFT_FOR`]: the
/// clocks have drifted apart, or the route has changed.
const ADRIFT_BY: Micros = Micros::millis(100);
const ADRIFT_FOR: Micros = Micros::millis(30_000);
/// For a client that acks no snapshots, so that its RTT is unknown.
const ASSUMED_RTT: Micros = Micros::millis(60);

pub(super) struct Shadows {
    client: ClientKind,
    /// Each shadow policy, and the settings that it would run under for this player.
    shadows: Vec<(PolicySpec, Settings)>,
    /// The packets of the open interval.
    held: Vec<RecordedPacket>,
    run: Option<Run>,
}

struct Run {
    /// Each with its score at the end of the last interval.
    runners: Vec<(Runner, Score)>,
    began: ServerTime,
    first: RecordedPacket,
    next_sequence: u64,
    /// The link's min delay, taken to be half of the min RTT.
    floor: Micros,
    /// Arrival less send time, for a packet with no delay: the difference between the two clocks.
    clock_gap: Micros,
    /// The client's time from the first packet to the last one played.
    elapsed: Micros,
    last_delay: Option<Micros>,
    /// What `elapsed` was when a packet last came within [`ADRIFT_BY`] of the floor.
    last_near_floor: Micros,
}

impl Shadows {
    pub(super) fn new(client: ClientKind) -> Self {
        Self {
            client,
            shadows: Vec::new(),
            held: Vec::new(),
            run: None,
        }
    }

    /// Gives each of `shadows` the pacing, slew and prediction rule of the player's `live` policies.
    /// If that changes anything, the run starts again.
    pub(super) fn configure(&mut self, shadows: &[PolicySpec], live: &Policies, timing: Timing) {
        let (pacing, client) = match self.client {
            ClientKind::Embedded => (live.pacing(), None),
            // Each of its delays holds the wait for a frame already.
            ClientKind::Own(response) => (Pacing::Deadline, response),
        };
        let with_settings = |shadow: &PolicySpec| {
            let mut policies = live.clone();
            policies.command = shadow.clone();
            let settings = Settings {
                timing: policies.apply(timing),
                pacing,
                client,
                warm_up: Micros::ZERO,
                ..Settings::default()
            };
            (policies.command, settings)
        };
        // The game's own controller can be played only with a model of its client.
        let playable = shadows
            .iter()
            .filter(|it| client.is_some() || !it.is_game());
        let shadows = Vec::from_iter(playable.map(with_settings));
        if shadows != self.shadows {
            (self.shadows, self.run) = (shadows, None);
        }
    }

    pub(super) fn packet(&mut self, packet: &RecordedPacket) {
        if self.held.len() < MAX_HELD {
            self.held.push(*packet);
        }
    }

    /// Plays the packets of an interval that has closed, and returns what each shadow policy scored
    /// on them. Nothing is returned for an interval in which a run starts or breaks off.
    pub(super) fn score(&mut self, closed: &Interval) -> Vec<(&PolicySpec, Counters)> {
        let (held, going) = (std::mem::take(&mut self.held), self.run.take());
        let Some(mut run) = going.or_else(|| Run::start(&held, closed, &self.shadows)) else {
            return Vec::new();
        };
        // Measured on the server's clock, since the packets lag while a lost one is waited for.
        let is_warm = closed.start - run.began >= WARM_UP;
        if !held.iter().all(|packet| run.play(packet, closed.end)) {
            return Vec::new();
        }
        let since = |(runner, before): &mut (Runner, Score)| {
            let now = runner.score();
            difference(&now, &std::mem::replace(before, now))
        };
        let policies = self.shadows.iter().map(|(policy, _)| policy);
        let scores = policies.zip(run.runners.iter_mut().map(since)).collect();
        self.run = Some(run);
        if is_warm { scores } else { Vec::new() }
    }
}

impl Run {
    fn start(
        held: &[RecordedPacket],
        closed: &Interval,
        shadows: &[(PolicySpec, Settings)],
    ) -> Option<Self> {
        // The clocks' difference cannot be told from the delay, so the fastest packet is given
        // half of the min RTT.
        let floor = (closed.min_rtt.unwrap_or(ASSUMED_RTT) / 2).min(MAX_DELAY / 2);
        let runner = |(policy, settings): &(PolicySpec, Settings)| {
            Some((Runner::new(policy, settings, floor).ok()?, Score::default()))
        };
        let first = *held.first()?;
        Some(Self {
            clock_gap: held.iter().filter_map(transit).min()? - floor,
            runners: shadows.iter().map(runner).collect::<Option<_>>()?,
            began: closed.start,
            first,
            next_sequence: first.sequence,
            floor,
            elapsed: Micros::ZERO,
            last_delay: None,
            last_near_floor: Micros::ZERO,
        })
    }

    /// False if the packet does not continue this run.
    fn play(&mut self, packet: &RecordedPacket, server_time: ServerTime) -> bool {
        let now = Micros::new(packet.sent_us) - Micros::new(self.first.sent_us);
        // A run's work grows with the client's time, so a racing clock must not be followed.
        let latest = (server_time - self.began).scaled(1.02) + MAX_DELAY;
        if (packet.epoch, packet.sequence) != (self.first.epoch, self.next_sequence)
            || !(self.elapsed..=latest).contains(&now)
            || now - self.last_near_floor > ADRIFT_FOR
        {
            return false;
        }
        let delay = transit(packet).map(|transit| {
            // No delay is negative: a packet that seems so shows the clocks to be closer.
            self.clock_gap = self.clock_gap.min(transit);
            transit - self.clock_gap
        });
        let delay = delay.filter(|&delay| delay <= MAX_DELAY);
        if delay.is_some_and(|delay| delay <= self.floor + ADRIFT_BY) {
            self.last_near_floor = now;
        }
        let before = std::mem::replace(&mut self.last_delay, delay);
        for (runner, _) in &mut self.runners {
            runner.frame(now, |sent| if sent < now { before } else { delay }, &mut ());
        }
        (self.elapsed, self.next_sequence) = (now, packet.sequence.wrapping_add(1));
        true
    }
}

fn transit(packet: &RecordedPacket) -> Option<Micros> {
    Some(Micros::new(packet.arrival_us?) - Micros::new(packet.sent_us))
}

fn difference(now: &Score, before: &Score) -> Counters {
    Counters {
        commands: (now.commands - before.commands) as u32,
        extrapolated: (now.extrapolated - before.extrapolated) as u32,
        predicted: (now.predicted - before.predicted) as u32,
        buffering_us: (now.buffered - before.buffered).get() as u64,
        offset_moved_us: (now.total_slew - before.total_slew).get() as u64,
        played_us: (now.elapsed - before.elapsed).get() as u64,
        ..Counters::default()
    }
}

#[cfg(test)]
mod tests {
    use slackline_rows::SignalKind;
    use slackline_throttle::PredictWhen;

    use super::*;

    /// What `fixed` scores in shadow under `live`, on a link whose delay steps by 150 ms each second.
    fn scored(live: &Policies) -> Counters {
        let (mut shadows, mut total) = (Shadows::new(ClientKind::Embedded), Counters::default());
        shadows.configure(
            &["fixed:window=100".parse().unwrap()],
            live,
            Timing::default(),
        );
        for row in 0..5 {
            for sequence in row * 500..(row + 1) * 500 {
                let (sent, delay) = (sequence * 10_000, sequence / 100 % 2 * 150_000);
                let packet = RecordedPacket::new(sequence as u64, sent, Some(sent + delay), 0);
                shadows.packet(&packet);
            }
            let closed = Interval {
                start: ServerTime::new(row * 5_000_000),
                end: ServerTime::new((row + 1) * 5_000_000),
                counters: Counters::default(),
                signal_kind: SignalKind::Unknown,
                flagged: false,
                is_unpaced: false,
                min_rtt: None,
                decision: None,
            };
            for (_, counters) in shadows.score(&closed) {
                total.merge(&counters);
            }
        }
        total
    }

    #[test]
    fn a_shadow_runs_with_the_slew_and_the_rule_of_the_players_arm() {
        let mut live = Policies::new("forecast".parse().unwrap());
        let dilation = |it: Counters| it.offset_moved_us as f64 / it.played_us as f64;
        let usual = scored(&live);
        assert!(dilation(usual) > 0.05);
        let slow = scored(&live.clone().with_slew(0.01).unwrap());
        assert!((0.001..=0.0101).contains(&dilation(slow)));

        live.predict_when = Some(PredictWhen::Late);
        let late = scored(&live);
        assert!(late.extrapolated > usual.extrapolated, "{late:?} {usual:?}");
    }
}
