//! Finds test data that is not part of this repository. Other crates include this file by path.

use std::path::{Path, PathBuf};

/// The path of `name` in the folder `shared` beside the checkout.
///
/// `None` if there is no such folder, and the test should skip. If the folder is there, a missing
/// file is a failure.
pub fn shared(name: &str) -> Option<PathBuf> {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let checkout = folders.find(|folder| folder.join("Cargo.lock").exists())?;
    let shared = checkout.parent()?.join("shared");
    if !shared.exists() {
        eprintln!("skipped: there is no {}", shared.display());
        return None;
    }
    let path = shared.join(name);
    assert!(path.exists(), "{} is missing", path.display());
    Some(path)
}

/// Says that a test is skipped because this machine lacks `what`. In CI that is a failure.
#[allow(dead_code, reason = "most users of this file need only `shared`")]
pub fn skip_without(what: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI needs {what}");
    eprintln!("skipped: this needs {what}");
}
