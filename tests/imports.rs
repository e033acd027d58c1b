//! No source files import each other in a circle. `mod` and `pub use` lines are not imports.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, process::Command};

/// A path within one crate, such as `["server", "Config"]`.
type Path = Vec<String>;

#[derive(Default)]
struct Module {
    /// What its `pub use` lines name.
    exported: Vec<Path>,
    /// The paths in its code, and in its private `use` lines.
    used: Vec<Path>,
}

fn tokens(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = code.lines().filter(|line| !line.trim().starts_with("//"));
    let mut spaced = String::new();
    for c in lines.flat_map(|line| line.chars().chain([' '])) {
        match c.is_alphanumeric() || c == '_' || c == ':' {
            true => spaced.push(c),
            false => spaced.extend([' ', c, ' ']),
        }
    }
    let spaced = spaced.replace("::", " @ ").replace(':', " : ");
    spaced.split_whitespace().map(String::from).collect()
}

/// Reads the path at `tokens[*at]`, and expands its braces.
fn paths(tokens: &[String], at: &mut usize, mut prefix: Path) -> Vec<Path> {
    if tokens[*at] != "{" {
        prefix.push(tokens[*at].clone());
        *at += 1;
        if tokens.get(*at).is_none_or(|token| token != "@") {
            return vec![prefix];
        }
        *at += 1;
        return paths(tokens, at, prefix);
    }
    let mut found = Vec::new();
    *at += 1;
    while tokens[*at] != "}" {
        match tokens[*at].as_str() {
            "," | "*" => *at += 1,
            "as" => *at += 2,
            _ => found.extend(paths(tokens, at, prefix.clone())),
        }
    }
    *at += 1;
    found
}

fn parse(source: &str) -> Module {
    let (tokens, mut module, mut at) = (tokens(source), Module::default(), 0);
    while at + 1 < tokens.len() {
        if tokens[at + 1] != "@" {
            at += 1;
            continue;
        }
        let before = |back| at.checked_sub(back).map_or("", |at: usize| &tokens[at]);
        let is_export = before(1) == "use" && ["pub", ")"].contains(&before(2));
        let found = paths(&tokens, &mut at, Vec::new());
        match is_export {
            true => module.exported.extend(found),
            false => module.used.extend(found),
        }
    }
    module
}

/// The module that defines what `path` names when written in `from`; `None` for another crate's.
fn resolve(modules: &BTreeMap<Path, Module>, from: &Path, path: &[String]) -> Option<Path> {
    let mut at = from.clone();
    for (index, name) in path.iter().enumerate() {
        let child = [&at[..], std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            "self" => {}
            _ if modules.contains_key(&child) => at = child,
            _ if index == 0 => return None,
            _ => {
                let mut exported = modules.get(&at)?.exported.iter();
                let is_origin = |origin: &&Path| origin.last() == Some(name) && origin[0] != "self";
                return match exported.find(is_origin) {
                    Some(origin) => resolve(modules, &at, origin),
                    None => Some(at),
                };
            }
        }
    }
    Some(at)
}

/// Each group of modules that can all reach each other.
fn circles(modules: &BTreeMap<Path, Module>) -> BTreeSet<Vec<String>> {
    let imports = |from: &Path| -> Vec<Path> {
        let used = modules.get(from).into_iter().flat_map(|it| &it.used);
        let origins = used.filter_map(|path| resolve(modules, from, path));
        origins.filter(|origin| origin != from).collect()
    };
    let reach = |from: &Path| {
        let (mut found, mut open) = (BTreeSet::new(), imports(from));
        while let Some(next) = open.pop() {
            if found.insert(next.clone()) {
                open.extend(imports(&next));
            }
        }
        found
    };
    let reaches: BTreeMap<_, _> = modules.keys().map(|from| (from, reach(from))).collect();
    let circle = |(from, reached): (&&Path, &BTreeSet<Path>)| -> Vec<String> {
        let members = reached.iter().filter(|to| reaches[to].contains(*from));
        members.map(|to| format!("::{}", to.join("::"))).collect()
    };
    let groups = reaches.iter().map(circle);
    groups.filter(|group| !group.is_empty()).collect()
}

#[test]
fn a_circle_through_a_re_export_is_found() {
    let files = [
        ("", "mod a; mod b; mod c; pub use a::A; pub use b::B;"),
        ("a", "use crate::{B, c::C};"),
        ("b", "fn b() -> super::A {}"),
        ("c", "use std::fmt;\n// use crate::A;"),
    ];
    let name = |name: &str| name.split_whitespace().map(String::from).collect();
    let modules = files.map(|(file, source)| (name(file), parse(source)));
    assert_eq!(Vec::from_iter(circles(&modules.into())), [["::a", "::b"]]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let list = ["ls-files", "-co", "--exclude-standard", "*src/*.rs"];
    let files = Command::new("git").args(list).output().unwrap().stdout;
    let mut crates: BTreeMap<&str, BTreeMap<Path, Module>> = BTreeMap::new();
    for file in str::from_utf8(&files).unwrap().lines() {
        let Ok(source) = fs::read_to_string(file) else {
            continue;
        };
        let (package, inside) = file.split_once("src/").unwrap();
        let names = inside.trim_end_matches(".rs").split('/');
        let path = names.filter(|name| !["lib", "main", "mod"].contains(name));
        let modules = crates.entry(package).or_default();
        modules.insert(path.map(String::from).collect(), parse(&source));
    }
    assert!(crates.contains_key("throttle/"), "git listed no sources");
    let mut found = String::new();
    for (package, modules) in &crates {
        for circle in circles(modules) {
            found += &format!("\n{package}src: {}", circle.join(" "));
        }
    }
    assert!(found.is_empty(), "circles:{found}");
}
