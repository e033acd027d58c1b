//! Splits the change in a mean between two sides into causes that add up to it.
//!
//! Like is compared with like. A *group* is one platform, region and connection, and a *cell* is a
//! group under one policy.
//!
//! 1. Within a cell, each measured cause changes by the difference of its means.
//! 2. A group's change is the weighted mean of its cells' changes. What that leaves comes from
//!    play moving between policies, and is the policy's.
//! 3. The whole change is the weighted mean of the groups' changes. What that leaves comes from
//!    play moving between groups, and is the mix.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Causes count as measured in a cell if they account for its total to within this share.
const TOLERANCE: f64 = 0.01;

/// The sums of one cell on one side. It has commands.
#[derive(Deserialize)]
pub(super) struct Cell {
    pub platform: String,
    pub region: String,
    pub connection: String,
    pub policy: String,
    pub simulated: bool,
    pub played_us: f64,
    commands: f64,
    extrapolated: f64,
    predicted: f64,
    blamed_network: f64,
    blamed_client: f64,
    blamed_server: f64,
    buffering_us: f64,
    buffering_link_us: f64,
    buffering_frames_us: f64,
    buffering_margin_us: f64,
}

/// The cells before, and those after.
pub(super) type Sides<'a> = [Vec<&'a Cell>; 2];

/// A mean over a cell's commands, and its parts if they were measured.
pub(super) struct Mean {
    total: f64,
    parts: Option<Parts>,
}

/// Parts of a mean, or of a change in one.
#[derive(Clone, Copy, Default, Serialize)]
struct Parts {
    link: f64,
    frames: f64,
    server: f64,
    policy: f64,
    mix: f64,
    unmeasured: f64,
}

impl Parts {
    fn sum(self) -> f64 {
        self.link + self.frames + self.server + self.policy + self.mix + self.unmeasured
    }

    fn plus(self, weight: f64, other: Self) -> Self {
        Self {
            link: self.link + weight * other.link,
            frames: self.frames + weight * other.frames,
            server: self.server + weight * other.server,
            policy: self.policy + weight * other.policy,
            mix: self.mix + weight * other.mix,
            unmeasured: self.unmeasured + weight * other.unmeasured,
        }
    }
}

impl Mean {
    fn new(total: f64, parts: Parts) -> Self {
        let is_measured = (parts.sum() - total).abs() <= TOLERANCE * total;
        Self {
            total,
            parts: is_measured.then_some(parts),
        }
    }
}

/// Mean buffering, in milliseconds.
///
/// A hitch adds no buffering, since policies ignore it. It starves commands, which count as 0 ms
/// and so lower the mean. That is the server's part, and the others are means without them.
pub(super) fn buffering(cell: &Cell) -> Mean {
    let spared = (cell.commands - cell.blamed_server).max(1.0);
    let mean = |sum_us: f64| sum_us / 1e3 / spared;
    let total = cell.buffering_us / 1e3 / cell.commands;
    let parts = Parts {
        link: mean(cell.buffering_link_us),
        frames: mean(cell.buffering_frames_us),
        server: total - mean(cell.buffering_us),
        policy: mean(cell.buffering_margin_us),
        ..Parts::default()
    };
    Mean::new(total, parts)
}

/// The share of commands that starved.
pub(super) fn starved(cell: &Cell) -> Mean {
    let parts = Parts {
        link: cell.blamed_network / cell.commands,
        frames: cell.blamed_client / cell.commands,
        server: cell.blamed_server / cell.commands,
        ..Parts::default()
    };
    Mean::new((cell.extrapolated + cell.predicted) / cell.commands, parts)
}

/// A mean on each side, and why they differ. A side with no play has no mean.
#[derive(Serialize)]
pub(super) struct Change {
    before: Option<f64>,
    after: Option<f64>,
    change: Option<f64>,
    parts: Option<Parts>,
}

impl Change {
    pub fn of(sides: &Sides, metric: fn(&Cell) -> Mean) -> Self {
        let [before, after] = means(sides, metric);
        let change = before.zip(after).map(|(before, after)| after - before);
        let parts = change.map(|change| {
            let mut parts = weighted(sides, group_of, |group| within_group(group, metric));
            parts.mix += change - parts.sum();
            parts
        });
        Self {
            before,
            after,
            change,
            parts,
        }
    }
}

/// The share of play, averaged over the sides, in cells that the other side lacks.
pub(super) fn unmatched_share(sides: &Sides) -> f64 {
    let cells = split_by(sides, |cell| (group_of(cell), &*cell.policy));
    let lone = cells.values().filter(|cell| cell.iter().any(Vec::is_empty));
    lone.flat_map(|cell| shares(cell, sides)).sum::<f64>() / 2.0
}

/// Both sides' cells for each value of `key`.
pub(super) fn split_by<'a, K: Ord>(
    sides: &Sides<'a>,
    key: impl Fn(&'a Cell) -> K,
) -> BTreeMap<K, Sides<'a>> {
    let mut split = BTreeMap::<K, Sides>::new();
    for (side, cells) in sides.iter().enumerate() {
        for &cell in cells {
            split.entry(key(cell)).or_default()[side].push(cell);
        }
    }
    split
}

/// The share of each side's commands that `part` has.
pub(super) fn shares(part: &Sides, whole: &Sides) -> [f64; 2] {
    [0, 1].map(|side| commands(&part[side]) / commands(&whole[side]).max(1.0))
}

fn group_of(cell: &Cell) -> [&str; 3] {
    [&cell.platform, &cell.region, &cell.connection]
}

fn commands(cells: &[&Cell]) -> f64 {
    cells.iter().map(|cell| cell.commands).sum()
}

fn means(sides: &Sides, metric: fn(&Cell) -> Mean) -> [Option<f64>; 2] {
    sides.each_ref().map(|cells| {
        let sums = cells.iter().map(|cell| metric(cell).total * cell.commands);
        (!cells.is_empty()).then(|| sums.sum::<f64>() / commands(cells))
    })
}

/// For a group that is on both sides.
fn within_group(group: &Sides, metric: fn(&Cell) -> Mean) -> Parts {
    let within_cell = |cell: &Sides| {
        let [before, after] = [0, 1].map(|side| metric(cell[side][0]));
        // With one side measured and the other not, every cause would seem to have changed.
        let both = before.parts.zip(after.parts);
        let mut parts = both.map_or_else(Parts::default, |(old, new)| new.plus(-1.0, old));
        parts.unmeasured += after.total - before.total - parts.sum();
        parts
    };
    let [before, after] = means(group, metric).map(Option::unwrap_or_default);
    let mut parts = weighted(group, |cell| &*cell.policy, within_cell);
    parts.policy += after - before - parts.sum();
    parts
}

/// Sums the `change` of each value of `key` that is on both sides, by its share of play.
///
/// A weight is the harmonic mean of the two shares, as in the Mantel-Haenszel estimator, so that a
/// few seconds on one side cannot speak for hours on the other. The weights are then scaled to the
/// mean share of all these values, so that a change which they all had counts in full.
fn weighted<'a, K: Ord>(
    sides: &Sides<'a>,
    key: impl Fn(&'a Cell) -> K,
    change: impl Fn(&Sides<'a>) -> Parts,
) -> Parts {
    let (mut sum, mut weights, mut matched) = (Parts::default(), 0.0, 0.0);
    for part in split_by(sides, key).values() {
        let [before, after] = shares(part, sides);
        if before > 0.0 && after > 0.0 {
            let weight = 2.0 * before * after / (before + after);
            sum = sum.plus(weight, change(part));
            weights += weight;
            matched += (before + after) / 2.0;
        }
    }
    let scale = if weights > 0.0 {
        matched / weights
    } else {
        0.0
    };
    Parts::default().plus(scale, sum)
}
