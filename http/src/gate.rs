//! Lets a request through to its route, or refuses it at once.

use std::{convert::Infallible, net::IpAddr, sync::Arc, time::Instant};

use axum::{
    Router,
    extract::Request,
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use hyper::{body::Incoming, service::Service};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;

use crate::{activity::Activity, limits::Limits, problem::Problem, rates::Rates};

const PROBES: [&str; 2] = ["/healthz", "/readyz"];

pub(crate) struct Gate {
    router: TowerToHyperService<Router>,
    pub limits: Limits,
    requests: Mutex<Rates>,
    mistakes: Mutex<Rates>,
    /// How many connections are being worked on.
    pub working: Arc<Mutex<usize>>,
    /// Requests and connections that were turned away since the last warning.
    pub refusals: Mutex<usize>,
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
            refusals: Mutex::default(),
        }
    }

    pub(crate) async fn answer(
        self: Arc<Self>,
        peer: IpAddr,
        activity: Arc<Activity>,
        request: Request<Incoming>,
    ) -> Result<Response, Infallible> {
        let began = Instant::now();
        activity.set_waiting_since(None);
        let request = request.map(|body| activity.clone().watch(body, began));
        let response = self.route(peer, request, began).await;
        activity.set_waiting_since(Some(Instant::now()));
        Ok(response)
    }

    async fn route(&self, peer: IpAddr, request: Request, now: Instant) -> Response {
        let reads = matches!(*request.method(), Method::GET | Method::HEAD);
        if reads && PROBES.contains(&request.uri().path()) {
            return self.router.call(request).await.into_response();
        }
        // The other half of the connections keeps room for probes and refusals.
        let max = self.limits.connections / 2;
        if *self.working.lock() > max {
            let why = format!("{max} requests are under way");
            return self.refuse(StatusCode::SERVICE_UNAVAILABLE, &why);
        }
        let too_many = |rate: u32, what: &str| {
            let why = format!("this address sends {rate} {what} a second");
            self.refuse(StatusCode::TOO_MANY_REQUESTS, &why)
        };
        if !self.requests.lock().take(peer, now) {
            return too_many(self.limits.requests, "requests");
        }
        let response = self.router.call(request).await.into_response();
        // Behind a proxy everyone has one address. So wrong secrets and routes are charged to a rate
        // of their own, where they cannot use up that of callers with the right secret.
        if matches!(response.status().as_u16(), 401 | 403..=405) {
            self.requests.lock().give_back(peer, now);
            if !self.mistakes.lock().take(peer, now) {
                return too_many(self.limits.mistakes, "wrong secrets or routes");
            }
        }
        response
    }

    fn refuse(&self, status: StatusCode, why: &str) -> Response {
        *self.refusals.lock() += 1;
        let error = format!("{why}, which is the limit; try again in a second");
        let headers = [(header::RETRY_AFTER, "1"), (header::CONNECTION, "close")];
        (headers, Problem(status, error)).into_response()
    }

    pub(crate) fn sweep(&self, now: Instant) {
        self.requests.lock().sweep(now);
        self.mistakes.lock().sweep(now);
    }
}
