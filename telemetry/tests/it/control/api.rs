use serde_json::{Value, json};
use tokio::{net::TcpListener, task::block_in_place};

use crate::control::{FILE, Fleet, coverage};

const TOKEN: &str = "a-token-for-this-test";

struct Client {
    base: String,
    token: &'static str,
}

impl Client {
    async fn serve(fleet: &Fleet, token: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base = format!("http://{}/api/control", listener.local_addr().unwrap());
        let router = slackline_telemetry::control::router(fleet.store.clone(), token.parse().ok());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { base, token }
    }

    /// A POST if there is a body. An answer that is not JSON comes back as a string.
    fn ask(&self, path: &str, body: Option<&str>) -> (u16, Value) {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false);
        let (agent, url) = (config.build().new_agent(), format!("{}/{path}", self.base));
        let bearer = format!("Bearer {}", self.token);
        block_in_place(|| {
            let mut answer = match body {
                Some(body) => agent.post(url).header("Authorization", bearer).send(body),
                None => agent.get(url).header("Authorization", bearer).call(),
            }
            .unwrap();
            let text = answer.body_mut().read_to_string().unwrap();
            (
                answer.status().as_u16(),
                serde_json::from_str(&text).unwrap_or(json!(text)),
            )
        })
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_api_does_what_the_commands_do() {
    let fleet = Fleet::empty().await;
    let client = Client::serve(&fleet, TOKEN).await;
    let steps = [
        ("check", FILE, "+ experiment.e"),
        ("apply?actor=ada&reason=first", FILE, "+ experiment.e"),
        (
            "experiments/e/ramp?if_version=1",
            r#"{"coverage": "50%"}"#,
            "coverage: 1 -> 0.5",
        ),
        (
            "experiments/e/pause",
            r#"{"arm": "b", "cohort": "pc"}"#,
            "paused_in",
        ),
        ("experiments/e/resume", r#"{"arm": "b"}"#, "phase: 1 -> 2"),
        (
            "experiments/e/promote",
            r#"{"arm": "b", "cohort": "pc", "force": true}"#,
            "+ default.cohort",
        ),
        ("experiments/e/demote", "", "- default.cohort"),
        ("kill", "", "killed"),
        ("record", r#"{"player": "bot-3"}"#, "+ record: "),
        ("rollback", r#"{"version": 1}"#, "coverage: 0.5 -> 1"),
        ("experiments/e/stop", "", "stopped"),
    ];
    for (version, (path, body, change)) in steps.into_iter().enumerate() {
        let (status, answer) = client.ask(path, Some(body));
        assert_eq!(
            (status, &answer["version"]),
            (200, &json!(version)),
            "{path}: {answer}"
        );
        assert!(
            answer["changes"].to_string().contains(change),
            "{path}: {answer}"
        );
    }
    let list = client.ask("experiments", None).1;
    assert_eq!(
        (&list["killed"], &list["experiments"][0]["state"]),
        (&json!(true), &json!("stopped"))
    );
    let first = &client.ask("audit", None).1[9];
    assert_eq!(
        (&first["actor"], &first["reason"]),
        (&json!("ada (admin API)"), &json!("first"))
    );
    assert!(!client.ask("audit", None).1.to_string().contains("bot-3"));
    let second = client.ask("config?version=2", None).1;
    assert_eq!(coverage(&second.as_str().unwrap().parse().unwrap()), 0.5);
    fleet.database.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_token_or_a_bad_request_changes_nothing() {
    let fleet = Fleet::new().await;
    let client = Client::serve(&fleet, TOKEN).await;
    let stranger = Client {
        base: client.base.clone(),
        token: "another",
    };
    for client in [stranger, Client::serve(&fleet, "").await] {
        for path in ["experiments", "config", "audit"] {
            assert_eq!(client.ask(path, None).0, 401);
        }
        for path in ["check", "apply", "kill", "experiments/e/stop"] {
            assert_eq!(client.ask(path, Some("")).0, 401);
        }
    }
    let uneven = FILE.replacen("0.5", "0.9", 1);
    let (joined, commented) = (
        FILE.replace('\n', ""),
        format!("# An experiment{}", FILE.replace('\n', "")),
    );
    for (path, body, status, words) in [
        ("apply", &*joined, 400, "--data-binary"),
        ("apply", &*commented, 400, "--data-binary"),
        (
            "apply",
            "default.policy = 'forecast:model=Cargo.toml'",
            400,
            "opens no model file",
        ),
        ("check", "", 400, "no [[experiment]]"),
        (
            "apply",
            "record = ['bot-3']",
            400,
            "entry 1 is not a pseudonym",
        ),
        ("record", r#"{"player": ""}"#, 400, "not empty"),
        ("experiments/e/ramp", r#"{"coverage": "all"}"#, 400, "25%"),
        (
            "experiments/e/ramp",
            r#"{"coverage": "101%"}"#,
            400,
            "experiment.e.coverage",
        ),
        ("apply", &*uneven, 400, "add up to 1.4"),
        (
            "experiments/e/ramp",
            r#"{"coverage": 50}"#,
            400,
            "experiment.e.coverage",
        ),
        ("experiments/e/ramp", "{", 400, "not a JSON object"),
        (
            "experiments/e/promote",
            r#"{"arm": "b", "cohrot": "pc"}"#,
            400,
            "cohrot",
        ),
        ("experiments/e/promote", r#"{"arm": "b"}"#, 400, "no rows"),
        ("rollback", r#"{"version": 9}"#, 400, "no version 9"),
        ("experiments/f/stop", "", 400, "expected e"),
        ("experiments/e/explode", "", 404, "expected ramp"),
        ("kill?if_version=7", "", 409, "version 1"),
    ] {
        let answer = client.ask(path, Some(body));
        assert!(
            answer.0 == status && answer.1["error"].as_str().unwrap().contains(words),
            "{path}: {answer:?}"
        );
    }
    assert_eq!(fleet.store.current().await.unwrap().version, 1);
    fleet.database.close().await;
}
