//! Reads the model files that experiments name, and never waits long for one.

use std::{
    collections::HashMap,
    fs::File,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::mpsc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use slackline_experiments::{Config, MODEL_NAME_PREFIX};
use slackline_throttle::PolicySpec;
use tracing::warn;

use crate::Error;

/// How long all the models of one configuration may take to read.
const READ_TIMEOUT: Duration = Duration::from_secs(2);

/// Loads the models of one configuration after another. The default looks in the working folder.
///
/// A policy whose file can no longer be read keeps the model that it had in the last configuration,
/// so that a lost or hung file does not stand in the way of a change.
///
/// ```no_run
/// use slackline_fleet::{ModelFiles, read_experiments};
///
/// let path = "trial.toml".as_ref();
/// let experiments = ModelFiles::beside(path).load(read_experiments(path)?)?;
/// # Ok::<(), slackline_fleet::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct ModelFiles {
    experiment_file: PathBuf,
    /// The last configuration's policies with their models, by the text that it had for them.
    last_good: HashMap<String, PolicySpec>,
    /// Reads that timed out, by path. None is started again until it has ended.
    hung: HashMap<String, JoinHandle<()>>,
}

impl ModelFiles {
    /// Looks beside `experiment_file`, and then in the working folder.
    pub fn beside(experiment_file: &Path) -> Self {
        Self {
            experiment_file: experiment_file.to_owned(),
            ..Self::default()
        }
    }

    /// `config` with all of its models. Blocks for up to two seconds.
    ///
    /// # Errors
    /// [`Error::Invalid`] with the first problem of [`Config::load_models`].
    pub fn load(&mut self, mut config: Config) -> Result<Config, Error> {
        match self.load_into(&mut config).first() {
            Some(problem) => Err(Error::Invalid(format!(
                "{}: {problem}",
                self.experiment_file.display()
            ))),
            None => Ok(config),
        }
    }

    /// As [`load`](Self::load), for a configuration that must run in any case: problems are logged.
    pub fn load_or_warn(&mut self, mut config: Config) -> Config {
        for problem in self.load_into(&mut config) {
            warn!("{problem}; this server gives nobody that policy");
        }
        config
    }

    fn load_into(&mut self, config: &mut Config) -> Vec<slackline_experiments::Error> {
        let deadline = Instant::now() + READ_TIMEOUT;
        let last_good = std::mem::take(&mut self.last_good);
        self.hung.retain(|_, read| !read.is_finished());
        config.load_models(|policy| {
            let text = policy.to_string();
            let loaded = match (self.read(policy, deadline), last_good.get(&text)) {
                (Err(why), Some(earlier)) => {
                    warn!("{why}; keeping the model that was read before");
                    earlier.clone()
                }
                (read, _) => read?,
            };
            self.last_good.insert(text, loaded.clone());
            Ok::<_, String>(loaded)
        })
    }

    /// Reads on a thread of its own, since nothing can interrupt a read of a FIFO or a hung mount.
    fn read(&mut self, policy: &PolicySpec, deadline: Instant) -> Result<PolicySpec, String> {
        let path = policy.missing_model().unwrap_or_default();
        if path.starts_with(MODEL_NAME_PREFIX) {
            return Err(format!(
                "model {path} is not in the file; copy its [[model]] table from `slackline experiment show`"
            ));
        }
        let too_slow = format!(
            "model {path}: not read within {READ_TIMEOUT:?}; is it a pipe, or on a mount that hangs?"
        );
        if self.hung.contains_key(path) {
            return Err(too_slow);
        }
        let (policy, beside) = (policy.clone(), self.experiment_file.with_file_name(path));
        let open = |path| match File::open(beside) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => File::open(path),
            opened => opened,
        };
        let (sender, receiver) = mpsc::channel();
        let read = thread::Builder::new().spawn(move || drop(sender.send(policy.load_model(open))));
        let read = read.map_err(|cause| format!("model {path}: {cause}"))?;
        // A healthy file still gets a moment after a hung one has used up the time.
        let left = deadline.saturating_duration_since(Instant::now());
        match receiver.recv_timeout(left.max(READ_TIMEOUT / 20)) {
            Ok(loaded) => loaded.map_err(|why| why.to_string()),
            Err(_) => {
                self.hung.insert(path.to_owned(), read);
                Err(too_slow)
            }
        }
    }
}
