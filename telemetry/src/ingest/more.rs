//! Routes of other crates, behind the service's tokens.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::StatusCode,
    middleware::{Next, from_fn_with_state},
    response::Response,
};

use super::{Problem, Service};

impl Service {
    /// Also serves `routes`, to those who show a token.
    pub fn with_routes(mut self, routes: Router) -> Self {
        self.more = self.more.merge(routes);
        self
    }
}

pub(super) fn behind_token(service: &Arc<Service>) -> Router {
    let routes = service.more.clone();
    if !routes.has_routes() {
        return routes;
    }
    routes.route_layer(from_fn_with_state(service.clone(), admit))
}

async fn admit(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    if !service.admits(request.headers()) {
        let problem = "send an ingest token as `Authorization: Bearer TOKEN`";
        return Err(Problem(StatusCode::UNAUTHORIZED, problem.into()));
    }
    Ok(next.run(request).await)
}
