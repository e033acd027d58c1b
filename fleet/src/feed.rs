//! Follows the stored experiments through the ingest service, and keeps the last good ones.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use slackline_experiments::Config;

use crate::{Client, Error};

/// Where the ingest service gives the stored configuration.
pub const EXPERIMENTS_ROUTE: &str = "/v1/experiments";

/// The route's answer, which is also what the cache holds.
#[derive(Serialize, Deserialize)]
pub struct Document {
    /// Counts from 1; 0 before the first change.
    pub version: i64,
    /// An experiment file, which states its own format.
    pub config: String,
}

/// One server's view of the fleet's experiments.
pub struct Feed {
    client: Client,
    server: String,
    cache: PathBuf,
    version: i64,
    config: Arc<Config>,
    /// Names what the service last gave, so that it need not be sent again.
    tag: Option<String>,
    /// The trouble that was last reported.
    warned: Option<String>,
}

impl Feed {
    /// The usual name of the cache, in a server's data folder.
    pub const CACHE: &str = "experiments.ingest.json";

    /// Starts from the file `cache`, or with no experiments. It asks the service nothing yet.
    /// `server` is the name under which `slackline experiment list` shows this one.
    pub fn new(client: Client, server: &str, cache: &Path) -> Self {
        let mut feed = Self {
            client,
            server: server.to_owned(),
            cache: cache.to_owned(),
            version: 0,
            config: Arc::default(),
            tag: None,
            warned: None,
        };
        let loaded = match fs::read(cache) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(cause) => Err(cause.to_string()),
            Ok(bytes) => feed.adopt(&bytes),
        };
        if let Err(cause) = loaded {
            tracing::warn!("{} is ignored: {cause}", cache.display());
        }
        feed
    }

    /// The version of [`config`](Self::config); 0 if none has been stored or heard of.
    pub fn version(&self) -> i64 {
        self.version
    }

    /// The last good configuration.
    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    /// How long to wait before the next poll: about 2 s, and not in step with other servers.
    pub fn rest() -> Duration {
        Duration::from_millis(1750 + u64::from(getrandom::u32().unwrap_or(0) % 500))
    }

    /// Asks the service, which blocks for up to three seconds, and says whether it gave a
    /// configuration. A failure is a warning, and the last good configuration stays.
    pub fn poll(&mut self) -> bool {
        let outcome = self.fetch();
        let trouble = outcome.as_ref().err().map(Error::to_string);
        if let Some(trouble) = trouble.as_ref().filter(|_| trouble != self.warned) {
            match self.version {
                0 => tracing::warn!("no experiments yet, and asking again shortly: {trouble}"),
                version => {
                    tracing::warn!("keeping version {version} of the experiments: {trouble}")
                }
            }
        } else if trouble.is_none() && self.warned.is_some() {
            // A warning, so that it reaches the same log as the trouble did.
            tracing::warn!("the ingest service gives its experiments again");
        }
        self.warned = trouble;
        outcome.unwrap_or(false)
    }

    fn fetch(&mut self) -> Result<bool, Error> {
        let tag = self.tag.as_deref();
        let Some((body, tag)) = self.client.experiments(&self.server, self.version, tag)? else {
            return Ok(false);
        };
        self.adopt(&body).map_err(Error::Refused)?;
        self.tag = tag;
        if let Err(cause) = replace_file(&self.cache, &body) {
            tracing::warn!(
                "cannot write {}: {cause}; a restart without the ingest service would lose the \
                 experiments",
                self.cache.display()
            );
        }
        Ok(true)
    }

    fn adopt(&mut self, document: &[u8]) -> Result<(), String> {
        let Document { version, config } = serde_json::from_slice(document)
            .map_err(|_| "that is not a configuration from `slackline ingest`")?;
        let config = config.parse().map_err(|cause| {
            format!("version {version} cannot be read ({cause}); upgrade Slackline")
        })?;
        (self.version, self.config) = (version, Arc::new(config));
        Ok(())
    }
}

/// Replaces a cache in one step. Only its owner can read it, since it names testers.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = std::path::absolute(path)?.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{io::BufRead, net::TcpListener};

    use super::*;

    #[test]
    fn only_a_good_answer_replaces_the_configuration_or_its_cache() {
        let answers = [
            (
                200,
                r#"{"version": 3, "config": "default.policy = 'acf'", "new": 1}"#,
            ),
            (200, "<html>Log in to the proxy</html>"),
            (
                200,
                r#"{"version": 4, "config": "default.policy = 'unheard-of'"}"#,
            ),
            (401, r#"{"version": 5, "config": ""}"#),
            (404, ""),
            (503, ""),
        ];
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let service = std::thread::spawn(move || {
            answers.map(|(status, body)| {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = io::BufReader::new(&stream).lines().map(Result::unwrap);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let head = format!("etag: \"{status}\"\r\ncontent-length: {}", body.len());
                write!(
                    stream,
                    "HTTP/1.1 {status} x\r\nconnection: close\r\n{head}\r\n\r\n{body}"
                )
                .unwrap();
                request.join("\n")
            })
        });
        let folder = tempfile::tempdir().unwrap();
        let client = Client::new(&url, "0123456789abcdef", None).unwrap();
        let start = || Feed::new(client.clone(), "eu 1", &folder.path().join(Feed::CACHE));
        let mut feed = start();
        for is_first in (0..answers.len()).map(|nth| nth == 0) {
            assert_eq!(feed.poll(), is_first);
            for feed in [&feed, &start()] {
                assert_eq!(feed.version(), 3);
                assert_eq!(**feed.config(), "default.policy = 'acf'".parse().unwrap());
            }
        }
        let last = &service.join().unwrap()[5];
        assert!(
            last.starts_with("GET /v1/experiments?server=eu%201&version=3 "),
            "{last}"
        );
        assert!(last.contains("if-none-match: \"200\""), "{last}");
    }
}
