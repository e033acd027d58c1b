//! The server's half: measuring one client's signal and answering with a target.

use crate::frame_lock::FrameLock;
use crate::steering::{Frames, Steering};
use crate::{
    ClientTime, CommandNumber, Decision, Micros, Offset, PolicySpec, PredictWhen, ServerTime,
    Timing,
};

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
/// # The need
///
/// Policies work on the *need*: the offset at which a command would have arrived exactly when due.
///
/// The client makes command `k` when its wall clock plus its offset reaches `due(k)`. Suppose that
/// it did so with the offset `made_with`, and that the command reached the server at `arrival`. An
/// offset larger by `d` would have made it, and so brought it, `d` earlier. It is just in time
/// when `arrival − d = due(k)`, so
///
/// ```text
/// need = made_with + (arrival − due(k))
/// ```
///
/// A larger `made_with` gives an `arrival` that is earlier by as much, so the two cancel. The need
/// therefore describes the link and the client's frames alone. It does not move when the client
/// obeys a target, and a policy never chases its own corrections. The exception is a client whose
/// frames keep in step with the quantum, as at 60 frames and 60 ticks a second. That is noticed,
/// and policies are then given the delay plus a whole frame.
///
/// Of a packet's new commands the oldest has the largest need, so only that one is measured. A
/// command that is still missing arrives no earlier than now, which gives a lower bound that grows
/// through an outage: `offset + (now − due(k))`. A tick's need is the largest of these, and the
/// *signal*, buffered minus missing input, is `offset − need`.
pub struct Throttle {
    pub(crate) timing: Timing,
    pub(crate) steering: Steering,
    client: Option<ClientState>,
    /// Packets and ticks up to this time are ignored, because the server had stalled.
    hitch_until: Option<ServerTime>,
    last: Option<Decision>,
}

/// What the client's packets have said so far.
struct ClientState {
    sent: ClientTime,
    offset: Offset,
    first_missing: CommandNumber,
    /// The client's frame time, as twice the mean wait: commands wait half a frame on average.
    frame_time: Micros,
    wait_samples: i64,
    lock: FrameLock,
    /// With several ticks to a command, the newest need is repeated until this time. The ticks
    /// between two commands would otherwise pull a mean or a quantile down.
    held: Option<(ServerTime, Offset)>,
}

impl ClientState {
    /// Takes the time from a command's deadline on the client until its packet left.
    fn update_frame_time(&mut self, wait: Micros, quantum: Micros) {
        // A longer wait is a lost packet or one slow frame, not the client's frame rate.
        let wait = wait.clamp(Micros::ZERO, self.frame_time + quantum / 4);
        self.wait_samples = (self.wait_samples + 1).min(200);
        self.frame_time += (wait * 2 - self.frame_time) / self.wait_samples;
    }
}

impl Throttle {
    /// A throttle for a client that has sent nothing yet. All its memory is allocated here.
    ///
    /// # Panics
    /// If `timing` fails [`Timing::validate`].
    pub fn new(timing: Timing, policy: &PolicySpec) -> Self {
        timing.assert_valid();
        Self {
            timing,
            steering: Steering::new(timing, policy),
            client: None,
            hitch_until: None,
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
        let client = self.client.get_or_insert(ClientState {
            sent: packet.sent,
            offset: packet.offset,
            first_missing: packet.first,
            frame_time: self.timing.quantum,
            wait_samples: 8,
            lock: FrameLock::new(self.timing.quantum),
            held: None,
        });
        if packet.sent >= client.sent {
            (client.sent, client.offset) = (packet.sent, packet.offset);
        }
        client.lock.packet(packet.sent, packet.offset);
        let oldest_new = client.first_missing.max(packet.first);
        let made_with = packet.made_with.get((oldest_new - packet.first) as usize);
        let need = made_with.map(|&offset| offset + (arrival - self.timing.due(oldest_new)));
        client.first_missing = client.first_missing.max(end);

        if Some(arrival) > self.hitch_until {
            let delay = arrival - packet.sent;
            if let Some(need) = need {
                client.update_frame_time(need - delay, self.timing.quantum);
                if self.timing.tick < self.timing.quantum {
                    client.held = Some((arrival + self.timing.quantum, need));
                }
            }
            let at = arrival - ServerTime::ZERO;
            self.steering.packet(at, delay, need);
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
        if Some(now) > self.hitch_until {
            // This grows through an outage, when no packet comes to report it.
            let overdue = client.offset + (now - self.timing.due(client.first_missing));
            let held = client.held.filter(|&(until, _)| now < until);
            let overdue = held.map_or(overdue, |(_, need)| need.max(overdue));
            let frames = client.lock.frame();
            let frames = frames.map_or(Frames::Beating(client.frame_time), Frames::InStep);
            let at = now - ServerTime::ZERO;
            self.last = self.steering.tick(at, overdue, client.offset, frames);
        }
        self.last
    }

    /// Says that the server stalled, so that packets stamped and ticks run up to `until` are not
    /// held against the link. Call it before feeding those packets in. The target stays meanwhile.
    pub fn hitch(&mut self, until: ServerTime) {
        self.hitch_until = self.hitch_until.max(Some(until));
    }

    /// Forgets the client's past, as when it has set its clock in one step after a pause.
    pub fn resync(&mut self) {
        self.client = None;
        self.last = None;
        self.steering.reset();
    }
}

impl PredictWhen {
    /// The rule that applies under `policy`, which is never `Auto`.
    ///
    /// The goals `no-surplus` and `no-prediction` keep nearly every command a little late. Under
    /// `Run` that is one endless run of starved commands, and nearly all would be predicted. The
    /// same holds for a `forecast` to which an extrapolated command is cheaper than a predicted one.
    pub fn for_policy(self, policy: &PolicySpec) -> Self {
        let is_cheap = |price| policy.number("extrapolation").is_some_and(|it| it < price);
        match (self, policy.get("goal")) {
            (Self::Auto, _) if policy.number("price").is_some_and(is_cheap) => Self::Late,
            (Self::Auto, Some("no-surplus" | "no-prediction")) => Self::Late,
            (Self::Auto, _) => Self::Run,
            (chosen, _) => chosen,
        }
    }
}
