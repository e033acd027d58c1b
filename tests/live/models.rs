//! A model on its way from the operator's disk to the servers.

#![allow(unsafe_code, reason = "these are C's calls")]

use std::{
    ffi::CStr,
    fs,
    path::{Path, PathBuf},
};

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::Value;
use sha2::{Digest, Sha256};
use slackline_c::*;
use slackline_experiments::Change;
use slackline_telemetry::control::{Author, Store};
use slackline_throttle::forecast::training::{WEIGHTS, encode};
use tempfile::TempDir;

use crate::support::{Postgres, Process, get, made, metric, wait_for};

const TOKEN: &str = "0123456789abcdef";
const EXPERIMENT: &str = r#"
    [[experiment]]
    name = "trial"
    guardrail = []
    arm = [
        { name = "usual", policy = "acf" },
        { name = "own", policy = "forecast:model=studio.model", forced = ["bot-1"] },
    ]
"#;

/// A Postgres, and a working folder for each machine.
struct Fleet {
    postgres: Postgres,
    folder: TempDir,
}

impl Fleet {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let postgres = Postgres::start(folder.path().join("postgres"));
        Self { postgres, folder }
    }

    fn machine(&self, name: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    fn run(&self, machine: &str, line: &str) -> Process {
        Process::start(
            &self.machine(machine),
            &format!("{line} --database-url {}", self.postgres.url),
        )
    }

    fn operate(&self, line: &str) -> String {
        self.run("operator", &format!("experiment {line}"))
            .ends_with(0)
    }

    /// A server with two bots, and its address. It is on the database unless `flags` name ingest.
    fn serve(&self, name: &str, flags: &str) -> ([Process; 2], String) {
        let line = format!("serve --name {name} --data data --http 0 --row-seconds 1 {flags}");
        let mut server = match flags.contains("--ingest-url") {
            true => Process::start(&self.machine(name), &line),
            false => self.run(name, &line),
        };
        let url = server.url(" is at ");
        let line = format!("bots --server {url} -n 2 --fps 20 --profile wired");
        ([server, Process::start(self.folder.path(), &line)], url)
    }

    /// Each `server policy` of the rows that meet `condition`, once `servers` servers have some.
    fn policies(&self, condition: &str, servers: usize) -> Vec<String> {
        let sql = format!(
            "SELECT DISTINCT server || ' ' || policy FROM player_windows WHERE {condition} ORDER BY 1"
        );
        let mut found = Vec::new();
        wait_for(&sql, || {
            let query = sqlx::query_scalar(sqlx::AssertSqlSafe(sql.clone()));
            found = self
                .postgres
                .runtime
                .block_on(query.fetch_all(self.postgres.pool()))
                .unwrap();
            found.len() >= servers
        });
        found
    }
}

/// Writes `studio.model`, and returns the policy that names it by its content.
fn write_model(folder: &Path, weight: f32) -> String {
    let bytes = encode(&[weight; WEIGHTS]);
    fs::write(folder.join("studio.model"), &bytes).unwrap();
    let start = u64::from_be_bytes(Sha256::digest(bytes)[..8].try_into().unwrap());
    format!("forecast:model=sha256:{start:016x}")
}

/// Makes every read of `path` hang, as on a mount whose server has gone.
fn hang(path: &Path) {
    let fifo = path.with_extension("fifo");
    mkfifoat(CWD, &fifo, Mode::RWXU).unwrap();
    fs::rename(fifo, path).unwrap();
}

fn followed(url: &str) -> Value {
    serde_json::from_str(&get(&format!("{url}/experiments")).1).unwrap()
}

/// The policy that the C library gives a player, under the experiments in `file`.
fn policy_in_c(file: &str) -> String {
    let options = SlacklineServerOptions {
        size: size_of::<SlacklineServerOptions>() as u32,
        name: c"studio".as_ptr(),
        ..Default::default()
    };
    let info = SlacklinePlayerInfo {
        size: size_of::<SlacklinePlayerInfo>() as u32,
        id: c"ada".as_ptr(),
        ..Default::default()
    };
    unsafe {
        let server = Box::from_raw(made(|out| slackline_server_start(&options, out, None)));
        let status =
            slackline_server_set_experiments(Some(&server), file.as_ptr().cast(), file.len(), None);
        assert_eq!(status, SlacklineStatus::Ok);
        let mut player = Box::from_raw(made(|out| {
            slackline_player_join(Some(&server), &info, 0, out, None)
        }));
        let given = made(|out| slackline_player_assignment(Some(&mut player), out, None));
        let policy = CStr::from_ptr(given.policy).to_str().unwrap().to_owned();
        slackline_server_stop(Some(server), 0, None);
        policy
    }
}

#[test]
fn an_arm_has_the_applied_model_whatever_the_servers_have_at_its_path() {
    let fleet = Fleet::new();
    let files = fleet.machine("operator/files");
    fs::write(files.join("trial.toml"), EXPERIMENT).unwrap();
    let first = write_model(&fleet.machine("operator"), 0.0);
    write_model(&fleet.machine("east"), 0.01);
    write_model(&fleet.machine("west"), 0.02);
    fleet.operate("apply files/trial.toml");
    let _servers = ["east", "west"].map(|name| fleet.serve(name, ""));
    let on_both = |policy| [format!("east {policy}"), format!("west {policy}")];
    assert_eq!(fleet.policies("arm = 'own'", 2), on_both(&first));

    // A file beside the experiment comes before one in the working folder.
    let second = write_model(&files, 0.03);
    assert!(
        fleet
            .operate("apply files/trial.toml")
            .contains("phase: 1 -> 2")
    );
    assert_eq!(
        fleet.policies("arm = 'own' AND phase = 2", 2),
        on_both(&second)
    );
    fs::write(
        fleet.machine("other").join("shown.toml"),
        fleet.operate("show"),
    )
    .unwrap();
    let again = fleet
        .run("other", "experiment apply shown.toml")
        .ends_with(0);
    assert!(again.starts_with("Nothing changed"), "{again}");
}

#[test]
fn a_promoted_model_reaches_servers_that_lack_its_file_and_their_caches() {
    let fleet = Fleet::new();
    fs::write(fleet.machine("operator").join("trial.toml"), EXPERIMENT).unwrap();
    let policy = write_model(&fleet.machine("operator"), 0.0);
    fleet.operate("apply trial.toml");
    fleet.operate("promote trial own --force");
    let mut service = fleet.run("ingest", &format!("ingest --listen 0 --token {TOKEN}"));
    let ingest = format!(
        "--ingest-url {} --ingest-token {TOKEN}",
        service.url("Taking rows at ")
    );
    let servers = (fleet.serve("east", ""), fleet.serve("west", &ingest));
    assert_eq!(
        fleet.policies("true", 2),
        [format!("east {policy}"), format!("west {policy}")]
    );
    assert_eq!(policy_in_c(&fleet.operate("show")), policy);

    drop((servers, service));
    // With ingest gone, it starts from its cache.
    fleet
        .serve(
            "west",
            &format!("{ingest} --record-share 1 --record-dir recordings --seconds 4"),
        )
        .0[0]
        .ends_with(0);
    // Recordings name the model as rows do, and replay finds it by that name.
    let replay = |machine| {
        Process::start(
            &fleet.machine(machine),
            "replay ../west/recordings --as-recorded --warm-up 0 --format json",
        )
    };
    assert_eq!(replay("operator").json()[0]["policy"], policy);
    let mut without = replay("east");
    without.ends_with(2);
    assert!(without.stderr().contains("copy the model there"));
}

#[test]
fn a_path_that_the_first_release_stored_works_and_cannot_hold_up_the_kill_switch() {
    let fleet = Fleet::new();
    let paths_only = [Change::Apply(Box::new(EXPERIMENT.parse().unwrap()))];
    let (store, author) = (
        Store::new(fleet.postgres.pool().clone()),
        Author::new("0.1.0"),
    );
    fleet
        .postgres
        .runtime
        .block_on(store.change(&paths_only, &author))
        .unwrap();
    let policy = write_model(&fleet.machine("east"), 0.0);
    let (_east, url) = fleet.serve("east", "");
    let own = || metric(&url, r#"arm_players{arm="own""#);
    wait_for("the arm", || own() > 0);

    hang(&fleet.machine("east").join("studio.model"));
    fleet.operate("kill");
    wait_for("the kill switch", || metric(&url, "arm_players") == 0);
    fleet.operate("kill --off");
    wait_for("the model that it had", || own() > 0);
    assert_eq!(fleet.policies("arm = 'own'", 1), [format!("east {policy}")]);
}

#[test]
fn neither_a_served_file_nor_its_model_can_hold_up_the_kill_switch() {
    let fleet = Fleet::new();
    let file = fleet.machine("east").join("trial.toml");
    fs::write(&file, EXPERIMENT).unwrap();
    write_model(&fleet.machine("east"), 0.0);
    let (_east, url) = fleet.serve("east", "--experiments trial.toml");

    hang(&file.with_file_name("studio.model"));
    fs::write(&file, format!("killed = true\n{EXPERIMENT}")).unwrap();
    wait_for("the file's kill switch", || {
        followed(&url)["killed"] == true
    });
    hang(&file);
    for (line, killed) in [("kill --off", false), ("kill", true), ("kill --off", false)] {
        fleet.operate(line);
        wait_for(line, || followed(&url)["killed"] == killed);
    }
}

#[test]
fn a_model_that_cannot_be_used_is_refused_with_its_place() {
    let folder = TempDir::new().unwrap();
    write_model(folder.path(), 0.0);
    hang(&folder.path().join("hung.model"));
    for (setting, words) in [
        (
            "world_policy = 'forecast:model=studio.model'",
            "default.world_policy: clients run the world clock",
        ),
        (
            "policy = 'forecast:model=hung.model'",
            "default.policy: model hung.model: not read within 2s",
        ),
        (
            "policy = 'forecast:model=sha256:0123456789abcdef'",
            "copy its [[model]] table",
        ),
    ] {
        fs::write(folder.path().join("bad.toml"), format!("default.{setting}")).unwrap();
        let mut check = Process::start(folder.path(), "experiment check bad.toml --data data");
        check.ends_with(2);
        assert!(check.stderr().contains(words), "{}", check.stderr());
    }
}
