//! `slackline dashboard`.

use std::net::SocketAddr;

use slackline_dashboards::Access;

use crate::{
    exit::bad_input,
    flags::{database::DatabaseArgs, tls::TlsArgs, values},
    signals::Signals,
};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7300";

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve: a port, or HOST:PORT. Off loopback, a token is required
    #[arg(long, value_name = "ADDRESS", default_value = DEFAULT_ADDRESS, value_parser = values::address)]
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
    tls: TlsArgs,
    #[command(flatten)]
    database: DatabaseArgs,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let access = Access::new(self.listen, self.token, self.admin_token).map_err(bad_input)?;
        let listener = self.tls.listen(&[self.listen]).await?;
        let database = self.database.open().await?;
        let stop = Signals::catch()?.into_token();
        println!("{}/", listener.url()?);
        eprintln!("The dashboard is running; Ctrl-C stops it.");
        let result =
            slackline_dashboards::serve(listener, database.pool().clone(), access, stop).await;
        database.close().await;
        Ok(result?)
    }
}
