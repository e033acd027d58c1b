//! One client of a game that has already shipped: measured from the server, and steered by hints.

use std::collections::VecDeque;

use slackline_rows::{Counters, RecordedPacket, RecordedTick};
use slackline_throttle::{
    Decision, Fate, Hint, HintThrottle, Micros, Offset, Reason, Response, ServerTime,
};

use super::sequence::{Order, Sequences};
use super::session::PreparedPolicies;
use crate::event::{last_decision, push_event};
use crate::signal_kind::Shape;
use crate::{Config, Event, Interval, Policies, Warning};

/// A longer time between two inputs counts as time away.
const MAX_GAP: Micros = Micros::millis(2000);
/// An input that claims to be later than this is counted as this late.
const MAX_LATE: Micros = Micros::millis(60_000);
/// Tick numbers that disagree with the server's clock by more than this have started again.
const MAX_JUMP: Micros = Micros::millis(1000);
/// How many ticks show whether the quantum is the game's, and the share by which it may differ.
const QUANTUM_CHECK: (i64, f64) = (250, 0.03);

/// The server's side of a client that runs none of Slackline's code.
///
/// 1. For each input that arrives, call [`handle_input`](Self::handle_input). If it returns a
///    hint, send that in place of the game's own.
/// 2. Then call [`poll_event`](Self::poll_event) until it returns `None`.
/// 3. When the client leaves, call [`close`](Self::close) and poll the last events.
///
/// Steps 1 and 2 never allocate. Only inputs that arrive are counted: a tick for which the client
/// sent nothing is not late.
///
/// # Example
/// ```
/// use slackline_session::{Config, Event, Micros, ObservedSession, Policies, ServerTime};
///
/// // Observing needs neither a policy nor a model of the client.
/// let mut session = ObservedSession::new(&Config::default(), None, &Policies::new("game".parse()?));
/// for (tick, slack) in [(1, 12), (4, -3), (6, 9)] {
///     let arrival = ServerTime::new((tick * 16 - slack) * 1000);
///     assert_eq!(session.handle_input(arrival, tick, Micros::millis(slack)), None);
/// }
/// session.close(ServerTime::new(100_000));
/// let Some(Event::Interval(row)) = std::iter::from_fn(|| session.poll_event()).last() else {
///     panic!("closing ends the open interval");
/// };
/// assert_eq!((row.counters.commands, row.counters.starved()), (3, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ObservedSession {
    config: Config,
    policies: Policies,
    throttle: HintThrottle,
    /// The last hint, which also answers a copy of an input.
    hint: Option<Hint>,
    min_rtt: Option<Micros>,
    ticks: Sequences,
    /// The first and the newest input since the game's ticks last started again.
    span: Option<(Input, Input)>,
    /// How often they have.
    epoch: u32,
    /// When the open interval began; `None` until the first input under the current policies.
    start: Option<ServerTime>,
    /// The time up to which `counters` hold the time played and away.
    counted_until: ServerTime,
    counters: Counters,
    shape: Shape,
    is_recording: bool,
    /// Inputs that were the newest when they came. It numbers the packets of a recording.
    recorded: u64,
    warned: Vec<Warning>,
    events: VecDeque<Event>,
}

#[derive(Clone, Copy)]
struct Input {
    tick: i64,
    due: ServerTime,
    offset: Offset,
}

impl ObservedSession {
    /// A session for a client that has sent nothing yet. The quantum in `config` is the length of
    /// the game's tick. It steers if it has a `response` and the command policy is not `game`.
    pub fn new(config: &Config, response: Option<Response>, policies: &Policies) -> Self {
        Self {
            config: *config,
            policies: policies.clone(),
            throttle: HintThrottle::new(policies.apply(config.timing), response, &policies.command),
            hint: None,
            min_rtt: None,
            ticks: Sequences::default(),
            span: None,
            epoch: 0,
            start: None,
            counted_until: ServerTime::ZERO,
            counters: Counters::default(),
            shape: Shape::new(config.interval),
            is_recording: false,
            recorded: 0,
            warned: Vec::with_capacity(2),
            events: VecDeque::with_capacity(Event::MAX_WAITING),
        }
    }

    /// Takes the input for the game's `tick`, which came at `arrival` with `slack` left until that
    /// tick. A negative slack is late. An input that comes again counts once, and gets the last hint.
    ///
    /// Returns the hint to send, or `None` where the game should send its own.
    pub fn handle_input(&mut self, arrival: ServerTime, tick: i64, slack: Micros) -> Option<Hint> {
        let timing = self.config.timing;
        self.count_time(arrival);
        if slack > timing.max_lead {
            self.counters.refused = self.counters.refused.saturating_add(1);
            return None;
        }
        let (slack, due) = (slack.max(-MAX_LATE), arrival + slack.max(-MAX_LATE));
        self.check_ticks(tick, due);
        // Flipping the sign bit keeps the order of ticks that are below zero.
        let order = self.ticks.insert((tick ^ i64::MIN) as u64);
        if order == Order::Duplicate {
            // The game's own hint would pull a steered client away, and the model would not know.
            return self.hint;
        }
        let (offset, hint) = self.throttle.receive(arrival, tick, slack);
        self.hint = hint;
        if self
            .decision()
            .is_some_and(|it| it.reason == Reason::SteppedBack)
        {
            self.warn(Warning::SteppedBack);
        }

        let start = *self.start.get_or_insert_with(|| {
            push_event(&mut self.events, Event::Exposed(arrival));
            arrival
        });
        self.shape.packet(arrival - start, offset - slack);
        self.counters.packets += 1;
        // A slow frame and a slow link look the same here, so nothing is counted by cause.
        match Fate::of(slack, &timing) {
            Fate::OnTime { waited } => self.counters.count_on_time(waited.get()),
            Fate::Extrapolated => self.counters.count_extrapolated(),
            Fate::Predicted => self.counters.count_predicted(),
        }
        if order == Order::Newest {
            let input = Input { tick, due, offset };
            let (first, before) = self.span.unwrap_or((input, input));
            self.span = Some((first, input));
            self.counters.offset_moved_us += (offset - before.offset).abs().get() as u64;
            self.record(arrival, input);
        }
        if arrival - start >= self.config.interval {
            self.close_interval(arrival);
        }
        hint
    }

    /// States the connection's min RTT, if the game knows it. Steering assumes 60 ms otherwise.
    pub fn set_rtt(&mut self, rtt: Micros) {
        let min = self
            .min_rtt
            .map_or(rtt, |min| min.min(rtt))
            .max(Micros::ZERO);
        self.throttle.set_rtt(*self.min_rtt.insert(min));
    }

    /// Changes the player's policies. This allocates.
    ///
    /// The open interval closes first. Poll the events before you relabel the player's rows.
    pub fn set_policies(&mut self, now: ServerTime, policies: &Policies) {
        self.swap_policies(now, &mut PreparedPolicies::new(&self.config, policies));
    }

    /// As [`set_policies`](Self::set_policies), without allocating or freeing: the old policies
    /// are left in `prepared`, which is then good only for dropping.
    pub fn swap_policies(&mut self, now: ServerTime, prepared: &mut PreparedPolicies) {
        self.count_time(now);
        self.close_interval(now);
        self.start = None;
        if prepared.policies != self.policies {
            std::mem::swap(&mut self.policies, &mut prepared.policies);
            self.throttle
                .swap_policy(&mut prepared.throttle, &self.policies.command);
            self.hint = None;
        }
    }

    /// Starts or stops an [`Event::Packet`] and an [`Event::Tick`] for each input.
    pub fn set_recording(&mut self, on: bool) {
        self.is_recording = on;
    }

    /// Closes the open interval, for a client that leaves at `now`.
    pub fn close(&mut self, now: ServerTime) {
        let is_silent = self.start.is_some() && now - self.counted_until > MAX_GAP;
        self.counters.silent_ends += u32::from(is_silent);
        self.counters.ends += u32::from(self.start.is_some());
        self.count_time(now);
        self.close_interval(now);
    }

    /// The next event. Poll after every input: only the newest 16 are kept.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// The player's policies.
    pub fn policies(&self) -> &Policies {
        &self.policies
    }

    /// The policy's last target, and the reason for it; `None` while it only observes.
    pub fn decision(&self) -> Option<Decision> {
        self.throttle.decision()
    }

    fn count_time(&mut self, now: ServerTime) {
        if self.start.is_none() {
            self.counted_until = now;
        }
        let gap = (now - self.counted_until).max(Micros::ZERO);
        self.counted_until += gap;
        *match gap > MAX_GAP {
            true => &mut self.counters.away_us,
            false => &mut self.counters.played_us,
        } += gap.get() as u64;
    }

    /// Holds the game's tick numbers against the times at which those ticks are due.
    fn check_ticks(&mut self, tick: i64, due: ServerTime) {
        let Some((first, newest)) = self.span else {
            return;
        };
        let quantum = self.config.timing.quantum;
        let expected = |since: Input| quantum.scaled(tick as f64 - since.tick as f64);
        let (ticks, tolerance) = QUANTUM_CHECK;
        if (due - newest.due - expected(newest)).abs() > MAX_JUMP {
            (self.ticks, self.span) = Default::default();
            self.epoch = self.epoch.wrapping_add(1);
            self.throttle.resync();
        } else if tick - first.tick >= ticks
            && (due - first.due - expected(first)).abs() > expected(first).scaled(tolerance)
        {
            self.warn(Warning::WrongQuantum);
        }
    }

    /// A recording has the input as a packet that left when the client's clock reached its tick.
    fn record(&mut self, arrival: ServerTime, input: Input) {
        self.recorded += 1;
        if !self.is_recording {
            return;
        }
        let packet = RecordedPacket {
            sequence: self.recorded,
            sent_us: input.due.get().saturating_sub(input.offset.get()),
            arrival_us: Some(arrival.get()),
            offset_us: input.offset.get(),
            epoch: self.epoch,
        };
        let decision = self.decision();
        let tick = RecordedTick {
            server_time_us: input.due.get(),
            signal_us: (input.due - arrival).get(),
            window_us: decision.and_then(|it| it.window).map(Micros::get),
            target_us: decision.map_or(input.offset, |it| it.target).get(),
            offset_us: input.offset.get(),
            starved: arrival > input.due,
        };
        push_event(&mut self.events, Event::Packet(packet));
        push_event(&mut self.events, Event::Tick(tick));
    }

    fn warn(&mut self, warning: Warning) {
        if !self.warned.contains(&warning) {
            self.warned.push(warning);
            push_event(&mut self.events, Event::Warning(warning));
        }
    }

    fn close_interval(&mut self, now: ServerTime) {
        let Some(start) = self.start else { return };
        let end = *self.start.insert(now.max(start));
        let (counters, signal_kind) = (std::mem::take(&mut self.counters), self.shape.take());
        let offset = self.span.map(|(_, newest)| newest.offset);
        let interval = Interval {
            start,
            end,
            counters,
            signal_kind,
            flagged: false,
            is_unpaced: false,
            min_rtt: self.min_rtt,
            decision: self.decision().zip(offset).map(last_decision),
        };
        if counters != Counters::default() {
            push_event(&mut self.events, Event::Interval(interval));
        }
    }
}
