//! Which of a connection's enrollments have been logged.

use std::sync::Arc;

use slackline_rows::{Enrollment, Exposure, Subject};

/// One that is forgotten is merely logged again.
const REMEMBERED: usize = 4 * Subject::MAX_ENROLLMENTS;

/// Logs each enrollment of a connection once, however often other experiments change around it.
#[derive(Debug, Default)]
pub struct Exposures(Vec<Enrollment>);

impl Exposures {
    /// Gives `put` an exposure at `time_us` for each of `subject`'s enrollments that is new.
    pub fn log(&mut self, subject: &Arc<Subject>, time_us: i64, mut put: impl FnMut(Exposure)) {
        for place in &subject.enrollments {
            if !self.0.contains(place) {
                put(Exposure::new(subject.clone(), time_us, place.clone()));
                self.0.push(place.clone());
            }
        }
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED));
    }
}
