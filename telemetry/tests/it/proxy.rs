//! A TCP proxy in front of a test's Postgres, which fails on cue.

use std::sync::{Arc, Mutex};

use slackline_telemetry::Database;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UnixStream},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// Every connection is closed.
    Down,
    /// Once, with part of a COPY's rows delivered.
    CutDuringCopy,
    /// Once, in place of the reply to a COMMIT that followed a COPY.
    CutAfterCommit,
    /// Once, the connection that says `hush` stays open and carries nothing more.
    Silent,
}

pub struct Proxy {
    pub url: String,
    fault: Arc<Mutex<Fault>>,
}

impl Proxy {
    pub async fn to(database: &Database, fault: Fault) -> Self {
        let options = database.pool().connect_options();
        let socket = options.get_socket().unwrap().join(".s.PGSQL.5432");
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, name) = (
            listener.local_addr().unwrap(),
            options.get_database().unwrap(),
        );
        let url = format!("postgres://slackline@{address}/{name}?sslmode=disable");
        let fault = Arc::new(Mutex::new(fault));
        let shared = fault.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let server = UnixStream::connect(&socket).await.unwrap();
                tokio::spawn(relay(client, server, shared.clone()));
            }
        });
        Self { url, fault }
    }

    pub fn set(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }

    /// A fault that happens once turns into `None` when it has.
    pub fn fault(&self) -> Fault {
        *self.fault.lock().unwrap()
    }
}

async fn relay(
    mut client: TcpStream,
    mut server: UnixStream,
    fault: Arc<Mutex<Fault>>,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let strikes = |which: Fault| {
        let mut fault = fault.lock().unwrap();
        let strikes = *fault == which;
        if strikes && which != Fault::Down {
            *fault = Fault::None;
        }
        strikes
    };
    let has = |bytes: &[u8], text: &[u8]| bytes.windows(text.len()).any(|part| part == text);
    let (mut up, mut down) = (vec![0; 8_192], vec![0; 8_192]);
    let mut copied: Option<usize> = None;
    loop {
        tokio::select! {
            read = client.read(&mut up) => {
                let bytes = &up[..read?];
                if has(bytes, b"hush") && strikes(Fault::Silent) {
                    std::future::pending::<()>().await;
                }
                if has(bytes, b"FROM STDIN") {
                    copied = Some(0);
                }
                copied = copied.map(|copied| copied + bytes.len());
                let cut = copied > Some(20_000) && strikes(Fault::CutDuringCopy);
                if cut || bytes.is_empty() || strikes(Fault::Down) {
                    return Ok(());
                }
                server.write_all(bytes).await?;
            }
            read = server.read(&mut down) => {
                let bytes = &down[..read?];
                let committed = copied.is_some() && has(bytes, b"COMMIT\0");
                if bytes.is_empty() || committed && strikes(Fault::CutAfterCommit) {
                    return Ok(());
                }
                client.write_all(bytes).await?;
            }
        }
    }
}
