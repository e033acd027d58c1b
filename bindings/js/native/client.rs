//! The exports of the client's WebAssembly.
//!
//! The session holds only each command's number. JavaScript makes the commands after an advance, so
//! that no exception of the game's passes through WebAssembly.

use std::cell::RefCell;

use slackline_session::{
    ClientSession, ClientTime, CommandNumber, MAX_COMMANDS, Pacing,
    codec::{Encode, MAX_PACKET, NUMBER_LIMIT, Writer},
};

use crate::{
    command::{Input, MAX_PART, Part},
    exchange::{call, micros, put_numbers},
};

thread_local! {
    static SESSION: RefCell<ClientSession<CommandNumber>> = RefCell::default();
    /// The commands that may still be resent, each at its [`place`].
    static COMMANDS: RefCell<Vec<Input>> = RefCell::new(vec![Input::default(); MAX_COMMANDS]);
}

fn place(number: i64) -> usize {
    number.rem_euclid(MAX_COMMANDS as i64) as usize
}

/// The input is a packet from the server. The output says why, if it was refused.
#[unsafe(no_mangle)]
extern "C" fn client_receive(now: f64) -> isize {
    call(|packet, output| {
        let now = ClientTime::new(micros(now)?);
        if let Err(why) = SESSION.with_borrow_mut(|it| it.handle_datagram(now, packet)) {
            *output = why.to_string().into();
        }
        Ok(())
    })
}

/// The output is: the first new command's number, their count, the clock's rate, whether it jumped,
/// when to advance again under deadline pacing, the quantum and the tick. NaN stands for none.
#[unsafe(no_mangle)]
extern "C" fn client_advance(now: f64) -> isize {
    call(|_, output| {
        let now = ClientTime::new(micros(now)?);
        SESSION.with_borrow_mut(|session| {
            let mut first = None;
            let advance = session.advance(now, |number| {
                COMMANDS.with_borrow_mut(|all| all[place(number.get())] = Input::default());
                first.get_or_insert(number.get());
                number
            });
            let is_paced = session.pacing() == Pacing::Deadline;
            let deadline = session.poll_timeout().filter(|_| is_paced);
            let timing = session.timing();
            let numbers = [
                first.unwrap_or(0) as f64,
                advance.count as f64,
                advance.rate,
                advance.jumped.into(),
                deadline.map_or(f64::NAN, ClientTime::ms),
                timing.map_or(f64::NAN, |it| it.quantum.ms()),
                timing.map_or(f64::NAN, |it| it.tick.ms()),
            ];
            put_numbers(output, &numbers);
        });
        Ok(())
    })
}

/// The input is the command: `held` bytes that are held, and then those that act once.
#[unsafe(no_mangle)]
extern "C" fn client_set_command(number: f64, held: usize) -> isize {
    call(|bytes, _| {
        let part = |name, bytes: &[u8]| {
            let too_long = || {
                format!(
                    "a command's {name} has {} bytes; the limit is {MAX_PART}",
                    bytes.len()
                )
            };
            Part::new(bytes).ok_or_else(too_long)
        };
        let (held, once) = (part("held", &bytes[..held])?, part("once", &bytes[held..])?);
        COMMANDS.with_borrow_mut(|all| all[place(number as i64)] = Input { held, once });
        Ok(())
    })
}

/// The output is the packet to send, if there is one.
#[unsafe(no_mangle)]
extern "C" fn client_transmit() -> isize {
    call(|_, output| {
        let command = |number: &CommandNumber| COMMANDS.with_borrow(|all| all[place(number.get())]);
        let mut writer = Writer::default();
        SESSION.with_borrow_mut(|session| match session.poll_packet() {
            Some(packet) => packet.encode(&mut writer, MAX_PACKET, |number, previous, out| {
                command(number).encode(previous.map(command).as_ref(), out);
            }),
            None => Ok(()),
        })?;
        output.extend(writer.bytes());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn client_resync() -> isize {
    SESSION.with_borrow_mut(ClientSession::resync);
    0
}

#[unsafe(no_mangle)]
extern "C" fn client_snapshot(now: f64, tick: f64) -> isize {
    call(|_, _| {
        let now = ClientTime::new(micros(now)?);
        if tick.fract() != 0.0 || !(0..NUMBER_LIMIT).contains(&(tick as i64)) {
            return Err(
                format!("a snapshot's tick is {tick}; expected the server's tick number").into(),
            );
        }
        SESSION.with_borrow_mut(|session| session.handle_snapshot(now, tick as i64));
        Ok(())
    })
}

/// The output is the tick to draw, with its fraction, if the world clock runs.
#[unsafe(no_mangle)]
extern "C" fn client_world(now: f64) -> isize {
    call(|_, output| {
        let now = ClientTime::new(micros(now)?);
        let world = SESSION.with_borrow_mut(|it| it.advance_world(now).zip(it.timing()));
        if let Some((time, timing)) = world {
            put_numbers(output, &[time.get() as f64 / timing.tick.get() as f64]);
        }
        Ok(())
    })
}
