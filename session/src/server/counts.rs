//! Counts one player's slots, each starved one with its blame.
//!
//! When a command is missing, the server cannot yet know why. Its slot stays *unsettled*, and is
//! counted only when the command arrives or the client turns out to have been away. A starved
//! command and its blame therefore always land in the same interval.

use slackline_rows::Counters;
use slackline_throttle::{CommandNumber, Fate, Micros};

use super::blame::Blame;

/// More slots than a server catches up on after a stall, at a quantum of 4 ms or more.
const EARLY_BLAME_SLOTS: usize = 256;
/// A stall is blamed for at most this many slots. The rest of it counts as time away.
const MAX_SKIPPED: i64 = 4096;

pub(super) struct SlotCounts {
    pub counters: Counters,
    quantum: Micros,
    /// The unsettled slots are consecutive: first the extrapolated, then the predicted.
    oldest: CommandNumber,
    extrapolated: u32,
    predicted: u32,
    /// How many of the predicted were idle steps. They are the newest.
    still: u32,
    /// By slot, the blame for commands that arrived late but before their tick ran.
    early_blame: [Blame; EARLY_BLAME_SLOTS],
}

impl SlotCounts {
    pub fn new(quantum: Micros) -> Self {
        Self {
            counters: Counters::default(),
            quantum,
            oldest: CommandNumber::default(),
            extrapolated: 0,
            predicted: 0,
            still: 0,
            early_blame: [Blame::Network; EARLY_BLAME_SLOTS],
        }
    }

    fn unsettled(&self) -> u32 {
        self.extrapolated.saturating_add(self.predicted)
    }

    /// Whether the client has been silent for so long that it may have gone.
    pub fn is_silent(&self) -> bool {
        self.still > 0
    }

    /// A slot came due; `has_arrived` says whether its command, or a later one, has come.
    pub fn due(&mut self, number: CommandNumber, fate: Fate, has_arrived: bool) {
        if let Fate::OnTime { waited } = fate {
            self.counters.count_on_time(waited.get());
            return;
        }
        if self.unsettled() == 0 {
            self.oldest = number;
        }
        match fate {
            Fate::Extrapolated => self.extrapolated = self.extrapolated.saturating_add(1),
            _ => self.predicted = self.predicted.saturating_add(1),
        }
        if has_arrived {
            let early = &mut self.early_blame[number.get() as usize % EARLY_BLAME_SLOTS];
            let blame = std::mem::replace(early, Blame::Network);
            self.settle_before(number + 1, blame);
        }
    }

    /// Slot `number` was an idle step. That counts only if it is an unsettled, predicted one.
    pub fn stood_still(&mut self, number: CommandNumber) {
        if number >= self.oldest + self.extrapolated.into() {
            self.still = self.still.saturating_add(1).min(self.predicted);
        }
    }

    /// A command has arrived late. Unsettled ones before it never will: the client has dropped them.
    pub fn arrived_late(&mut self, number: CommandNumber, blame: Blame, slot_has_run: bool) {
        if slot_has_run {
            self.settle_before(number, Blame::Network);
            self.settle_before(number + 1, blame);
        } else {
            self.early_blame[number.get() as usize % EARLY_BLAME_SLOTS] = blame;
        }
    }

    /// Counts the unsettled slots before `end` as starved.
    pub fn settle_before(&mut self, end: CommandNumber, blame: Blame) {
        while self.oldest < end && self.unsettled() > 0 {
            self.oldest = self.oldest + 1;
            if self.extrapolated > 0 {
                self.extrapolated -= 1;
                self.counters.count_extrapolated();
            } else {
                if self.still == self.predicted {
                    self.still -= 1;
                    self.counters.stood_still += 1;
                }
                self.predicted -= 1;
                self.counters.count_predicted();
            }
            *match blame {
                Blame::Network => &mut self.counters.blamed_network,
                Blame::Client => &mut self.counters.blamed_client,
                Blame::Server => &mut self.counters.blamed_server,
            } += 1;
        }
    }

    /// Counts slots in which the client was not playing. They are not starved commands.
    pub fn away(&mut self, slots: i64) {
        self.counters.away_us += (self.quantum * slots).get() as u64;
    }

    /// The client was not running while the unsettled slots came due.
    pub fn settle_as_away(&mut self) {
        self.away(self.unsettled().into());
        (self.extrapolated, self.predicted, self.still) = (0, 0, 0);
    }

    /// Settles every slot without waiting. A long silence counts as away, a short one as starved.
    pub fn settle_now(&mut self) {
        if self.is_silent() {
            self.settle_as_away();
        }
        self.settle_before(self.oldest + self.unsettled().into(), Blame::Network);
    }

    /// The session ends. Its missing commands count as they would if the link came back now, so
    /// that a link which dies for good scores no better than one which recovers.
    pub fn settle_at_end(&mut self) {
        self.counters.silent_ends += u32::from(self.is_silent());
        self.settle_before(self.oldest + self.unsettled().into(), Blame::Network);
    }

    /// The server skipped these slots after a long stall.
    pub fn skipped(&mut self, slots: i64) {
        self.settle_now();
        let counted = slots.min(MAX_SKIPPED);
        (self.predicted, self.still) = (counted as u32, counted as u32);
        self.settle_before(self.oldest + counted, Blame::Server);
        self.away(slots - counted);
    }

    /// Takes the counts so far, and starts again from zero.
    pub fn take(&mut self) -> Counters {
        let mut counters = std::mem::take(&mut self.counters);
        counters.played_us = (self.quantum * counters.commands.into()).get() as u64;
        counters
    }
}
