//! Turns the packets of a step into one number: the worst delay that input suffered in it.
//!
//! This is the need without the frame beat, whose sawtooth would hide a link's finer movements.

/// All times are milliseconds.
pub(super) struct StepDelay {
    /// When the newest packet left, on the receiver's clock less the arbitrary zero of delays.
    sent: Option<f64>,
    arrived: f64,
    /// The newest packet's delay.
    pub delay: f64,
    /// The usual time between packets.
    pub gap: f64,
    /// The recent share of packets that came after a missing one.
    pub loss: f64,
    /// How many gaps `gap` is the mean of.
    gaps: f64,
    /// The max delay since the last step.
    worst: Option<f64>,
}

impl StepDelay {
    pub fn new() -> Self {
        Self {
            sent: None,
            arrived: 0.0,
            delay: 0.0,
            gap: 16.0,
            loss: 0.0,
            gaps: 1.0,
            worst: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sent.is_none()
    }

    pub fn packet(&mut self, at: f64, delay: f64) {
        let sent = at - delay;
        let span = self.sent.map_or(self.gap, |before| sent - before);
        if span <= 0.0 {
            return;
        }
        // The commands of a packet that is missing waited for this one.
        let suffered = delay + (span - self.gap).max(0.0);
        self.worst = Some(self.worst.map_or(suffered, |worst| worst.max(suffered)));
        self.loss += (f64::from(span > 1.5 * self.gap) + 1e-9 - self.loss) / 256.0;
        self.gaps = (self.gaps + 0.5).min(32.0);
        self.gap += (span.min(1.25 * self.gap + 1.0) - self.gap) / self.gaps;
        (self.sent, self.arrived, self.delay) = (Some(sent), at, delay);
    }

    /// The step's delay. It grows through an outage, when no packet comes to report it.
    pub fn take(&mut self, now: f64) -> f64 {
        let overdue = self.sent.map_or(self.delay, |sent| now - sent - self.gap);
        self.worst.take().unwrap_or(self.delay).max(overdue)
    }

    /// How much longer than usual no packet has come.
    pub fn silence(&self, now: f64) -> f64 {
        (now - self.arrived - self.gap).max(0.0)
    }

    /// Acts as if packets had kept coming until `now`.
    pub fn skip_to(&mut self, now: f64) {
        self.sent = self.sent.map(|sent| sent.max(now - self.delay));
        (self.arrived, self.worst) = (now, None);
    }
}
