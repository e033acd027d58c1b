use std::{env, fs, path::Path};

fn generate() -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config);
    let mut header = Vec::new();
    let bindings = builder.with_src(folder.join("src/lib.rs")).generate();
    bindings.unwrap().write(&mut header);
    String::from_utf8(header).unwrap()
}

#[test]
fn the_header_is_what_the_source_generates() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("include/slackline.h");
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&path, generate()).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap().replace("\r\n", "\n") == generate(),
        "slackline.h is stale; run UPDATE_HEADER=1 cargo test -p slackline-c header"
    );
}

#[test]
fn every_function_says_which_thread_may_call_it_and_whether_the_tick_may() {
    let header = generate();
    let (_, functions) = header.split_once("extern \"C\" {").unwrap();
    let functions: Vec<_> = (functions.split("\n\n"))
        .filter(|block| block.ends_with(");"))
        .collect();
    assert!(functions.len() > 15);
    for function in functions {
        assert!(
            function.contains("Thread: ") && function.contains("Tick: "),
            "{function}"
        );
    }
}
