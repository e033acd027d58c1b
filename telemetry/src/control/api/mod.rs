//! The admin API: what `slackline experiment` does, over HTTP.

mod request;

use std::fmt::Display;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, Query, State, rejection::BytesRejection},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};
use slackline_experiments::{Change, Config, MAX_FILE_BYTES};
use slackline_http::{Problem, Secret, require_bearer};

use self::request::{AuthorQuery, change};
use crate::control::{AuditEntry, Outcome, Store};

const MAX_AUDIT_ENTRIES: u32 = 10_000;

type Reply<T> = Result<Json<T>, Problem>;
type Body = Result<Bytes, BytesRejection>;
type Parameters<T> = Result<Query<T>, axum::extract::rejection::QueryRejection>;

/// Routes under `/api/control`. Every one needs `Authorization: Bearer TOKEN`, which a browser
/// never sends by itself. With no `token`, nobody is let in.
pub fn router(store: Store, token: Option<Secret>) -> Router {
    let router = Router::new()
        .route("/api/control/experiments", get(list))
        .route("/api/control/config", get(show))
        .route("/api/control/audit", get(audit))
        .route("/api/control/check", post(check))
        .route("/api/control/apply", post(apply))
        .route("/api/control/{action}", post(act))
        .route("/api/control/experiments/{name}/{action}", post(act))
        .route_layer(DefaultBodyLimit::max(MAX_FILE_BYTES))
        .with_state(store);
    require_bearer(router, token.into_iter().collect(), "the admin token")
}

fn parameters<T>(query: Parameters<T>) -> Result<T, Problem> {
    let Query(parameters) = query.map_err(|cause| Problem::bad_request(cause.body_text()))?;
    Ok(parameters)
}

fn bytes(body: Body) -> Result<Bytes, Problem> {
    body.map_err(|cause| {
        let message = format!(
            "{}; a body may have {MAX_FILE_BYTES} bytes",
            cause.body_text()
        );
        Problem(cause.status(), message)
    })
}

async fn list(State(store): State<Store>) -> Reply<Value> {
    let mut answer = json!(store.current_without_testers().await?);
    answer["servers"] = json!(store.servers().await?);
    Ok(Json(answer))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VersionQuery {
    version: Option<i64>,
}

async fn show(
    State(store): State<Store>,
    query: Parameters<VersionQuery>,
) -> Result<Response, Problem> {
    let snapshot = match parameters(query)?.version {
        None => store.current().await?,
        Some(version) => {
            let missing = || {
                Problem(
                    StatusCode::NOT_FOUND,
                    format!("there is no version {version}"),
                )
            };
            store.version(version).await?.ok_or_else(missing)?
        }
    };
    let kind = [(header::CONTENT_TYPE, "application/toml; charset=utf-8")];
    Ok((kind, snapshot.config.to_toml()).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AuditQuery {
    experiment: Option<String>,
    limit: Option<u32>,
}

async fn audit(
    State(store): State<Store>,
    query: Parameters<AuditQuery>,
) -> Reply<Vec<AuditEntry>> {
    let AuditQuery { experiment, limit } = parameters(query)?;
    let limit = limit.unwrap_or(100);
    if limit > MAX_AUDIT_ENTRIES || experiment.as_ref().is_some_and(|name| name.contains('\0')) {
        return Err(Problem::bad_request(format!(
            "limit must be at most {MAX_AUDIT_ENTRIES}, and experiment text without NUL"
        )));
    }
    Ok(Json(store.audit(experiment.as_deref(), limit).await?))
}

fn file(body: Body) -> Result<[Change; 1], Problem> {
    let body = bytes(body)?;
    let hint = if body.trim_ascii().contains(&b'\n') {
        ""
    } else {
        "; send the file with `curl --data-binary @FILE`, since -d strips its line breaks"
    };
    let refuse = |cause: &dyn Display| Problem::bad_request(format!("{cause}{hint}"));
    let file = Config::from_bytes(&body).map_err(|cause| refuse(&cause))?;
    if file == Config::default() {
        return Err(refuse(
            &"the body has no [[experiment]] and no [default] to apply",
        ));
    }
    Ok([Change::Apply(Box::new(file))])
}

async fn check(State(store): State<Store>, body: Body) -> Reply<Outcome> {
    Ok(Json(store.check(&file(body)?).await?))
}

async fn apply(
    State(store): State<Store>,
    author: Parameters<AuthorQuery>,
    body: Body,
) -> Reply<Outcome> {
    let (change, author) = (file(body)?, parameters(author)?.author());
    Ok(Json(store.change(&change, &author).await?))
}

/// The path of a change: to one experiment if it has a name, and otherwise to the fleet.
#[derive(Deserialize)]
struct Target {
    name: Option<String>,
    action: String,
}

async fn act(
    State(store): State<Store>,
    Path(Target { name, action }): Path<Target>,
    author: Parameters<AuthorQuery>,
    body: Body,
) -> Reply<Outcome> {
    let change = change(name, &action, &bytes(body)?)?;
    let author = parameters(author)?.author();
    Ok(Json(store.change(&[change], &author).await?))
}
