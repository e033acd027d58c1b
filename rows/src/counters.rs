//! The exact counts and sums of one window.

use serde::{Deserialize, Serialize};

use crate::Histogram;

/// What happened to one player in one window. Every field adds up across windows and players.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    /// The window's length, less the time away.
    pub played_us: u64,
    /// Time in which the client had stopped. Its commands are not counted.
    pub away_us: u64,
    /// Commands that fell due, on time or starved.
    pub commands: u32,
    /// Starved commands whose slot was extrapolated.
    pub extrapolated: u32,
    /// All other starved commands.
    pub predicted: u32,
    /// Those of the predicted commands in which the player stood still.
    pub stood_still: u32,
    /// Predicted commands that turned out to differ from the real one.
    pub mispredictions: u32,
    /// Commands that arrived after their slot had been predicted.
    pub discarded: u32,
    /// Commands numbered too far ahead to be kept.
    pub refused: u32,
    /// The sum of all commands' buffering.
    pub buffering_us: u64,
    /// The part of `buffering_us` that covered the link's jitter and loss. This and the next two
    /// add up to `buffering_us`, or are all 0 where causes are not measured.
    pub buffering_link_us: u64,
    /// The part that covered the wait for the client's frames.
    pub buffering_frames_us: u64,
    /// The part that the policy held beyond both.
    pub buffering_margin_us: u64,
    /// The sum of the offset's absolute changes. Dilation is this over `played_us`.
    pub offset_moved_us: u64,
    /// Starved commands blamed on the network.
    pub blamed_network: u32,
    /// Starved commands blamed on a long frame of the client.
    pub blamed_client: u32,
    /// Starved commands blamed on a server hitch.
    pub blamed_server: u32,
    /// Times that the client set its clock in one step.
    pub resyncs: u32,
    /// Packets received from the client.
    pub packets: u32,
    /// Packets from the client that never arrived.
    pub packets_lost: u32,
    /// The time that the client's reports on its world clock cover.
    pub world_us: u64,
    /// The part of `world_us` that the client spent extrapolating other players.
    pub world_extrapolated_us: u64,
    /// Frames that the client's reports cover.
    pub world_frames: u32,
    /// The sum over those frames of the client's interpolation buffering.
    pub world_buffering_us: u64,
    /// 1 in the last interval of a session, and otherwise 0.
    pub ends: u32,
    /// 1 in the last interval of a session that ended in silence, and otherwise 0.
    pub silent_ends: u32,
    /// All `commands` by their buffering, the starved ones at 0.
    pub histogram: Histogram,
}

impl Counters {
    /// Counts a command that waited `buffering_us` before it was due.
    pub fn count_on_time(&mut self, buffering_us: i64) {
        self.commands = self.commands.saturating_add(1);
        self.buffering_us = self.buffering_us.saturating_add_signed(buffering_us.max(0));
        self.histogram.record(buffering_us);
    }

    /// Counts a starved command whose slot was extrapolated. The caller counts its blame.
    pub fn count_extrapolated(&mut self) {
        self.extrapolated = self.extrapolated.saturating_add(1);
        self.count_on_time(0);
    }

    /// Counts a starved command whose slot was predicted. The caller counts its blame.
    pub fn count_predicted(&mut self) {
        self.predicted = self.predicted.saturating_add(1);
        self.count_on_time(0);
    }

    /// Extrapolated and predicted commands together.
    pub fn starved(&self) -> u32 {
        self.extrapolated.saturating_add(self.predicted)
    }

    /// Time played and time away together.
    pub fn length_us(&self) -> u64 {
        self.played_us.saturating_add(self.away_us)
    }

    /// Adds the counts of `other`.
    pub fn merge(&mut self, other: &Self) {
        // The pattern has no `..`, so a new field that is not merged does not compile.
        macro_rules! add {
            ($($field:ident)*) => {
                let Self { $($field,)* histogram } = other;
                $(self.$field = self.$field.saturating_add(*$field);)*
                self.histogram.merge(histogram);
            };
        }
        add!(
            played_us away_us commands extrapolated predicted stood_still mispredictions discarded
            refused buffering_us offset_moved_us blamed_network blamed_client blamed_server resyncs
            packets packets_lost world_us world_extrapolated_us world_frames world_buffering_us
            buffering_link_us buffering_frames_us buffering_margin_us ends silent_ends
        );
    }
}
