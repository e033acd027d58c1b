//! The admin API: what `slackline experiment` does, over HTTP.

use axum::{
    Json, Router,
    body::{Body, Bytes, to_bytes},
    extract::{Path, Query, State},
    http::{StatusCode, Uri, header},
    response::IntoResponse,
    routing::{get, post},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use slackline_experiments::{Change, Config, MAX_FILE_BYTES};
use slackline_http::{Problem, Secret, require_bearer};

use super::{AuditEntry, Author, Outcome, Store, request::change};

const MAX_AUDIT_ENTRIES: u32 = 10_000;

type Reply<T> = Result<Json<T>, Problem>;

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
        .with_state(store);
    require_bearer(router, token.into_iter().collect(), "the admin token")
}

fn parameters<T: DeserializeOwned>(uri: &Uri) -> Result<T, Problem> {
    Ok(Query::try_from_uri(uri).map_err(Problem::bad_input)?.0)
}

async fn bytes(body: Body) -> Result<Bytes, Problem> {
    to_bytes(body, MAX_FILE_BYTES).await.map_err(|cause| {
        let message = format!("{cause}; a body may have {MAX_FILE_BYTES} bytes");
        Problem(StatusCode::PAYLOAD_TOO_LARGE, message)
    })
}

async fn list(State(store): State<Store>) -> Reply<Value> {
    let mut answer = json!(store.current_without_testers().await?);
    answer["servers"] = json!(store.servers().await?);
    answer["warnings"] = json!(store.warnings().await?);
    Ok(Json(answer))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VersionQuery {
    version: Option<i64>,
}

async fn show(State(store): State<Store>, uri: Uri) -> Result<impl IntoResponse, Problem> {
    let snapshot = match parameters::<VersionQuery>(&uri)?.version {
        None => store.current().await?,
        Some(version) => (store.version(version).await?)
            .ok_or_else(|| Problem::not_found(format!("there is no version {version}")))?,
    };
    let kind = [(header::CONTENT_TYPE, "application/toml; charset=utf-8")];
    Ok((kind, snapshot.config.to_toml()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AuditQuery {
    experiment: Option<String>,
    limit: Option<u32>,
}

async fn audit(State(store): State<Store>, uri: Uri) -> Reply<Vec<AuditEntry>> {
    let AuditQuery { experiment, limit } = parameters(&uri)?;
    let limit = limit.unwrap_or(100);
    if limit > MAX_AUDIT_ENTRIES || experiment.as_ref().is_some_and(|name| name.contains('\0')) {
        return Err(Problem::bad_input(format!(
            "limit must be at most {MAX_AUDIT_ENTRIES}, and experiment text without NUL"
        )));
    }
    Ok(Json(store.audit(experiment.as_deref(), limit).await?))
}

/// The author that a change's query names. The token is shared, so the name cannot be verified,
/// and the audit trail marks it.
fn author(uri: &Uri) -> Result<Author, Problem> {
    let given: Author = parameters(uri)?;
    let actor = match &*given.actor {
        "" => "admin API".to_owned(),
        name => format!("{name} (admin API)"),
    };
    Ok(Author { actor, ..given })
}

async fn file(body: Body) -> Result<[Change; 1], Problem> {
    let body = bytes(body).await?;
    let problem = match Config::from_bytes(&body) {
        Ok(file) if file != Config::default() => return Ok([Change::Apply(whole(file)?)]),
        Ok(_) => "the body has no [[experiment]] and no [default] to apply".into(),
        Err(cause) => cause.to_string(),
    };
    let hint = match body.trim_ascii().contains(&b'\n') {
        true => "",
        false => "; send the file with `curl --data-binary @FILE`, since -d strips its line breaks",
    };
    Err(Problem::bad_input(problem + hint))
}

/// Refuses a file that does not hold its models. A caller must not have this process, or the game
/// servers, open a path.
fn whole(mut file: Config) -> Result<Box<Config>, Problem> {
    let why = "the API opens no model file; put the model in the body as a [[model]] with a name \
               and base64, or use `slackline experiment apply`";
    match file.load_models(|_| Err(why)).first() {
        Some(problem) => Err(Problem::bad_input(problem)),
        None => Ok(Box::new(file)),
    }
}

async fn check(State(store): State<Store>, body: Body) -> Reply<Outcome> {
    Ok(Json(store.check(&file(body).await?).await?))
}

async fn apply(State(store): State<Store>, uri: Uri, body: Body) -> Reply<Outcome> {
    let change = file(body).await?;
    Ok(Json(store.change(&change, &author(&uri)?).await?))
}

/// The path of a change: to one experiment if it has a name, and otherwise to the fleet.
#[derive(Deserialize)]
struct Target {
    name: Option<String>,
    action: String,
}

async fn act(
    State(store): State<Store>,
    path: Path<Target>,
    uri: Uri,
    body: Body,
) -> Reply<Outcome> {
    let change = change(&store, path.name.clone(), &path.action, &bytes(body).await?).await?;
    Ok(Json(store.change(&[change], &author(&uri)?).await?))
}
