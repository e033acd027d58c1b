//! Finds `postgres` and `initdb`: installed ones first, else those that came with the build.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use slackline_fleet::PathContext;
use tempfile::TempDir;

use super::{account::Account, files::temporary_folder};
use crate::error::{Error, OLDEST_POSTGRES};

/// Empty on a target for which there is none.
const BUNDLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/postgres.tar.zst"));
const VARIABLE: &str = "SLACKLINE_POSTGRES_BIN";

/// Folders whose subfolders have a `bin`, off the PATH: Debian's, the Postgres project's RPMs,
/// Homebrew's and Postgres.app's. With each, how those subfolders' names start.
const HIDDEN: [(&str, &str); 6] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql"),
    ("/usr/local", "pgsql"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

/// How to start a cluster that is not running yet.
pub(crate) struct Setup {
    /// Where to look for installed binaries.
    pub(super) folders: Vec<PathBuf>,
    pub(super) bundle: &'static [u8],
    /// Whether the data should survive a power cut.
    pub(super) durable: bool,
}

impl Setup {
    pub(crate) fn from_env() -> Self {
        let (folders, bundle) = match env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
            Some(value) if value == "bundled" => (Vec::new(), BUNDLE),
            Some(folder) => (vec![folder.into()], &[][..]),
            None => {
                let path = env::var_os("PATH").unwrap_or_default();
                let on_path = env::split_paths(&path).filter(|folder| folder.is_absolute());
                (on_path.chain(hidden()).collect(), BUNDLE)
            }
        };
        Self {
            folders,
            bundle,
            durable: true,
        }
    }

    /// The `bin` of the newest Postgres that `account` can run, or of version `wanted`, which alone
    /// can open a cluster that it made. With it comes the unpacked bundle, if that is in use.
    pub(super) fn find(
        &self,
        wanted: Option<u32>,
        account: Account,
        folder: &Path,
    ) -> Result<(PathBuf, Option<TempDir>), Error> {
        let suits = |major: &u32| wanted.map_or(*major >= OLDEST_POSTGRES, |it| it == *major);
        let usable = |bin: &Path| major_version(bin, account).filter(suits);
        let installed = self.folders.iter().flat_map(fs::canonicalize);
        let installed = installed.rev().filter_map(|bin| Some((usable(&bin)?, bin)));
        if let Some((_, bin)) = installed.max_by_key(|(major, _)| *major) {
            return Ok((bin, None));
        }
        if self.bundle.is_empty() {
            return Err(missing(wanted, folder));
        }
        // A program must be able to walk to its own files, and our folder is closed to others.
        let parent = match account.is_another_user() {
            true => Path::new("/tmp"),
            false => folder,
        };
        let unpacked = temporary_folder(parent)?;
        zstd::Decoder::new(self.bundle)
            .and_then(|bundle| tar::Archive::new(bundle).unpack(unpacked.path()))
            .and_then(|()| account.chown(unpacked.path()))
            .at("unpack Postgres in", parent)?;
        let bin = unpacked.path().join("bin");
        usable(&bin).ok_or_else(|| missing(wanted, folder))?;
        tracing::warn!(
            "using the Postgres that came with the build, which is for trying Slackline out; for \
             production, install one or give --database-url"
        );
        Ok((bin, Some(unpacked)))
    }
}

fn hidden() -> impl Iterator<Item = PathBuf> {
    HIDDEN.into_iter().flat_map(|(parent, prefix)| {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        entries
            .filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path().join("bin"))
    })
}

fn major_version(bin: &Path, account: Account) -> Option<u32> {
    if !bin.join("initdb").is_file() {
        return None;
    }
    // It prints, for example, "postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)".
    let mut postgres = account.command(bin.join("postgres"));
    let text = String::from_utf8(postgres.arg("--version").output().ok()?.stdout).ok()?;
    let version = text.split_whitespace().nth(2)?;
    let mut numbers = version.split(|c: char| !c.is_ascii_digit());
    numbers.next()?.parse().ok()
}

fn missing(wanted: Option<u32>, folder: &Path) -> Error {
    let need = match wanted {
        Some(major) => format!("Postgres {major}, which made {}", folder.display()),
        None => format!("Postgres {OLDEST_POSTGRES} or later"),
    };
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let install = install_command(env::consts::OS, &release, wanted);
    let fix = match env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
        Some(value) => format!(
            "{VARIABLE}={} has no such `postgres` and `initdb` that can be run (under root: by an \
             ordinary user), so correct it or unset it",
            value.display()
        ),
        None => format!("install it {install}, or give --database-url"),
    };
    Error::NoPostgres { need, fix }
}

fn install_command(os: &str, release: &str, wanted: Option<u32>) -> String {
    let lines = release.lines().map(|line| line.split(['=', ' ', '"']));
    let ids = lines.filter(|words| matches!(words.clone().next(), Some("ID" | "ID_LIKE")));
    let version = |separator| wanted.map_or(String::new(), |major| format!("{separator}{major}"));
    let command = [os].into_iter().chain(ids.flatten()).find_map(|id| {
        Some(match id {
            "macos" => format!("brew install postgresql@{}", wanted.unwrap_or(18)),
            "debian" | "ubuntu" => format!("sudo apt-get install postgresql{}", version("-")),
            "fedora" | "rhel" => format!("sudo dnf install postgresql{}-server", version("")),
            "suse" => format!("sudo zypper install postgresql{}-server", version("")),
            "alpine" => format!("sudo apk add postgresql{}", version("")),
            "arch" => "sudo pacman -S postgresql".into(),
            _ => return None,
        })
    });
    let command = command.map(|command| format!("with `{command}`"));
    command.unwrap_or("with this system's package manager".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_gets_its_own_install_command() {
        let mint = "NAME=\"Linux Mint\"\nID=linuxmint\nID_LIKE=\"ubuntu debian\"\n";
        let rocky = "ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n";
        for (os, release, wanted, command) in [
            (
                "linux",
                mint,
                None,
                "with `sudo apt-get install postgresql`",
            ),
            (
                "linux",
                "ID=debian",
                Some(16),
                "with `sudo apt-get install postgresql-16`",
            ),
            (
                "linux",
                rocky,
                None,
                "with `sudo dnf install postgresql-server`",
            ),
            ("macos", "", Some(17), "with `brew install postgresql@17`"),
            (
                "linux",
                "ID=other",
                None,
                "with this system's package manager",
            ),
        ] {
            assert_eq!(install_command(os, release, wanted), command);
        }
    }
}
