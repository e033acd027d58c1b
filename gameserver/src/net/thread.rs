//! The network thread's loop.

use std::{
    io::Read,
    os::{fd::AsFd, unix::net::UnixStream},
    sync::mpsc::TryRecvError,
    thread,
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use slackline_throttle::ServerTime;

use super::{
    clients::Clients,
    messages::{Inbound, Outbound},
    sockets::Inbox,
};
use crate::{clock::Clock, relay::Drainer};

/// Under load, packets are read in passes this far apart, which bounds the error of a stamp.
/// Waking costs as much as several packets, so closer passes cost more CPU.
const PASS_MICROS: i64 = 500;
/// The most datagrams that a pass takes from one socket: all that its buffer holds, and yet a limit
/// on how long a flood there keeps the other sockets waiting.
const PASS_DATAGRAMS: usize = 16_384;

pub(crate) struct NetworkThread {
    clients: Clients,
    inbox: Inbox,
    clock: Clock,
}

impl NetworkThread {
    pub(crate) fn new(clients: Clients, clock: Clock) -> Self {
        Self {
            clients,
            inbox: Inbox::new(),
            clock,
        }
    }

    /// Runs until the tick drops its end of `outbound`, then disconnects every client. `interval` is
    /// the tick's, in microseconds. The tick writes to `waker` when it has packets to send.
    pub(crate) fn run(mut self, interval: i64, outbound: Drainer<Outbound>, waker: UnixStream) {
        let sockets = self.clients.sockets.clone();
        let descriptors = sockets.descriptors().chain([waker.as_fd()]);
        let readable = |descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN);
        let mut waited_on: Vec<_> = descriptors.map(readable).collect();
        let count = sockets.descriptors().len();
        let mut deadline = 0;
        loop {
            let timeout = Timespec::try_from(self.clock.until(deadline)).unwrap_or_default();
            // An interrupted wait only means an early pass.
            let _ = poll(&mut waited_on, Some(&timeout));
            let started = self.clock.micros();
            let is_due = started >= deadline;
            for (socket, waited) in waited_on[..count].iter().enumerate() {
                if is_due || !waited.revents().is_empty() {
                    self.read(socket);
                }
            }
            if is_due {
                let watermark = Inbound::ReadUntil(ServerTime::new(started));
                let _ = self.clients.inbound.try_send(watermark);
                self.clients.handle_timeouts(started);
                deadline = (started / interval + 1) * interval;
            }
            if !waited_on[count].revents().is_empty() {
                let _ = (&waker).read(&mut [0; 64]);
            }
            loop {
                match outbound.full.try_recv() {
                    Ok(mut packets) => {
                        self.send(&packets);
                        packets.clear();
                        outbound.give_back(packets);
                    }
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return self.clients.disconnect_all(started),
                }
            }
            thread::sleep(self.clock.until((started + PASS_MICROS).min(deadline)));
        }
    }

    fn read(&mut self, socket: usize) {
        let mut taken = 0;
        while taken < PASS_DATAGRAMS
            && let Some(batch) = self.clients.sockets.receive(socket, &mut self.inbox)
        {
            // The clock is read after the packets, so that no stamp is earlier than its packet.
            let arrival = self.clock.micros();
            // A batch of empty datagrams gives none, and must count too.
            taken += 1;
            for (route, datagram) in batch {
                self.clients.handle_datagram(route, datagram, arrival);
                taken += 1;
            }
        }
    }

    fn send(&mut self, outbound: &Outbound) {
        let mut now = self.clock.micros();
        let mut next_pass = now + PASS_MICROS;
        for (id, packet) in outbound.packets() {
            self.clients.send(id, packet, now);
            now = self.clock.micros();
            // Sending must not delay stamps.
            if now >= next_pass {
                let sockets = self.clients.sockets.descriptors().len();
                (0..sockets).for_each(|socket| self.read(socket));
                next_pass = self.clock.micros() + PASS_MICROS;
            }
        }
        for &id in &outbound.expelled {
            self.clients.disconnect(id, "refused", now);
        }
    }
}
