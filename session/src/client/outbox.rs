//! The commands that the server has not acked.

use std::collections::VecDeque;

use slackline_throttle::CommandNumber;

use crate::{MAX_COMMANDS, Stamped};

pub(super) struct Outbox<C> {
    /// Consecutive, starting at `first`.
    commands: VecDeque<Stamped<C>>,
    first: CommandNumber,
    limit: usize,
}

impl<C> Outbox<C> {
    /// Past `limit` commands the oldest is dropped.
    pub fn new(limit: usize) -> Self {
        Self {
            commands: VecDeque::with_capacity(MAX_COMMANDS),
            first: CommandNumber::default(),
            limit,
        }
    }

    /// Drops every command. The next one pushed has the number `first`.
    pub fn restart(&mut self, first: CommandNumber) {
        self.commands.clear();
        self.first = first;
    }

    pub fn push(&mut self, command: Stamped<C>) {
        if self.commands.len() == self.limit {
            self.ack(self.first + 1);
        }
        self.commands.push_back(command);
    }

    /// Drops the commands before `end`.
    pub fn ack(&mut self, end: CommandNumber) {
        while self.first < end && self.commands.pop_front().is_some() {
            self.first = self.first + 1;
        }
    }

    /// The first command's number, and all the commands.
    pub fn unacked(&mut self) -> (CommandNumber, &[Stamped<C>]) {
        (self.first, self.commands.make_contiguous())
    }
}
