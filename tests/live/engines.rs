//! Servers on the database, on the ingest service and on the C library, as one fleet.

#![allow(unsafe_code, reason = "these are C's calls")]

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString},
    fs,
    path::Path,
};

use serde_json::Value;
use slackline_c::*;
use tempfile::TempDir;

use crate::support::{Postgres, Process, get, made, metric, wait_for};

const TOKEN: &str = "0123456789abcdef";
const BOTS: usize = 16;
const EXPERIMENT: &str = r#"
    default.policy = "fixed:window=1s,margin=20"

    [[experiment]]
    name = "trial"
    coverage = 0
    guardrail = []
    arm = [{ name = "usual", policy = "acf" }, { name = "new", policy = "forecast" }]
"#;

/// A studio's server, with the players that `slackline bots` would bring.
struct Studio {
    server: Option<Box<SlacklineServer>>,
    players: Vec<(String, Box<SlacklinePlayer>)>,
}

impl Studio {
    fn start(url: &str, folder: &Path) -> Self {
        let texts = [url, TOKEN, folder.to_str().unwrap()].map(|it| CString::new(it).unwrap());
        let options = SlacklineServerOptions {
            size: size_of::<SlacklineServerOptions>() as u32,
            name: c"studio".as_ptr(),
            ingest_url: texts[0].as_ptr(),
            ingest_token: texts[1].as_ptr(),
            data_folder: texts[2].as_ptr(),
            ..Default::default()
        };
        let server =
            unsafe { Box::from_raw(made(|out| slackline_server_start(&options, out, None))) };
        let join = |number| {
            let id = CString::new(format!("bot-{number}")).unwrap();
            let info = SlacklinePlayerInfo {
                size: size_of::<SlacklinePlayerInfo>() as u32,
                id: id.as_ptr(),
                ..Default::default()
            };
            let player =
                made(|out| unsafe { slackline_player_join(Some(&server), &info, 0, out, None) });
            (id.into_string().unwrap(), unsafe { Box::from_raw(player) })
        };
        let players = (1..=BOTS).map(join).collect();
        let server = Some(server);
        Self { server, players }
    }

    /// Ticks, and gives the arm of each player who has one.
    fn arms(&mut self) -> BTreeMap<String, String> {
        let each = self.players.iter_mut().filter_map(|(id, player)| {
            made(|out| slackline_player_tick(Some(player), 0, out, None));
            let given = made(|out| slackline_player_assignment(Some(player), out, None));
            let arm = (given.enrollment_count > 0)
                .then(|| unsafe { CStr::from_ptr((*given.enrollments).arm) })?;
            Some((id.clone(), arm.to_str().unwrap().to_owned()))
        });
        each.collect()
    }
}

impl Drop for Studio {
    fn drop(&mut self) {
        slackline_server_stop(self.server.take(), 0, None);
    }
}

/// The status and the tag of the experiments' route.
fn poll(ingest: &str, token: &str, tag: &str) -> (u16, String) {
    let config = ureq::Agent::config_builder().proxy(None);
    let agent = config.http_status_as_error(false).build().new_agent();
    let request = (agent.get(format!("{ingest}/v1/experiments")))
        .header("authorization", format!("Bearer {token}"))
        .header("if-none-match", tag);
    let answer = request.call().unwrap();
    let tag = answer.headers().get("etag");
    let tag = tag.map_or("", |tag| tag.to_str().unwrap());
    (answer.status().as_u16(), tag.to_owned())
}

#[test]
fn servers_on_the_database_on_ingest_and_on_the_c_library_assign_alike() {
    let folder = TempDir::new().unwrap();
    let here = folder.path();
    fs::write(here.join("trial.toml"), EXPERIMENT).unwrap();
    fs::write(here.join("own.toml"), "default.policy = 'psd'").unwrap();
    let mut postgres = Postgres::start(here.join("own"));
    let database = format!("--database-url {}", postgres.url);
    let run = |line: &str| Process::start(here, line);
    let operate = |line: &str| run(&format!("experiment {line} {database}")).ends_with(0);
    operate("apply trial.toml");
    let mut service = run(&format!("ingest --listen 0 --token {TOKEN} {database}"));
    let ingest = service.url("Taking rows at ").replace("/v1/rows", "");
    let through_ingest = format!("--ingest-url {ingest} --ingest-token {TOKEN}");
    let serve = |name: &str, flags: &str| {
        let mut server = run(&format!(
            "serve --name {name} --data {name} --http 0 {flags}"
        ));
        let url = server.url(" is at ");
        (server, url)
    };
    let followed = |url: &str| -> Value {
        serde_json::from_str(&get(&format!("{url}/experiments")).1).unwrap()
    };
    let (_direct, direct) = serve("direct", &database);
    let (indirect_server, indirect) = serve("indirect", &through_ingest);
    let (_filed, filed) = serve("filed", &format!("{through_ingest} --experiments own.toml"));
    let _bots = [&direct, &indirect].map(|url| {
        run(&format!(
            "bots --server {url} -n {BOTS} --fps 20 --profile wired"
        ))
    });
    let mut studio = Studio::start(&ingest, &here.join("studio"));
    assert_eq!(studio.arms(), BTreeMap::new());

    let (status, tag) = poll(&ingest, TOKEN, "\"none\"");
    assert_eq!((status, poll(&ingest, TOKEN, &tag).0), (200, 304));
    assert_eq!(
        poll(&ingest, "fedcba9876543210", &tag),
        (401, String::new())
    );

    operate("ramp trial 1");
    wait_for("the ramp", || studio.arms().len() == BOTS);
    let arms = studio.arms();
    let exposures = "SELECT count(DISTINCT (server, player)) FROM exposures";
    wait_for(exposures, || postgres.count(exposures) == 2 * BOTS as u64);
    for (id, arm) in &arms {
        let sql = "SELECT DISTINCT arm FROM exposures WHERE player = pseudonym($1)";
        let stored = sqlx::query_scalar::<_, String>(sql).bind(id);
        let stored = postgres.runtime.block_on(stored.fetch_all(postgres.pool()));
        assert_eq!(stored.unwrap(), [arm.as_str()], "{id}");
    }

    // Equal values all count, unless they have the same id.
    for id in [c"", c"", c"order-1", c"order-1"] {
        let [player, game, name, id] = [c"bot-1", c"", c"spend", id].map(CStr::as_ptr);
        let server = studio.server.as_deref();
        let sent =
            unsafe { slackline_server_send_outcome(server, player, game, name, 2.0, id, None) };
        assert_eq!(sent, SlacklineStatus::Ok);
    }
    let spent =
        "SELECT coalesce(sum(value), 0)::bigint FROM outcomes WHERE player = pseudonym('bot-1')";
    wait_for(spent, || postgres.count(spent) == 6);

    operate("pause trial --arm new");
    let mut left = arms.clone();
    left.retain(|_, arm| arm == "usual");
    assert!((1..BOTS).contains(&left.len()));
    wait_for("the pause", || {
        let enrolled = [&direct, &indirect].map(|url| metric(url, "arm_players") as usize);
        studio.arms() == left && enrolled == [left.len(); 2]
    });
    let current = "SELECT count(*) FROM experiment_followers WHERE version = 3";
    wait_for(current, || postgres.count(current) == 3);
    let stored = followed(&direct);
    assert_eq!(followed(&indirect), stored);
    assert_eq!(followed(&filed)["experiments"], serde_json::json!([]));

    operate("record bot-1");
    let recorded = "SELECT count(DISTINCT player) FROM recordings WHERE server = 'indirect'";
    wait_for(recorded, || postgres.count(recorded) == 1);
    let stored = followed(&indirect);

    // Without the database the service gives nothing out, and a restart has the last good version.
    postgres.kill();
    wait_for("a refusal", || poll(&ingest, TOKEN, &tag).0 == 503);
    assert_eq!(studio.arms(), left);
    drop((studio, indirect_server));
    assert_eq!(Studio::start(&ingest, &here.join("studio")).arms(), left);
    assert_eq!(followed(&serve("indirect", &through_ingest).1), stored);
}

#[test]
fn a_guardrail_acts_on_a_fleet_in_which_only_the_ingest_service_has_the_database() {
    let folder = TempDir::new().unwrap();
    let harmful = r#"
        [[experiment]]
        name = "trial"
        min_units = 6
        guardrail = [{ metric = "starved", max_increase = 0.3 }]
        arm = [
            { name = "usual", policy = "fixed:window=1s,margin=20" },
            { name = "harmful", policy = "fixed:window=16,goal=no-surplus,margin=-60" },
        ]
    "#;
    fs::write(folder.path().join("trial.toml"), harmful).unwrap();
    let postgres = Postgres::start(folder.path().join("own"));
    let run = |line: String| Process::start(folder.path(), &line);
    let database = format!("--database-url {}", postgres.url);
    run(format!("experiment apply trial.toml {database}")).ends_with(0);
    let mut service = run(format!(
        "ingest --listen 127.0.0.1:0 --token {TOKEN} --guardrail-seconds 1 {database}"
    ));
    let ingest = service.url("Taking rows at ");
    let mut server = run(format!(
        "serve --http 0 --row-seconds 1 --ingest-url {ingest} --ingest-token {TOKEN}"
    ));
    let url = server.url(" is at ");
    let _bots = run(format!(
        "bots --server {url} -n 24 --fps 20 --profile wired"
    ));
    wait_for("harm", || {
        metric(&url, r#"arm_commands_total{arm="harmful""#) > 0
    });
    wait_for("the pause", || {
        metric(&url, r#"arm_players{arm="harmful""#) == 0
    });
    assert!(metric(&url, r#"arm_players{arm="usual""#) > 0);
}
