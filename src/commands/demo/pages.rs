//! The dashboard that runs beside the demo.

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
};

use slackline_dashboards::Access;
use slackline_experiments::Experiment;
use slackline_telemetry::Database;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{exit::bad_input, flags::values};

const USUAL_PORTS: std::ops::Range<u16> = 7300..7320;

#[derive(clap::Args)]
pub struct PageArgs {
    /// Where the dashboard listens: a port, or IP:PORT. It takes its tokens from
    /// SLACKLINE_DASHBOARD_TOKEN and SLACKLINE_ADMIN_TOKEN, and needs one off loopback
    /// [default: 127.0.0.1:7300, or the next free port]
    #[arg(long, value_name = "ADDRESS", visible_alias = "dashboard", value_parser = values::address)]
    listen: Option<SocketAddr>,
}

pub struct Pages {
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
}

impl PageArgs {
    pub async fn bind(&self) -> anyhow::Result<Pages> {
        let usual = USUAL_PORTS
            .chain([0])
            .map(|port| (Ipv4Addr::LOCALHOST, port).into());
        let choices: Vec<SocketAddr> = self
            .listen
            .map_or_else(|| usual.collect(), |address| vec![address]);
        let token = |name| env::var(name).ok().filter(|token| !token.is_empty());
        let (view, admin) = (
            token("SLACKLINE_DASHBOARD_TOKEN"),
            token("SLACKLINE_ADMIN_TOKEN"),
        );
        let access = Access::new(choices[0], view, admin).map_err(bad_input)?;
        let listener = TcpListener::bind(&choices[..]).await.map_err(|cause| {
            bad_input(format!(
                "cannot listen on {}: {cause}; choose another address with --listen",
                choices[0]
            ))
        })?;
        Ok(Pages {
            address: listener.local_addr()?,
            listener,
            access,
        })
    }
}

impl Pages {
    /// The page that has `experiment`'s arms side by side.
    pub fn address_of(&self, experiment: &Experiment) -> String {
        let escape = |byte: u8| match byte {
            b'-' | b'_' | b'.' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
                char::from(byte).to_string()
            }
            _ => format!("%{byte:02X}"),
        };
        let name: String = experiment.name.bytes().map(escape).collect();
        format!(
            "http://{}/experiment?experiment={name}&phase={}",
            self.address, experiment.phase
        )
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
