//! The bots' threads. One connects every bot that is offline, and may block on HTTP to do so. The
//! others play the connected bots, and hand back each one whose connection ends.

use std::{
    sync::mpsc::{Receiver, Sender},
    thread,
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use slackline_replay::DelayLine;

use super::{
    connection::{Connection, Job},
    status::Shared,
    token::TokenClient,
};
use crate::clock::Clock;

/// Bots join this far apart, which also spreads their frames and their telemetry.
const JOIN_GAP_MICROS: i64 = 7_300;
const RETRY_MICROS: i64 = 500_000;
/// The longest that a thread sleeps before it looks for new work, or for the order to stop.
const MAX_SLEEP_MICROS: i64 = 5_000;
/// A thread rests this long per bot between passes, so that one pass serves several events.
const REST_MICROS_PER_BOT: i64 = 4;

/// Connects each of `jobs` in turn, and each that comes back on `ended`, until the bots are stopped.
pub(super) fn connect(
    jobs: Vec<Job>,
    ended: &Receiver<Job>,
    workers: &[Sender<Connection>],
    tokens: &TokenClient,
    clock: Clock,
    shared: &Shared,
) {
    let mut offline = DelayLine::new(jobs.len());
    for (position, job) in (0..).zip(jobs) {
        offline.send(position * JOIN_GAP_MICROS, job);
    }
    while !shared.is_stopping() {
        for job in ended.try_iter() {
            offline.send(clock.micros() + RETRY_MICROS, job);
        }
        let Some((_, job)) = offline.receive(clock.micros()) else {
            let wake = offline.next_arrival().unwrap_or(i64::MAX);
            thread::sleep(clock.until(wake.min(clock.micros() + MAX_SLEEP_MICROS)));
            continue;
        };
        let token = tokens.fetch(&job.server, job.bot.player());
        match token.and_then(|token| Connection::open(&job, &token, clock.micros())) {
            Ok(connection) => drop(workers[job.worker].send(connection)),
            Err(error) => {
                shared.status().last_error = Some(error);
                offline.send(clock.micros() + RETRY_MICROS, job);
            }
        }
    }
}

/// Plays the connections that come on `opened` until the bots are stopped. Dropping a connection
/// tells the server that its player left.
pub(super) fn play(
    opened: &Receiver<Connection>,
    ended: &Sender<Job>,
    clock: Clock,
    shared: &Shared,
) {
    let mut online = Vec::new();
    while !shared.is_stopping() {
        let started = clock.micros();
        online.extend(opened.try_iter());
        let has_ended =
            |it: &mut Connection| it.due <= started && !it.advance(clock.micros(), shared);
        for connection in online.extract_if(.., has_ended) {
            let _ = ended.send(connection.close(shared));
        }
        thread::sleep(clock.until(started + REST_MICROS_PER_BOT * online.len() as i64));

        let wake = (online.iter().map(|it| it.due)).fold(started + MAX_SLEEP_MICROS, i64::min);
        let timeout = Timespec::try_from(clock.until(wake)).unwrap_or_default();
        let sockets = online
            .iter()
            .map(|it| PollFd::new(&it.socket, PollFlags::IN));
        let mut sockets: Vec<_> = sockets.collect();
        let _ = poll(&mut sockets, Some(&timeout));
        let events: Vec<_> = sockets.iter().map(PollFd::revents).collect();
        for (connection, events) in online.iter_mut().zip(events) {
            if !events.is_empty() {
                connection.mark_readable();
            }
        }
    }
}
