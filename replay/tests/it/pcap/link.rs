//! A simulated link whose true delays are known, and the check of a capture against them.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_replay::import::{self, Capture, Options};

use super::write::{self, Datagram};

pub const CLIENT: &str = "192.0.2.7:5000";
pub const SERVER: &str = "198.51.100.1:27015";
/// The capturing host's clock when the first packet leaves.
pub const START_US: i64 = 1_700_000_000_000_000;

/// When each packet left, and its delay unless it was lost. In microseconds.
#[derive(Clone)]
pub struct Link(pub Vec<(i64, Option<i64>)>);

impl Link {
    /// Delays of 30 ms plus up to `jitter_ms`, mostly little of it. The ends are never lost.
    pub fn new(sent_us: impl IntoIterator<Item = i64>, jitter_ms: f64, loss: f64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(7);
        let sent_us = Vec::from_iter(sent_us);
        let packet = |(index, sent): (usize, &i64)| {
            let delay = 30_000 + (random.random::<f64>().powi(3) * jitter_ms * 1e3) as i64;
            let is_lost = (10..sent_us.len() - 10).contains(&index) && random.random_bool(loss);
            (*sent, (!is_lost).then_some(delay))
        };
        Self(sent_us.iter().enumerate().map(packet).collect())
    }

    pub fn steady(count: i64, interval_us: i64, jitter_ms: f64, loss: f64) -> Self {
        Self::new((0..count).map(|index| index * interval_us), jitter_ms, loss)
    }

    /// In order of arrival. `payload` is given each packet's index and send time.
    pub fn datagrams(&self, mut payload: impl FnMut(i64, i64) -> Vec<u8>) -> Vec<Datagram> {
        let datagram = |(&(sent, delay), index): (&(i64, Option<i64>), i64)| {
            Some(Datagram {
                time_us: START_US + sent + delay?,
                from: CLIENT.parse().unwrap(),
                to: SERVER.parse().unwrap(),
                ttl: 64,
                payload: payload(index, sent),
            })
        };
        let mut all = Vec::from_iter(self.0.iter().zip(0..).filter_map(datagram));
        all.sort_by_key(|datagram| datagram.time_us);
        all
    }

    /// As RTP whose sequence and timestamp both wrap within seconds.
    pub fn rtp(&self, hertz: i64, ssrc: u32) -> Vec<Datagram> {
        self.datagrams(|index, sent_us| {
            let timestamp = (sent_us - 2_000_000) * hertz / 1_000_000;
            write::rtp(96, 65_400 + index, timestamp, ssrc, 20)
        })
    }

    /// Asserts that the capture has the same losses, and the same delays above the minimum.
    #[track_caller]
    pub fn check(&self, capture: &Capture, tolerance_ms: f64) {
        let trace = capture.clone().into_trace().unwrap();
        assert_eq!(trace.len(), self.0.len(), "{:?}", capture.facts);
        let floor = self.0.iter().filter_map(|packet| packet.1).min().unwrap();
        for ((time, delay), (sent, truth)) in trace.rows().zip(&self.0) {
            let found = delay.map(|delay| (delay - trace.floor()).ms());
            let truth = truth.map(|truth| (truth - floor) as f64 / 1e3);
            let is_right = match (found, truth) {
                (Some(found), Some(truth)) => (found - truth).abs() <= tolerance_ms,
                _ => found == truth,
            };
            assert!(
                is_right,
                "sent at {sent} µs, read at {time:?}: {found:?} for {truth:?}"
            );
        }
    }
}

/// The same datagrams between two other ends.
pub fn between(from: &str, to: &str, mut datagrams: Vec<Datagram>) -> Vec<Datagram> {
    for datagram in &mut datagrams {
        (datagram.from, datagram.to) = (from.parse().unwrap(), to.parse().unwrap());
    }
    datagrams
}

/// Payloads that tell nothing, as if encrypted.
pub fn opaque() -> impl FnMut(i64, i64) -> Vec<u8> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    move |_, _| random.random::<[u8; 24]>().into()
}

pub fn read_all(file: &[u8], options: &Options) -> Result<Vec<Capture>, String> {
    import::read_all(file, options).map_err(|cause| cause.to_string())
}

#[track_caller]
pub fn assert_warns(capture: &Capture, text: &str) {
    let warnings = &capture.warnings;
    assert!(warnings.iter().any(|it| it.contains(text)), "{warnings:#?}");
}

#[track_caller]
pub fn assert_refuses(file: &[u8], options: &Options, text: &str) {
    let message = read_all(file, options)
        .map(|all| all[0].facts.clone())
        .unwrap_err();
    assert!(message.contains(text), "{message}");
}
