//! The pages' files, built into the binary.

use axum::{
    extract::{Path, State},
    http::{Uri, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use slackline_http::Problem;

use crate::access::Access;

pub(crate) const LOGIN_PAGE: &str = include_str!("../web/login.html");
const SIGN_OUT: &str =
    r#"<form method="post" action="/logout"><button class="quiet">Sign out</button></form>"#;

/// Every file under web/, by its path from there.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/web.rs"));

/// The address of each script in web/pages/.
fn pages() -> impl Iterator<Item = String> {
    let name = |path: &'static str| path.strip_prefix("pages/")?.strip_suffix(".js");
    let names = FILES.iter().filter_map(move |(path, _)| name(path));
    names.map(|name| format!("/{name}"))
}

/// The path and query of the page that `uri` stands for, if any. It never leads to another host.
pub(crate) fn page_address(uri: &Uri) -> Option<String> {
    let path = match uri.path().trim_end_matches('/') {
        "" | "/login" => "/".into(),
        asked => pages().find(|page| page == asked)?,
    };
    Some(match uri.query() {
        Some(query) => format!("{path}?{query}"),
        None => path,
    })
}

/// One document serves all pages; its script draws the one in the address.
pub(crate) async fn page(State(access): State<Access>, uri: Uri) -> Response {
    let Some(address) = page_address(&uri) else {
        return not_found().await.into_response();
    };
    if address.split('?').next() != Some(uri.path()) {
        return Redirect::to(&address).into_response();
    }
    let sign_out = if access.open { "" } else { SIGN_OUT };
    Html(include_str!("../web/index.html").replace("<!--sign out-->", sign_out)).into_response()
}

pub(crate) async fn file(Path(path): Path<String>) -> Response {
    let Some((_, content)) = FILES.iter().find(|(name, _)| *name == path) else {
        return not_found().await.into_response();
    };
    let kind = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, kind)], *content).into_response()
}

pub(crate) async fn not_found() -> Problem {
    let pages = pages().collect::<Vec<_>>().join(", ");
    Problem::not_found(format!("no such address; the pages are {pages}"))
}
