//! The keeper: a small shell that runs Postgres for as long as anyone holds the lease.
//!
//! It reads a FIFO that every user holds open for writing. However the last of them ends, SIGKILL
//! included, the kernel closes its end, the keeper reads the end of the file and stops Postgres.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Write},
    os::{
        fd::AsRawFd,
        unix::{
            fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt, PermissionsExt},
            process::CommandExt,
        },
    },
    path::Path,
    process::Child,
    thread::{self, JoinHandle},
    time::Instant,
};

use rustix::fs::{CWD, Mode, OFlags};

use super::{PATIENCE, POLL, Setup, USER, account::Account, await_stop, failure, lock_file};
use crate::Error;
use slackline_fleet::PathContext;

/// Under root, Postgres runs as a user who may not be able to walk to the cluster. Linux lets it
/// in through an open descriptor.
const ENTER: &str = r#"
exec 9<.
if [ -d /proc/self/fd/9/ ]; then export PGDATA=/proc/self/fd/9; else export PGDATA="$PWD"; fi
cd /
"#;

/// Answers each line with one of its own, which tells a newcomer that it came in time. SIGINT
/// asks Postgres for a fast shutdown, and SIGTERM reaches one that has no handlers yet.
const KEEP: &str = r#"
exec 3<&0 </dev/null
"$@" 3<&- &
server=$!
(while read -r _; do echo; done <&3; kill -TERM $server; kill -INT $server) &
watcher=$!
exec 3<&-
trap 'kill -INT $server' HUP INT TERM
while kill -0 $server 2>/dev/null; do wait $server; done
kill $watcher 2>/dev/null
wait
[ -z "$UNPACKED" ] || rm -rf "$UNPACKED"
"#;

/// No TCP, and the socket inside the cluster's own folder.
const SETTINGS: [&str; 10] = [
    "listen_addresses=",
    "port=5432",
    "unix_socket_directories=.",
    "unix_socket_permissions=0700",
    // A container's /dev/shm is 64 MB.
    "dynamic_shared_memory_type=mmap",
    "max_connections=200",
    // A large fleet's rows land all over their indexes. Memory and disk are taken only when used.
    "shared_buffers=512MB",
    "max_wal_size=4GB",
    "log_checkpoints=off",
    "jit=off",
];
const NOT_DURABLE: [&str; 2] = ["fsync=off", "full_page_writes=off"];

/// Takes a lease from the keeper that is running, if one is and it has not begun to stop.
pub(super) fn join(folder: &Path) -> Result<Option<File>, Error> {
    let path = folder.join("lease");
    if !fs::metadata(&path).is_ok_and(|file| file.file_type().is_fifo()) {
        // Some tools copy a FIFO as a plain file.
        let _ = fs::remove_file(&path);
        rustix::fs::mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).at("create", &path)?;
    }
    let mut lease = match open_fifo(&path, false) {
        Err(error) if error.raw_os_error() == Some(rustix::io::Errno::NXIO.raw_os_error()) => {
            return Ok(None);
        }
        opened => opened.at("open", &path)?,
    };
    let alive = lock_file(folder, "alive")?;
    let answers = || alive.metadata().map(|file| file.len()).at("read", folder);
    let (before, began) = (answers()?, Instant::now());
    while answers()? == before {
        if lease
            .write(b"\n")
            .is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return Ok(None);
        }
        if began.elapsed() > PATIENCE {
            return Err(failure(folder, "the process that runs it does not answer"));
        }
        thread::sleep(POLL);
    }
    Ok(Some(lease))
}

/// Makes the cluster if there is none, and starts a keeper. Returns the lease, and the thread
/// that waits for the keeper.
pub(super) fn start(folder: &Path, setup: &Setup) -> Result<(File, JoinHandle<()>), Error> {
    let alive = await_stop(folder)?;
    let log = lock_file(folder, "log")?;
    alive
        .set_len(0)
        .and(log.set_len(0))
        .at("write in", folder)?;

    let cluster = folder.join("cluster");
    let account = Account::choose(&cluster)?;
    let version = fs::read_to_string(cluster.join("PG_VERSION")).ok();
    let version = version.and_then(|text| text.trim().parse().ok());
    let binaries = setup.search.find(version, account, folder)?;
    let shell = Shell {
        account,
        alive,
        log,
    };

    if !cluster.exists() {
        // Made under another name, so that half a cluster is never taken for a whole one.
        let draft = folder.join("cluster.new");
        let _ = fs::remove_dir_all(&draft);
        DirBuilder::new()
            .mode(0o700)
            .create(&draft)
            .at("create", &draft)?;
        let made = shell.run(&draft, r#"exec "$@""#, |command| {
            command.arg(binaries.folder.join("initdb"));
            command.args([
                "--username",
                USER,
                "--auth-local=trust",
                "--auth-host=reject",
            ]);
            command.args(["--encoding=UTF8", "--no-locale"]);
            command.args((!setup.durable).then_some("--no-sync"));
        });
        if !made
            .and_then(|mut initdb| initdb.wait())
            .at("run initdb in", &draft)?
            .success()
        {
            return Err(failure(folder, "initdb could not make it"));
        }
        fs::rename(&draft, &cluster).at("create", &cluster)?;
    }
    // We hold `alive`, so these are left from a crash, and the id in them may be another's by now.
    // A Postgres that somebody started by hand answers on the socket, and keeps its locks.
    let opened = File::open(&cluster).at("open", &cluster)?;
    let socket = reach(&cluster, &opened).join(".s.PGSQL.5432");
    let refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if std::os::unix::net::UnixStream::connect(socket).is_err_and(refused) {
        let _ = fs::remove_file(cluster.join("postmaster.pid"));
        let _ = fs::remove_file(cluster.join(".s.PGSQL.5432.lock"));
    }

    let path = folder.join("lease");
    let reader = open_fifo(&path, true).at("open", &path)?;
    let lease = open_fifo(&path, false).at("open", &path)?;
    rustix::fs::fcntl_setfl(&reader, OFlags::empty()).at("open", &path)?;
    let keeper = shell.run(&cluster, KEEP, |command| {
        command.arg(binaries.folder.join("postgres"));
        let extra = NOT_DURABLE.iter().filter(|_| !setup.durable);
        command.args(
            SETTINGS
                .iter()
                .chain(extra)
                .flat_map(|setting| ["-c", setting]),
        );
        command.envs(binaries.unpacked.as_ref().map(|it| ("UNPACKED", it.path())));
        // In a group of its own, so that Ctrl-C does not stop it before the last rows are in.
        command.stdin(reader).process_group(0);
    });
    let mut keeper = keeper.at("start Postgres in", &cluster)?;
    let _ = binaries.unpacked.map(tempfile::TempDir::keep);
    Ok((lease, thread::spawn(move || drop(keeper.wait()))))
}

/// Never waits for the other end.
fn open_fifo(path: &Path, read: bool) -> io::Result<File> {
    let flags = OFlags::NONBLOCK.bits() as i32;
    OpenOptions::new()
        .read(read)
        .write(!read)
        .custom_flags(flags)
        .open(path)
}

/// A short path to an open folder that needs no right to the folders above it, where Linux has one.
fn reach(folder: &Path, opened: &File) -> std::path::PathBuf {
    let descriptor = Path::new("/proc/self/fd").join(opened.as_raw_fd().to_string());
    if descriptor.is_dir() {
        descriptor
    } else {
        folder.to_owned()
    }
}

struct Shell {
    account: Account,
    /// Every process inherits this as its standard output, and with it the lock.
    alive: File,
    log: File,
}

impl Shell {
    fn run(
        &self,
        cluster: &Path,
        script: &str,
        finish: impl FnOnce(&mut std::process::Command),
    ) -> io::Result<Child> {
        fs::set_permissions(cluster, fs::Permissions::from_mode(0o700))?;
        self.account.take(cluster)?;
        let opened = File::open(cluster)?;
        let mut command = self.account.command("/bin/sh");
        command
            .arg("-c")
            .arg(format!("{ENTER}{script}"))
            .arg("slackline-postgres");
        command.current_dir(reach(cluster, &opened));
        command
            .stdout(self.alive.try_clone()?)
            .stderr(self.log.try_clone()?);
        finish(&mut command);
        command.spawn()
    }
}
