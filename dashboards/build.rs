//! Lists the files under web/ for src/assets.rs, so that a new one is served with no further step.

use std::{env, fs, io, path::Path};

fn list(folder: &Path, prefix: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        let name = name.to_string_lossy();
        // What editors and file managers leave behind.
        if name.starts_with('.') || name.ends_with('~') {
            continue;
        }
        let name = format!("{prefix}{name}");
        if path.is_dir() {
            list(&path, &format!("{name}/"), entries)?;
        } else {
            entries.push(format!("({name:?}, include_bytes!({path:?}))"));
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=web");
    let web = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("web");
    let mut entries = Vec::new();
    list(&web, "", &mut entries)?;
    entries.sort();
    let out = Path::new(&env::var("OUT_DIR")?).join("web.rs");
    Ok(fs::write(out, format!("&[{}]", entries.join(",\n")))?)
}
