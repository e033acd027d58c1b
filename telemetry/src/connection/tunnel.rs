//! Carries the driver's connections to Postgres, where the driver cannot do what psql does.
//!
//! The driver takes only one host, and trusts every public authority besides those in `sslrootcert`.
//! So it connects to a Unix socket of this process, and the tunnel picks the host and does the TLS.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    io::{self, ErrorKind},
    net::IpAddr,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use rustls::pki_types::ServerName;
use slackline_fleet::PathContext;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, UnixListener, UnixStream},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::{
    either::Either,
    sync::{CancellationToken, DropGuard},
};

use super::tls::Tls;
use crate::error::{Error, NOT_REACHED, TLS_REFUSED};

const PREFIX: &str = "slackline-tunnel-";
/// Shared among the hosts, and a little less than the driver is given.
const DIAL_TIMEOUT: Duration = Duration::from_secs(9);
/// The protocol's request for TLS: its length, and a magic number.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
/// No message of a login comes near this.
const MAX_LOGIN_MESSAGE: u32 = 1 << 20;

type Server = Either<TcpStream, TlsStream<TcpStream>>;

pub(super) struct Host {
    pub name: String,
    /// Where to connect, in place of looking the name up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Host {
    pub fn is_local(&self) -> bool {
        let by_name = self.name.parse().map(|ip: IpAddr| ip.is_loopback());
        by_name.unwrap_or(self.name.eq_ignore_ascii_case("localhost"))
            && self.address.is_none_or(|ip| ip.is_loopback())
    }

    /// A refusal over TLS is `InvalidData`, as rustls has it.
    async fn dial(&self, tls: Option<&Tls>) -> io::Result<Server> {
        let mut socket = match self.address {
            Some(address) => TcpStream::connect((address, self.port)).await?,
            None => TcpStream::connect((self.name.as_str(), self.port)).await?,
        };
        socket.set_nodelay(true)?;
        let Some(tls) = tls else {
            return Ok(Either::Left(socket));
        };
        socket.write_all(&SSL_REQUEST).await?;
        match socket.read_u8().await? {
            b'S' => {}
            b'N' if !tls.is_required => return Ok(Either::Left(socket)),
            b'N' => {
                return Err(io::Error::new(
                    ErrorKind::InvalidData,
                    "server does not support TLS",
                ));
            }
            _ => return Err(io::Error::other("it gave no answer to the request for TLS")),
        }
        let name = ServerName::try_from(self.name.clone());
        let name = name.map_err(|cause| io::Error::new(ErrorKind::InvalidData, cause))?;
        let connector = TlsConnector::from(tls.config.clone());
        Ok(Either::Right(connector.connect(name, socket).await?))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, self.port)
    }
}

/// Where the database may be, and how to talk to it.
pub(super) struct Route {
    /// At least one.
    pub hosts: Vec<Host>,
    pub tls: Option<Tls>,
}

/// Runs on a thread of its own, since its users have several runtimes, until it is dropped.
pub(super) struct Tunnel {
    folder: PathBuf,
    /// The hosts as the driver's one host and port, for messages: `("a:1,b", 2)` prints as `a:1,b:2`.
    names: (String, u16),
    _on_disk: Option<TempDir>,
    _stop: DropGuard,
}

impl Tunnel {
    pub fn start(route: Route) -> Result<Self, Error> {
        // On Linux a name that starts with NUL needs no file, so a read-only container will do.
        let mut folder = PathBuf::from(format!("\0/{PREFIX}{:x}", RandomState::new().hash_one(0)));
        let mut _on_disk = None;
        if !cfg!(target_os = "linux") {
            let made =
                TempDir::with_prefix(PREFIX).at("create a folder in", &std::env::temp_dir())?;
            folder = _on_disk.insert(made).path().to_owned();
        }
        let (last, others) = route.hosts.split_last().expect("a route has a host");
        let others = String::from_iter(others.iter().map(|host| format!("{host},")));
        let names = (others + &last.name, last.port);

        let (socket, stop) = (
            folder.join(format!(".s.PGSQL.{}", last.port)),
            CancellationToken::new(),
        );
        let (path, stopped) = (socket.clone(), stop.clone());
        let (report, bound) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            let served = runtime.and_then(|runtime| {
                runtime.block_on(async {
                    let listener = UnixListener::bind(path)?;
                    let _ = report.send(Ok(()));
                    stopped.run_until_cancelled(accept(listener, route)).await;
                    Ok(())
                })
            });
            let _ = report.send(served);
        });
        let bound = bound.recv().expect("the thread reports before it ends");
        bound.at("listen at", &socket)?;
        Ok(Self {
            folder,
            names,
            _on_disk,
            _stop: stop.drop_guard(),
        })
    }

    /// Points the driver here. It then ignores the host, which is kept for messages.
    pub fn lead(&self, options: PgConnectOptions) -> PgConnectOptions {
        let options = options.host(&self.names.0).port(self.names.1);
        options.socket(&self.folder).ssl_mode(PgSslMode::Disable)
    }

    pub fn is_folder(path: &Path) -> bool {
        path.to_string_lossy().contains(PREFIX)
    }
}

async fn accept(listener: UnixListener, route: Route) {
    let shared = Arc::new((route, AtomicUsize::new(0)));
    loop {
        let Ok((client, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        // Another user of the machine must not borrow our client certificate.
        let user = rustix::process::geteuid().as_raw();
        if client.peer_cred().is_ok_and(|peer| peer.uid() == user) {
            let shared = shared.clone();
            tokio::spawn(async move { carry(client, &shared.0, &shared.1).await });
        }
    }
}

/// Tries the hosts in order from `first`, which is left at the one to try next time.
async fn carry(mut client: UnixStream, route: &Route, first: &AtomicUsize) -> io::Result<()> {
    let (count, start) = (route.hosts.len(), first.load(Relaxed));
    let (mut code, mut causes) = (TLS_REFUSED, Vec::new());
    for index in (start..start + count).map(|index| index % count) {
        let host = &route.hosts[index];
        let dialled = timeout(DIAL_TIMEOUT / count as u32, host.dial(route.tls.as_ref())).await;
        let cause = match dialled.unwrap_or(Err(ErrorKind::TimedOut.into())) {
            Ok(server) => {
                first.store(index, Relaxed);
                if relay(&mut client, server, count > 1).await? {
                    return Ok(());
                }
                first.store(index + 1, Relaxed);
                // At this code the driver's pools try again.
                return refuse(client, "57P03", "none of the hosts is a primary").await;
            }
            Err(cause) => cause,
        };
        if cause.kind() != ErrorKind::InvalidData {
            code = NOT_REACHED;
        }
        causes.push(match count {
            1 => cause.to_string(),
            _ => format!("{host}: {cause}"),
        });
    }
    refuse(client, code, &causes.join("; ")).await
}

/// Copies both ways until one side ends. False if a primary is needed and this server is none.
async fn relay(client: &mut UnixStream, server: Server, needs_primary: bool) -> io::Result<bool> {
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = tokio::io::split(server);
    let down = async {
        if needs_primary && !logs_in_to_primary(&mut from_server, &mut to_client).await? {
            return Ok(false);
        }
        tokio::io::copy(&mut from_server, &mut to_client)
            .await
            .map(|_| true)
    };
    tokio::select! {
        biased;
        ended = down => ended,
        ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(|_| true),
    }
}

/// Passes the server's messages on until it is ready for a query, or shows that it is a standby or
/// is starting or stopping.
async fn logs_in_to_primary(
    server: &mut (impl AsyncRead + Unpin),
    client: &mut (impl AsyncWrite + Unpin),
) -> io::Result<bool> {
    loop {
        let (kind, length) = (server.read_u8().await?, server.read_u32().await?);
        let mut body = vec![0; length.clamp(4, MAX_LOGIN_MESSAGE) as usize - 4];
        server.read_exact(&mut body).await?;
        let is_closed = kind == b'E' && body.windows(6).any(|field| field == b"C57P03");
        if is_closed || kind == b'S' && body == b"in_hot_standby\0on\0" {
            return Ok(false);
        }
        client.write_all(&message(kind, &body)).await?;
        if kind == b'Z' {
            return Ok(true);
        }
    }
}

/// Answers as a server would, so that the cause reaches whoever asked for the connection.
async fn refuse(mut client: UnixStream, code: &str, cause: &str) -> io::Result<()> {
    let fields = format!("SFATAL\0VFATAL\0C{code}\0M{}\0\0", cause.replace('\0', ""));
    client.write_all(&message(b'E', fields.as_bytes())).await?;
    // Closing with its greeting unread would reset the connection before it has read this.
    tokio::io::copy(&mut client, &mut tokio::io::sink())
        .await
        .map(drop)
}

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}
