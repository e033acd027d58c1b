//! `slackline bots`: real clients behind simulated links, against running servers.

use std::{io::ErrorKind, path::PathBuf, time::Duration};

use anyhow::bail;
use slackline_fleet::Player;
use slackline_gameserver::{Bot, BotError, Bots};
use slackline_throttle::Pacing;
use tokio::time::{Instant, sleep};

use crate::{
    exit::bad_input,
    flags::{links::LinkArgs, tls::CleartextArgs, values},
    format::Format,
    progress::Progress,
    signals::Signals,
};

/// How long a server gets to let the first bot in.
const JOIN_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Args {
    /// A game server's HTTP address. Repeat it to deal the bots to several
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7400", value_parser = values::server_url)]
    server: Vec<String>,
    /// A file with the servers' secret, if they have one
    #[arg(long, value_name = "FILE", env = "SLACKLINE_SECRET_FILE")]
    secret_file: Option<PathBuf>,
    /// Certificates (PEM) to trust for the servers, in place of the public ones
    #[arg(long, value_name = "FILE")]
    server_ca: Option<PathBuf>,
    #[command(flatten)]
    cleartext: CleartextArgs,
    /// How many bots
    #[arg(long, short = 'n', visible_alias = "bots", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=8000))]
    count: u16,
    /// Stop after playing this long; without it, at Ctrl-C
    #[arg(long, value_name = "N", value_parser = values::seconds)]
    seconds: Option<Duration>,
    #[command(flatten)]
    links: LinkArgs,
    /// The bots' platforms, dealt in turn
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(default_value = "console,pc")]
    platform: Vec<String>,
    /// Frame rates, dealt in turn [default: 60; on platform pc, 60 and 144]
    #[arg(long, value_name = "N", visible_alias = "frame-rate", value_delimiter = ',', value_parser = values::frame_rate)]
    fps: Vec<f64>,
    /// When the bots make their commands, unless an experiment decides it: frame (on each
    /// rendered frame) or deadline (each on its own)
    #[arg(long, default_value = "frame")]
    pacing: Pacing,
    /// The bots' regions, dealt in turn
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(default_value = "local")]
    region: Vec<String>,
    /// The build that the bots report
    #[arg(long, default_value = env!("CARGO_PKG_VERSION"))]
    build: String,
    /// Players are named PREFIX-1, PREFIX-2 and so on. A server keeps one connection for each
    /// name, so two runs at once need two prefixes [default: bot, or botSEED with another seed]
    #[arg(long)]
    prefix: Option<String>,
    /// How to print the summary
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// Consoles run at 60 frames a second, and every second PC at 144.
pub fn usual_frame_rate(platform: &str, number_on_platform: usize) -> f64 {
    let is_fast = platform == "pc" && number_on_platform % 2 == 1;
    if is_fast { 144.0 } else { 60.0 }
}

impl Args {
    fn bots(&self) -> anyhow::Result<Vec<Bot>> {
        let seed = self.links.seed;
        let prefix = match &self.prefix {
            Some(prefix) => prefix.clone(),
            None if seed == 1 => "bot".to_owned(),
            None => format!("bot{seed}"),
        };
        let links = self.links.load(self.count.into())?;
        let bot = |number: usize| {
            // Platform, frame rate and region advance like the digits of a counter, so that every
            // combination comes up.
            let on_platform = number / self.platform.len();
            let region = on_platform / self.fps.len().max(2) % self.region.len();
            let (kind, link) = links.get(on_platform);
            let player = Player {
                platform: self.platform[number % self.platform.len()].clone(),
                region: self.region[region].clone(),
                connection: kind.to_owned(),
                build: self.build.clone(),
                deadline_pacing: self.pacing == Pacing::Deadline,
                ..Player::new(format!("{prefix}-{}", number + 1))
            };
            let frame_rate = match self.fps.len() {
                0 => usual_frame_rate(&player.platform, on_platform),
                count => self.fps[on_platform % count],
            };
            Bot::new(player, link, seed.wrapping_add(number as u64)).at_frame_rate(frame_rate)
        };
        Ok((0..self.count.into()).map(bot).collect())
    }

    pub async fn run(self) -> anyhow::Result<()> {
        let mut signals = Signals::catch()?;
        let secret = values::secret(self.secret_file.as_deref())?;
        let trust = self.cleartext.trust(self.server_ca.as_deref())?;
        let bots = Bots::start_with_trust(self.bots()?, &self.server, secret, &trust);
        let bots = bots.map_err(|error| match error.kind() {
            ErrorKind::InvalidInput => bad_input(format!("--server: {error}")),
            _ => error.into(),
        })?;
        let mut progress = Progress::new(self.seconds);
        let (asked, mut began, mut warned) = (Instant::now(), None, None);
        loop {
            let status = bots.status();
            match &status.last_error {
                Some(error @ BotError::Refused { .. }) if status.joined == 0 => {
                    return Err(bad_input(error));
                }
                Some(error) if status.joined == 0 && asked.elapsed() > JOIN_TIMEOUT => {
                    bail!("no bot could join: {error}. Is `slackline serve` running there?");
                }
                Some(error) if warned.as_ref() != Some(error) => {
                    Progress::clear_line();
                    tracing::warn!("{error}; trying again");
                    warned = Some(error.clone());
                }
                _ => {}
            }
            if status.joined > 0 {
                let played = began.get_or_insert_with(Instant::now).elapsed();
                let playing = format!("{} of {} bots playing", status.playing, self.count);
                progress.show(played, playing);
                if self.seconds.is_some_and(|seconds| played >= seconds) {
                    break;
                }
            }
            tokio::select! {
                () = sleep(Progress::INTERVAL) => {}
                _ = signals.next() => break,
            }
        }
        drop(progress);
        let (count, status) = (self.count, bots.status());
        drop(bots);
        let (joined, disconnects) = (status.joined, status.disconnects);
        let json = serde_json::json!({"bots": count, "joined": joined, "disconnects": disconnects});
        let text = format!("{joined} of {count} bots played, with {disconnects} disconnects.");
        self.format.print(&json, text)
    }
}
