//! The throwaway cluster that the tests of one process share.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, PoisonError},
};

use super::{Cluster, Setup, temporary_folder};
use crate::Error;
use slackline_fleet::PathContext;

/// No destructor runs at exit, so this waits for the process to end and then for Postgres to.
const SWEEP: &str = r#"
read -r _
for _ in 1 2 3 4 5 6 7 8 9 10; do [ -e "$1/cluster/postmaster.pid" ] && sleep 1; done
rm -rf "$1"
"#;

struct Scratch {
    cluster: Arc<Cluster>,
    databases: u32,
    _sweeper: Child,
}

/// The cluster, and a name for a database that it does not have yet.
pub(crate) fn scratch() -> Result<(Arc<Cluster>, String), Error> {
    static SCRATCH: Mutex<Option<Scratch>> = Mutex::new(None);
    let mut slot = SCRATCH.lock().unwrap_or_else(PoisonError::into_inner);
    let scratch = match &mut *slot {
        Some(scratch) => scratch,
        empty => empty.insert(start()?),
    };
    scratch.databases += 1;
    Ok((
        scratch.cluster.clone(),
        format!("test_{}", scratch.databases),
    ))
}

fn start() -> Result<Scratch, Error> {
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
        ..Setup::lasting()
    };
    let cluster = Arc::new(Cluster::join(&folder, &setup)?);
    Ok(Scratch {
        cluster,
        databases: 0,
        _sweeper: sweeper,
    })
}
