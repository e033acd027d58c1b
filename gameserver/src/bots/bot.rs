//! What a bot is.

use slackline_replay::Link;

use slackline_fleet::Player;

/// One simulated player.
#[derive(Clone, Debug)]
pub struct Bot {
    player: Player,
    pub(super) link: Link,
    pub(super) frame_rate: f64,
    pub(super) seed: u64,
}

impl Bot {
    /// The lowest and highest frame rate, in frames a second.
    pub const FRAME_RATES: (f64, f64) = (10.0, 500.0);

    /// A bot at 60 frames a second. Its rows are always marked as simulated.
    /// `seed` decides how it moves and what its clock reads.
    pub fn new(mut player: Player, link: Link, seed: u64) -> Self {
        player.simulated = true;
        Self {
            player,
            link,
            frame_rate: 60.0,
            seed,
        }
    }

    /// The same bot at another frame rate, kept within [`FRAME_RATES`](Self::FRAME_RATES).
    pub fn at_frame_rate(mut self, frame_rate: f64) -> Self {
        let (min, max) = Self::FRAME_RATES;
        self.frame_rate = frame_rate.max(min).min(max);
        self
    }

    /// Who it plays as.
    pub fn player(&self) -> &Player {
        &self.player
    }
}
