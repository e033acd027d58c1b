//! The client, for a game with commands and packets of its own.

use slackline_throttle::{ClientTime, CommandNumber, Timing};

use super::Client;
use crate::guest::{Answer, Header, MAX_COMMANDS, Stamp};
use crate::input::Input;
use crate::mode::Mode;
use crate::wire::{Command, Settings, Start, Up, Update, WireError, Writer};

/// A [`Client`] whose packets are taken apart and put together here. It is sent no snapshot, so it
/// predicts and draws nothing. Only [`new`](Self::new) allocates.
pub struct GuestClient {
    client: Client,
    writer: Writer,
    commands: Vec<Command>,
    /// The epoch of the last packet of commands, and where they ended.
    made: Option<(u32, CommandNumber)>,
    /// The newest tick heard of.
    heard: i64,
}

impl GuestClient {
    /// `timing` must be the server's.
    pub fn new(timing: Timing) -> Self {
        let mut client = Client::new();
        client.adopt(&Settings {
            revision: 1,
            seat: 0,
            mode: Mode::Arena,
            timing,
            snapshot_ticks: 60,
            deadline_pacing: false,
            world_policy: "none",
        });
        Self {
            client,
            writer: Writer::new(),
            commands: Vec::with_capacity(MAX_COMMANDS),
            made: None,
            heard: -1,
        }
    }

    /// The client, for its offset, target and next deadline.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// As [`Client::receive`].
    pub fn receive(&mut self, now: ClientTime, answer: &Answer) -> Result<(), WireError> {
        let Answer { epoch, target, .. } = *answer;
        if answer.start {
            let offset = target;
            Start { epoch, offset }.write(&mut self.writer);
        } else {
            let update = Update {
                epoch,
                tick: answer.tick,
                target,
                wanted: answer.wanted,
                resync: answer.resync,
            };
            update.write(&mut self.writer, false);
        }
        self.client.receive(now, self.writer.bytes())?;
        if let Some(game) = self
            .client
            .game
            .as_mut()
            .filter(|_| answer.tick > self.heard)
        {
            (self.heard, game.deadline_pacing) = (answer.tick, answer.deadline_pacing);
        }
        Ok(())
    }

    /// Runs a frame or a deadline. Gives the packet to send, if there is one, and how many of its
    /// commands are new.
    pub fn advance(&mut self, now: ClientTime) -> Option<(Header, usize)> {
        self.commands.clear();
        let bytes = self.client.deadline(now, Input::default())?;
        let mut header = Header::default();
        let head = match Up::read(bytes, &mut self.commands).ok()? {
            Up::Commands(head) => head,
            Up::Probe(probe) => {
                (header.probe, header.epoch, header.sent) = (true, probe.epoch, probe.sent);
                return Some((header, 0));
            }
        };
        (header.epoch, header.sequence, header.sent) = (head.epoch, head.sequence, head.sent);
        (header.offset, header.first) = (head.offset, head.first);
        let end = head.first + self.commands.len() as i64;
        let oldest_new = match self.made.replace((head.epoch, end)) {
            Some((epoch, before)) if epoch == head.epoch => before.clamp(head.first, end),
            _ => head.first,
        };
        Some((header, (end - oldest_new) as usize))
    }

    /// One for each command of the packet that [`advance`](Self::advance) last gave.
    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.commands.iter().map(|command| Stamp {
            made_with: command.made_with,
            stall: command.stall,
            action: 0,
        })
    }
}
