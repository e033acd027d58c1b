//! The server's half: measuring one client's signal and answering with a target.

use crate::steering::Steering;
use crate::{ClientTime, CommandNumber, Decision, Micros, Offset, PolicySpec, ServerTime, Timing};

/// The timing of one packet of commands, without the commands themselves.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Packet<'a> {
    /// When it left, on the client's wall clock.
    pub sent: ClientTime,
    /// The client's offset when it left.
    pub offset: Offset,
    /// The number of its oldest command, or of the next to be made if it holds none.
    pub first: CommandNumber,
    /// For each of its consecutive commands, the offset with which that one was made.
    pub made_with: &'a [Offset],
}

impl<'a> Packet<'a> {
    /// A packet with these fields.
    pub fn new(
        sent: ClientTime,
        offset: Offset,
        first: CommandNumber,
        made_with: &'a [Offset],
    ) -> Self {
        Self {
            sent,
            offset,
            first,
            made_with,
        }
    }
}

/// Measures buffered minus missing input for one client, and picks that client's target.
///
/// It works on the *need*: the offset that would have put the signal at zero. Unlike the signal,
/// the need does not move when the client obeys, so a policy never chases its own corrections.
pub struct Throttle {
    timing: Timing,
    steering: Steering,
    client: Option<Client>,
    /// Times up to this one were spoiled by a stall of the server.
    spoiled_until: Option<ServerTime>,
    last: Option<Decision>,
}

/// What the client's packets have said so far.
struct Client {
    sent: ClientTime,
    offset: Offset,
    first_missing: CommandNumber,
    /// Twice the mean time from a command's deadline to its packet: a frame, on a steady client.
    beat: Micros,
    beat_samples: i64,
    /// With several ticks to a command, the newest need stands until this time. The ticks between
    /// two commands would otherwise count as good news in a mean or a quantile.
    held: Option<(ServerTime, Offset)>,
}

impl Client {
    fn note_wait(&mut self, wait: Micros, quantum: Micros) {
        // A longer wait is a lost packet or one slow frame, not the client's rhythm.
        let wait = wait.clamp(Micros::ZERO, self.beat + quantum / 4);
        self.beat_samples = (self.beat_samples + 1).min(200);
        self.beat += (wait * 2 - self.beat) / self.beat_samples;
    }
}

impl Throttle {
    /// A throttle for a client that has sent nothing yet. All its memory is allocated here.
    ///
    /// # Panics
    /// If `timing` fails [`Timing::validate`].
    pub fn new(timing: Timing, policy: &PolicySpec) -> Self {
        timing.assert_valid();
        Self::with_steering(timing, Steering::new(timing, policy))
    }

    pub(crate) fn with_steering(timing: Timing, steering: Steering) -> Self {
        Self {
            timing,
            steering,
            client: None,
            spoiled_until: None,
            last: None,
        }
    }

    /// Changes the policy of a connected client, whose clock then slews to the new target.
    /// This allocates.
    pub fn set_policy(&mut self, policy: &PolicySpec) {
        self.steering.set_policy(policy);
    }

    /// As [`set_policy`](Self::set_policy), without allocating: takes the policy of `spare`, a new
    /// throttle with the same timing that was built off the tick, and leaves the old one in it.
    pub fn swap_policy(&mut self, spare: &mut Self) {
        self.steering.swap_policy(&mut spare.steering);
    }

    /// Measures a packet. Stamp `arrival` when the packet comes, not when the tick reads it.
    ///
    /// Returns `false`, and learns nothing, if a command in it is beyond [`Timing::max_lead`].
    pub fn receive(&mut self, arrival: ServerTime, packet: &Packet<'_>) -> bool {
        let end = packet.first + packet.made_with.len() as i64;
        if self.timing.due(end + -1) - arrival > self.timing.max_lead {
            return false;
        }
        let client = self.client.get_or_insert(Client {
            sent: packet.sent,
            offset: packet.offset,
            first_missing: packet.first,
            beat: self.timing.quantum,
            beat_samples: 8,
            held: None,
        });
        if packet.sent >= client.sent {
            (client.sent, client.offset) = (packet.sent, packet.offset);
        }
        let oldest_new = client.first_missing.max(packet.first);
        let made_with = packet.made_with.get((oldest_new - packet.first) as usize);
        let need = made_with.map(|&offset| offset + (arrival - self.timing.due(oldest_new)));
        client.first_missing = client.first_missing.max(end);

        if Some(arrival) > self.spoiled_until {
            let delay = arrival - packet.sent;
            if let Some(need) = need {
                client.note_wait(need - delay, self.timing.quantum);
                if self.timing.tick < self.timing.quantum {
                    client.held = Some((arrival + self.timing.quantum, need));
                }
            }
            self.steering
                .packet(arrival - ServerTime::ZERO, delay, need);
        }
        true
    }

    /// The ack to send back with each target: the client need not repeat commands before this one.
    /// `None` until the first packet.
    pub fn ack(&self) -> Option<CommandNumber> {
        self.client.as_ref().map(|client| client.first_missing)
    }

    /// Decides the target; `None` until the first packet. Call it once every [`Timing::tick`].
    pub fn tick(&mut self, now: ServerTime) -> Option<Decision> {
        let client = self.client.as_ref()?;
        if Some(now) > self.spoiled_until {
            // This grows through an outage, when no packet brings the bad news.
            let overdue = client.offset + (now - self.timing.due(client.first_missing));
            let held = client.held.filter(|&(until, _)| now < until);
            let overdue = held.map_or(overdue, |(_, need)| need.max(overdue));
            self.last =
                self.steering
                    .tick(now - ServerTime::ZERO, overdue, client.offset, client.beat);
        }
        self.last
    }

    /// Says that the server stalled, so that packets stamped and ticks run up to `until` are not
    /// held against the link. Call it before feeding those packets in. The target stays meanwhile.
    pub fn hitch(&mut self, until: ServerTime) {
        self.spoiled_until = self.spoiled_until.max(Some(until));
    }

    /// Forgets the client's past, as when it has set its clock in one step after a pause.
    pub fn resync(&mut self) {
        self.client = None;
        self.last = None;
        self.steering.reset();
    }
}
