//! Tells a flow that was captured where it was sent, and so has no delay to show.

use super::flow::Flow;
use crate::import::capture::Capture;

/// A flow is flat if its delay stays within this many milliseconds, outliers aside.
const FLAT_MS: f64 = 3.0;

/// What one direction of a conversation shows of where it was captured.
#[derive(Clone, Copy)]
pub(super) struct Evidence {
    is_outgoing: bool,
    /// The routers that it has crossed, going by the TTLs that systems start with.
    hops: u8,
    packets: usize,
    /// Whether next to nothing was delayed or lost. `None` if it gives no delays.
    is_flat: Option<bool>,
    /// Whether its packets hold a sequence or a time that could be read.
    has_fields: bool,
}

impl Evidence {
    pub fn of(flow: &Flow) -> Self {
        let initial_ttl = [64, 128].into_iter().find(|ttl| *ttl >= flow.ttl);
        Self {
            is_outgoing: flow.is_outgoing,
            hops: initial_ttl.unwrap_or(u8::MAX) - flow.ttl,
            packets: flow.packets.len(),
            is_flat: None,
            has_fields: false,
        }
    }

    /// Takes account of one of the flow's streams.
    pub fn add(&mut self, capture: &Capture, has_fields: bool) {
        let spread = capture
            .percentiles([0.1, 0.9])
            .map(|[low, high]| high - low);
        // Without a sequence, a send that was skipped looks like a loss.
        let max_lost = if has_fields {
            0
        } else {
            capture.facts.samples / 100
        };
        let is_flat = spread < Some(FLAT_MS) && capture.facts.lost <= max_lost;
        self.is_flat = Some(is_flat && self.is_flat != Some(false));
        self.has_fields = has_fields;
    }

    /// `reverse` is the other direction, if it was captured and picked. A user who picks only the
    /// outgoing direction gets it, since a queue on the capturing host does show there.
    pub fn is_at_sender(&self, reverse: Option<&Self>, is_picked_by_user: bool) -> bool {
        let Some(reverse) = reverse else {
            return self.is_outgoing && !is_picked_by_user;
        };
        // On loopback or in one LAN there are no hops to go by, only the delays.
        let is_reverse_rough = reverse.is_flat.map_or(!self.has_fields, |is_flat| !is_flat);
        let is_smoother =
            self.is_flat == Some(true) && is_reverse_rough && 4 * reverse.packets >= self.packets;
        self.is_outgoing
            || (!reverse.is_outgoing && self.hops <= 1 && (reverse.hops >= 3 || is_smoother))
    }
}
