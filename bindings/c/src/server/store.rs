//! A player's commands, as opaque bytes by number.

use std::{ffi::c_void, mem::MaybeUninit};

use slackline_session::{CommandNumber, Config};

/// The alignment of the strictest type that a command may hold.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Block(MaybeUninit<[u8; 16]>);

/// A ring that reaches from the oldest command that may be repeated to the newest that is accepted.
pub(crate) struct Store {
    blocks: Box<[Block]>,
    command_bytes: usize,
    slots: usize,
}

impl Store {
    pub fn new(config: &Config, command_bytes: usize) -> Self {
        let timing = config.timing();
        let span = timing.stand_still_after + timing.max_lead;
        let slots = (span.get() / timing.quantum.get()) as usize + config.max_steps() + 3;
        let blocks = (slots * command_bytes).div_ceil(size_of::<Block>());
        Self {
            blocks: vec![Block(MaybeUninit::zeroed()); blocks].into(),
            command_bytes,
            slots,
        }
    }

    fn start(&self, number: CommandNumber) -> usize {
        number.get().rem_euclid(self.slots as i64) as usize * self.command_bytes
    }

    /// The bytes may hold a C struct's padding, so they are copied and never read.
    pub unsafe fn put(&mut self, number: CommandNumber, command: *const u8) {
        let start = self.start(number);
        // SAFETY: the ring has `slots` commands, and the caller gives a whole one.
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
