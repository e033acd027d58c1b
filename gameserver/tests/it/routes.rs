use serde_json::Value;

use crate::support::{Live, TWO_ARMS, experiments, options};

#[test]
fn a_bad_description_of_a_player_is_refused_with_its_cause() {
    let live = Live::start(options());
    let long = format!(r#"{{"player": "{}"}}"#, "x".repeat(65));
    let huge = format!(r#"{{"player": "{}"}}"#, "x".repeat(9_000));
    for (body, status, cause) in [
        ("{", 400, "EOF"),
        ("{}", 422, "missing field `player`"),
        (r#"{"player": "a", "platfrom": "pc"}"#, 422, "platfrom"),
        (r#"{"player": 1.5}"#, 422, "whole number"),
        (r#"{"player": "a", "region": "e\u0000u"}"#, 422, "region"),
        (&long, 422, "1 to 64 bytes"),
        (&huge, 413, "limit"),
    ] {
        let (given, why) = live.ask("/token", &[], Some(body));
        assert!(
            given == status && why.contains(cause),
            "{body}: {given} {why}"
        );
    }
}

#[test]
fn a_secret_guards_tokens_and_experiments_but_not_probes() {
    let mut guarded = options();
    guarded.secret = Some("0123456789abcdef\r\n".parse().unwrap());
    let live = Live::start(guarded);
    for (path, body) in [("/token", Some(r#"{"player": 7}"#)), ("/experiments", None)] {
        let with = |secret| live.ask(path, &[("Authorization", secret)], body).0;
        assert_eq!(live.ask(path, &[], body).0, 401);
        assert_eq!(
            (
                with("Bearer 0123456789abcde"),
                with("Bearer 0123456789abcdef")
            ),
            (401, 200)
        );
    }
    for path in ["/healthz", "/readyz", "/metrics"] {
        assert_eq!(live.ask(path, &[], None).0, 200);
    }
}

#[test]
fn without_a_secret_the_server_stays_on_loopback() {
    let live = Live::start(options());
    assert_eq!(
        live.ask("/experiments", &[("Host", "pages.example")], None)
            .0,
        403
    );
    let mut open = options();
    open.http.set_ip([0, 0, 0, 0].into());
    let error = Live::try_start(open, experiments(TWO_ARMS)).err().unwrap();
    assert!(error.to_string().contains("--secret-file"), "{error}");
}

#[test]
fn the_current_experiments_are_shown_without_their_testers() {
    let live = Live::start(options());
    let text = live.ask("/experiments", &[], None).1;
    let shown: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(shown["experiments"][0]["arms"][1]["name"], "long");
    assert!(!text.contains("tester"), "{text}");
    live.server
        .set_experiments(experiments(&TWO_ARMS.replace("windows", "renamed")), |_| {
            false
        });
    assert!(live.ask("/experiments", &[], None).1.contains("renamed"));
}
