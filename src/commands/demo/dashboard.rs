//! The dashboard that runs beside the demo.

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
};

use slackline_dashboards::Access;
use slackline_experiments::Experiment;
use slackline_http::Listener;
use slackline_telemetry::Database;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    exit::bad_input,
    flags::{tls::TlsArgs, values},
};

const DEFAULT_PORTS: std::ops::Range<u16> = 7300..7320;

#[derive(clap::Args)]
pub struct DashboardArgs {
    /// Where the dashboard listens: a port, or HOST:PORT. It takes its tokens from
    /// SLACKLINE_DASHBOARD_TOKEN and SLACKLINE_ADMIN_TOKEN, and needs one off loopback
    /// [default: 127.0.0.1:7300, or the next free port]
    #[arg(long, value_name = "ADDRESS", visible_alias = "dashboard", value_parser = values::address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    tls: TlsArgs,
}

pub struct Dashboard {
    listener: Listener,
    url: String,
    access: Access,
}

impl DashboardArgs {
    pub async fn bind(&self) -> anyhow::Result<Dashboard> {
        let usual = DEFAULT_PORTS
            .chain([0])
            .map(|port| (Ipv4Addr::LOCALHOST, port).into());
        let choices: Vec<SocketAddr> = self
            .listen
            .map_or_else(|| usual.collect(), |address| vec![address]);
        let [view, admin] =
            ["SLACKLINE_DASHBOARD_TOKEN", "SLACKLINE_ADMIN_TOKEN"].map(|name| env::var(name).ok());
        let access = Access::new(choices[0], view, admin).map_err(bad_input)?;
        let listener = self.tls.listen(&choices).await?;
        Ok(Dashboard {
            url: listener.url()?,
            listener,
            access,
        })
    }
}

impl Dashboard {
    /// The page that has `experiment`'s arms side by side.
    pub fn url_of(&self, experiment: &Experiment) -> String {
        let page = slackline_dashboards::experiment_page(&experiment.name, experiment.phase);
        format!("{}{page}", self.url)
    }

    /// Serves until the guard is dropped.
    pub fn serve(self, database: &Database) -> DropGuard {
        let stop = CancellationToken::new();
        let serving = slackline_dashboards::serve(
            self.listener,
            database.pool().clone(),
            self.access,
            stop.clone(),
        );
        tokio::spawn(async move {
            if let Err(error) = serving.await {
                tracing::warn!("the dashboard has stopped: {error}");
            }
        });
        stop.drop_guard()
    }
}
