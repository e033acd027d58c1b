//! Lets a wrapper in another language check its structs against the library's.

use std::{ffi::c_char, mem::MaybeUninit, mem::offset_of};

use crate::{
    arguments::{non_null, text},
    error::{failure, guard},
    *,
};

/// The version of this interface. While it stays the same, so do all that exists: a later library
/// only adds functions, constants, and fields at the end of structs that start with `size`.
pub const SLACKLINE_ABI_VERSION: u32 = 1;

/// The library's `SLACKLINE_ABI_VERSION`. Check at the start that it is the header's.
///
/// Thread: any. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_abi_version() -> u32 {
    SLACKLINE_ABI_VERSION
}

/// Where a field lies.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlacklineLayout {
    /// Bytes from the start of its struct.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
}

const fn size_of_field<S, F>(_: fn(&S) -> &F) -> usize {
    size_of::<F>()
}

macro_rules! layouts {
    ($find:ident: $($name:ident { $($field:ident)* })*) => {
        fn $find(name: &str) -> Option<(usize, usize)> {
            // The patterns have no `..`, so a field that is not listed does not compile.
            $(let _ = |$name { $($field: _),* }: $name| ();)*
            Some(match name {$(
                stringify!($name) => (0, size_of::<$name>()),
                $(concat!(stringify!($name), ".", stringify!($field)) => {
                    (offset_of!($name, $field), size_of_field(|it: &$name| &it.$field))
                })*
            )*
                _ => return None,
            })
        }
    };
}

layouts! {
    find_in_client:
    SlacklineClock { rate next_command_us jumped reserved }
    SlacklineFrame { packet offset_us next_deadline_us stamps made has_packet is_playing }
    SlacklineLayout { offset size }
    SlacklineMessage { text }
    SlacklinePacket { sent_us offset_us first sequence epoch count flags reserved }
    SlacklineStamp { made_with_us stall_us action reserved }
    SlacklineTiming {
        quantum_us tick_us stand_still_after_us headroom_us max_lead_us slew extrapolate
        predict_when_late
    }
    SlacklineUpdate { tick target_us wanted epoch flags quantum_us tick_us }
    SlacklineWorld { time_us buffered_us is_running reserved }
}

#[cfg(feature = "server")]
layouts! {
    find_in_server:
    SlacklineAssignment { policy enrollments enrollment_count deadline_pacing }
    SlacklineCounts { version players produced stored waiting dropped }
    SlacklineEnrollment { experiment arm cohort phase forced }
    SlacklineHint { shift_us value has_hint reserved }
    SlacklineOutsideArm { experiment arm }
    SlacklinePlayerInfo {
        size simulated id match_id platform region connection build outside_arms outside_arm_count
        deadline_pacing
    }
    SlacklineServerOptions {
        size command_bytes name timing default_policy ingest_url ingest_token ingest_ca data_folder
        experiments row_us hitch_us spool_bytes record_share record_players record_player_count
        shadow_count shadows shadow_share record_folder record_bytes snapshot_ticks reserved
    }
    SlacklineStep { number command_number command source reserved }
    SlacklineTick { update signal_us steps step_count pending has_update reassigned }
}

/// The layout of a struct, named as `SlacklinePacket`, or of a field, as `SlacklinePacket.first`.
/// A struct that starts with `size` is given the size that it first had, before fields were added.
///
/// Thread: any. Tick: safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_layout(
    name: *const c_char,
    layout: Option<&mut MaybeUninit<SlacklineLayout>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        // SAFETY: the caller's pointer is valid or null.
        let name = non_null("name", unsafe { text("name", name) }?)?;
        let found = find_in_client(name);
        #[cfg(feature = "server")]
        let found = found.or_else(|| match name {
            "SlacklineServerOptions" => Some((
                0,
                <SlacklineServerOptions as arguments::Growing>::FIRST_SIZE,
            )),
            _ => find_in_server(name),
        });
        let (offset, size) =
            found.ok_or_else(|| failure!(Invalid, "this library has no {name}"))?;
        non_null("layout", layout)?.write(SlacklineLayout {
            offset: offset as u32,
            size: size as u32,
        });
        Ok(())
    })
}
