//! The wire format, fed into the real server and the real client in the middle of a match.
//!
//! The bytes are a script: a policy, a mode, then steps that let time pass or tamper with one
//! direction. Changing a real packet reaches states that no packet made of noise would.

use std::sync::{Arc, Mutex};

use slackline_game::harness::{Channel, Harness, Log};
use slackline_game::{Mode, Policies, ServerConfig};
use slackline_rows::{Record, Subject, Window};
use slackline_session::codec::{Encode, MAX_PACKET, Writer};
use slackline_session::{Feedback, InputPacket};
use slackline_throttle::{Micros, ServerTime};

use crate::codec::Out;
use crate::command::AimedInput;
use crate::stage::{at, check_rules, ms, nearby, policies, throttling};

/// A hostile client: the rules hold for it, its rows can be stored, and nobody else is disturbed.
pub fn server(script: &[u8]) -> bool {
    let [mut hostile, bystander] = play(script, true);
    // Its own numbers come back to it, and may by then be out of range.
    hostile.unreadable = 0;
    check_rules(&hostile);
    let subject = Arc::new(Subject {
        player: "p".into(),
        ..Subject::default()
    });
    for window in &hostile.intervals {
        let row = Window {
            subject: subject.clone(),
            counters: window.counters,
            time_us: 1_800_000_000_000_000,
            ..Window::default()
        };
        Record::from(row).repair().unwrap();
    }
    check_rules(&bystander);
    let total = bystander.total();
    assert!(
        total.starved() == 0 && bystander.flags.is_empty(),
        "{total:?}"
    );
    !hostile.commits.is_empty()
}

/// A hostile server: the client goes on running, and what it sends fits a packet.
pub fn client(script: &[u8]) -> bool {
    let [misled, _] = play(script, false);
    assert!(misled.largest_packet <= MAX_PACKET);
    misled.bytes_up > 0
}

#[derive(Default)]
struct Tampering {
    delay: Option<Micros>,
    edits: Vec<Edit>,
    /// Takes the place of the next packet.
    forged: Option<Vec<u8>>,
}

/// Sets one of a packet's variable-length integers, or adds to it, in so many packets.
struct Edit {
    packets: u8,
    nth: u8,
    value: i64,
    adds: bool,
}

impl Edit {
    fn apply(&self, packet: &mut Vec<u8>) {
        let mut numbers = packet.split_inclusive(|&byte| byte < 0x80);
        let start = numbers.by_ref().take(self.nth.into()).flatten().count();
        let Some(old) = numbers.next() else { return };
        let shift_in = |sum: i64, byte: &u8| sum << 7 | i64::from(byte & 0x7f);
        let base = if self.adds {
            old.iter().rev().fold(0, shift_in)
        } else {
            0
        };
        let mut new = Out::default();
        new.uint(base.wrapping_add(self.value) & i64::MAX);
        packet.splice(start..start + old.len(), new.0);
    }
}

fn tampered(state: &Arc<Mutex<Tampering>>) -> Channel {
    let (delays, state) = (state.clone(), state.clone());
    Channel::new(move |_| delays.lock().unwrap().delay).tapped(move |packet| {
        let mut state = state.lock().unwrap();
        if let Some(forged) = state.forged.take() {
            *packet = forged;
        }
        state.edits.retain_mut(|edit| {
            edit.apply(packet);
            edit.packets = edit.packets.saturating_sub(1);
            edit.packets > 0
        });
        round_trip(packet);
    })
}

/// What can be read is the same after it is written and read again.
fn round_trip(packet: &[u8]) {
    let (mut writer, mut commands, mut again) = (Writer::default(), Vec::new(), Vec::new());
    if let Ok(read) = InputPacket::decode(packet, &mut commands, AimedInput::decode) {
        read.encode(&mut writer, MAX_PACKET, AimedInput::encode)
            .unwrap();
        let reread = InputPacket::decode(writer.bytes(), &mut again, AimedInput::decode);
        assert_eq!(reread, Ok(read));
    }
    if let Ok((feedback, _)) = Feedback::decode(packet) {
        feedback.encode(&mut writer);
        assert_eq!(Feedback::decode(writer.bytes()).unwrap().0, feedback);
    }
}

fn arm(choice: u8) -> Policies {
    let all = [&throttling()[..], &["none", "constant"]].concat();
    let mut arm = policies(all[usize::from(choice & 0x7f) % all.len()]);
    (arm.world, arm.deadline_pacing) = (arm.command.clone(), choice >= 0x80);
    arm
}

/// Gives the logs of the player whose link was tampered with, and of a bystander.
fn play(script: &[u8], up: bool) -> [Log; 2] {
    const END: ServerTime = ServerTime::new(4_000_000);
    let mut script = script.iter().copied();
    let mut next = || script.next().unwrap_or(0);
    let (first_arm, setup) = (arm(next()), usize::from(next()));
    let config = ServerConfig {
        mode: Mode::ALL[setup % Mode::ALL.len()],
        contingency: true,
        window: ms(500),
        ..ServerConfig::default()
    };
    let mut game = Harness::new(config, at(0)).unwrap();

    let state = Arc::new(Mutex::new(Tampering::default()));
    state.lock().unwrap().delay = Some(ms(10));
    let mut player = nearby();
    *(if up { &mut player.up } else { &mut player.down }) = tampered(&state);
    let id = game.join(player, &first_arm).unwrap();
    let bystander = game.join(nearby(), &policies("fixed:margin=8")).unwrap();
    game.set_recording(id, setup >= 0x80);

    for _ in 0..64 {
        let (step, amount) = (next() % 8, next());
        let span = ms(i64::from(amount) * 8);
        match step {
            0 | 1 => game.run_for(span.min(END - game.now())),
            2 | 3 => {
                let (nth, digits, shift) = (next() % 64, next() as i8, next());
                state.lock().unwrap().edits.push(Edit {
                    packets: amount,
                    nth,
                    // The top bit makes all the low ones, to sit just under a limit.
                    value: (i64::from(digits) << (shift % 64)).wrapping_sub((shift >> 7).into()),
                    adds: step == 3,
                });
            }
            4 => state.lock().unwrap().forged = Some((0..amount).map(|_| next()).collect()),
            5 => state.lock().unwrap().delay = (amount < u8::MAX).then_some(span),
            6 => game.pause(id, span),
            _ => game.set_policies(id, &arm(amount)),
        }
    }
    game.run_for(ms(300));
    [id, bystander].map(|id| {
        game.leave(id);
        game.take_log(id)
    })
}
