//! Names the shared library, so that a game which links it by its path does not keep that path.

use std::env;

fn main() -> Result<(), env::VarError> {
    let name = env::var("CARGO_PKG_NAME")?.replace('-', "_");
    if env::var("CARGO_CFG_TARGET_VENDOR")? == "apple" {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/lib{name}.dylib");
    } else if env::var_os("CARGO_CFG_UNIX").is_some() {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,lib{name}.so");
    }
    // Otherwise any edit in this folder would build the library again.
    println!("cargo::rerun-if-env-changed=TARGET");
    Ok(())
}
