//! Progress on standard error: a bar on a terminal, and a line now and then in a log.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const LINE_EVERY: Duration = Duration::from_secs(10);

/// Like `eprintln!`, but a closed terminal is no panic: rows may still be waiting to be stored.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}
pub(super) use say;

/// The bar is cleared when this is dropped.
pub struct Progress {
    bar: ProgressBar,
    next_line: Duration,
}

impl Progress {
    /// How often to call [`show`](Self::show).
    pub const INTERVAL: Duration = Duration::from_millis(100);

    pub fn new(length: Option<Duration>) -> Self {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        length.inspect(|length| bar.set_length(length.as_millis() as u64));
        let template = length.map_or("{spinner} {wide_msg}", |_| "{bar:24} {wide_msg}");
        Self {
            bar: bar.with_style(ProgressStyle::with_template(template).expect("a valid template")),
            next_line: LINE_EVERY,
        }
    }

    pub fn show(&mut self, elapsed: Duration, message: String) {
        let message = format!("{} s: {message}", elapsed.as_secs());
        if !self.bar.is_hidden() {
            self.bar.set_message(message);
            self.bar.set_position(elapsed.as_millis() as u64);
        } else if elapsed >= self.next_line {
            self.next_line += LINE_EVERY;
            say!("{message}");
        }
    }

    /// Wipes the bar's line, so that text can take it. The bar comes back below that text.
    pub fn clear_line() {
        if io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "\r\x1b[2K");
        }
    }
}
