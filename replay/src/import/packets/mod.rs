//! One link's packets as their receiver logged them: perhaps numbered, perhaps stamped by the
//! sender's own clock, and with no row for most of those that were lost.

mod clocks;
mod numbering;
mod packet;

use packet::Packet;

use super::{
    capture::{Builder, Capture, Format},
    options::{Measure, Options},
};
use crate::{
    ReadError,
    trace::{MAX_ROWS, TraceError},
};

/// The delay that the fastest packet is given, unless the user knows better.
const ASSUMED_FLOOR_MS: f64 = 20.0;

/// Collects packets in the order of their file.
#[derive(Debug, Default)]
pub(super) struct Packets {
    packets: Vec<Packet>,
    is_numbered: bool,
    is_stamped: bool,
}

impl Packets {
    /// Adds a packet. `sequence` may wrap at any width. Without send times, packets are taken to
    /// have left at a steady pace, by their sequence. Without an arrival, the packet was lost.
    pub fn push(
        &mut self,
        sequence: Option<i64>,
        sent_us: Option<i64>,
        arrival_us: Option<i64>,
    ) -> Result<(), TraceError> {
        let Some(sent) = sent_us.or(arrival_us) else {
            // The gap that it leaves in the sequence shows the loss.
            return Ok(());
        };
        if self.len() >= MAX_ROWS {
            return Err(TraceError::TooManyRows);
        }
        // Doubling would reserve far more than a thousand long links need.
        if self.len() == self.packets.capacity() {
            self.packets.reserve_exact(self.len() / 4 + 16);
        }
        self.is_numbered |= sequence.is_some();
        self.is_stamped |= sent_us.is_some();
        self.packets.push(Packet {
            number: sequence.unwrap_or(self.len() as i64) as i32,
            sent: sent as f64,
            transit: arrival_us.map_or(f64::INFINITY, |it| it.saturating_sub(sent) as f64),
        });
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.packets.len()
    }

    /// The one-way capture, where send and arrival times are on different clocks.
    pub fn into_capture(mut self, format: Format, options: &Options) -> Result<Capture, ReadError> {
        let mut capture = Builder::default();
        if options.floor_ms.is_none() {
            capture.warn(
                "the offset between two clocks hides the least delay, so it is taken to be 20 ms; \
                 if you know the ping, pass half of it as --floor",
            );
        }
        let floor = options.floor_ms.unwrap_or(ASSUMED_FLOOR_MS) * 1e3;
        if format != Format::Pcap {
            self.read_zeros_as_lost(&mut capture);
        }
        self.sort_if_shuffled();
        if !self.is_stamped {
            self.number_and_cut(&mut capture)?;
            self.stamp_steadily();
            capture.warn("there are no send times, so packets are taken to leave at a steady pace");
        }
        clocks::check_one_sender(&self.packets)?;
        clocks::check_rates(&self.packets)?;
        let pace = packet::pace(&self.packets);
        let starts = clocks::join_steps(&mut self.packets, pace);
        if starts.len() > 1 {
            capture.warn("a clock was set or restarted; the jump is taken out of the delay");
        }
        let drift = clocks::align(&mut self.packets, &starts, floor);
        if self.is_stamped {
            self.number_and_cut(&mut capture)?;
        }
        self.write(&mut capture)?;
        let mut capture = capture.finish(format, Measure::OneWay)?;
        capture.facts.drift_ppm = Some(drift * 1e6);
        Ok(capture)
    }

    /// Adds the rows to `capture`, where sending and arrival are on one clock.
    pub fn write_to(mut self, capture: &mut Builder) -> Result<(), ReadError> {
        self.sort_if_shuffled();
        if !self.number(capture)?.is_empty() {
            capture.warn("the sequence restarts; packets lost around that do not show");
        }
        Ok(self.write(capture)?)
    }

    /// Takes the packets as unnumbered after all.
    pub fn forget_sequence(&mut self) {
        self.is_numbered = false;
        (self.packets.iter_mut().zip(0..)).for_each(|(it, index)| it.number = index);
    }

    /// A logger may leave the arrival of a lost packet at 0. That is a real time only if other
    /// arrivals are near it, and the packets that have it left at about the same time.
    fn read_zeros_as_lost(&mut self, capture: &mut Builder) {
        const NEAR_ARRIVAL_US: f64 = 60e6;
        const NEAR_SENT_US: f64 = 5e6;
        let is_zero = |packet: &Packet| packet.arrival() == 0.0;
        let (zeros, others) = (
            self.packets.iter().filter(|it| is_zero(it)),
            self.packets
                .iter()
                .filter(|it| it.has_arrived() && !is_zero(it)),
        );
        let mut sent = zeros.map(|packet| packet.sent);
        let Some(first_sent) = sent.next() else {
            return;
        };
        let Some(nearest) = others.map(|it| it.arrival().abs()).reduce(f64::min) else {
            return;
        };
        if nearest < NEAR_ARRIVAL_US && sent.all(|it| (it - first_sent).abs() < NEAR_SENT_US) {
            return;
        }
        capture.warn("an arrival of 0 is read as a lost packet, since it does not fit the others");
        if self.is_stamped {
            let zeros = self.packets.iter_mut().filter(|it| is_zero(it));
            zeros.for_each(|packet| packet.transit = f64::INFINITY);
        } else {
            // The gaps that they leave in the sequence show the losses.
            self.packets.retain(|packet| !is_zero(packet));
        }
    }

    /// A log is in order of time, but for clocks that are set back; a query's result may be in any
    /// order.
    fn sort_if_shuffled(&mut self) {
        let is_back = |pair: &[Packet], by: f64| {
            pair[1].sent < pair[0].sent - by && pair[1].arrival() < pair[0].arrival() - by
        };
        let pairs = || self.packets.windows(2);
        let is_reversed = pairs().filter(|pair| is_back(pair, 0.0)).count() > self.len() / 4;
        // Both clocks are not set back at once.
        let has_leapt_back = self.is_stamped && pairs().any(|pair| is_back(pair, 1e6));
        if is_reversed || has_leapt_back {
            let has_losses = !self.packets.iter().all(|packet| packet.has_arrived());
            let time = |it: &Packet| if has_losses { it.sent } else { it.arrival() };
            let key = |it: &Packet| (time(it) as i64, it.sent as i64, it.number);
            self.packets.sort_unstable_by_key(key);
            if !self.is_numbered {
                self.forget_sequence();
            }
        }
    }

    /// Turns sequence numbers into places in the stream, and gives the indices of restarts.
    fn number(&mut self, capture: &mut Builder) -> Result<Vec<usize>, ReadError> {
        let stride = numbering::stride(&self.packets);
        match stride {
            Some(1) => {}
            Some(stride) => capture.warn(format!(
                "the sequence rises in steps of {stride}, so each such step is taken for one packet"
            )),
            None => capture.warn("the sequence does not count packets, so losses do not show"),
        }
        let Some(stride) = stride.filter(|_| self.is_numbered) else {
            self.forget_sequence();
            return Ok(Vec::new());
        };
        let pace = packet::pace(&self.packets);
        numbering::unwrap(&mut self.packets, pace, stride)
    }

    /// As [`number`](Self::number), and cuts out the time for which the sender was away before
    /// each restart.
    fn number_and_cut(&mut self, capture: &mut Builder) -> Result<(), ReadError> {
        let mut restarts = self.number(capture)?.into_iter().peekable();
        if restarts.peek().is_some() {
            capture.warn("the sequence restarts, as on a reconnect; the time between is cut out");
        }
        let pace = packet::pace(&self.packets);
        let (mut cut, mut newest) = (0.0, f64::MIN);
        for (index, packet) in self.packets.iter_mut().enumerate() {
            if restarts.next_if_eq(&index).is_some() {
                cut += (packet.sent - cut - newest - pace).max(0.0);
            }
            packet.sent -= cut;
            newest = newest.max(packet.sent);
        }
        Ok(())
    }

    /// Gives each packet a send time from its place in the stream. Until now, `sent` has held the
    /// arrival.
    fn stamp_steadily(&mut self) {
        let pace = packet::pace(&self.packets);
        for packet in &mut self.packets {
            let sent = f64::from(packet.number) * pace;
            (packet.sent, packet.transit) = (sent, packet.sent - sent);
        }
    }

    /// Gives `capture` a row for each place in the stream. Lost packets are spread evenly over
    /// their gap, and of several copies of a packet the first to arrive counts.
    fn write(mut self, capture: &mut Builder) -> Result<(), TraceError> {
        let key = |it: &Packet| (it.number, it.arrival() as i64);
        self.packets.sort_unstable_by_key(key);
        let pace = packet::pace(&self.packets);
        let mut previous: Option<Packet> = None;
        let mut repeats = 0;
        for &packet in &self.packets {
            if let Some(last) = previous {
                let (steps, elapsed) = (packet.number - last.number, packet.sent - last.sent);
                if steps == 0 && elapsed.abs() < 1e3 {
                    capture.duplicates += 1;
                    continue;
                }
                repeats += usize::from(steps == 0);
                // If the sender was silent for part of the gap, that part is no outage.
                let each = (elapsed / f64::from(steps)).min(2.0 * pace);
                for before in (1..steps).rev() {
                    capture.push((packet.sent - f64::from(before) * each) / 1e3, None)?;
                }
            }
            previous = Some(packet);
            let delay_ms = packet.has_arrived().then_some(packet.transit / 1e3);
            capture.push(packet.sent / 1e3, delay_ms)?;
        }
        if repeats > (self.len() / 4).max(10) {
            capture.warn(
                "many packets share a sequence number, so losses may not show; if they are of \
                 several links, name that column with --link-column",
            );
        }
        Ok(())
    }
}
