//! Duels in the open.

use crate::harness::Harness;
use crate::{Body, ClientId, Input, Stance};
use slackline_throttle::Micros;

use super::{DUEL, actual, between, own, shown};
use crate::lab::{LabError, stage::Stage};

/// In a trade, the second player opens fire up to this long after the first.
const HEAD_START: Micros = Micros::millis(100);

pub fn damage(stage: &mut Stage) -> Result<(), LabError> {
    feedback(stage, |game, [_, victim]| own(game, victim).health)
}

pub fn hit_marker(stage: &mut Stage) -> Result<(), LabError> {
    feedback(stage, |game, [shooter, _]| own(game, shooter).hits)
}

/// The time from one shot to a change in what `gauge` reads from a screen.
fn feedback(stage: &mut Stage, gauge: fn(&Harness, [ClientId; 2]) -> u8) -> Result<(), LabError> {
    let ids = stage.cast(["shooter", "victim"])?;
    for repeat in 0..stage.setup.repeats {
        stage.begin(repeat);
        stage.arrange(ids, &DUEL);
        let before = gauge(&stage.game, ids);
        let fired = stage.fire_once(ids[0], ids[1]);
        let [felt] = stage.when(|game| [gauge(game, ids) != before]);
        stage.record("total_ms", between(fired, felt));
    }
    Ok(())
}

pub fn time_to_kill(stage: &mut Stage) -> Result<(), LabError> {
    let ids @ [attacker, victim, observer] = stage.cast(["attacker", "victim", "observer"])?;
    for repeat in 0..stage.setup.repeats {
        stage.begin(repeat);
        stage.arrange(ids, &DUEL);
        let (score, full) = (
            own(&stage.game, attacker).score,
            actual(&stage.game, victim).health,
        );
        let fired = stage.open_fire(attacker, victim);
        let [scored, felt, died, seen_hurt, seen_dead] = stage.when(|game| {
            let felt = own(game, victim).health;
            let seen = shown(game, observer, victim).map_or(full, |body| body.health);
            let scored = own(game, attacker).score != score;
            [scored, felt < full, felt == 0, seen < full, seen == 0]
        });
        stage.record("attacker_ms", between(fired, scored));
        stage.record("victim_ms", between(felt, died));
        stage.record("observer_ms", between(seen_hurt, seen_dead));
    }
    Ok(())
}

pub fn drop_shot(stage: &mut Stage) -> Result<(), LabError> {
    let ids @ [shooter, target] = stage.cast(["shooter", "target"])?;
    let is_standing = |body: Body| body.height == Stance::Stand.height();
    for repeat in 0..stage.setup.repeats {
        stage.begin(repeat);
        stage.arrange(ids, &DUEL);
        let mut prone = Input::default();
        (prone.stance, prone.yaw) = (Stance::Prone, own(&stage.game, target).yaw);
        stage.hold(target, prone);
        stage.when(|game| [!is_standing(actual(game, target))]);

        // The drop has begun on the server. The shot comes at any moment before the shooter sees it.
        let drawn = stage.game.client(shooter).view().time;
        let trail = drawn.map_or(Micros::ZERO, |drawn| stage.game.now() - drawn);
        let until = stage.game.now() + stage.some_of(trail);
        while shown(&stage.game, shooter, target).is_some_and(is_standing)
            && stage.step(until).is_some()
        {}
        let hits = actual(&stage.game, shooter).hits;
        stage.fire_once(shooter, target);
        stage.wait(Micros::millis(100));
        stage.drain(&[shooter]);
        let hit = actual(&stage.game, shooter).hits != hits;
        stage.record("hit_share", f64::from(hit));
    }
    Ok(())
}

pub fn trade(stage: &mut Stage) -> Result<(), LabError> {
    let ids @ [first, second] = stage.cast(["first", "second"])?;
    for repeat in 0..stage.setup.repeats {
        stage.begin(repeat);
        stage.arrange(ids, &DUEL);
        stage.open_fire(first, second);
        let head_start = stage.some_of(HEAD_START);
        stage.wait(head_start);
        stage.open_fire(second, first);
        let dead = |game: &Harness| ids.map(|id| actual(game, id).health == 0);
        let [ended] = stage.when(|game| [dead(game).contains(&true)]);
        let dead = ended.map(|_| dead(&stage.game));
        let share = |outcome| dead.map(|dead| f64::from(dead == outcome));
        stage.record("first_dies_first_share", share([true, false]));
        stage.record("both_die_share", share([true, true]));
        stage.when(|game| [ids.iter().any(|&id| own(game, id).health == 0)]);
    }
    Ok(())
}
