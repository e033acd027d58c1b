//! A client with no game in it. It joins a real server and times its inputs as DDNet's client does,
//! so that the proxy can be tried without a display.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use slackline_throttle::{HintedClock, Micros, Offset, Response};

use crate::protocol::{
    CLOSE, CONTROL, Chunk, ENTER_GAME, INFO, INPUT, INPUT_TIMING, Packet, READY, START_INFO, TICK,
};

const FRAME: Duration = Duration::from_micros(4_200);
/// A step of joining that has no answer is repeated this often.
const RESEND: Micros = Micros::millis(500);
/// The control messages that open a connection. The first two go on with "TKEN" and a token.
const CONNECT: u8 = 1;
const CONNECT_ACCEPT: u8 = 2;
const ACCEPT: u8 = 3;
/// The size of an input, in numbers.
const INPUT_SIZE: usize = 10;

struct Client {
    socket: UdpSocket,
    response: Response,
    token: Option<Vec<u8>>,
    /// The newest of the server's vital chunks, and its newest snapshot.
    ack: u16,
    snapshot: i32,
    /// `None` until the first snapshot.
    clock: Option<HintedClock>,
    /// The offsets with which recent inputs were made, by tick.
    made_with: [Offset; 256],
}

/// Plays as `name` until `stop` is set.
///
/// # Errors
/// If no socket can be opened.
pub fn play(
    server: SocketAddr,
    name: &str,
    response: Response,
    stop: &AtomicBool,
) -> io::Result<()> {
    let mut client = Client {
        socket: crate::relay::connect(server)?,
        response,
        token: None,
        ack: 0,
        snapshot: -1,
        clock: None,
        made_with: [Offset::ZERO; 256],
    };
    let began = Instant::now();
    let (mut passed, mut last_sent, mut buffer) = (0, -RESEND, [0; 2048]);
    while !stop.load(Relaxed) {
        let now = Micros::new(began.elapsed().as_micros() as i64);
        while let Ok(length) = client.socket.recv(&mut buffer) {
            if let Some(packet) = Packet::decode(&buffer[..length]) {
                client.receive(now, &packet);
            }
        }
        if let Some(clock) = client.clock {
            let offset = clock.offset(&response, now);
            let tick = ((offset + now).get() / TICK.get()) as i32;
            if tick > passed && now - last_sent > response.gap {
                client.made_with[tick as usize % 256] = offset;
                let numbers = [client.snapshot, tick, 4 * INPUT_SIZE as i32];
                client.send(
                    0,
                    vec![Chunk::new(None, INPUT, &numbers, &[0; INPUT_SIZE])],
                    &[],
                );
                last_sent = now;
            }
            passed = passed.max(tick);
        } else if now - last_sent >= RESEND {
            client.join(name);
            last_sent = now;
        }
        std::thread::sleep(FRAME);
    }
    client.send(CONTROL, Vec::new(), &[CLOSE]);
    Ok(())
}

impl Client {
    fn send(&self, flags: u8, chunks: Vec<Chunk>, control: &[u8]) {
        let packet = Packet {
            flags_and_ack: u16::from(flags) << 8 | self.ack,
            chunks,
            tail: [control, self.token.as_deref().unwrap_or(&[0xff; 4])].concat(),
        };
        let _ = self.socket.send(&packet.encode());
    }

    /// Sends every step of joining at once, since this client loads no map.
    fn join(&self, name: &str) {
        if self.token.is_none() {
            return self.send(CONTROL, Vec::new(), &[&[CONNECT], &b"TKEN"[..]].concat());
        }
        self.send(CONTROL, Vec::new(), &[ACCEPT]);
        // After the name come no clan, no country, the default skin and no colours.
        let looks = format!("{name}\0\0\0default\0\0\0\0");
        let steps: [(i32, &[u8]); 4] = [
            (INFO, b"0.6 626fce9a778df4d4\0\0"),
            (READY, b""),
            (START_INFO, looks.as_bytes()),
            (ENTER_GAME, b""),
        ];
        let chunk = |(sequence, (id, rest))| Chunk::new(Some(sequence), id, &[], rest);
        self.send(0, (1..).zip(steps).map(chunk).collect(), &[]);
    }

    fn receive(&mut self, now: Micros, packet: &Packet) {
        if packet.control() == Some(CONNECT_ACCEPT) {
            self.token = packet.tail.get(5..9).map(<[u8]>::to_vec);
        }
        for chunk in &packet.chunks {
            if chunk.sequence == Some((self.ack + 1) % 1024) {
                self.ack = (self.ack + 1) % 1024;
            }
            if let Some(tick) = chunk.snapshot_tick() {
                self.snapshot = tick;
                let offset = Offset::ZERO + TICK * i64::from(tick + 3) - now;
                self.clock
                    .get_or_insert(HintedClock::new(&self.response, now, offset));
            }
            if let (Some(([tick, ms_left], _)), Some(clock)) =
                (chunk.read(INPUT_TIMING), &mut self.clock)
            {
                let made_with = self.made_with[tick as usize % 256];
                clock.handle_hint(&self.response, TICK, now, (ms_left.into(), made_with));
            }
        }
    }
}
