//! The keeper: a small shell that runs Postgres for as long as anyone holds the lease.
//!
//! It reads a FIFO that every user holds open for writing. However the last of them ends, SIGKILL
//! included, the kernel closes its end, the keeper reads the end of the file and stops Postgres.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::{net::UnixStream, prelude::*},
    path::{Path, PathBuf},
    process::{Child, Command},
    thread::{self, JoinHandle},
    time::Instant,
};

use rustix::{
    fs::{CWD, Mode, OFlags},
    io::Errno,
};
use slackline_fleet::PathContext;

use super::{
    account::Account,
    binaries::Setup,
    files::{POLL, TIMEOUT, await_stop, failure, lock_file, owner_only},
};
use crate::Error;

pub(super) const USER: &str = "slackline";

/// The FIFO's writing end, and the thread that waits for the keeper if this process started it.
pub(super) type Lease = (File, Option<JoinHandle<()>>);

/// Under root, Postgres runs as a user who may not be able to walk to the cluster. Linux lets it
/// in through an open descriptor.
const ENTER: &str = r#"
exec 9<.
if [ -d /proc/self/fd/9/ ]; then export PGDATA=/proc/self/fd/9; else export PGDATA="$PWD"; fi
cd /
"#;

/// Answers each line with one of its own, which tells a newcomer that it came in time. SIGINT
/// asks Postgres for a fast shutdown, and SIGTERM reaches one that has no handlers yet. The request to
/// stop is repeated, since a signal is lost on a child that has not yet become Postgres.
///
/// A Postgres that ends unasked is started again, unless it could not start at all. After a kill
/// that takes several tries if one of its processes is still at work.
const KEEP: &str = r#"
exec 3<&0 </dev/null
server= stopping= restarted=
stop() { stopping=yes; kill -TERM $server; kill -INT $server; } 2>/dev/null
trap stop HUP INT TERM
(while read -r _; do echo; done <&3; exec 3<&- >&- 2>&-; while kill -TERM $$; do sleep 1; done) &
watcher=$!
exec 3<&-
while [ -z "$stopping" ]; do
    "$@" &
    server=$!
    [ -z "$stopping" ] || stop
    wait $server
    status=$?
    while kill -0 $server 2>/dev/null; do wait $server; done
    server=
    case $restarted$status in 1 | 126 | 127) break ;; esac
    restarted=yes
    [ -n "$stopping" ] || sleep 1
done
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
    let mut lease = match open_fifo(&path, OFlags::WRONLY) {
        // Nobody reads it.
        Err(Errno::NXIO) => return Ok(None),
        opened => opened.at("open", &path)?,
    };
    let alive = lock_file(folder, "alive")?;
    let answers = || alive.metadata().map(|file| file.len()).at("read", folder);
    let (before, began) = (answers()?, Instant::now());
    while answers()? == before {
        if lease.write(b"\n").map_err(|error| error.kind()) == Err(ErrorKind::BrokenPipe) {
            return Ok(None);
        }
        if began.elapsed() > TIMEOUT {
            return Err(failure(folder, "the process that runs it does not answer"));
        }
        thread::sleep(POLL);
    }
    Ok(Some(lease))
}

/// Makes the cluster if there is none, and starts a keeper.
pub(super) fn start(folder: &Path, setup: &Setup) -> Result<Lease, Error> {
    let (alive, log) = (await_stop(folder)?, lock_file(folder, "log")?);
    let emptied = alive.set_len(0).and(log.set_len(0));
    emptied.at("write in", folder)?;

    let cluster = folder.join("cluster");
    let account = Account::choose(&cluster)?;
    let version = fs::read_to_string(cluster.join("PG_VERSION")).unwrap_or_default();
    let (bin, unpacked) = setup.find(version.trim().parse().ok(), account, folder)?;
    let shell = |script: &str, program: &str| {
        let mut shell = account.command("/bin/sh");
        shell.args(["-c", &format!("{ENTER}{script}"), "slackline-postgres"]);
        shell.arg(bin.join(program));
        shell
    };
    let spawn = |shell: &mut Command, cluster: &Path| -> io::Result<Child> {
        fs::set_permissions(cluster, owner_only())?;
        account.chown(cluster)?;
        let opened = File::open(cluster)?;
        // Every process inherits `alive` as its standard output, and with it the lock.
        shell.stdout(alive.try_clone()?).stderr(log.try_clone()?);
        shell.current_dir(reach(cluster, &opened)).spawn()
    };

    if !cluster.exists() {
        // Made under another name, so that half a cluster is never taken for a whole one.
        let draft = folder.join("cluster.new");
        let _ = fs::remove_dir_all(&draft);
        fs::create_dir(&draft).at("create", &draft)?;
        let mut initdb = shell(r#"exec "$@""#, "initdb");
        initdb.args(["--username", USER, "--encoding=UTF8", "--no-locale"]);
        initdb.args(["--auth-local=trust", "--auth-host=reject"]);
        initdb.args((!setup.durable).then_some("--no-sync"));
        let status = spawn(&mut initdb, &draft).and_then(|mut initdb| initdb.wait());
        if !status.at("run initdb in", &draft)?.success() {
            return Err(failure(folder, "initdb could not make it"));
        }
        fs::rename(&draft, &cluster).at("create", &cluster)?;
    }
    // We hold `alive`, so these are left from a crash, and the id in them may be another's by now.
    // A Postgres that somebody started by hand answers on the socket, and keeps its locks.
    let opened = File::open(&cluster).at("open", &cluster)?;
    let socket = UnixStream::connect(reach(&cluster, &opened).join(".s.PGSQL.5432"));
    if socket.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused) {
        let _ = fs::remove_file(cluster.join("postmaster.pid"));
        let _ = fs::remove_file(cluster.join(".s.PGSQL.5432.lock"));
    }

    let path = folder.join("lease");
    let reader = open_fifo(&path, OFlags::RDONLY).at("open", &path)?;
    let lease = open_fifo(&path, OFlags::WRONLY).at("open", &path)?;
    rustix::fs::fcntl_setfl(&reader, OFlags::empty()).at("open", &path)?;
    let mut keeper = shell(KEEP, "postgres");
    let extra = NOT_DURABLE.iter().filter(|_| !setup.durable);
    keeper.args(SETTINGS.iter().chain(extra).flat_map(|it| ["-c", it]));
    keeper.envs(unpacked.as_ref().map(|it| ("UNPACKED", it.path())));
    // In a group of its own, so that Ctrl-C does not stop it before the last rows are in.
    keeper.stdin(reader).process_group(0);
    let mut keeper = spawn(&mut keeper, &cluster).at("start Postgres in", &cluster)?;
    let _ = unpacked.map(tempfile::TempDir::keep);
    Ok((lease, Some(thread::spawn(move || drop(keeper.wait())))))
}

/// Never waits for the other end.
fn open_fifo(path: &Path, direction: OFlags) -> Result<File, Errno> {
    let flags = direction | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(path, flags, Mode::empty()).map(File::from)
}

/// A short path to an open folder that needs no right to the folders above it, where Linux has one.
fn reach(folder: &Path, opened: &File) -> PathBuf {
    let descriptor = Path::new("/proc/self/fd").join(opened.as_raw_fd().to_string());
    match descriptor.is_dir() {
        true => descriptor,
        false => folder.to_owned(),
    }
}
