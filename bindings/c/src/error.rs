//! Statuses and messages, made without allocating, and the guard that stops panics.

use std::{
    fmt::{self, Write},
    mem::MaybeUninit,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// How a call ended. Treat a value that you do not know as a failure.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum SlacklineStatus {
    /// It worked.
    Ok = 0,
    /// A pointer that is needed is null.
    Null = 1,
    /// A text is not UTF-8.
    NotUtf8 = 2,
    /// A value is out of range, or a policy or an experiment file is wrong.
    Invalid = 3,
    /// A packet was dropped for what it holds. That is the peer's doing; carry on.
    Refused = 4,
    /// The system refused a file, a folder or a thread.
    System = 5,
    /// A bug in the library. A player or a client that it happened in can now only be freed.
    Panic = 6,
}

/// A line of text for a log.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SlacklineMessage {
    /// UTF-8 that ends in a NUL. A longer text is cut.
    pub text: [std::ffi::c_char; 512],
}

impl SlacklineMessage {
    pub(crate) fn new(text: fmt::Arguments) -> Self {
        struct Cursor(SlacklineMessage, usize);
        impl Write for Cursor {
            fn write_str(&mut self, part: &str) -> fmt::Result {
                let room = &mut self.0.text[self.1..];
                let fits = part.floor_char_boundary(room.len() - 1);
                for (place, byte) in room.iter_mut().zip(part[..fits].bytes()) {
                    *place = if byte == 0 { b' ' } else { byte } as _;
                }
                self.1 += fits;
                (fits == part.len()).then_some(()).ok_or(fmt::Error)
            }
        }
        let mut cursor = Cursor(Self { text: [0; 512] }, 0);
        let _ = cursor.write_fmt(text);
        cursor.0
    }
}

pub(crate) struct Failure(pub SlacklineStatus, pub SlacklineMessage);

pub(crate) type CallResult<T = ()> = Result<T, Failure>;

/// `failure!(Invalid, "…")`, formatted as `format!` does.
macro_rules! failure {
    ($status:ident, $($text:tt)*) => {
        $crate::error::Failure(
            $crate::SlacklineStatus::$status,
            $crate::SlacklineMessage::new(format_args!($($text)*)),
        )
    };
}
pub(crate) use failure;

impl From<slackline_session::Rejected> for Failure {
    fn from(why: slackline_session::Rejected) -> Self {
        failure!(Refused, "{why}")
    }
}

impl From<slackline_session::ConfigError> for Failure {
    fn from(why: slackline_session::ConfigError) -> Self {
        failure!(Invalid, "options.timing: {why}")
    }
}

/// Runs an exported function's body, and turns a failure or a panic into a status and a message.
pub(crate) fn guard(
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
    work: impl FnOnce() -> CallResult,
) -> SlacklineStatus {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = (panic.downcast_ref::<&str>().copied())
            .or_else(|| panic.downcast_ref::<String>().map(String::as_str));
        let text = text.unwrap_or("no message");
        Err(failure!(Panic, "a bug in Slackline: {text}"))
    });
    let Err(Failure(status, message)) = result else {
        return SlacklineStatus::Ok;
    };
    if let Some(error) = error {
        error.write(message);
    }
    status
}

/// State that is never used again once a panic has left it half changed.
pub(crate) struct Poisonable<T> {
    state: T,
    is_poisoned: bool,
}

impl<T> Poisonable<T> {
    pub fn new(state: T) -> Self {
        let is_poisoned = false;
        Self { state, is_poisoned }
    }

    pub fn with(&mut self, work: impl FnOnce(&mut T) -> CallResult) -> CallResult {
        if std::mem::replace(&mut self.is_poisoned, true) {
            return Err(failure!(
                Panic,
                "an earlier call on this handle panicked; free it and make another"
            ));
        }
        let result = work(&mut self.state);
        self.is_poisoned = false;
        result
    }
}
