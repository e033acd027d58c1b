//! Keeps the answers whose cost grows with the number of players.
//!
//! A quick answer is worked out afresh for every request. A slow one is served as it last stood,
//! with its time, while one task renews it.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use serde_json::Value;
use slackline_http::Problem;

const MAX_ENTRIES: usize = 64;
const QUICK: Duration = Duration::from_millis(100);
/// A slow answer rests for this many times its cost, so an open page uses a tenth of a core.
const REST: u32 = 10;
/// An answer this long past its rest was on no open page, so its next reader waits for a new one.
const OVERDUE: Duration = Duration::from_secs(30);

type Computed = Result<Value, Problem>;
type Renewal = Shared<BoxFuture<'static, Answer>>;
type Answer = Result<Arc<Value>, Problem>;

#[derive(Default)]
struct Entry {
    kept: Option<Kept>,
    renewal: Option<Renewal>,
}

struct Kept {
    value: Arc<Value>,
    made: Instant,
    cost: Duration,
}

#[derive(Clone)]
pub(crate) struct Cache<K>(Arc<Mutex<HashMap<K, Entry>>>);

impl<K: Clone + Eq + Hash + Send + 'static> Cache<K> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// What `work` gives, or gave a short while ago.
    pub async fn get(
        &self,
        key: K,
        work: impl Future<Output = Computed> + Send + 'static,
    ) -> Answer {
        let renewal = {
            let mut entries = self.0.lock();
            if entries.len() >= MAX_ENTRIES && !entries.contains_key(&key) {
                make_room(&mut entries)?;
            }
            let entry = entries.entry(key.clone()).or_default();
            let kept = entry.kept.as_ref().filter(|kept| {
                kept.cost > QUICK && kept.made.elapsed() < kept.cost * REST + OVERDUE
            });
            if let Some(kept) = kept.filter(|kept| kept.made.elapsed() < kept.cost * REST) {
                return Ok(kept.value.clone());
            }
            let renewal = entry
                .renewal
                .get_or_insert_with(|| self.renew(key, work.boxed()));
            match kept {
                Some(kept) => return Ok(kept.value.clone()),
                None => renewal.clone(),
            }
        };
        renewal.await
    }

    /// Runs on when the reader who asked has gone, so that the next one finds it done.
    fn renew(&self, key: K, work: BoxFuture<'static, Computed>) -> Renewal {
        let entries = self.0.clone();
        let task = tokio::spawn(async move {
            let start = Instant::now();
            let computed = tokio::spawn(work).await.map_err(Problem::failed);
            let answer = computed.flatten().map(Arc::new);
            let (made, cost) = (Instant::now(), start.elapsed());
            // After a failure nothing is kept, so that an outage shows.
            let kept = answer.clone().ok().map(|value| Kept { value, made, cost });
            let renewal = None;
            entries.lock().insert(key, Entry { kept, renewal });
            answer
        });
        let answer = task.map(|ended| ended.map_err(Problem::failed)?);
        answer.boxed().shared()
    }
}

fn make_room<K: Clone + Eq + Hash>(entries: &mut HashMap<K, Entry>) -> Result<(), Problem> {
    let idle = entries.iter().filter(|(_, entry)| entry.renewal.is_none());
    let oldest = idle.min_by_key(|(_, entry)| entry.kept.as_ref().map(|kept| kept.made));
    let (key, _) = oldest.ok_or_else(|| Problem::busy(MAX_ENTRIES, "reports"))?;
    entries.remove(&key.clone());
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::sync::oneshot;

    use super::*;

    fn holding(value: Value, cost: Duration, age: Duration) -> Cache<u8> {
        let cache = Cache::new();
        let kept = Some(Kept {
            value: Arc::new(value),
            made: Instant::now() - age,
            cost,
        });
        cache.0.lock().insert(
            0,
            Entry {
                kept,
                renewal: None,
            },
        );
        cache
    }

    #[tokio::test]
    async fn a_quick_answer_is_never_served_stale() {
        let cache = holding(json!("old"), QUICK / 2, Duration::ZERO);
        assert_eq!(
            *cache.get(0, async { Ok(json!("new")) }).await.unwrap(),
            "new"
        );
    }

    #[tokio::test]
    async fn a_slow_answer_is_served_while_one_task_renews_it() {
        let cache = holding(json!("old"), QUICK * 2, QUICK * 3 * REST);
        let (finish, finished) = oneshot::channel();
        assert_eq!(
            *cache
                .get(0, async { Ok(finished.await.unwrap()) })
                .await
                .unwrap(),
            "old"
        );
        finish.send(json!("new")).unwrap();
        let renewal = cache.0.lock()[&0].renewal.clone();
        assert_eq!(
            *cache
                .get(0, async { Ok(json!("a second task")) })
                .await
                .unwrap(),
            "old"
        );
        assert_eq!(*renewal.unwrap().await.unwrap(), "new");
    }

    #[tokio::test]
    async fn an_answer_that_nobody_watched_is_not_served() {
        let cache = holding(json!("old"), QUICK * 2, QUICK * 3 * REST + OVERDUE);
        assert_eq!(
            *cache.get(0, async { Ok(json!("new")) }).await.unwrap(),
            "new"
        );
    }

    #[tokio::test]
    async fn the_number_of_answers_kept_is_bounded() {
        let cache = Cache::new();
        for key in 0..=u8::MAX {
            cache.get(key, async { Ok(Value::Null) }).await.unwrap();
        }
        assert_eq!(cache.0.lock().len(), MAX_ENTRIES);
    }
}
