//! A thread of bots. Each asks for a token, plays, and asks again when its connection ends.

use std::{
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{Receiver, Sender, TryRecvError, sync_channel},
    },
    thread,
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{
    Bot, BotError, Tally,
    desk::{Pass, Request},
    session::Session,
};
use crate::clock::Clock;

/// Bots join this far apart, which also spreads their frames and their windows' ends.
const JOIN_GAP_MICROS: i64 = 7_300;
const RETRY_MICROS: i64 = 500_000;
/// How often a bot that waits for its token looks for it, and an idle thread for the end.
const GLANCE_MICROS: i64 = 5_000;
/// The thread rests this long per bot between passes, so that a pass serves several events.
const REST_MICROS_PER_BOT: i64 = 4;

enum State {
    Idle { until: i64 },
    Asking(Receiver<Pass>),
    Online(Box<Session>),
}

pub(super) struct Member {
    bot: Bot,
    server: Arc<str>,
    state: State,
    is_readable: bool,
    is_playing: bool,
    has_played: bool,
}

impl Member {
    pub(super) fn new(bot: Bot, server: Arc<str>, position: usize) -> Self {
        let state = State::Idle {
            until: position as i64 * JOIN_GAP_MICROS,
        };
        Self {
            bot,
            server,
            state,
            is_readable: false,
            is_playing: false,
            has_played: false,
        }
    }

    /// Does what is due, and returns when to come back.
    fn advance(&mut self, clock: Clock, desk: &Sender<Request>, tally: &Tally) -> i64 {
        let now = clock.micros();
        let retry = State::Idle {
            until: now + RETRY_MICROS,
        };
        match &mut self.state {
            State::Idle { until } if now < *until => return *until,
            State::Idle { .. } => {
                let (reply, pass) = sync_channel(1);
                let (server, player) = (self.server.clone(), self.bot.player.clone());
                let _ = desk.send(Request {
                    server,
                    player,
                    reply,
                });
                self.state = State::Asking(pass);
            }
            State::Asking(pass) => match pass.try_recv() {
                Err(TryRecvError::Empty) => return now + GLANCE_MICROS,
                Err(TryRecvError::Disconnected) => self.state = retry,
                Ok(pass) => match Session::open(&pass, now) {
                    Ok(session) => self.state = State::Online(Box::new(session)),
                    Err(error) => {
                        tally.report(BotError::Socket(error.to_string()));
                        self.state = retry;
                    }
                },
            },
            State::Online(session) => {
                if session.advance(&self.bot, now, self.is_readable) {
                    if !self.is_playing && session.is_playing() {
                        self.is_playing = true;
                        tally.playing.fetch_add(1, Relaxed);
                        tally
                            .joined
                            .fetch_add(usize::from(!self.has_played), Relaxed);
                        self.has_played = true;
                    }
                    return session.next_event();
                }
                if session.was_connected() {
                    tally.disconnects.fetch_add(1, Relaxed);
                } else {
                    tally.report(BotError::Silent {
                        url: self.server.to_string(),
                    });
                }
                tally
                    .playing
                    .fetch_sub(usize::from(std::mem::take(&mut self.is_playing)), Relaxed);
                self.state = retry;
            }
        }
        now
    }

    fn session(&self) -> Option<&Session> {
        match &self.state {
            State::Online(session) => Some(session),
            _ => None,
        }
    }
}

/// Runs until the bots are stopped. Dropping a session tells the server that its player left.
pub(super) fn run(mut crew: Vec<Member>, clock: Clock, desk: &Sender<Request>, tally: &Tally) {
    let rest = REST_MICROS_PER_BOT * crew.len() as i64;
    let mut due = vec![0; crew.len()];
    let mut readable = Vec::new();
    while !tally.is_stopping() {
        let started = clock.micros();
        for (member, due) in crew.iter_mut().zip(&mut due) {
            if member.is_readable || *due <= started {
                *due = member.advance(clock, desk, tally);
            }
        }
        thread::sleep(clock.until(started + rest));

        let wake = due
            .iter()
            .copied()
            .fold(started + 10 * GLANCE_MICROS, i64::min);
        let sockets = crew
            .iter()
            .filter_map(Member::session)
            .map(|session| &session.socket);
        let mut sockets: Vec<_> = sockets
            .map(|socket| PollFd::new(socket, PollFlags::IN))
            .collect();
        let timeout = Timespec::try_from(clock.until(wake)).unwrap_or_default();
        let _ = poll(&mut sockets, Some(&timeout));
        readable.extend(sockets.iter().map(|socket| !socket.revents().is_empty()));
        let mut readable = readable.drain(..);
        for member in &mut crew {
            member.is_readable = member.session().is_some() && readable.next() == Some(true);
        }
    }
}
