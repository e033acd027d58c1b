//! A ready-made command.

use slackline_session::{
    Command,
    codec::{DecodeError, Encode, Reader, Writer},
};

/// A command for a game that has only buttons: one bit for each. For sticks or aiming, implement
/// [`Command`] and [`Encode`] for a type of your own, as this one does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Buttons {
    /// The buttons that are down. The server repeats them in place of a missing command.
    pub held: u32,
    /// The buttons that act once, such as a jump. They are never repeated.
    pub tapped: u32,
}

impl Command for Buttons {
    fn repeated(&self) -> Self {
        Self { tapped: 0, ..*self }
    }

    fn same_effect(&self, other: &Self) -> bool {
        self == other
    }

    fn is_idle(&self) -> bool {
        *self == Self::default()
    }
}

impl Encode for Buttons {
    fn encode(&self, _previous: Option<&Self>, out: &mut Writer) {
        out.unsigned(self.held.into());
        out.unsigned(self.tapped.into());
    }

    fn decode(_previous: Option<&Self>, input: &mut Reader) -> Result<Self, DecodeError> {
        Ok(Self {
            held: input.unsigned("held")?,
            tapped: input.unsigned("tapped")?,
        })
    }
}
