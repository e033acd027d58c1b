//! What the stories share: the policies, one player on a server, and the rules that always hold.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, Mutex};

use slackline_game::harness::{Channel, Event, Harness, Log, Player};
use slackline_game::{ClientId, Commit, Input, Policies, ServerConfig, Source};
use slackline_rows::Counters;
use slackline_session::codec::MAX_PACKET;
use slackline_throttle::{Micros, PolicySpec, ServerTime, policy_help};

use crate::codec::{Command, Commands};

/// Each window under `no-deficit` at its tuned setting, and `forecast`.
pub const TUNED: &[&str] = &[
    "fixed:window=192,margin=12",
    "fixed:window=400,margin=8",
    "crossings:history=4096,margin=12",
    "acf:history=4096,margin=4",
    "psd:history=4096,margin=8",
    "forecast",
];

/// Every policy that throttles, with every goal. The names come from the throttle's own table.
pub fn throttling() -> Vec<&'static str> {
    static UNTUNED: LazyLock<Vec<String>> = LazyLock::new(|| {
        let help = policy_help();
        let names = help
            .lines()
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        // The shortest window is a case of its own.
        let mut all = vec!["fixed:window=16".to_owned()];
        for name in names.filter(|name| !["", "none", "constant"].contains(name)) {
            if !TUNED
                .iter()
                .any(|tuned| policies(tuned).command.name() == name)
            {
                all.push(name.to_owned());
            }
            if policies(name).command.get("goal").is_some() {
                all.extend(
                    ["no-surplus", "no-prediction"].map(|goal| format!("{name}:goal={goal}")),
                );
            }
        }
        all
    });
    let untuned = UNTUNED.iter().map(String::as_str);
    TUNED.iter().copied().chain(untuned).collect()
}

#[test]
fn no_policy_is_left_out_of_the_stories() {
    // A refusal lists the table too, and is written apart from the help.
    let refusal = "?".parse::<PolicySpec>().unwrap_err().to_string();
    let names = refusal
        .split_once("the name is ")
        .unwrap()
        .1
        .replace(" or ", ", ");
    let told = |name: &&str| {
        throttling()
            .iter()
            .any(|text| policies(text).command.name() == *name)
    };
    let left_out: Vec<_> = names.split(", ").filter(|name| !told(name)).collect();
    assert_eq!(
        left_out,
        ["none", "constant", "game"],
        "two do not throttle, and one is another game's own controller"
    );
}

/// How long a tuned policy remembers, in milliseconds.
pub fn memory(policy: &str) -> i64 {
    let spec = policies(policy).command;
    let key = |key| spec.get(key).map(|value| value.parse::<i64>().unwrap());
    key("window")
        .or(key("history").map(|history| history / 2))
        .unwrap_or(4000)
}

/// Tells a story under each policy, and names all under which it fails.
pub fn under(policies: &[&'static str], story: impl Fn(&'static str)) {
    let fails = |policy: &&&'static str| {
        let failed = catch_unwind(AssertUnwindSafe(|| story(policy))).is_err();
        if failed {
            eprintln!("(under {policy})");
        }
        failed
    };
    let failed: Vec<_> = policies.iter().filter(fails).collect();
    assert!(failed.is_empty(), "fails under {failed:?}");
}

pub fn policies(command: &str) -> Policies {
    Policies::new(command.parse().unwrap())
}

pub fn ms(ms: i64) -> Micros {
    Micros::millis(ms)
}

pub fn at(ms: i64) -> ServerTime {
    ServerTime::new(ms * 1000)
}

/// A link whose delay depends on the time, both in milliseconds.
pub fn link(mut delay: impl FnMut(i64) -> Option<i64> + Send + 'static) -> Channel {
    Channel::new(move |now| delay(now.get() / 1000).map(ms))
}

/// A player 30 ms from the server each way.
pub fn nearby() -> Player {
    Player::behind(ms(30), ms(30))
}

pub fn with_uplink(mut player: Player, up: Channel) -> Player {
    player.up = up;
    player
}

/// A player who holds the key that runs east.
pub fn runner(player: Player) -> Player {
    player.with_controller(|_, _| Input::moving(127, 0))
}

/// The west end of a clear straight, 38 m long.
pub const TRACK: (i32, i32) = (-19_000, -16_000);

pub fn arena() -> Harness {
    Harness::new(ServerConfig::default(), ServerTime::ZERO).unwrap()
}

pub fn run_until(game: &mut Harness, time_ms: i64) {
    game.run_for(at(time_ms) - game.now());
}

/// Every command that a client has put on a link, by number.
#[derive(Clone, Default)]
pub struct Sent(pub Arc<Mutex<BTreeMap<i64, Command>>>);

impl Sent {
    pub fn note(&self, packet: &Commands) {
        self.0
            .lock()
            .unwrap()
            .extend((packet.first..).zip(packet.commands.iter().cloned()));
    }

    pub fn watch(&self, link: Channel) -> Channel {
        let sent = self.clone();
        link.tapped(move |bytes| {
            Commands::read(bytes)
                .iter()
                .for_each(|packet| sent.note(packet))
        })
    }

    /// What ran as a player's own command is what the client sent under that number.
    pub fn check(&self, log: &Log) {
        let sent = self.0.lock().unwrap();
        for commit in log.commits.iter().filter(|commit| is_own(commit)) {
            let (ran, made) = (commit.input, &sent[&commit.number.get()]);
            assert_eq!(
                (ran.x, ran.y, ran.yaw, ran.dash, ran.fire),
                (made.x, made.y, made.yaw, made.dash, made.shot.is_some())
            );
        }
    }
}

pub fn is_own(commit: &Commit) -> bool {
    matches!(commit.source, Source::Player { .. })
}

pub fn due_ms(commit: &Commit) -> i64 {
    commit.number.get() * 16
}

/// How long a command waited, or `None` if it starved.
pub fn waited_ms(commit: &Commit) -> Option<f64> {
    let Source::Player { arrival } = commit.source else {
        return None;
    };
    Some((at(due_ms(commit)) - arrival).ms()).filter(|&waited| waited >= 0.0)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (count, sum) = values
        .into_iter()
        .fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    assert!(count > 0.0, "nothing to average");
    sum / count
}

pub fn extremes(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let pairs = values.into_iter().map(|value| (value, value));
    pairs
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        .expect("no values")
}

/// What holds of any player, whatever it or its link does.
pub fn check_rules(log: &Log) {
    for pair in log.commits.windows(2) {
        assert!(
            pair[0].number < pair[1].number,
            "twice or out of order: {pair:?}"
        );
    }
    for commit in &log.commits {
        assert!(
            at(due_ms(commit)) <= commit.at,
            "before it was due: {commit:?}"
        );
        assert!(commit.at <= at(due_ms(commit) + 48), "banked: {commit:?}");
        assert!(
            is_own(commit) || !(commit.input.dash || commit.input.fire),
            "a guessed tap: {commit:?}"
        );
    }
    for pair in log.intervals.windows(2) {
        assert!(pair[0].end <= pair[1].start, "windows overlap: {pair:?}");
    }
    for window in &log.intervals {
        let row = &window.counters;
        assert_eq!(
            row.blamed_network + row.blamed_client + row.blamed_server,
            row.starved()
        );
        assert!(
            row.starved() <= row.commands && row.stood_still <= row.predicted,
            "{row:?}"
        );
        assert!(row.world_extrapolated_us <= row.world_us, "{row:?}");
        assert!(
            row.buffering_us <= u64::from(row.commands) * 1_000_000,
            "{row:?}"
        );
    }
    assert!(log.largest_packet <= MAX_PACKET);
    assert_eq!(log.unreadable, 0);
}

/// The client's clock after one frame, in milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub time: f64,
    pub offset: f64,
    pub target: f64,
}

/// One player alone on a server. Times are milliseconds from the server's start.
pub struct Solo {
    game: Harness,
    pub id: ClientId,
    pub frames: Vec<Frame>,
}

impl Solo {
    pub fn new(policy: &str, player: Player) -> Self {
        let mut game = arena();
        let id = game.join(player, &policies(policy)).unwrap();
        Self {
            game,
            id,
            frames: Vec::new(),
        }
    }

    pub fn until(&mut self, time_ms: i64) -> &mut Self {
        while let Some(event) = self.game.step(at(time_ms)) {
            let client = self.game.client(self.id);
            if let (Event::Frame(_), Some(offset), Some(target)) =
                (event, client.offset(), client.target())
            {
                self.frames.push(Frame {
                    time: self.game.now().ms(),
                    offset: offset.ms(),
                    target: target.ms(),
                });
            }
        }
        self
    }

    /// Plays to the end, checks the rules, and sums the player's rows.
    pub fn finish(&mut self, time_ms: i64) -> Counters {
        self.until(time_ms);
        self.game.leave(self.id);
        check_rules(self.said());
        self.said().total()
    }

    pub fn said(&self) -> &Log {
        self.game.log(self.id)
    }

    pub fn commits(&self, due: Range<i64>) -> impl Iterator<Item = &Commit> {
        self.said()
            .commits
            .iter()
            .filter(move |commit| due.contains(&due_ms(commit)))
    }

    pub fn buffering(&self, due: Range<i64>) -> f64 {
        mean(
            self.commits(due)
                .map(|commit| waited_ms(commit).unwrap_or(0.0)),
        )
    }

    /// When each starved command was due.
    pub fn starved(&self, due: Range<i64>) -> Vec<i64> {
        self.commits(due)
            .filter(|commit| waited_ms(commit).is_none())
            .map(due_ms)
            .collect()
    }

    pub fn during(&self, span: Range<i64>) -> impl Iterator<Item = &Frame> {
        self.frames
            .iter()
            .filter(move |frame| span.contains(&(frame.time as i64)))
    }

    pub fn offsets(&self, span: Range<i64>) -> impl Iterator<Item = f64> {
        self.during(span).map(|frame| frame.offset)
    }

    pub fn check_slew(&self) {
        for pair in self.frames.windows(2) {
            let most = 0.1 * (pair[1].time - pair[0].time) + 1e-3;
            assert!(
                (pair[1].offset - pair[0].offset).abs() <= most,
                "the clock jumps: {pair:?}"
            );
        }
    }
}

impl Deref for Solo {
    type Target = Harness;

    fn deref(&self) -> &Harness {
        &self.game
    }
}

impl DerefMut for Solo {
    fn deref_mut(&mut self) -> &mut Harness {
        &mut self.game
    }
}
