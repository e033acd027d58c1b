//! `slackline dashboard`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use slackline_dashboards::Access;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::{exit::bad_input, flags::database::DatabaseArgs};

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve: a port, or HOST:PORT. Off loopback, a token is required
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7300", value_parser = address)]
    listen: SocketAddr,
    /// What readers must show. Prefer the variable: other users of this machine can see flags
    #[arg(long, env = "SLACKLINE_DASHBOARD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// What a change needs, such as recording a player. Without it, nothing can be changed
    #[arg(
        long,
        value_name = "TOKEN",
        env = "SLACKLINE_ADMIN_TOKEN",
        hide_env_values = true
    )]
    admin_token: Option<String>,
    #[command(flatten)]
    database: DatabaseArgs,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    if let Ok(port) = text.parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let first = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    first.ok_or("expected a port or HOST:PORT, like 7300 or 0.0.0.0:7300")
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        // A token read from a file ends in a newline, and an unset variable is often left empty.
        let given = |token: Option<String>| {
            Some(token?.trim().to_owned()).filter(|token| !token.is_empty())
        };
        let access = Access::new(self.listen, given(self.token), given(self.admin_token))
            .map_err(bad_input)?;
        let listener = TcpListener::bind(self.listen).await.map_err(|cause| {
            bad_input(format!(
                "cannot listen on {} ({cause}); give another address with --listen",
                self.listen
            ))
        })?;
        let database = self.database.open().await?;

        let stop = CancellationToken::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signal, stop) = (signal(kind)?, stop.clone());
            tokio::spawn(async move {
                signal.recv().await;
                stop.cancel();
            });
        }
        println!("http://{}/", listener.local_addr()?);
        eprintln!("The dashboard is running; Ctrl-C stops it.");
        let result =
            slackline_dashboards::serve(listener, database.pool().clone(), access, stop).await;
        database.close().await;
        Ok(result?)
    }
}
