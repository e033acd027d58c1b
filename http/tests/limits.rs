//! Each limit, met on a real socket.

use std::{
    io::{ErrorKind, Read, Write},
    net::{SocketAddr, TcpStream},
    sync::{Arc, mpsc},
    thread::sleep,
    time::{Duration, Instant},
};

use axum::{
    Router,
    http::StatusCode,
    routing::{get, post},
};
use slackline_http::{Limits, serve};
use tokio::{net::TcpListener, runtime::Runtime, sync::Semaphore, task::JoinHandle};
use tokio_util::sync::CancellationToken;

const LONG: Duration = Duration::from_secs(30);
const LARGE: usize = 64 << 20;

struct Site {
    address: SocketAddr,
    /// Gets a message when a request has reached `/held`, which answers when it is given a permit.
    held: mpsc::Receiver<()>,
    release: Arc<Semaphore>,
    stop: CancellationToken,
    server: JoinHandle<()>,
    runtime: Runtime,
}

impl Site {
    fn new(change: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits::default();
        change(&mut limits);
        let ((arrived, held), release) = (mpsc::channel(), Arc::new(Semaphore::new(0)));
        let permits = release.clone();
        let hold = async move || {
            arrived.send(()).unwrap();
            permits.acquire().await.unwrap().forget();
        };
        let router = Router::new()
            .route("/", get(async || "ok"))
            .route("/healthz", get(async || "ok"))
            .route("/secret", get(async || StatusCode::UNAUTHORIZED))
            .route("/large", get(async || vec![0; LARGE]))
            .route("/echo", post(async |body: String| body))
            .route("/held", get(hold));
        let (runtime, stop) = (Runtime::new().unwrap(), CancellationToken::new());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        Self {
            address: listener.local_addr().unwrap(),
            server: runtime.spawn(serve(listener, router, limits, stop.clone())),
            held,
            release,
            stop,
            runtime,
        }
    }

    fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(LONG)).unwrap();
        let _ = stream.write_all(text.as_bytes());
        stream
    }

    fn ask(&self, path: &str) -> TcpStream {
        self.send(&format!("GET {path} HTTP/1.1\r\nconnection: close\r\n\r\n"))
    }

    fn status(&self, path: &str) -> u16 {
        status(self.ask(path))
    }

    fn hold(&self) -> TcpStream {
        let stream = self.ask("/held");
        self.held.recv_timeout(LONG).unwrap();
        stream
    }
}

/// All that comes before the server closes the connection, which it must.
fn rest(mut stream: TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    bytes
}

fn status(stream: TcpStream) -> u16 {
    let bytes = rest(stream);
    str::from_utf8(&bytes[9..12]).unwrap().parse().unwrap()
}

const STALLS: [&str; 4] = [
    "",
    "GET / HTTP/1.1\r\nhalf: ",
    "POST /echo HTTP/1.1\r\ncontent-length: 9999\r\n\r\nhalf",
    "GET / HTTP/1.1\r\n\r\n",
];

#[test]
fn stalled_connections_give_way_to_new_ones_and_work_goes_on() {
    for stall in STALLS {
        let site = Site::new(|limits| limits.connections = 16);
        let oldest = site.hold();
        let stalled: Vec<_> = (0..64).map(|_| site.send(stall)).collect();
        assert_eq!(site.status("/healthz"), 200, "{stall:?}");
        assert_eq!(site.status("/"), 200, "{stall:?}");
        let is_open = |mut stream: &TcpStream| {
            stream.set_nonblocking(true).unwrap();
            let read = stream.read_to_end(&mut Vec::new());
            read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        };
        let open = stalled.iter().filter(|stream| is_open(stream)).count();
        assert!((8..16).contains(&open), "{open} of {stall:?}");
        site.release.add_permits(1);
        assert_eq!(status(oldest), 200);
    }
}

#[test]
fn patience_ends_for_a_peer_that_is_silent_trickles_or_does_not_read_but_not_for_our_work() {
    let site = Site::new(|limits| limits.peer_timeout = Duration::from_millis(500));
    let (working, mut unread) = (site.hold(), site.ask("/large"));
    unread.read_exact(&mut [0]).unwrap();
    let silent = STALLS.map(|stall| site.send(stall));
    let began = Instant::now();
    for stall in &STALLS[1..3] {
        let mut trickling = site.send(stall);
        while trickling.write_all(b"a").is_ok() {
            assert!(began.elapsed() < LONG, "{stall:?} goes on");
            sleep(Duration::from_millis(20));
        }
    }
    silent.into_iter().for_each(|stream| drop(rest(stream)));
    assert!(rest(unread).len() < LARGE);
    site.release.add_permits(1);
    assert_eq!(status(working), 200);
}

#[test]
fn past_the_requests_under_way_only_probes_are_served_until_one_ends_or_is_given_up() {
    let site = Site::new(|limits| limits.connections = 8);
    let mut held: Vec<_> = (0..4).map(|_| site.hold()).collect();
    assert_eq!((site.status("/"), site.status("/healthz")), (503, 200));
    held.pop();
    let began = Instant::now();
    while site.status("/") != 200 {
        assert!(began.elapsed() < LONG);
    }
    site.release.add_permits(3);
    assert!(held.into_iter().all(|stream| status(stream) == 200));
}

/// How many of 100 requests get `usual` and not 429, and how many the rate of 5 allows.
fn flood(site: &Site, path: &str, usual: u16) -> (usize, usize) {
    let began = Instant::now();
    let answers = [(); 100].map(|()| site.status(path));
    assert!(answers.iter().all(|code| [usual, 429].contains(code)));
    let served = answers.iter().filter(|&&code| code == usual).count();
    (served, 10 + (began.elapsed().as_secs_f64() * 5.0) as usize)
}

#[test]
fn past_its_rate_an_address_is_told_to_wait_but_probes_answer() {
    let site = Site::new(|limits| limits.requests = 5);
    let (served, most) = flood(&site, "/", 200);
    assert!((10..=most).contains(&served), "{served}");
    assert_eq!(flood(&site, "/healthz", 200).0, 100);
    let answers = [(); 20].map(|()| String::from_utf8(rest(site.ask("/"))).unwrap());
    let told = |text: &String| text.contains("retry-after: 1") && text.contains("5 requests a");
    assert!(answers.iter().any(told));
}

#[test]
fn wrong_secrets_have_a_rate_of_their_own_and_do_not_shut_out_the_right_one() {
    for (path, usual) in [("/secret", 401), ("/nowhere", 404)] {
        let site = Site::new(|limits| (limits.requests, limits.mistakes) = (5, 5));
        let (served, most) = flood(&site, path, usual);
        assert!((10..=most).contains(&served), "{served}");
        assert_eq!([(); 10].map(|()| site.status("/")), [200; 10]);
    }
}

#[test]
fn headers_have_a_size() {
    let site = Site::new(|_| {});
    for (kib, expected) in [(60, 200), (130, 431)] {
        let filler = "a".repeat(kib << 10);
        let head = format!("GET / HTTP/1.1\r\nconnection: close\r\ncookie: {filler}\r\n\r\n");
        assert_eq!(status(site.send(&head)), expected);
    }
}

#[test]
fn a_stop_closes_idle_connections_and_answers_the_request_under_way() {
    let site = Site::new(|_| {});
    let (idle, held) = (site.send(""), site.hold());
    site.stop.cancel();
    rest(idle);
    assert!(!site.server.is_finished());
    site.release.add_permits(1);
    assert_eq!(status(held), 200);
    site.runtime.block_on(site.server).unwrap();
}
