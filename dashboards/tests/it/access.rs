use std::time::{Duration, SystemTime};

use slackline_dashboards::{Access, AccessError};

use crate::site::{Site, assert_refused, json};

const VIEW: &str = "view-0123456789abcdef";
const ADMIN: &str = "admin-0123456789abcdef";
const AS_VIEWER: (&str, &str) = ("authorization", "Bearer view-0123456789abcdef");
const AS_ADMIN: (&str, &str) = ("authorization", "Bearer admin-0123456789abcdef");
const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");
const KILL: &[u8] = br#"{"on": true}"#;

/// The rules for a public address; the tests themselves listen only on loopback.
fn public(view: Option<&str>, admin: Option<&str>) -> Result<Access, AccessError> {
    Access::new(
        "0.0.0.0:7300".parse().unwrap(),
        view.map(Into::into),
        admin.map(Into::into),
    )
}

fn cookie(site: &Site, token: &str) -> String {
    let signed_in = site.send(
        "POST",
        "/latency?range=6h",
        &[FORM],
        format!("token={token}").as_bytes(),
    );
    assert_eq!(signed_in.headers()["location"], "/latency?range=6h");
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap();
    assert!(
        cookie.contains("HttpOnly") && !cookie.contains(token),
        "{cookie}"
    );
    cookie.split(';').next().unwrap().to_owned()
}

#[test]
fn a_public_address_needs_good_tokens() {
    assert!(matches!(public(None, None), Err(AccessError::NoToken(_))));
    assert!(matches!(
        public(Some("short"), None),
        Err(AccessError::WeakToken("dashboard"))
    ));
    assert!(matches!(
        public(Some(VIEW), Some(VIEW)),
        Err(AccessError::SameTokens)
    ));
    assert!(!format!("{:?}", public(Some(VIEW), Some(ADMIN))).contains("0123"));
}

#[test]
fn off_loopback_pages_and_api_need_a_token() {
    let site = Site::new(public(Some(VIEW), Some(ADMIN)).unwrap());
    let cookie = cookie(&site, VIEW);
    let emptied = format!("{}=", cookie.split_once('=').unwrap().0);
    for path in [
        "/",
        "/replay",
        "/api/options",
        "/api/fleet",
        "/api/players",
        "/api/replay",
    ] {
        let status = |headers: &[(&str, &str)]| site.send("GET", path, headers, b"").status();
        assert_eq!(status(&[]), 401, "{path}");
        assert_eq!(status(&[("authorization", "Bearer wrong")]), 401, "{path}");
        assert_eq!(status(&[("cookie", &emptied)]), 401, "{path}");
        for proof in [AS_VIEWER, AS_ADMIN, ("cookie", &cookie)] {
            assert_eq!(status(&[proof]), 200, "{path}");
        }
    }
    assert_refused(
        site.send("POST", "/api/replay?link=wifi&policy=none", &[], b""),
        401,
        "sign in",
    );
    assert_refused(
        site.send("POST", "/fleet", &[FORM], b"token=wrong"),
        401,
        "not this dashboard's",
    );
}

#[test]
fn a_session_expires_though_its_cookie_is_still_sent() {
    let lifetime = Duration::from_secs(1);
    let access = public(Some(VIEW), None).unwrap();
    let site = Site::new(access.with_session_lifetime(lifetime));
    let before = SystemTime::now();
    let cookie = cookie(&site, VIEW);
    let ask = || site.send("GET", "/api/status", &[("cookie", &cookie)], b"");
    while ask().status() == 200 {
        assert!(before.elapsed().unwrap() < 90 * lifetime, "it never ended");
        std::thread::sleep(lifetime / 10);
    }
    assert!(before.elapsed().unwrap() >= lifetime, "it ended early");
    assert_refused(ask(), 401, "sign in");
    json(site.send("GET", "/api/status", &[AS_VIEWER], b""));
}

#[test]
fn signing_in_at_any_address_leads_to_one_of_our_pages() {
    let site = Site::new(public(Some(VIEW), None).unwrap());
    let form = format!("token={VIEW}");
    for (asked, page) in [
        ("/login", "/"),
        ("/fleet/?range=6h", "/fleet?range=6h"),
        ("/no/such/page", "/"),
        ("//other.test/fleet", "/"),
    ] {
        let signed_in = site.send("POST", asked, &[FORM], form.as_bytes());
        assert_eq!(signed_in.headers()["location"], page, "{asked}");
    }
    let get = |path| site.send("GET", path, &[AS_VIEWER], b"");
    assert_eq!(get("/fleet/").headers()["location"], "/fleet");
    assert_refused(get("/no/such/page"), 404, "the pages are");
    assert_refused(get("/api/no/such/route"), 404, "no such");
}

#[test]
fn a_change_needs_the_admin_token_and_our_own_site() {
    let site = Site::new(public(Some(VIEW), Some(ADMIN)).unwrap());
    let kill = |headers: &[(&str, &str)]| site.send("POST", "/api/control/kill", headers, KILL);
    let killed =
        || json(site.send("GET", "/api/control/experiments", &[AS_ADMIN], b""))["killed"] == true;

    assert_refused(kill(&[]), 401, "admin token");
    assert_refused(kill(&[AS_VIEWER]), 401, "admin token");
    // Not even an administrator's cookie, which their browser would send unasked.
    assert_refused(
        kill(&[("cookie", &cookie(&site, ADMIN))]),
        401,
        "admin token",
    );
    for elsewhere in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://other.test"),
        ("origin", "null"),
    ] {
        assert_refused(kill(&[AS_ADMIN, elsewhere]), 403, "other sites");
    }
    assert_refused(
        site.send("GET", "/api/control/config", &[AS_VIEWER], b""),
        401,
        "admin token",
    );
    assert!(!killed());
    json(kill(&[AS_ADMIN, ("origin", &site.address)]));
    assert!(killed());
}

#[test]
fn on_loopback_anyone_reads_by_a_loopback_name_and_nobody_changes() {
    let site = Site::new(Access::loopback());
    assert_eq!(site.get("/api/options")["allows_changes"], false);
    assert_refused(
        site.send("POST", "/api/control/kill", &[], KILL),
        403,
        "SLACKLINE_ADMIN_TOKEN",
    );
    assert_refused(
        site.send("GET", "/api/fleet", &[("host", "other.test")], b""),
        403,
        "localhost",
    );
    let linked = site.send(
        "GET",
        "/fleet",
        &[("host", "localhost:1"), ("sec-fetch-site", "cross-site")],
        b"",
    );
    assert_eq!(linked.status(), 200);
    assert!(
        linked.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .contains("default-src 'self'")
    );
}
