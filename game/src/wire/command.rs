//! The demo's command, as the session carries it.

use slackline_session::Command;
use slackline_session::codec::{DecodeError, Encode, Reader, Writer};
use slackline_throttle::ServerTime;

use crate::input::{Input, Stance};
use crate::snapshot::Viewpoint;

const MOVE: u8 = 1;
const AIM: u8 = 1 << 1;
const STANCE_SHIFT: u8 = 2;
const DASH: u8 = 1 << 4;
const FIRE: u8 = 1 << 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct AimedInput {
    pub input: Input,
    /// What the player saw, for lag compensation. Sent only with a shot.
    pub viewpoint: Viewpoint,
}

impl Command for AimedInput {
    fn repeated(&self) -> Self {
        Self {
            input: self.input.held(),
            ..*self
        }
    }

    /// Aim is left out, as the next command sets it anew.
    fn same_effect(&self, other: &Self) -> bool {
        let Input { yaw, pitch, .. } = other.input;
        Input {
            yaw,
            pitch,
            ..self.input
        } == other.input
    }

    fn is_idle(&self) -> bool {
        self.input == self.input.still()
    }
}

impl Encode for AimedInput {
    fn encode(&self, previous: Option<&Self>, out: &mut Writer) {
        let (input, before) = (self.input, previous.map_or(Input::default(), |it| it.input));
        let flag = |bit, set| if set { bit } else { 0 };
        let flags = flag(MOVE, (input.x, input.y) != (before.x, before.y))
            | flag(AIM, (input.yaw, input.pitch) != (before.yaw, before.pitch))
            | (input.stance as u8) << STANCE_SHIFT
            | flag(DASH, input.dash)
            | flag(FIRE, input.fire);
        out.set_flags(flags);
        if flags & MOVE != 0 {
            out.slice(&[input.x as u8, input.y as u8]);
        }
        if flags & AIM != 0 {
            out.signed((input.yaw.wrapping_sub(before.yaw) as i16).into());
            out.signed(input.pitch.wrapping_sub(before.pitch).into());
        }
        if input.fire {
            let Viewpoint { time, from, to } = self.viewpoint;
            out.signed(time.get());
            out.unsigned(from as u64);
            out.unsigned((to - from) as u64);
        }
    }

    fn decode(previous: Option<&Self>, reader: &mut Reader) -> Result<Self, DecodeError> {
        let flags = reader.flags();
        let mut input = Input {
            stance: match flags >> STANCE_SHIFT & 3 {
                0 => Stance::Stand,
                1 => Stance::Crouch,
                2 => Stance::Prone,
                _ => return Err(DecodeError::OutOfRange("stance")),
            },
            dash: flags & DASH != 0,
            fire: flags & FIRE != 0,
            ..previous.map_or(Input::default(), |it| it.input)
        };
        if flags & MOVE != 0 {
            input.x = reader.byte("x")? as i8;
            input.y = reader.byte("y")? as i8;
        }
        if flags & AIM != 0 {
            input.yaw = input.yaw.wrapping_add_signed(reader.signed("yaw")?);
            input.pitch = input.pitch.wrapping_add(reader.signed("pitch")?);
        }
        let mut viewpoint = Viewpoint::default();
        if input.fire {
            viewpoint.time = ServerTime::new(reader.signed("view_time")?);
            viewpoint.from = reader.unsigned("view_from")?;
            viewpoint.to = viewpoint.from + reader.unsigned::<i64>("view_span")?;
        }
        Ok(Self { input, viewpoint })
    }
}
