//! The throwaway cluster that the tests of one process share.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::Arc,
};

use parking_lot::Mutex;
use slackline_fleet::PathContext;

use super::{Cluster, Setup, files::temporary_folder};
use crate::Error;

/// No destructor runs at exit, so this waits for the process to end and then for Postgres to.
const SWEEP: &str = r#"
read -r _
for _ in 1 2 3 4 5 6 7 8 9 10; do [ -e "$1/cluster/postmaster.pid" ] && sleep 1; done
rm -rf "$1"
"#;

/// The cluster, its sweeper, and how many databases it has.
static SCRATCH: Mutex<Option<(Arc<Cluster>, Child, u32)>> = Mutex::new(None);

/// The cluster, and a name for a database that it does not have yet.
pub(crate) fn scratch() -> Result<(Arc<Cluster>, String), Error> {
    let mut scratch = SCRATCH.lock();
    let (cluster, _, databases) = match &mut *scratch {
        Some(running) => running,
        empty => empty.insert(start()?),
    };
    *databases += 1;
    Ok((cluster.clone(), format!("test_{databases}")))
}

fn start() -> Result<(Arc<Cluster>, Child, u32), Error> {
    let folder = temporary_folder(&std::env::temp_dir())?.keep();
    let sweeper = Command::new("/bin/sh")
        .args(["-c", SWEEP, "slackline-sweeper"])
        .arg(&folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .at("start a shell for", &folder)?;
    let setup = Setup {
        durable: false,
        ..Setup::from_env()
    };
    Ok((Arc::new(Cluster::join(&folder, &setup)?), sweeper, 0))
}
