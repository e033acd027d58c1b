//! Who runs Postgres, which refuses to run as root.

use std::{
    ffi::OsStr,
    fs, io,
    os::unix::{fs::lchown, prelude::*},
    path::Path,
    process::{Command, Stdio},
};

use crate::Error;

/// Another user and group, or `None` for our own.
#[derive(Clone, Copy)]
pub(super) struct Account(Option<(u32, u32)>);

impl Account {
    /// Under root: the cluster's owner if it has one, else `postgres`, else `nobody`.
    pub(super) fn choose(cluster: &Path) -> Result<Self, Error> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self(None));
        }
        let owner = fs::metadata(cluster).map(|folder| (folder.uid(), folder.gid()));
        let ids = (owner.ok().filter(|&(user, _)| user != 0))
            .or_else(|| look_up("postgres"))
            .or_else(|| look_up("nobody"));
        ids.map(|ids| Self(Some(ids))).ok_or(Error::NoAccount)
    }

    pub(super) fn is_another_user(self) -> bool {
        self.0.is_some()
    }

    /// A command that runs as this account, without our tokens or any `PG…` setting.
    pub(super) fn command(self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("LC_ALL", "C").env("TZ", "UTC");
        let kept = ["PATH", "LD_LIBRARY_PATH"].map(|name| Some((name, std::env::var_os(name)?)));
        command.envs(kept.into_iter().flatten());
        command.current_dir("/").stdin(Stdio::null());
        if let Some((user, group)) = self.0 {
            command.uid(user).gid(group);
        }
        command
    }

    /// Gives this account a file, or a folder with all that is in it, unless it has it already.
    pub(super) fn chown(self, path: &Path) -> io::Result<()> {
        let Some((user, group)) = self.0 else {
            return Ok(());
        };
        let metadata = fs::symlink_metadata(path)?;
        if metadata.uid() == user {
            return Ok(());
        }
        if metadata.is_dir() {
            fs::read_dir(path)?.try_for_each(|entry| self.chown(&entry?.path()))?;
        }
        lchown(path, Some(user), Some(group))
    }
}

fn look_up(name: &str) -> Option<(u32, u32)> {
    let id = |flag| {
        let output = Command::new("/usr/bin/id").args([flag, name]).output();
        str::from_utf8(&output.ok()?.stdout)
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    id("-u").zip(id("-g"))
}
