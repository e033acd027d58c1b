//! What the background threads have to say, kept for the game to fetch: a callback would run the
//! game's code on our threads.

use std::{
    collections::VecDeque,
    io,
    mem::MaybeUninit,
    sync::{Mutex, Once, PoisonError},
};

use crate::{SlacklineMessage, SlacklineStatus, arguments::non_null, error::guard};

const KEPT: usize = 64;

static WARNINGS: Mutex<VecDeque<SlacklineMessage>> = Mutex::new(VecDeque::new());

/// Is given each warning in one piece.
struct Keeper;

impl io::Write for Keeper {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        let mut warnings = WARNINGS.lock().unwrap_or_else(PoisonError::into_inner);
        if warnings.len() == KEPT {
            warnings.pop_front();
        }
        warnings.push_back(SlacklineMessage::new(format_args!("{}", text.trim())));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn collect() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // Some systems allocate a mutex when it is first locked.
        drop(WARNINGS.lock());
        let plain = tracing_subscriber::fmt().without_time().with_level(false);
        let plain = plain
            .with_target(false)
            .with_max_level(tracing::Level::WARN);
        // A Rust program that links this in and has a subscriber of its own gets them there.
        let _ = tracing::subscriber::set_global_default(plain.with_writer(|| Keeper).finish());
    });
}

/// Takes the oldest warning of this process's servers, such as a refused token or a full spool, and
/// returns 1; or returns 0 if there is none just now. The last 64 are kept. Put them in your log.
///
/// Thread: any. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_next_warning(
    warning: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> u32 {
    let status = guard(None, || {
        let out = non_null("warning", warning)?;
        let oldest = WARNINGS.try_lock().ok().and_then(|mut all| all.pop_front());
        out.write(non_null("a warning", oldest)?);
        Ok(())
    });
    (status == SlacklineStatus::Ok).into()
}
