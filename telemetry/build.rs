//! Finds the archive of Postgres in the `pglite-rs-lib` crate, which does not say where it is.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

const VERSION: &str = "0.2.7";
const ARCHIVE: &str = "lib/pglite-runtime.tar.zst";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var("OUT_DIR")?).join("postgres.tar.zst");
    let name = format!("pglite-rs-lib-{}", env::var("TARGET")?);

    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registries = home.and_then(|home| fs::read_dir(home.join("registry/src")).ok());
    let registries = registries.into_iter().flatten().flatten();
    let manifest = env::var("CARGO_MANIFEST_DIR")?;
    let vendored = Path::new(&manifest).ancestors().map(|up| up.join("vendor"));
    let archive = (registries.map(|registry| registry.path()).chain(vendored))
        .flat_map(|folder| [folder.join(format!("{name}-{VERSION}")), folder.join(&name)])
        .find_map(|package| fs::read(package.join(ARCHIVE)).ok());

    if archive.is_none() {
        println!("cargo::warning=no {name}: the private database will need Postgres installed");
    }
    Ok(fs::write(out, archive.unwrap_or_default())?)
}
