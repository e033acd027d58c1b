//! What `cargo package` would put in each crate: all that it builds from, and no junk.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

const MOST_BYTES: u64 = 1 << 20;

fn cargo(arguments: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO"));
    let output = command.args(arguments).arg("--offline").output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaint}");
    String::from_utf8(output.stdout).unwrap()
}

fn crates() -> Vec<Value> {
    let metadata = cargo(&["metadata", "--format-version=1", "--no-deps"]);
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    metadata["packages"].as_array().unwrap().clone()
}

/// The paths that `source` embeds. For `concat!`, that is the folder with which it begins.
fn embedded(source: &str) -> impl Iterator<Item = &str> {
    let calls = ["include_str!(", "include_bytes!(", "#[path ="].into_iter();
    let arguments = calls.flat_map(|call| source.split(call).skip(1));
    arguments.filter_map(|rest| {
        let rest = rest.trim_start().trim_start_matches("concat!(");
        rest.trim_start().strip_prefix('"')?.split('"').next()
    })
}

/// Resolves `..` by name, as it would be in a package, which has no links.
fn beside(file: &Path, relative: &str) -> Option<PathBuf> {
    let mut path = file.parent()?.to_owned();
    for part in relative.split('/') {
        match part {
            ".." => path.pop().then_some(())?,
            part => path.push(part),
        }
    }
    Some(path)
}

fn files_under(root: &Path, path: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(root.join(&path)) else {
        return vec![path];
    };
    let names = entries.map(|entry| entry.unwrap().file_name());
    let names = names.filter(|name| !name.to_string_lossy().starts_with('.'));
    names
        .flat_map(|name| files_under(root, path.join(name)))
        .collect()
}

#[test]
fn each_package_holds_its_licences_and_all_that_it_embeds_and_no_junk() {
    let mut seen = BTreeSet::new();
    for package in crates().iter().filter(|it| it["publish"].is_null()) {
        let name = package["name"].as_str().unwrap();
        assert!(package["description"].is_string() && package["license"].is_string());
        let manifest = Path::new(package["manifest_path"].as_str().unwrap());
        let root = manifest.parent().unwrap();
        let list = cargo(&["package", "--list", "--allow-dirty", "-p", name]);
        let held: BTreeSet<_> = list.lines().map(PathBuf::from).collect();

        let mut needed = ["src", "LICENSE-MIT", "LICENSE-APACHE"]
            .map(PathBuf::from)
            .to_vec();
        if let Ok(script) = fs::read_to_string(root.join("build.rs")) {
            let inputs = script.split("rerun-if-changed=").skip(1);
            needed.extend(inputs.map(|rest| rest.split('"').next().unwrap().into()));
            needed.push("build.rs".into());
        }
        for file in held
            .iter()
            .filter(|it| it.extension() == Some("rs".as_ref()))
        {
            for path in embedded(&fs::read_to_string(root.join(file)).unwrap()) {
                let outside = || panic!("{name}: {file:?} embeds {path}, from outside the crate");
                needed.push(beside(file, path).unwrap_or_else(outside));
            }
        }
        for file in needed.into_iter().flat_map(|it| files_under(root, it)) {
            assert!(held.contains(&file), "{name} leaves out {file:?}");
            seen.insert(file);
        }

        for junk in ["node_modules", "__pycache__", ".venv", "target/", ".ci/"] {
            assert!(!list.contains(junk), "{name} holds {junk}");
        }
        let sizes = held.iter().flat_map(|file| fs::metadata(root.join(file)));
        let bytes: u64 = sizes.map(|file| file.len()).sum();
        assert!(bytes < MOST_BYTES, "{name} holds {bytes} bytes");
    }
    // One for each way of embedding.
    for file in [
        "examples/four-windows.toml",
        "migrations/0001_telemetry.sql",
        "web/app.js",
    ] {
        assert!(seen.contains(Path::new(file)), "{file} was not looked for");
    }
}

/// Cargo keeps a dependency for tests too if it has a version, and cannot package a cycle.
#[test]
fn the_crates_can_be_packaged_one_after_another() {
    let mut left = crates();
    for package in &left {
        for it in package["dependencies"].as_array().unwrap() {
            let (user, name) = (&package["name"], &it["name"]);
            let has_version = it["req"] != "*" || it["kind"] == "dev";
            assert!(has_version, "{user} gives {name} no version");
        }
    }
    while !left.is_empty() {
        let names: Vec<_> = left.iter().map(|it| it["name"].clone()).collect();
        left.retain(|package| {
            let mut needs = package["dependencies"].as_array().unwrap().iter();
            needs.any(|it| names.contains(&it["name"]) && it["req"] != "*")
        });
        assert!(left.len() < names.len(), "a cycle among {names:?}");
    }
}
