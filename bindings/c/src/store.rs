//! A player's commands, as opaque bytes by number.

use std::{ffi::c_void, mem::MaybeUninit};

use slackline_game::guest::GuestSession;
use slackline_throttle::{CommandNumber, Timing};

/// The alignment of the strictest type that a command may hold.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Block(MaybeUninit<[u8; 16]>);

/// A ring that reaches from the oldest command that may be repeated to the newest that is accepted.
pub(crate) struct Store {
    blocks: Box<[Block]>,
    command_bytes: usize,
    places: usize,
}

impl Store {
    pub fn new(timing: &Timing, command_bytes: usize) -> Self {
        let reach = timing.stand_still_after + GuestSession::longest_tick(timing) + timing.max_lead;
        let places = (reach.get() / timing.quantum.get()) as usize + 2;
        let blocks = (places * command_bytes).div_ceil(size_of::<Block>());
        Self {
            blocks: vec![Block(MaybeUninit::zeroed()); blocks].into(),
            command_bytes,
            places,
        }
    }

    pub fn command_bytes(&self) -> usize {
        self.command_bytes
    }

    fn start(&self, number: CommandNumber) -> usize {
        number.get().rem_euclid(self.places as i64) as usize * self.command_bytes
    }

    /// The bytes may hold a C struct's padding, so they are copied and never read.
    pub unsafe fn put(&mut self, number: CommandNumber, command: *const u8) {
        let start = self.start(number);
        // SAFETY: the ring has `places` commands, and the caller gives a whole one.
        unsafe {
            let place = self.blocks.as_mut_ptr().cast::<u8>().add(start);
            place.copy_from(command, self.command_bytes);
        }
    }

    pub fn get(&self, number: CommandNumber) -> *const c_void {
        if self.command_bytes == 0 {
            return std::ptr::null();
        }
        let start = self.start(number);
        self.blocks.as_ptr().wrapping_byte_add(start).cast()
    }
}
