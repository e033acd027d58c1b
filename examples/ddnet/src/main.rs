//! The proxy, and the link and the scripted client with which `run.py` tries it.

use std::fs::File;
use std::net::{SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::sync::{Arc, atomic::AtomicBool};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use clap::Parser;
use slackline_ddnet::proxy::{Connection, Proxy};
use slackline_ddnet::relay::{Flow, Way, relay};
use slackline_ddnet::{protocol::TICK, scripted};
use slackline_fleet::{Client, Server, ServerOptions};
use slackline_replay::{Link, Profile, import};
use slackline_session::{Config, Micros, Response, Timing};

/// Each command runs until Ctrl-C or SIGTERM.
#[derive(Parser)]
enum Command {
    /// Stand before a DDNet server, and observe or steer its clients as the experiments say
    Proxy(ProxyArgs),
    /// Delay and lose packets as a trace does
    Link(LinkArgs),
    /// Play as a scripted client
    Client {
        /// The server's or the proxy's address
        server: SocketAddr,
        /// The player's name
        name: String,
    },
}

#[derive(clap::Args)]
struct Addresses {
    /// Where clients connect
    #[arg(long, value_name = "ADDRESS")]
    listen: SocketAddr,
    /// Where their packets go on to
    #[arg(long, value_name = "ADDRESS")]
    server: SocketAddr,
}

impl Addresses {
    fn relay<F: Flow>(&self, stop: &AtomicBool, new_flow: impl FnMut() -> F) -> anyhow::Result<()> {
        let listener = UdpSocket::bind(self.listen)
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        println!("Listening on {}", listener.local_addr()?);
        Ok(relay(&listener, self.server, stop, new_flow)?)
    }
}

#[derive(clap::Args)]
struct ProxyArgs {
    #[command(flatten)]
    addresses: Addresses,
    /// The address of `slackline ingest`
    #[arg(long, value_name = "URL", env = "SLACKLINE_INGEST_URL")]
    ingest_url: String,
    /// Its token
    #[arg(
        long,
        value_name = "TOKEN",
        env = "SLACKLINE_INGEST_TOKEN",
        hide_env_values = true
    )]
    ingest_token: String,
    /// This proxy's name in the fleet
    #[arg(long, default_value = "ddnet")]
    name: String,
    /// Where rows wait while the ingest service is down
    #[arg(long, value_name = "FOLDER", default_value = ".slackline-ddnet")]
    data: PathBuf,
    /// Never rewrite a packet, whatever the experiments say
    #[arg(long)]
    observe_only: bool,
    /// Mark the players as bots
    #[arg(long)]
    simulated: bool,
    /// Write each input's time left to this new file, for `slackline inspect`
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

impl ProxyArgs {
    fn run(self, response: Response, stop: &AtomicBool) -> anyhow::Result<()> {
        let mut timing = Timing::default();
        (timing.quantum, timing.tick) = (TICK, TICK);
        let options = ServerOptions::new(self.name, Config::new(timing)?);
        let ingest = Client::new(&self.ingest_url, &self.ingest_token, None)?;
        let log = self.log.map(|path| {
            let file = File::create_new(&path)
                .with_context(|| format!("cannot create {}", path.display()))?;
            let mut log = csv::Writer::from_writer(file);
            log.write_record(["player", "tick", "arrival_ms", "slack_ms"])?;
            anyhow::Ok(log.into())
        });
        let proxy = Proxy {
            log: log.transpose()?,
            server: Server::connect(options, ingest, &self.data)?,
            response: Some(response).filter(|_| !self.observe_only),
            simulated: self.simulated,
            began: Micros::new(SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as i64),
        };
        self.addresses.relay(stop, || Connection::new(&proxy))?;
        proxy.server.stop(Duration::from_secs(5));
        Ok(proxy.log.map_or(Ok(()), |log| log.into_inner().flush())?)
    }
}

#[derive(clap::Args)]
struct LinkArgs {
    #[command(flatten)]
    addresses: Addresses,
    /// A capture that `slackline replay` reads, or wired, wifi, cellular or satellite for a
    /// simulated link. It plays on the way up; the way down takes its floor
    trace: String,
    /// Play this much of it, and then start again
    #[arg(long, value_name = "N")]
    seconds: u32,
    /// Write the part that is played to this file
    #[arg(long, value_name = "FILE")]
    save: PathBuf,
}

struct Delay<'a>(&'a Link);

impl Flow for Delay<'_> {
    fn pass(&mut self, now: Micros, way: Way, _: &mut Vec<u8>) -> Option<Micros> {
        match way {
            Way::Up => self.0.up.delay(now),
            Way::Down => self.0.down.delay(now),
        }
    }
}

impl LinkArgs {
    fn run(self, stop: &AtomicBool) -> anyhow::Result<()> {
        let (name, length) = (&self.trace, Micros::millis(1000) * self.seconds.into());
        let trace = match name.parse::<Profile>() {
            Ok(profile) => profile.generate(1, length + TICK),
            Err(_) => {
                let file = File::open(name).with_context(|| format!("cannot open {name}"))?;
                import::read(file, &Default::default())
                    .context(name.clone())?
                    .into_trace()?
            }
        };
        anyhow::ensure!(
            trace.end() >= length,
            "{name} is shorter than {} s",
            self.seconds
        );
        let trace = trace.cut(Micros::ZERO, length)?;
        trace.write_csv(File::create(&self.save)?)?;
        let link = Link::playing(trace);
        self.addresses.relay(stop, || Delay(&link))
    }
}

fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let response = "ddnet".parse()?;
    match Command::parse() {
        Command::Proxy(args) => args.run(response, &stop),
        Command::Link(args) => args.run(&stop),
        Command::Client { server, name } => Ok(scripted::play(server, &name, response, &stop)?),
    }
}
