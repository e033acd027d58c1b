//! Lets a request through to its route, or refuses it at once.

use std::{
    convert::Infallible,
    net::IpAddr,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use axum::{
    Router,
    http::{Method, Request, StatusCode, header},
    response::{IntoResponse, Response},
};
use hyper::{body::Incoming, service::Service};
use hyper_util::service::TowerToHyperService;

use crate::{
    activity::{Activity, WatchedBody},
    limits::Limits,
    problem::Problem,
    rates::Rates,
};

const PROBES: [&str; 2] = ["/healthz", "/readyz"];

pub(crate) struct Gate {
    router: TowerToHyperService<Router>,
    limits: Limits,
    requests: Mutex<Rates>,
    mistakes: Mutex<Rates>,
    working: Arc<AtomicUsize>,
    refusals: AtomicUsize,
}

fn lock(rates: &Mutex<Rates>) -> MutexGuard<'_, Rates> {
    rates.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gate {
    pub(crate) fn new(router: Router, limits: Limits) -> Self {
        Self {
            // Otherwise axum prepares each route again for every request.
            router: TowerToHyperService::new(router.with_state(())),
            limits,
            requests: Mutex::new(Rates::new(limits.requests)),
            mistakes: Mutex::new(Rates::new(limits.mistakes)),
            working: Arc::default(),
            refusals: AtomicUsize::new(0),
        }
    }

    /// For a new connection.
    pub(crate) fn activity(&self) -> Activity {
        Activity::new(self.working.clone())
    }

    pub(crate) async fn answer(
        self: Arc<Self>,
        peer: IpAddr,
        activity: Arc<Activity>,
        request: Request<Incoming>,
    ) -> Result<Response, Infallible> {
        let began = Instant::now();
        activity.work();
        let request = request.map(|body| WatchedBody {
            body,
            activity: activity.clone(),
            began,
        });
        let response = self.route(peer, request, began).await;
        activity.wait(Instant::now());
        response
    }

    async fn route(
        &self,
        peer: IpAddr,
        request: Request<WatchedBody>,
        now: Instant,
    ) -> Result<Response, Infallible> {
        let reads = matches!(*request.method(), Method::GET | Method::HEAD);
        if reads && PROBES.contains(&request.uri().path()) {
            return self.router.call(request).await;
        }
        // The other half of the connections keeps room for probes and refusals.
        let max = self.limits.connections / 2;
        if self.working.load(Relaxed) > max {
            let why = format!("{max} requests are under way");
            return Ok(self.refuse(StatusCode::SERVICE_UNAVAILABLE, &why));
        }
        let too_many = |rate: u32, what: &str| {
            let why = format!("this address sends {rate} {what} a second");
            Ok(self.refuse(StatusCode::TOO_MANY_REQUESTS, &why))
        };
        if !lock(&self.requests).take(peer, now) {
            return too_many(self.limits.requests, "requests");
        }
        let response = self.router.call(request).await?;
        // Behind a proxy everyone has one address. So wrong secrets and routes are charged to a rate
        // of their own, where they cannot use up that of callers with the right secret.
        if matches!(response.status().as_u16(), 401 | 403..=405) {
            lock(&self.requests).give_back(peer, now);
            if !lock(&self.mistakes).take(peer, now) {
                return too_many(self.limits.mistakes, "wrong secrets or routes");
            }
        }
        Ok(response)
    }

    fn refuse(&self, status: StatusCode, why: &str) -> Response {
        self.count_refusal();
        let error = format!("{why}, which is the limit; try again in a second");
        let headers = [(header::RETRY_AFTER, "1"), (header::CONNECTION, "close")];
        (headers, Problem(status, error)).into_response()
    }

    pub(crate) fn count_refusal(&self) {
        self.refusals.fetch_add(1, Relaxed);
    }

    pub(crate) fn take_refusals(&self) -> usize {
        self.refusals.swap(0, Relaxed)
    }

    pub(crate) fn sweep(&self, now: Instant) {
        lock(&self.requests).sweep(now);
        lock(&self.mistakes).sweep(now);
    }
}
