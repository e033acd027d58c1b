//! Talks to the ingest service, at whichever of its addresses answers.

use std::{
    env,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use ureq::{Agent, http::Response};

use crate::{
    Destination, Error, Trust, blocking,
    protocol::{DATABASE_HEADER, ROWS_ROUTE, Receipt, UNKNOWN_KEYS},
    proxy,
};

const MIN_TOKEN_BYTES: usize = 16;
const MAX_ADDRESSES: usize = 8;
/// The largest experiment file fits, even if JSON escapes all of it.
const MAX_ANSWER_BYTES: u64 = 8 * slackline_experiments::MAX_FILE_BYTES as u64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a batch may take while another address remains to be tried.
const FAILOVER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long it may take at the last address.
const BATCH_TIMEOUT: Duration = Duration::from_secs(120);
/// A proxy that finds more single records of a batch too large is taken to refuse everything.
const MAX_OVERSIZE_RECORDS: usize = 16;

/// A client of `slackline ingest`. Clones share its connections.
///
/// ```
/// use slackline_fleet::Client;
///
/// let client = Client::new("https://a.example,https://b.example", "0123456789abcdef", None)?;
/// # Ok::<(), slackline_fleet::Error>(())
/// ```
#[derive(Clone)]
pub struct Client {
    endpoints: Arc<[Endpoint]>,
    /// The index of the endpoint to try first.
    preferred: Arc<AtomicUsize>,
}

impl Client {
    /// `url` is the service's address, with or without the route, or up to eight addresses of one
    /// service with commas between. `roots` are certificates (PEM) to trust in place of the public
    /// ones. Nothing is sent yet.
    ///
    /// Plain HTTP to another machine needs the variable `SLACKLINE_ALLOW_CLEARTEXT=1`.
    ///
    /// # Errors
    ///
    /// As [`with_trust`](Self::with_trust).
    pub fn new(url: &str, token: &str, roots: Option<&[u8]>) -> Result<Self, Error> {
        let setting = env::var("SLACKLINE_ALLOW_CLEARTEXT").unwrap_or_default();
        let trust = Trust {
            roots: roots.map(<[u8]>::to_vec),
            allow_cleartext: ["1", "true", "yes", "on"].contains(&&*setting.to_lowercase()),
        };
        Self::with_trust(url, token, &trust)
    }

    /// As [`new`](Self::new), but `trust` alone says whether plain HTTP may leave this machine.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a short token, a proxy variable that cannot be used, and whatever
    /// [`Trust::agent`] refuses.
    pub fn with_trust(url: &str, token: &str, trust: &Trust) -> Result<Self, Error> {
        if token.len() < MIN_TOKEN_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Invalid(format!(
                "an ingest token needs {MIN_TOKEN_BYTES} or more ASCII characters and no space; \
                 `openssl rand -hex 24` makes one"
            )));
        }
        let urls = url.split(',').map(str::trim).filter(|url| !url.is_empty());
        let endpoints = urls.map(|url| Endpoint::new(url, token, trust));
        let endpoints = endpoints.collect::<Result<Arc<[_]>, _>>();
        let endpoints = endpoints.map_err(|why| Error::Invalid(format!("ingest: {why}")))?;
        if !(1..=MAX_ADDRESSES).contains(&endpoints.len()) {
            let problem = format!("the ingest URL is wrong; give 1 to {MAX_ADDRESSES} addresses");
            return Err(Error::Invalid(problem));
        }
        Ok(Self {
            endpoints,
            preferred: Arc::default(),
        })
    }

    /// Gets `route` within `timeout`. Gives the URL that answered, and its 200 or 304.
    pub(crate) fn get(
        &self,
        route: &str,
        query: &[(&str, &str)],
        etag: Option<&str>,
        timeout: Duration,
    ) -> Result<(String, Response<Vec<u8>>), Error> {
        let timeout = timeout / self.endpoints.len() as u32;
        self.try_each(|endpoint, _| endpoint.get(route, query, etag, timeout))
    }

    /// Posts `json` to `route` within `timeout`. Gives the URL that answered, and its 200.
    pub(crate) fn post_json(
        &self,
        route: &str,
        json: &str,
        timeout: Duration,
    ) -> Result<(String, Response<Vec<u8>>), Error> {
        let timeout = timeout / self.endpoints.len() as u32;
        self.try_each(|endpoint, _| {
            let url = format!("{}{route}", endpoint.base);
            let request = (endpoint.agent.post(&url))
                .header("authorization", &endpoint.authorization)
                .header("content-type", "application/json");
            let request = request.config().timeout_global(Some(timeout)).build();
            let response = read(&url, request.send(json), &[200])?;
            Ok((url, response))
        })
    }

    /// Tries each endpoint once, and stays with the first that works. `attempt` is also told
    /// whether its endpoint is the last. If all fail, the error is the first one's.
    fn try_each<T>(
        &self,
        attempt: impl Fn(&Endpoint, bool) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (first, count) = (self.preferred.load(Relaxed), self.endpoints.len());
        let mut first_error = None;
        for turn in 0..count {
            let index = (first + turn) % count;
            match attempt(&self.endpoints[index], turn + 1 == count) {
                Ok(answer) => {
                    self.preferred.store(index, Relaxed);
                    return Ok(answer);
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        // Next time another comes last, and so gets the long timeout.
        self.preferred.store((first + 1) % count, Relaxed);
        Err(first_error.expect("a client has an endpoint"))
    }
}

impl Destination for Client {
    async fn deliver(&self, lines: Vec<u8>) -> Result<Receipt, Error> {
        let client = self.clone();
        let send = move |endpoint: &Endpoint, is_last: bool| match is_last {
            true => endpoint.send(&lines, BATCH_TIMEOUT),
            false => endpoint.send(&lines, FAILOVER_TIMEOUT),
        };
        blocking(move || client.try_each(send)).await
    }

    fn addresses(&self) -> Vec<String> {
        self.endpoints.iter().map(|it| it.base.clone()).collect()
    }
}

/// One address of the service.
struct Endpoint {
    agent: Agent,
    /// The URL without a route.
    base: String,
    authorization: String,
}

impl Endpoint {
    fn new(url: &str, token: &str, trust: &Trust) -> Result<Self, Error> {
        let base = url.trim_end_matches('/');
        let base = base.strip_suffix(ROWS_ROUTE).unwrap_or(base);
        let config = trust.agent(base)?.timeout_connect(Some(CONNECT_TIMEOUT));
        let proxy = proxy::choose(&base.parse().unwrap_or_default(), |it| env::var(it).ok())?;
        Ok(Self {
            agent: config.proxy(proxy).build().into(),
            base: base.to_owned(),
            authorization: format!("Bearer {token}"),
        })
    }

    fn get(
        &self,
        route: &str,
        query: &[(&str, &str)],
        etag: Option<&str>,
        timeout: Duration,
    ) -> Result<(String, Response<Vec<u8>>), Error> {
        let url = format!("{}{route}", self.base);
        let mut request = (self.agent.get(&url))
            .query_pairs(query.iter().copied())
            .header("authorization", &self.authorization);
        if let Some(etag) = etag {
            request = request.header("if-none-match", etag);
        }
        let request = request.config().timeout_global(Some(timeout)).build();
        let response = read(&url, request.call(), &[200, 304])?;
        Ok((url, response))
    }

    /// Blocks until the service has stored `lines`, or has failed to.
    ///
    /// A batch is halved for a proxy whose limit is below ours: nginx's is 1 MB unless it is raised.
    /// A single record over that limit fails the batch, but only after the others were sent.
    fn send(&self, lines: &[u8], timeout: Duration) -> Result<Receipt, Error> {
        let lines: Vec<_> = lines.split_inclusive(|&byte| byte == b'\n').collect();
        let (mut receipt, mut oversize) = (Receipt::default(), Vec::new());
        let mut parts = vec![(0, &lines[..])];
        while let Some((start, part)) = parts.pop() {
            match self.post(part, timeout) {
                Ok(stored) => receipt.add(stored, start),
                Err(Error::Status { status: 413, .. }) if part.len() > 1 => {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([(start + first.len(), second), (start, first)]);
                }
                Err(error @ Error::Status { status: 413, .. })
                    if oversize.len() < MAX_OVERSIZE_RECORDS =>
                {
                    oversize.push(error);
                }
                Err(error) => return Err(error),
            }
        }
        oversize.pop().map_or(Ok(receipt), Err)
    }

    fn post(&self, lines: &[&[u8]], timeout: Duration) -> Result<Receipt, Error> {
        let url = format!("{}{ROWS_ROUTE}", self.base);
        let body = zstd::bulk::compress(&lines.concat(), 1);
        let body = body.map_err(|cause| Error::Other(cause.into()))?;
        let mut request = (self.agent.post(&url))
            .header("authorization", &self.authorization)
            .header(UNKNOWN_KEYS, "ignore")
            .header("content-type", "application/x-ndjson")
            .header("content-encoding", "zstd");
        // A refusal that comes while a large body is still going out looks like a broken pipe.
        if body.len() > 64 << 10 {
            request = request.header("expect", "100-continue");
        }
        let request = request.config().timeout_global(Some(timeout)).build();
        let response = read(&url, request.send(&body[..]), &[200])?;
        // Only a receipt for every line confirms a batch: a proxy's login page is a 200 too.
        let receipt = serde_json::from_slice::<Receipt>(response.body()).ok();
        let receipt = receipt.filter(|receipt| receipt.records() == lines.len() as u64);
        let database = response.headers().get(DATABASE_HEADER);
        Ok(Receipt {
            database: database.and_then(|id| id.to_str().ok()).map(str::to_owned),
            ..receipt.ok_or(Error::NotIngest { url })?
        })
    }
}

/// Reads an answer whole, if it has one of the `expected` statuses.
fn read(
    url: &str,
    answer: Result<Response<ureq::Body>, ureq::Error>,
    expected: &[u16],
) -> Result<Response<Vec<u8>>, Error> {
    let unreachable = |cause| Error::Unreachable(url.to_owned(), cause);
    let (head, body) = answer.map_err(unreachable)?.into_parts();
    let (url, status) = (url.to_owned(), head.status.as_u16());
    if !expected.contains(&status) {
        return Err(Error::Status { url, status });
    }
    let body = body.into_with_config().limit(MAX_ANSWER_BYTES);
    let body = body.read_to_vec().map_err(unreachable)?;
    Ok(Response::from_parts(head, body))
}
