//! A health check that anyone may ask for.

use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

const TIMEOUT: Duration = Duration::from_secs(2);
/// For how long a result is reused.
const LIFETIME: Duration = Duration::from_millis(100);

/// Runs one check at a time and shares its answer, since probes need no secret and have no rate limit.
#[derive(Debug, Default)]
pub struct Health(Mutex<Option<(Instant, bool)>>);

impl Health {
    /// Whether `check` succeeds within two seconds, or another did that has only just ended.
    pub async fn passes<T, E>(&self, check: impl Future<Output = Result<T, E>>) -> bool {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        if let Some((_, passed)) = last.filter(|&(ended, _)| asked < ended + LIFETIME) {
            return passed;
        }
        let passed = matches!(timeout(TIMEOUT, check).await, Ok(Ok(_)));
        *last = Some((Instant::now(), passed));
        passed
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn those_who_ask_together_share_one_check_and_a_later_one_gets_its_own() {
        let (health, checks) = (Health::default(), Cell::new(0));
        let check = async |outcome: Result<(), ()>| {
            checks.set(checks.get() + 1);
            tokio::task::yield_now().await;
            outcome
        };
        let ask = |outcome| health.passes(check(outcome));
        assert_eq!(tokio::join!(ask(Ok(())), ask(Err(()))), (true, true));
        assert_eq!(checks.get(), 1);
        tokio::time::sleep(LIFETIME).await;
        assert!(!ask(Err(())).await);
    }
}
