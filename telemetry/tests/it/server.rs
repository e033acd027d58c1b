//! A Postgres of one test's own on loopback TCP, for what the shared one cannot show.

use std::{
    fs,
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use slackline_telemetry::{Database, Error};
use tempfile::TempDir;

use crate::support::*;

pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

/// Waits while nothing answers.
pub async fn open(url: &str) -> Result<Database, Error> {
    let began = Instant::now();
    loop {
        match Database::open(url).await {
            Err(Error::Unreachable { .. }) if began.elapsed() < PATIENCE => {}
            opened => return opened,
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// A process that is asked to stop, and awaited, when this is dropped.
pub struct Running(pub Child, pub Signal);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.0), self.1);
        self.0.wait().unwrap();
    }
}

/// The files of a migrated cluster that is not running.
pub struct Cluster {
    pub folder: PathBuf,
    program: PathBuf,
    _data: TempDir,
}

impl Cluster {
    pub async fn new(prepare: impl AsyncFnOnce(&Database)) -> Self {
        let data = tempfile::tempdir_in("/tmp").unwrap();
        let private = Database::private(data.path()).await.unwrap();
        prepare(&private).await;
        private.close().await;
        let folder = data.path().join("postgres/cluster");
        for above in folder.ancestors().skip(1).take(2) {
            fs::set_permissions(above, fs::Permissions::from_mode(0o711)).unwrap();
        }
        let last_start = fs::read_to_string(folder.join("postmaster.opts")).unwrap();
        let program = last_start.split(" \"").next().unwrap().into();
        Self {
            folder,
            program,
            _data: data,
        }
    }

    /// False for the build's own Postgres, which is unpacked only while a command uses it.
    pub fn can_start(&self) -> bool {
        self.program.exists()
    }

    /// Runs a script in the cluster's folder, as its owner.
    pub fn shell(&self, script: &str) -> bool {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", script]).current_dir(&self.folder);
        let owner = self.folder.metadata().unwrap().uid();
        shell.uid(owner).output().unwrap().status.success()
    }

    /// Starts the cluster in `subfolder`, or with "" this one.
    pub fn start(&self, subfolder: &str, port: u16, settings: &[&str]) -> Running {
        let mut command = Command::new(&self.program);
        command.arg("-D").arg(self.folder.join(subfolder));
        command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "-F"]);
        command
            .args(settings)
            .current_dir("/")
            .stderr(Stdio::null());
        // A standby must allow as many as the private cluster did.
        command.arg("--max_connections=200");
        let owner = self.folder.metadata().unwrap().uid();
        Running(command.uid(owner).spawn().unwrap(), Signal::INT)
    }
}
