//! How far ahead of the server a client's clock was, which a slack log does not say.

use slackline_throttle::{HintThrottle, Micros, Offset, PolicySpec, Response, ServerTime, Timing};

use super::input::Input;

/// After a longer time with no input, the client is taken to have set its clock anew.
const MAX_PAUSE_MS: f64 = 10e3;

/// Each input's lead in milliseconds, less a constant.
///
/// Given how the `client` obeys hints and its tick's length, this follows the hints that the game
/// would have sent, as a live server does. Without that, or if the slack does not follow the
/// model, the lead is taken not to have changed.
pub(super) fn estimate(
    inputs: &[Input],
    client: Option<(Response, f64)>,
    floor_ms: f64,
) -> Vec<f64> {
    let Some((response, quantum_ms)) = client else {
        return vec![0.0; inputs.len()];
    };
    let mut timing = Timing::default();
    // A file whose ticks are outside this range is refused, once all its players are read.
    timing.quantum = Micros::from_ms(quantum_ms.clamp(1.0, 1e3));
    let mut leads = Vec::with_capacity(inputs.len());
    for session in inputs.chunk_by(|a, b| a.part == b.part && b.due_ms - a.due_ms <= MAX_PAUSE_MS) {
        let mut model = HintThrottle::new(timing, Some(response), &PolicySpec::game());
        model.set_rtt(Micros::from_ms(2.0 * floor_ms));
        let (mut arrival, first) = (ServerTime::ZERO, leads.len());
        // The ticks may wrap, and the model needs only their order.
        for (tick, input) in (0..).zip(session) {
            let since_first = input.arrival_ms() - session[0].arrival_ms();
            arrival = arrival.max(ServerTime::ZERO + Micros::from_ms(since_first));
            let (offset, _) = model.receive(arrival, tick, Micros::new(input.slack_us.into()));
            leads.push((offset - Offset::ZERO).ms());
        }
        if model.has_stepped_back() {
            leads[first..].fill(0.0);
        }
    }
    leads
}
