//! How a server is set up, and why it may not start.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    num::NonZeroU16,
    path::PathBuf,
};

use slackline_fleet::{Sampler, ServerInfo};
use slackline_game::{ConfigError, Mode, ServerConfig, vehicles::sailing::RIVAL_SEAT};
use slackline_http::{Secret, Security};

/// How a server is set up. By default it takes free ports on loopback.
#[derive(Clone, Debug)]
pub struct Options {
    /// Its name in rows.
    pub name: String,
    /// The first UDP socket. Each further 256 players take the next port.
    pub udp: SocketAddr,
    /// The address that players reach the sockets at, when it is not the one they are bound to.
    pub public_ip: Option<IpAddr>,
    /// The port that players reach the first socket at, when it is mapped. The others follow it.
    pub public_port: Option<NonZeroU16>,
    /// Where the HTTP routes are.
    pub http: SocketAddr,
    /// How they are protected; the default is refused when `http` is not on loopback.
    pub security: Security,
    /// Guards `/token` and `/experiments`; required when `http` is not on loopback.
    pub secret: Option<Secret>,
    /// Past this many players, tokens are refused. At most [`MAX_PLAYERS`](Self::MAX_PLAYERS).
    pub max_players: usize,
    /// The game's settings. Its `max_players` is replaced by the count of connection slots.
    pub game: ServerConfig,
    /// Whether each of the game's intervals gets a row. Otherwise a player's calm minute shares one.
    pub has_fixed_rows: bool,
    /// Which connections are recorded, and which run shadow policies.
    pub sampler: Sampler,
    /// A folder that gets each recording as a file, besides the sink.
    pub record_dir: Option<PathBuf>,
    /// The most bytes of recordings in that folder.
    pub record_limit: u64,
    /// Where metrics are registered; `/metrics` shows all that is in it.
    pub registry: prometheus::Registry,
}

impl Options {
    /// The most players on one server.
    pub const MAX_PLAYERS: usize = 8_000;
    pub(crate) const PLAYERS_PER_SOCKET: usize = 256;

    pub(crate) fn info(&self) -> ServerInfo {
        ServerInfo {
            mode: self.game.mode.name().to_owned(),
            has_fixed_rows: self.has_fixed_rows,
            ..ServerInfo::new(&self.name, self.game.timing)
        }
    }

    /// Finds what [`Server::start`](crate::Server::start) would refuse, without opening anything.
    ///
    /// # Errors
    /// Names the first option that is out of range, or unsafe without another.
    pub fn check(&self) -> Result<(), StartError> {
        let Self {
            name,
            max_players,
            http,
            game,
            ..
        } = self;
        require(
            (1..=64).contains(&name.len()) && !name.contains(char::is_control),
            format!("--name {name:?}: must be 1 to 64 bytes of text with no control character"),
        )?;
        require(
            (1..=Self::MAX_PLAYERS).contains(max_players),
            format!(
                "--max-players {max_players}: must be 1 to {}",
                Self::MAX_PLAYERS
            ),
        )?;
        require(
            !game.contingency || game.mode == Mode::JetCar,
            format!(
                "--contingency steers only the jet car, and the mode is {}; add --mode jet-car",
                game.mode
            ),
        )?;
        require(
            game.mode != Mode::Sailing || game.match_size <= RIVAL_SEAT,
            format!(
                "--match-size {}: must be 1 to {RIVAL_SEAT} in sailing, where the server's boat has a seat",
                game.match_size
            ),
        )?;
        if let Some(problem) =
            self.sampler
                .problem(["--record-share", "--shadow-share", "--shadow"])
        {
            return Err(StartError::Options(problem));
        }
        require(
            http.ip().is_loopback() || self.secret.is_some(),
            format!("--http {http} would let anyone play as any player; add --secret-file FILE"),
        )?;
        let in_clear = self.security.check(*http);
        in_clear.map_err(|why| StartError::Options(format!("--http: {why}")))?;
        game.validate()?;
        self.check_udp()
    }

    /// Refuses the addresses at which nobody could join.
    fn check_udp(&self) -> Result<(), StartError> {
        let (udp, public) = (self.udp, self.public_ip.unwrap_or(self.udp.ip()));
        require(
            !public.is_unspecified(),
            format!("--udp {udp} is no address that a player can dial; add --public-ip IP"),
        )?;
        let everywhere = if public.is_ipv4() { "0.0.0.0" } else { "[::]" };
        // A mapped port has something in between, which may reach any address of either family.
        let is_reached = public == udp.ip()
            || self.public_port.is_some()
            || (public.is_ipv4() == udp.is_ipv4() && !udp.ip().is_loopback());
        require(
            is_reached,
            format!(
                "--udp {udp} gets no packet that is sent to --public-ip {public}; use --udp \
                 {everywhere}:PORT, or add --public-port PORT if a relay passes them on"
            ),
        )?;
        require(
            self.public_port.is_none() || udp.port() != 0,
            format!("--public-port maps to a fixed port; give one with --udp {everywhere}:PORT"),
        )?;
        let (count, public_port) = (self.socket_count(), self.public_port.map_or(0, u16::from));
        let highest = udp.port().max(public_port);
        require(
            highest.checked_add(count - 1).is_some(),
            format!(
                "--max-players {} takes {count} ports, which do not fit from {highest} up",
                self.max_players
            ),
        )
    }

    pub(crate) fn socket_count(&self) -> u16 {
        self.max_players.div_ceil(Self::PLAYERS_PER_SOCKET) as u16
    }

    /// Where players reach the sockets that are `bound` as these options say.
    pub(crate) fn public_addresses(&self, bound: &[SocketAddr]) -> Vec<SocketAddr> {
        let public = |(bound, index): (&SocketAddr, u16)| {
            let port = self
                .public_port
                .map_or(bound.port(), |first| first.get() + index);
            SocketAddr::new(self.public_ip.unwrap_or(bound.ip()), port)
        };
        bound.iter().zip(0..).map(public).collect()
    }
}

fn require(holds: bool, or: String) -> Result<(), StartError> {
    holds.then_some(()).ok_or(StartError::Options(or))
}

impl Default for Options {
    fn default() -> Self {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Self {
            name: "server".to_owned(),
            udp: any_port,
            public_ip: None,
            public_port: None,
            http: any_port,
            security: Security::default(),
            secret: None,
            max_players: 1_000,
            game: ServerConfig::default(),
            has_fixed_rows: false,
            sampler: Sampler::default(),
            record_dir: None,
            record_limit: 1 << 30,
            registry: prometheus::Registry::new(),
        }
    }
}

/// Why a server did not start. Options are named by their flags in `slackline serve`.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// An option is out of range, or unsafe without another.
    #[error("{0}")]
    Options(String),
    /// One of the game's settings is out of range.
    #[error(transparent)]
    Game(#[from] ConfigError),
    /// The folder for recordings cannot be used.
    #[error("--record-dir {}: {cause}; name a writable folder", folder.display())]
    RecordDir {
        /// The folder.
        folder: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// An address is taken, or is not this machine's.
    #[error("cannot listen on {address}: {cause}; choose another address with {flag}")]
    Bind {
        /// `--udp` or `--http`.
        flag: &'static str,
        /// The address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The system gave no thread or no pipe.
    #[error(transparent)]
    System(#[from] io::Error),
    /// The registry has this server's metrics already.
    #[error("cannot register the server's metrics: {0}")]
    Metrics(#[from] prometheus::Error),
}
