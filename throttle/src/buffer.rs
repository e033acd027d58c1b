//! The server's store of one client's commands, and what to do when one is missing.

use crate::{CommandNumber, Micros, PredictWhen, ServerTime, Timing};

/// Holds early commands until they are due, and stands in for those that are late.
///
/// Each slot is committed exactly once, in order, and never before it is due, so no client can
/// run faster than the server's clock or save up time.
#[derive(Clone, Debug)]
pub struct InputBuffer<T> {
    timing: Timing,
    slots: Box<[Slot<T>]>,
    first: CommandNumber,
    next_due: CommandNumber,
    next_commit: CommandNumber,
    /// Slots before this one are committed without waiting for their command.
    given_up_before: CommandNumber,
    /// How many slots in a row have starved.
    starved_run: u32,
    /// The newest command whose slot is committed: the one that prediction repeats.
    latest: Option<(CommandNumber, T)>,
}

#[derive(Clone, Copy, Debug)]
enum Slot<T> {
    Empty,
    Arrived {
        number: CommandNumber,
        at: ServerTime,
        command: T,
    },
    Guessed {
        number: CommandNumber,
        guess: Option<T>,
    },
}

/// What became of a command offered to the buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Insert<T> {
    /// It will run: when it is due, or at once if its slot was only extrapolated.
    Accepted,
    /// Its slot was predicted, so it will not run. Reported once for each slot.
    Discarded {
        /// What was committed in its place, to tell a misprediction; `None` if the player stood still.
        guess: Option<T>,
    },
    /// It has been seen before, or is too old to tell.
    Duplicate,
    /// It is due later than [`Timing::max_lead`] from now, and was refused.
    TooEarly,
}

/// Whether a slot's command was there when it came due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The command was there.
    OnTime {
        /// Its buffering.
        waited: Micros,
    },
    /// Starved: show others a guess, but commit nothing yet.
    Extrapolated,
    /// Starved past the limit: a guess is committed.
    Predicted,
}

impl Fate {
    /// The fate of a command that came with `slack` to spare, under [`PredictWhen::Late`].
    pub fn of(slack: Micros, timing: &Timing) -> Self {
        match slack {
            waited if waited >= Micros::ZERO => Self::OnTime { waited },
            _ if -slack <= timing.quantum * timing.extrapolate.into() => Self::Extrapolated,
            _ => Self::Predicted,
        }
    }
}

/// One thing for the simulation to do or count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<T> {
    /// A slot came due. Count it; its commit follows as a step of its own, now or on a later tick.
    Due {
        /// The slot.
        number: CommandNumber,
        /// Whether its command was there.
        fate: Fate,
    },
    /// Commit the player's own command.
    Run {
        /// The slot.
        number: CommandNumber,
        /// The command.
        command: T,
    },
    /// Commit a repeat of the player's last command. Leave out whatever must happen only once.
    Repeat {
        /// The slot.
        number: CommandNumber,
        /// The command to repeat.
        command: T,
    },
    /// Commit no input: the last command is older than [`Timing::stand_still_after`].
    StandStill {
        /// The slot.
        number: CommandNumber,
    },
}

impl<T: Clone> InputBuffer<T> {
    /// An empty buffer whose first slot is `first`.
    ///
    /// # Panics
    /// If `timing` fails [`Timing::validate`].
    pub fn new(timing: Timing, first: CommandNumber) -> Self {
        timing.assert_valid();
        let reach = (timing.max_lead + timing.stand_still_after).get() / timing.quantum.get();
        let capacity = (reach as usize + timing.extrapolate as usize + 2).next_power_of_two();
        Self {
            timing,
            slots: vec![Slot::Empty; capacity].into(),
            first,
            next_due: first,
            next_commit: first,
            given_up_before: first,
            starved_run: 0,
            latest: None,
        }
    }

    /// Forgets every command and goes on from slot `first`, as when a client comes back from a
    /// pause. It never goes back to a slot that has already come due.
    pub fn restart(&mut self, first: CommandNumber) {
        self.slots.fill(Slot::Empty);
        self.first = first.max(self.next_due);
        self.next_due = self.first;
        self.next_commit = self.first;
        self.starved_run = 0;
        self.latest = None;
    }

    /// Changes the prediction rule. A buffer knows no policy, so it takes [`PredictWhen::Auto`] as
    /// `Run`: pass the result of [`PredictWhen::for_policy`].
    pub fn set_predict_when(&mut self, rule: PredictWhen) {
        self.timing.predict_when = rule;
    }

    /// Offers a command that reached the server at `arrival`.
    pub fn insert(&mut self, arrival: ServerTime, number: CommandNumber, command: T) -> Insert<T> {
        if self.timing.due(number) - arrival > self.timing.max_lead
            || number - self.next_commit >= self.slots.len() as i64
        {
            return Insert::TooEarly;
        }
        let index = self.index(number);
        if number >= self.next_commit {
            if self.arrived(number).is_some() {
                return Insert::Duplicate;
            }
            self.slots[index] = Slot::Arrived {
                number,
                at: arrival,
                command,
            };
            return Insert::Accepted;
        }
        // Too late to run, but a better basis for the next guess.
        if number >= self.first && self.latest.as_ref().is_none_or(|last| number > last.0) {
            self.latest = Some((number, command));
        }
        match &mut self.slots[index] {
            Slot::Guessed {
                number: guessed,
                guess,
            } if *guessed == number => {
                let guess = guess.take();
                self.slots[index] = Slot::Empty;
                Insert::Discarded { guess }
            }
            _ => Insert::Duplicate,
        }
    }

    /// The next step that is ready at `now`. Call it on every tick until it returns `None`.
    pub fn poll(&mut self, now: ServerTime) -> Option<Step<T>> {
        self.commit().or_else(|| self.come_due(now))
    }

    /// How many slots are due but not committed: how far to extrapolate the player for others.
    pub fn pending(&self) -> u32 {
        (self.next_due - self.next_commit) as u32
    }

    /// The first slot that has not been committed.
    pub fn next_commit(&self) -> CommandNumber {
        self.next_commit
    }

    fn commit(&mut self) -> Option<Step<T>> {
        let number = self.next_commit;
        if number >= self.next_due {
            return None;
        }
        let step = if let Some((_, command)) = self.arrived(number) {
            let command = command.clone();
            self.latest = Some((number, command.clone()));
            Step::Run { number, command }
        } else if number < self.given_up_before {
            let guess = self.latest.clone().and_then(|(latest, command)| {
                let age = self.timing.quantum * (number - latest);
                (age <= self.timing.stand_still_after).then_some(command)
            });
            self.slots[self.index(number)] = Slot::Guessed {
                number,
                guess: guess.clone(),
            };
            match guess {
                Some(command) => Step::Repeat { number, command },
                None => Step::StandStill { number },
            }
        } else {
            return None;
        };
        self.next_commit = number + 1;
        Some(step)
    }

    fn come_due(&mut self, now: ServerTime) -> Option<Step<T>> {
        let number = self.next_due;
        let due = self.timing.due(number);
        if due > now {
            return None;
        }
        self.next_due = number + 1;
        let arrival = self.arrived(number).map(|(at, _)| at);
        if let Some(at) = arrival.filter(|&at| at <= due) {
            self.starved_run = 0;
            self.given_up_before = number;
            let fate = Fate::OnTime { waited: due - at };
            return Some(Step::Due { number, fate });
        }
        self.starved_run = self.starved_run.saturating_add(1);
        let limit = self.timing.extrapolate;
        let (fate, given_up_before) = match self.timing.predict_when {
            // The tick itself is late, and the command has come meanwhile: it can still run.
            _ if arrival.is_some() => (Fate::Extrapolated, number),
            PredictWhen::Run | PredictWhen::Auto if self.starved_run > limit => {
                (Fate::Predicted, self.next_due)
            }
            PredictWhen::Late if self.pending() > limit => (Fate::Predicted, self.next_commit + 1),
            _ => (Fate::Extrapolated, self.given_up_before),
        };
        self.given_up_before = given_up_before;
        Some(Step::Due { number, fate })
    }

    fn arrived(&self, wanted: CommandNumber) -> Option<(ServerTime, &T)> {
        match &self.slots[self.index(wanted)] {
            Slot::Arrived {
                number,
                at,
                command,
            } if *number == wanted => Some((*at, command)),
            _ => None,
        }
    }

    fn index(&self, number: CommandNumber) -> usize {
        number.get() as usize & (self.slots.len() - 1)
    }
}
