//! The admin API: what `slackline experiment` does, over HTTP.

mod request;

use std::fmt::Display;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, Query, Request, State, rejection::BytesRejection},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use slackline_experiments::{Change, Config, MAX_FILE_BYTES};
use subtle::ConstantTimeEq;

use self::request::{Problem, Signature, change};
use crate::control::{AuditEntry, Outcome, Store};

const MAX_AUDIT_ENTRIES: u32 = 10_000;

type Answer<T> = Result<Json<T>, Problem>;
type Body = Result<Bytes, BytesRejection>;
type Parameters<T> = Result<Query<T>, axum::extract::rejection::QueryRejection>;

/// Routes under `/api/control`. Every one needs `Authorization: Bearer TOKEN`, which a browser
/// never sends by itself. An empty `token` lets nobody in.
pub fn router(store: Store, token: &str) -> Router {
    let digest = (!token.is_empty()).then(|| Sha256::digest(token).into());
    Router::new()
        .route("/api/control/experiments", get(list))
        .route("/api/control/config", get(show))
        .route("/api/control/audit", get(audit))
        .route("/api/control/check", post(check))
        .route("/api/control/apply", post(apply))
        .route("/api/control/{action}", post(change_fleet))
        .route(
            "/api/control/experiments/{name}/{action}",
            post(change_experiment),
        )
        .route_layer(DefaultBodyLimit::max(MAX_FILE_BYTES))
        .route_layer(middleware::from_fn_with_state(digest, authenticate))
        .with_state(store)
}

/// Compares digests, so that the time taken says nothing about the token or its length.
async fn authenticate(
    State(digest): State<Option<[u8; 32]>>,
    request: Request,
    next: Next,
) -> Response {
    let given = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    let given = given
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let matches = |(digest, (_, token)): ([u8; 32], (&str, &str))| {
        digest[..].ct_eq(&Sha256::digest(token.trim())[..]).into()
    };
    if digest.zip(given).is_some_and(matches) {
        return next.run(request).await;
    }
    let problem = Problem(
        StatusCode::UNAUTHORIZED,
        "send the admin token as `Authorization: Bearer TOKEN`".into(),
    );
    ([(header::WWW_AUTHENTICATE, "Bearer")], problem).into_response()
}

async fn list(State(store): State<Store>) -> Answer<Value> {
    let mut answer = json!(store.current_without_testers().await?);
    answer["servers"] = json!(store.servers().await?);
    Ok(Json(answer))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Which {
    version: Option<i64>,
}

async fn show(State(store): State<Store>, which: Parameters<Which>) -> Result<Response, Problem> {
    let snapshot = match which?.version {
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
struct Trail {
    experiment: Option<String>,
    limit: Option<u32>,
}

async fn audit(State(store): State<Store>, trail: Parameters<Trail>) -> Answer<Vec<AuditEntry>> {
    let Query(Trail { experiment, limit }) = trail?;
    let limit = limit.unwrap_or(100);
    if limit > MAX_AUDIT_ENTRIES || experiment.as_ref().is_some_and(|name| name.contains('\0')) {
        return Err(Problem::bad(format!(
            "limit must be at most {MAX_AUDIT_ENTRIES}, and experiment text without NUL"
        )));
    }
    Ok(Json(store.audit(experiment.as_deref(), limit).await?))
}

fn file(body: Body) -> Result<[Change; 1], Problem> {
    let body = body?;
    let hint = if body.trim_ascii().contains(&b'\n') {
        ""
    } else {
        "; send the file with `curl --data-binary @FILE`, since -d strips its line breaks"
    };
    let refuse = |cause: &dyn Display| Problem::bad(format!("{cause}{hint}"));
    let file = Config::from_bytes(&body).map_err(|cause| refuse(&cause))?;
    if file == Config::default() {
        return Err(refuse(
            &"the body has no [[experiment]] and no [default] to apply",
        ));
    }
    Ok([Change::Apply(Box::new(file))])
}

async fn check(State(store): State<Store>, body: Body) -> Answer<Outcome> {
    Ok(Json(store.check(&file(body)?).await?))
}

async fn apply(
    State(store): State<Store>,
    signature: Parameters<Signature>,
    body: Body,
) -> Answer<Outcome> {
    Ok(Json(
        store.change(&file(body)?, &signature?.author()).await?,
    ))
}

async fn change_fleet(
    State(store): State<Store>,
    Path(action): Path<String>,
    signature: Parameters<Signature>,
    body: Body,
) -> Answer<Outcome> {
    let change = change(None, &action, &body?)?;
    Ok(Json(store.change(&[change], &signature?.author()).await?))
}

async fn change_experiment(
    State(store): State<Store>,
    Path((name, action)): Path<(String, String)>,
    signature: Parameters<Signature>,
    body: Body,
) -> Answer<Outcome> {
    let change = change(Some(name), &action, &body?)?;
    Ok(Json(store.change(&[change], &signature?.author()).await?))
}
