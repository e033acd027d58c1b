//! The games that people are playing. They live in memory, and store nothing.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{Json, extract::State, http::StatusCode};
use serde_json::{Value, json};
use slackline_game::lab::{
    film::{Conditions, Course, Mode},
    seat::{Keys, Seat},
};

use super::{conditions, one_of, required};
use crate::{
    api::{Answer, Api},
    error::Problem,
    query::Params,
};

const MOST_SESSIONS: usize = 8;
const LONGEST_IDLE: Duration = Duration::from_secs(120);
const MOST_FRAMES_A_REQUEST: u32 = 15;
/// Ten minutes.
const MOST_FRAMES: u32 = 600 * Seat::FRAMES_A_SECOND;
const SIDES: [&str; 2] = ["A", "B"];

/// One game, or two in a secret order.
struct Session {
    sides: Vec<(String, Seat)>,
    frames: u32,
}

struct Entry {
    used: Instant,
    session: Arc<tokio::sync::Mutex<Session>>,
}

/// The sessions, by a name that only their player knows.
#[derive(Clone, Default)]
pub(in crate::api) struct Seats(Arc<Mutex<HashMap<String, Entry>>>);

impl Seats {
    fn live(&self, now: Instant) -> MutexGuard<'_, HashMap<String, Entry>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, entry| now.saturating_duration_since(entry.used) < LONGEST_IDLE);
        all
    }

    fn add(&self, now: Instant, session: Session) -> Result<String, Problem> {
        let mut all = self.live(now);
        if all.len() >= MOST_SESSIONS {
            return Err(Problem::busy(MOST_SESSIONS, "games"));
        }
        let name = format!("{:016x}{:016x}", random(), random());
        let session = Arc::new(session.into());
        all.insert(name.clone(), Entry { used: now, session });
        Ok(name)
    }

    /// Refuses a second request for a session, so that none can queue.
    fn take(
        &self,
        now: Instant,
        name: &str,
    ) -> Result<tokio::sync::OwnedMutexGuard<Session>, Problem> {
        let mut all = self.live(now);
        let entry = all.get_mut(name).ok_or_else(|| {
            let idle = LONGEST_IDLE.as_secs();
            Problem::not_found(format!(
                "this game has ended, or was left alone for {idle} s; start another"
            ))
        })?;
        entry.used = now;
        entry.session.clone().try_lock_owned().map_err(|_| {
            let message = "this game is still answering a request; send one at a time";
            Problem::new(StatusCode::TOO_MANY_REQUESTS, message)
        })
    }
}

/// The standard library keys each hasher from the system's randomness.
fn random() -> u64 {
    RandomState::new().hash_one(())
}

impl Session {
    fn new(mode: Mode, sides: &[Conditions]) -> Result<Self, Problem> {
        let side = |conditions: &Conditions| {
            let seat = Seat::new(mode, conditions).map_err(Problem::bad_input)?;
            Ok((conditions.policy.to_string(), seat))
        };
        let mut sides = sides
            .iter()
            .map(side)
            .collect::<Result<Vec<_>, Problem>>()?;
        if random() & 1 == 1 {
            sides.reverse();
        }
        Ok(Self { sides, frames: 0 })
    }

    fn play(&mut self, side: usize, keys: Keys, frames: u32) -> Result<Value, Problem> {
        if self.frames + frames > MOST_FRAMES {
            let message = "a game lasts at most 10 minutes; finish it, and start another";
            return Err(Problem::new(StatusCode::GONE, message));
        }
        let (_, seat) = (self.sides.get_mut(side))
            .ok_or_else(|| Problem::bad_input("side is \"B\"; this game has only side A"))?;
        self.frames += frames;
        Ok(json!(seat.play(keys, frames)))
    }

    fn reveal(&self) -> Vec<Value> {
        let row = |(side, (policy, seat)): (&str, &(String, Seat))| {
            let tally = seat.tally();
            let each = |sum: u64| (tally.commands > 0).then(|| sum as f64 / tally.commands as f64);
            json!({
                "side": side, "policy": policy, "played_s": seat.played().ms() / 1e3, "commands": tally.commands,
                "buffering_ms": each(tally.buffering_us).map(|us| us / 1e3),
                "starved_share": each(tally.starved), "corrections": tally.corrections,
            })
        };
        SIDES.into_iter().zip(&self.sides).map(row).collect()
    }
}

fn read_keys(text: &str) -> Option<Keys> {
    let mut keys = Keys::default();
    for name in text.split(',') {
        *match name {
            "left" => &mut keys.left,
            "right" => &mut keys.right,
            "up" => &mut keys.up,
            "down" => &mut keys.down,
            "fire" => &mut keys.fire,
            "dash" => &mut keys.dash,
            "crouch" => &mut keys.crouch,
            "prone" => &mut keys.prone,
            _ => return None,
        } = true;
    }
    Some(keys)
}

/// Starts a game under `policy`; with a `rival`, one under each, and says nothing of which is which.
pub(super) async fn sit(State(api): State<Api>, params: Params) -> Answer {
    let mode = *one_of(&params, "mode", Mode::ALL, |mode| mode.name())?;
    let mut sides = vec![conditions(&params, "policy")?];
    if params.text("rival").is_some() {
        sides.push(conditions(&params, "rival")?);
    }
    let turn = api.turn()?;
    turn.run(move || {
        let session = Session::new(mode, &sides)?;
        Ok(json!({
            "game": api.seats.add(Instant::now(), session)?, "sides": SIDES[..sides.len()], "course": Course::of(mode),
            "frames_a_second": Seat::FRAMES_A_SECOND, "most_frames": MOST_FRAMES_A_REQUEST,
        }))
    })
    .await
}

/// Runs the client for some frames, and gives the three views.
pub(super) async fn play(State(api): State<Api>, params: Params) -> Answer {
    let side = one_of(&params, "side", 0..SIDES.len(), |&side| SIDES[side])?;
    let a_list = "a list of left, right, up, down, fire, dash, crouch and prone";
    let keys = params.read("keys", a_list, read_keys)?.unwrap_or_default();
    let frames = params.read("frames", &format!("1 to {MOST_FRAMES_A_REQUEST}"), |text| {
        (text.parse().ok()).filter(|frames| (1..=MOST_FRAMES_A_REQUEST).contains(frames))
    })?;
    let name = required(params.text("game"), "game")?;
    let mut session = api.seats.take(Instant::now(), &name)?;
    let work = move || session.play(side, keys, frames.unwrap_or(1));
    tokio::task::spawn_blocking(work).await?.map(Json)
}

/// Ends a game, and only then names its policies.
pub(super) async fn leave(State(api): State<Api>, params: Params) -> Answer {
    let (now, name) = (Instant::now(), required(params.text("game"), "game")?);
    let session = api.seats.take(now, &name)?;
    api.seats.live(now).remove(&name);
    Ok(Json(json!(session.reveal())))
}

#[cfg(test)]
mod tests {
    use slackline_throttle::Micros;

    use super::*;

    fn empty() -> Session {
        Session::new(Mode::Arena, &[]).unwrap()
    }

    #[test]
    fn only_an_idle_game_gives_up_its_place() {
        let (seats, start) = (Seats::default(), Instant::now());
        let names = [(); MOST_SESSIONS].map(|()| seats.add(start, empty()).unwrap());
        let (soon, late) = (start + LONGEST_IDLE / 2, start + LONGEST_IDLE);
        assert_eq!(seats.add(soon, empty()).unwrap_err().status, 429);
        let held = seats.take(soon, &names[0]).unwrap();
        assert_eq!(seats.take(soon, &names[0]).err().unwrap().status, 429);
        drop(held);
        assert!(seats.add(late, empty()).is_ok() && seats.take(late, &names[0]).is_ok());
        assert_eq!(seats.take(late, &names[1]).err().unwrap().status, 404);
    }

    #[test]
    fn a_game_ends_after_its_last_frame() {
        let conditions = Conditions::new(Micros::ZERO, Micros::ZERO, "none".parse().unwrap());
        let mut session = Session::new(Mode::Arena, &[conditions]).unwrap();
        session.frames = MOST_FRAMES - 1;
        assert!(session.play(0, Keys::default(), 1).is_ok());
        assert_eq!(session.play(0, Keys::default(), 1).unwrap_err().status, 410);
    }
}
