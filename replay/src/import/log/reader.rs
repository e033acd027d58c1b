//! Puts a log's events together into each host's requests.

use super::{
    event::{Event, Summary},
    hosts::Hosts,
    strays::Strays,
    summary,
};
use crate::{
    ReadError,
    import::{
        requests::Fate,
        timeline::{Interval, Stamp},
    },
    trace::{MAX_ROWS, TraceError},
};

/// Every tool's default time between requests.
const DEFAULT_INTERVAL_MS: f64 = 1_000.0;

pub struct Reader {
    pub hosts: Hosts,
    pub strays: Strays,
    /// Whether a summary counted replies.
    pub has_answers: bool,
    /// The time between requests: from `--interval`, from the last summary, and from the command.
    stated_ms: Option<f64>,
    summed_ms: Option<f64>,
    commanded_ms: Option<f64>,
    /// The last time that stood on a line of its own.
    date: Option<Stamp>,
    /// irtt's duration, until its summary comes.
    duration_ms: Option<f64>,
    /// A summary waits for the next line, which may bear on it.
    summary: Option<Summary>,
}

impl Reader {
    pub fn new(stated_ms: Option<f64>) -> Self {
        Self {
            hosts: Hosts::new(),
            strays: Strays::default(),
            has_answers: false,
            stated_ms,
            summed_ms: None,
            commanded_ms: None,
            date: None,
            duration_ms: None,
            summary: None,
        }
    }

    pub fn interval(&self) -> Interval {
        let known = [
            (self.stated_ms, "--interval"),
            (self.summed_ms, "the summary"),
            (self.commanded_ms, "the command"),
        ];
        let known = (known.into_iter()).find_map(|(ms, source)| Some((ms?, Some(source))));
        let (ms, source) = known.unwrap_or((DEFAULT_INTERVAL_MS, None));
        Interval { ms, source }
    }

    /// A time on a line of its own is that of the next request.
    pub fn on_date(&mut self, stamp: Stamp) {
        self.date = Some(Stamp {
            is_arrival: false,
            ..stamp
        });
    }

    pub fn on_stray(&mut self, line: u64, text: &str) -> Result<(), ReadError> {
        self.settle(false)?;
        let position = self.hosts.current().requests.rows().len();
        self.strays.add(line, text, position);
        Ok(())
    }

    pub fn on_event(&mut self, event: Event, stamp: Option<Stamp>) -> Result<(), ReadError> {
        self.settle(event == Event::Pipelined)?;
        let interval = self.interval();
        match event {
            Event::Command(ms) => {
                // Without a summary, the last run still needs the interval of its own command.
                if self.commanded_ms.or(ms).is_some() {
                    self.hosts.current().requests.end_run(interval);
                }
                self.commanded_ms = ms.filter(|ms| (0.1..3.6e6).contains(ms));
                self.summed_ms = None;
            }
            Event::Start {
                host,
                address,
                first,
            } => {
                self.hosts.select(host)?;
                address.map_or(Ok(()), |address| self.hosts.alias(address))?;
                self.strays.end_run();
                let host = self.hosts.current();
                host.requests.announce(first, interval);
                host.counted = (0, 0);
                host.awaited = Some(address.unwrap_or_default().into());
                stamp.into_iter().for_each(|stamp| self.on_date(stamp));
            }
            Event::Request { host, number, fate } => self.on_request(host, number, fate, stamp)?,
            Event::List(host, times) => {
                self.hosts.select(host)?;
                // Unless fping was quiet, the list repeats the lines before it.
                if self.hosts.current().requests.rows().is_empty() {
                    for ms in &times {
                        self.on_request(None, None, ms.map_or(Fate::Lost, Fate::Reply), stamp)?;
                    }
                }
                self.summary = Some(Summary {
                    sent: times.len(),
                    received: times.iter().flatten().count(),
                    total_ms: None,
                });
            }
            Event::Title(host) => _ = self.hosts.select_known(host),
            Event::Duration(ms) => self.duration_ms = Some(ms),
            Event::Summary(host, summary) => {
                host.map_or(Ok(()), |host| self.hosts.select(host))?;
                self.summary = Some(summary);
            }
            Event::Pipelined | Event::Harmless => {}
        }
        match self.hosts.rows() > MAX_ROWS {
            true => Err(TraceError::TooManyRows.into()),
            false => Ok(()),
        }
    }

    fn on_request(
        &mut self,
        host: Option<&str>,
        number: Option<u32>,
        fate: Fate,
        stamp: Option<Stamp>,
    ) -> Result<(), ReadError> {
        if let Some(host) = host {
            self.hosts.select_sender(host, fate == Fate::Duplicate)?;
        } else if self.hosts.is_interleaved && matches!(fate, Fate::Lost | Fate::Waiting) {
            if number.is_some() {
                // Whose loss it is will show as a gap in that host's numbers.
                return Ok(());
            }
            self.hosts.current().requests.capture.warn(
                "a timeout does not name its host, and is counted for the host that answered last; \
                 give each host a file of its own",
            );
        }
        let is_reply = !matches!(fate, Fate::Lost | Fate::Waiting | Fate::Unmeasured(_));
        let date = self.date.filter(|_| is_reply || number.is_none());
        let stamp = stamp.or(date).filter(|_| self.stated_ms.is_none());
        let interval = self.interval();
        let requests = &mut self.hosts.current().requests;
        requests.add(number, fate, stamp, interval)
    }

    /// Ends the run whose summary is waiting, if one is.
    pub fn settle(&mut self, is_pipelined: bool) -> Result<(), TraceError> {
        let Some(mut summary) = self.summary.take() else {
            return Ok(());
        };
        self.has_answers |= summary.received > 0;
        let host = self.hosts.current();
        let (sent, received) =
            std::mem::replace(&mut host.counted, (summary.sent, summary.received));
        let requests = &mut host.requests;
        // On Windows, Ctrl-Break prints a summary and the counts then go on.
        let since = requests.rows().len();
        if !requests.is_numbered() && since > 0 && summary.sent >= sent + since {
            summary.sent -= sent;
            summary.received = summary.received.saturating_sub(received);
        }
        let duration_ms = self
            .duration_ms
            .take()
            .filter(|&ms| ms > 0.0 && summary.sent > 1);
        summary::check_counts(requests, &mut self.strays, summary)?;
        let ms = summary::interval_ms(requests, summary, is_pipelined, self.commanded_ms);
        self.summed_ms = ms.or(duration_ms.map(|ms| ms / (summary.sent - 1) as f64));
        self.strays.end_run();
        let interval = self.interval();
        self.hosts.current().requests.end_run(interval);
        Ok(())
    }
}
