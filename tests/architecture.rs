//! The rules of ARCHITECTURE.md, held against `cargo metadata` and the sources.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, path::Path, process::Command, sync::LazyLock};

use serde_json::Value;

const PURE: [&str; 7] = [
    "throttle",
    "session",
    "experiments",
    "game",
    "rows",
    "replay",
    "reporter",
];
const EDGE: [&str; 7] = [
    "http",
    "fleet",
    "c",
    "gameserver",
    "telemetry",
    "analysis",
    "dashboards",
];

/// Each of our packages with the names of what it depends on, tests and build scripts aside.
static DEPENDENCIES: LazyLock<BTreeMap<String, Vec<String>>> = LazyLock::new(|| {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |of: &Value| of["name"].as_str().unwrap().replace("slackline-", "");
    let entry = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        (
            name(package),
            all.filter(|one| one["kind"].is_null()).map(name).collect(),
        )
    };
    metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(entry)
        .collect()
});

/// What `package` depends on, itself or through other packages of ours.
fn reach(package: &str) -> BTreeSet<&'static str> {
    let mut found = BTreeSet::new();
    for name in &DEPENDENCIES[package] {
        found.insert(name.as_str());
        if DEPENDENCIES.contains_key(name) {
            found.extend(reach(name));
        }
    }
    found
}

#[test]
fn pure_crates_use_no_edge_crate_runtime_or_database() {
    let outside = [
        "tokio",
        "axum",
        "sqlx",
        "ureq",
        "rustix",
        "netcode-official",
    ];
    for package in PURE {
        for banned in EDGE.iter().chain(&outside) {
            assert!(!reach(package).contains(banned), "{package} uses {banned}");
        }
    }
}

#[test]
fn the_throttle_stands_alone() {
    assert_eq!(reach("throttle"), BTreeSet::from(["realfft", "rustfft"]));
}

/// The crates that `cargo tree` lists for our `package`, itself among them.
fn tree(package: &str, features: &str) -> BTreeSet<String> {
    let flags = ["--offline", "--edges=normal,build", "--prefix=none"];
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["tree", "-p", &format!("slackline-{package}")])
        .args(["--features", features])
        .args(flags);
    // With this set, cargo would list every package of the workspace.
    cargo.env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION");
    let listed = String::from_utf8(cargo.output().unwrap().stdout).unwrap();
    let names = listed.lines().filter_map(|line| line.split(' ').next());
    names.map(String::from).collect()
}

#[test]
fn the_session_is_light_and_the_c_library_knows_no_game() {
    let session = tree("session", "");
    assert!((3..=30).contains(&session.len()), "{session:?}");
    for heavy in ["tokio", "rustls", "zstd", "flate2"] {
        assert!(!session.contains(heavy), "the session uses {heavy}");
    }
    let c = tree("c", "");
    assert!(c.contains("slackline-session") && !c.contains("slackline-game"));
}

#[test]
fn a_client_links_the_session_and_nothing_more() {
    // Bevy's crate is held to that only without a feature, which is how a first build has it.
    for (package, features) in [("client", ""), ("js", "client"), ("bevy", "")] {
        let more = &tree(package, features) - &tree("session", "");
        assert_eq!(Vec::from_iter(more), [format!("slackline-{package}")]);
    }
}

#[test]
fn polars_stays_inside_analysis_and_out_of_the_game_server() {
    let users = DEPENDENCIES
        .iter()
        .filter(|(_, all)| all.iter().any(|one| one.starts_with("polars")));
    assert_eq!(
        users.map(|(name, _)| name).collect::<Vec<_>>(),
        ["analysis"]
    );
    for package in ["gameserver", "telemetry"] {
        assert!(
            !reach(package).contains("analysis"),
            "{package} uses analysis"
        );
    }
}

/// Through other people's crates too, for any system, and with every feature that the workspace
/// turns on in them.
#[test]
fn the_c_library_links_neither_polars_nor_sqlx() {
    let lock = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.lock");
    let lock = fs::read_to_string(lock).unwrap();
    let locked = |name: &str| {
        let head = format!("\nname = \"{name}\"\n");
        let packages = lock.split("[[package]]");
        let lines = packages
            .filter(|it| it.contains(&head))
            .flat_map(str::lines);
        let names = lines.filter_map(|line| line.strip_prefix(" \"")?.split([' ', '"']).next());
        names.collect::<Vec<_>>()
    };
    let linked = |package: &str| {
        let mut found = reach(package);
        let mut open: Vec<_> = found.iter().copied().collect();
        while let Some(name) = open.pop() {
            open.extend(locked(name).into_iter().filter(|name| found.insert(name)));
        }
        let is_heavy = |name: &&str| name.starts_with("sqlx") || name.starts_with("polars");
        found.into_iter().filter(is_heavy).collect::<Vec<_>>()
    };
    assert_eq!(linked("c"), [""; 0]);
    assert!(linked("analysis").contains(&"sqlx-core") && linked("analysis").contains(&"polars-io"));
}

fn assert_pure(path: &Path) {
    if path.is_dir() {
        fs::read_dir(path)
            .unwrap()
            .for_each(|entry| assert_pure(&entry.unwrap().path()));
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let source = fs::read_to_string(path).unwrap();
        let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for banned in [
            "Instant::",
            "SystemTime",
            "UNIX_EPOCH.elapsed",
            "Utc::now",
            "UdpSocket",
            "TcpStream",
            "TcpListener",
            "to_socket_addrs",
            "unix::net",
            "fs::",
        ] {
            assert!(!source.contains(banned), "{} has {banned}", path.display());
        }
    }
}

#[test]
fn pure_crates_read_no_clock_and_open_no_socket_or_file() {
    for package in PURE {
        assert_pure(
            &Path::new(env!("CARGO_MANIFEST_DIR"))
                .join(package)
                .join("src"),
        );
    }
}
