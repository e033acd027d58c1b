//! The pages' files, built into the binary.

use axum::{
    extract::Path,
    http::header,
    response::{Html, IntoResponse, Response},
};
use slackline_http::Problem;

pub(crate) const LOGIN_PAGE: &str = include_str!("../web/login.html");

/// Every file under web/, by its path from there.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/web.rs"));

/// The address of each script in web/pages/.
pub(crate) fn pages() -> impl Iterator<Item = String> {
    let name = |path: &'static str| path.strip_prefix("pages/")?.strip_suffix(".js");
    let names = FILES.iter().filter_map(move |(path, _)| name(path));
    names.map(|name| format!("/{name}"))
}

/// One document serves all pages; its script draws the one in the address.
pub(crate) async fn page() -> Html<&'static str> {
    Html(include_str!("../web/index.html"))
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
