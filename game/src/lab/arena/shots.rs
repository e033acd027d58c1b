//! Duels in the open.

use crate::harness::Harness;
use crate::{Body, ClientId, Input, Stance};
use slackline_throttle::Micros;

use super::{DUEL, actual, between, own, shown};
use crate::lab::scenario::Scenario;

/// In a trade, the second player opens fire up to this long after the first.
const HEAD_START: Micros = Micros::millis(100);

pub fn damage(scenario: &mut Scenario, ids @ [_, victim]: [ClientId; 2]) {
    feedback(scenario, ids, |game| own(game, victim).health);
}

pub fn hit_marker(scenario: &mut Scenario, ids @ [shooter, _]: [ClientId; 2]) {
    feedback(scenario, ids, |game| own(game, shooter).hits);
}

/// Records the time from one shot to a change in what `read` sees on a screen.
fn feedback(scenario: &mut Scenario, ids: [ClientId; 2], read: impl Fn(&Harness) -> u8) {
    scenario.arrange(ids, &DUEL);
    let before = read(&scenario.game);
    let fired = scenario.fire_once(ids[0]);
    let [felt] = scenario.when(|game| [read(game) != before]);
    scenario.record("total_ms", between(fired, felt));
}

pub fn time_to_kill(scenario: &mut Scenario, ids @ [attacker, victim, observer]: [ClientId; 3]) {
    scenario.arrange(ids, &DUEL);
    let score = own(&scenario.game, attacker).score;
    let full = actual(&scenario.game, victim).health;
    let fired = scenario.open_fire(attacker);
    let [scored, felt, died, seen_hurt, seen_dead] = scenario.when(|game| {
        let felt = own(game, victim).health;
        let seen = shown(game, observer, victim).map_or(full, |body| body.health);
        let scored = own(game, attacker).score != score;
        [scored, felt < full, felt == 0, seen < full, seen == 0]
    });
    scenario.record("attacker_ms", between(fired, scored));
    scenario.record("victim_ms", between(felt, died));
    scenario.record("observer_ms", between(seen_hurt, seen_dead));
}

pub fn drop_shot(scenario: &mut Scenario, ids @ [shooter, target]: [ClientId; 2]) {
    let is_standing = |body: Body| body.height == Stance::Stand.height();
    scenario.arrange(ids, &DUEL);
    let (stance, yaw) = (Stance::Prone, own(&scenario.game, target).yaw);
    scenario.hold(
        target,
        Input {
            stance,
            yaw,
            ..Input::default()
        },
    );
    scenario.when(|game| [!is_standing(actual(game, target))]);

    // The drop has begun on the server. The shot comes at any moment before the shooter sees it.
    let drawn = scenario.game.client(shooter).view().time;
    let trail = drawn.map_or(Micros::ZERO, |drawn| scenario.game.now() - drawn);
    let until = scenario.game.now() + scenario.random_span(trail);
    while shown(&scenario.game, shooter, target).is_some_and(is_standing)
        && scenario.step(until).is_some()
    {}
    let hits = actual(&scenario.game, shooter).hits;
    scenario.fire_once(shooter);
    scenario.wait(Micros::millis(100));
    scenario.drain(&[shooter]);
    let hit = actual(&scenario.game, shooter).hits != hits;
    scenario.record("hit_share", f64::from(hit));
}

pub fn trade(scenario: &mut Scenario, ids @ [first, second]: [ClientId; 2]) {
    scenario.arrange(ids, &DUEL);
    scenario.open_fire(first);
    let head_start = scenario.random_span(HEAD_START);
    scenario.wait(head_start);
    scenario.open_fire(second);
    let dead = |game: &Harness| ids.map(|id| actual(game, id).health == 0);
    let [ended] = scenario.when(|game| [dead(game).contains(&true)]);
    let dead = ended.map(|_| dead(&scenario.game));
    let share = |outcome| dead.map(|dead| f64::from(dead == outcome));
    scenario.record("first_dies_first_share", share([true, false]));
    scenario.record("both_die_share", share([true, true]));
    scenario.when(|game| [ids.iter().any(|&id| own(game, id).health == 0)]);
}
