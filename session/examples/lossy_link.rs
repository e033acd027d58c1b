//! A complete client and server, in virtual time, over a link that delays, reorders and loses.

use rand::{Rng, SeedableRng};
use slackline_session::codec::{DecodeError, Encode, Reader, Writer};
use slackline_session::*;

/// The game's command: a key that is held, and one that is tapped.
#[derive(Clone, PartialEq)]
struct Keys {
    run: bool,
    jump: bool,
}

impl Command for Keys {
    fn repeated(&self) -> Self {
        Self {
            jump: false,
            ..*self
        }
    }
    fn same_effect(&self, other: &Self) -> bool {
        self == other
    }
}

impl Encode for Keys {
    fn encode(&self, _previous: Option<&Self>, out: &mut Writer) {
        out.byte(u8::from(self.run) | u8::from(self.jump) << 1);
    }
    fn decode(_previous: Option<&Self>, input: &mut Reader) -> Result<Self, DecodeError> {
        let bits = input.byte("keys")?;
        let [run, jump] = [1, 2].map(|bit| bits & bit != 0);
        Ok(Self { run, jump })
    }
}

#[cfg_attr(test, test)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (config, policies) = (Config::default(), Policies::new("forecast".parse()?));
    let mut ticks = TickClock::new(&config, ServerTime::ZERO);
    let mut server = ServerSession::<Keys>::new(&config, &policies, ServerTime::ZERO);
    let mut client = ClientSession::<Keys>::new();

    // Packets in flight, with their arrival times. Each takes 30 to 40 ms, and a tenth are lost.
    let (mut up, mut down) = (Vec::<(i64, Vec<u8>)>::new(), Vec::<(i64, Vec<u8>)>::new());
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let mut link = |ms: i64, bytes: &[u8]| {
        let arrival = ms + rng.random_range(30..=40);
        rng.random_bool(0.9).then(|| (arrival, bytes.to_vec()))
    };
    let (mut jumps_made, mut jumps_run) = (0, 0);

    for ms in 0..30_000 {
        // The client. Its clock has a zero of its own, and it draws a frame every 7 ms.
        let now = ClientTime::new(987_654_321 + ms * 1000);
        for (_, bytes) in down.extract_if(.., |(arrival, _)| *arrival <= ms) {
            if let Err(why) = client.handle_datagram(now, &bytes) {
                eprintln!("dropped a packet from the server: {why}");
            }
        }
        if ms % 7 == 0 {
            client.advance(now, |number| {
                let jump = number.get() % 50 == 0 && ms < 29_000;
                jumps_made += u32::from(jump);
                Keys { run: true, jump }
            });
            up.extend(client.poll_transmit(1200)?.and_then(|it| link(ms, it)));
        }

        // The server. It stamps each packet when it arrives, between ticks too.
        let now = ServerTime::new(ms * 1000);
        for (_, bytes) in up.extract_if(.., |(arrival, _)| *arrival <= ms) {
            if let Err(why) = server.handle_datagram(now, &bytes) {
                eprintln!("dropped a packet from the client: {why}");
            }
        }
        while let Some(tick) = ticks.poll(now) {
            server.handle_tick(tick);
            while let Some((_slot, step)) = server.poll_step() {
                match step {
                    Step::Received { command, .. } => jumps_run += u32::from(command.jump),
                    Step::Repeated(command) => assert!(command.run && !command.jump),
                    Step::Idle => {}
                }
            }
            while let Some(bytes) = server.poll_transmit() {
                down.extend(link(ms, bytes));
            }
            while let Some(event) = server.poll_event() {
                match event {
                    Event::Interval(it) => println!("{} starved", it.counters.starved()),
                    other => println!("{other:?}"),
                }
            }
        }
    }
    assert_eq!((jumps_run, jumps_made), (36, 36), "resends save every jump");
    Ok(())
}
