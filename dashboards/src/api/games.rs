//! The games that people are playing. They live in memory, and store nothing.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};
use slackline_game::lab::{Keys, LiveGame, Setup};
use slackline_http::Problem;
use tokio::sync::OwnedMutexGuard;

const MAX_GAMES: usize = 8;
/// After this long without a request, a game gives up its place if a new one needs it.
const MAX_IDLE: Duration = Duration::from_secs(120);
/// How many ended games can still be revealed.
const MAX_ENDED: usize = 256;
/// Ten minutes at 60 frames a second.
const MAX_FRAMES: u32 = 600 * 60;
pub(super) const SIDES: [&str; 2] = ["A", "B"];

/// One side, or for a blind comparison two in a secret order.
pub(super) struct Game {
    sides: Vec<LiveGame>,
    frames: u32,
}

struct Entry {
    used: Instant,
    game: Arc<tokio::sync::Mutex<Game>>,
}

#[derive(Default)]
struct Table {
    live: HashMap<String, Entry>,
    /// What each ended game revealed, the oldest first, so that a blind pick outlives its game.
    ended: VecDeque<(String, Vec<Value>)>,
}

/// The games, by a name that only their player knows.
#[derive(Clone, Default)]
pub(crate) struct Games(Arc<Mutex<Table>>);

fn has_ended() -> Problem {
    let why = "this game has ended, or gave its place to another while it was paused";
    Problem::not_found(format!("{why}; finish it, and start another"))
}

impl Entry {
    /// Refuses a second request for a game, so that none can queue.
    fn lock(&self) -> Result<OwnedMutexGuard<Game>, Problem> {
        self.game.clone().try_lock_owned().map_err(|_| {
            let message = "this game is still answering a request; send one at a time";
            Problem::new(StatusCode::TOO_MANY_REQUESTS, message)
        })
    }
}

impl Table {
    fn end(&mut self, name: &str) -> Result<Vec<Value>, Problem> {
        let Some(entry) = self.live.get(name) else {
            let found = self.ended.iter().find(|(ended, _)| ended == name);
            return found.map(|(_, sides)| sides.clone()).ok_or_else(has_ended);
        };
        let sides = entry.lock()?.reveal();
        self.live.remove(name);
        if self.ended.len() == MAX_ENDED {
            self.ended.pop_front();
        }
        self.ended.push_back((name.into(), sides.clone()));
        Ok(sides)
    }
}

impl Games {
    pub(super) fn add(&self, now: Instant, game: Game) -> Result<String, Problem> {
        let mut table = self.0.lock();
        if table.live.len() >= MAX_GAMES {
            let idlest = table.live.iter().min_by_key(|(_, entry)| entry.used);
            let idle = idlest.filter(|(_, entry)| now >= entry.used + MAX_IDLE);
            let name = idle.map(|(name, _)| name.clone());
            table.end(&name.ok_or_else(|| Problem::busy(MAX_GAMES, "games"))?)?;
        }
        let name = format!("{:016x}{:016x}", random(), random());
        let game = Arc::new(game.into());
        table.live.insert(name.clone(), Entry { used: now, game });
        Ok(name)
    }

    pub(super) fn take(&self, now: Instant, name: &str) -> Result<OwnedMutexGuard<Game>, Problem> {
        let mut table = self.0.lock();
        let entry = table.live.get_mut(name).ok_or_else(has_ended)?;
        entry.used = now;
        entry.lock()
    }

    /// Ends a game unless it has ended, and gives each side's policy and totals.
    pub(super) fn end(&self, name: &str) -> Result<Vec<Value>, Problem> {
        self.0.lock().end(name)
    }
}

/// The standard library keys each hasher from the system's randomness.
fn random() -> u64 {
    RandomState::new().hash_one(())
}

impl Game {
    pub(super) fn new(sides: Vec<Setup>) -> Result<Self, Problem> {
        let sides: Result<Vec<_>, _> = sides.into_iter().map(LiveGame::new).collect();
        let mut sides = sides.map_err(Problem::bad_input)?;
        if random() & 1 == 1 {
            sides.reverse();
        }
        Ok(Self { sides, frames: 0 })
    }

    pub(super) fn play(&mut self, side: usize, keys: Keys, frames: u32) -> Result<Value, Problem> {
        if self.frames + frames > MAX_FRAMES {
            let message = "a game lasts at most 10 minutes; finish it, and start another";
            return Err(Problem::new(StatusCode::GONE, message));
        }
        let side = (self.sides.get_mut(side))
            .ok_or_else(|| Problem::bad_input("side is \"B\"; this game has only side A"))?;
        self.frames += frames;
        Ok(json!(side.play(keys, frames)))
    }

    fn reveal(&self) -> Vec<Value> {
        let row = |(side, game): (&str, &LiveGame)| {
            let (counters, commands) = (&game.counters, game.counters.commands);
            let mean = |sum: f64| (commands > 0).then(|| sum / f64::from(commands));
            json!({
                "side": side,
                "policy": game.setup().policies.command.to_string(),
                "played_s": game.played().ms() / 1e3,
                "commands": commands,
                "buffering_ms": mean(counters.buffering_us as f64 / 1e3),
                "starved_share": mean(counters.starved().into()),
                "corrections": game.corrections,
            })
        };
        SIDES.into_iter().zip(&self.sides).map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use slackline_game::Policies;
    use slackline_replay::Link;

    use super::*;

    fn empty() -> Game {
        Game::new(vec![]).unwrap()
    }

    #[test]
    fn only_an_idle_game_gives_up_its_place() {
        let (games, start) = (Games::default(), Instant::now());
        let idle = games.add(start, empty()).unwrap();
        let (soon, late) = (start + MAX_IDLE / 2, start + MAX_IDLE);
        let names = [(); MAX_GAMES - 1].map(|()| games.add(soon, empty()).unwrap());
        assert_eq!(games.add(soon, empty()).unwrap_err().0, 429);
        let held = games.take(soon, &names[0]).unwrap();
        assert_eq!(games.take(soon, &names[0]).err().unwrap().0, 429);
        drop(held);
        assert!(games.add(late, empty()).is_ok() && games.take(late, &names[0]).is_ok());
        assert_eq!(games.take(late, &idle).err().unwrap().0, 404);
        assert!(games.end(&idle).is_ok(), "it can still be revealed");
    }

    #[test]
    fn a_paused_game_goes_on_while_there_is_room() {
        let (games, start) = (Games::default(), Instant::now());
        let (paused, later) = (games.add(start, empty()).unwrap(), start + 100 * MAX_IDLE);
        games.add(later, empty()).unwrap();
        assert!(games.take(later, &paused).is_ok());
    }

    #[test]
    fn the_oldest_ended_game_is_forgotten() {
        let games = Games::default();
        let names = [(); MAX_ENDED + 1].map(|()| {
            let name = games.add(Instant::now(), empty()).unwrap();
            games.end(&name).unwrap();
            name
        });
        assert!(games.end(&names[0]).is_err() && games.end(&names[1]).is_ok());
    }

    #[test]
    fn a_game_ends_after_its_last_frame() {
        let setup = Setup::new(Policies::new("none".parse().unwrap()), Link::default());
        let mut game = Game::new(vec![setup]).unwrap();
        game.frames = MAX_FRAMES - 1;
        assert!(game.play(0, Keys::default(), 1).is_ok());
        assert_eq!(game.play(0, Keys::default(), 1).unwrap_err().0, 410);
    }
}
