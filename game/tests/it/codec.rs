//! The packets as docs/protocol.md gives them, sharing no code with the crate.

use std::collections::BTreeMap;

#[derive(Default)]
pub struct Out(pub Vec<u8>);

impl Out {
    pub fn uint(&mut self, mut value: i64) -> &mut Self {
        while value > 127 {
            self.0.push((value % 128 + 128) as u8);
            value /= 128;
        }
        self.0.push(value as u8);
        self
    }

    pub fn int(&mut self, value: i64) -> &mut Self {
        self.uint(if value < 0 { -2 * value - 1 } else { 2 * value })
    }
}

pub struct In<'a>(pub &'a [u8]);

impl In<'_> {
    pub fn byte(&mut self) -> u8 {
        *self.0.split_off_first().unwrap()
    }

    pub fn uint(&mut self) -> i64 {
        match i64::from(self.byte()) {
            last @ ..128 => last,
            low => low - 128 + 128 * self.uint(),
        }
    }

    pub fn int(&mut self) -> i64 {
        let value = self.uint();
        if value % 2 == 0 {
            value / 2
        } else {
            -(value + 1) / 2
        }
    }

    fn record(&mut self, mut record: Record) -> Record {
        let changed = self.uint();
        for (bit, field) in record.iter_mut().enumerate() {
            if changed >> bit & 1 == 1 {
                *field += self.int();
            }
        }
        record
    }
}

pub fn probe(epoch: i64, revision: i64, sent: i64) -> Vec<u8> {
    let mut out = Out(vec![1, 1]);
    out.uint(epoch).uint(revision).int(sent);
    out.0
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    pub x: i8,
    pub y: i8,
    pub yaw: u16,
    pub pitch: i16,
    pub stance: u8,
    pub dash: bool,
    /// `view_time`, `view_from` and `view_span`.
    pub shot: Option<[i64; 3]>,
    /// Less the packet's offset.
    pub made_with: i64,
    pub stall: i64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Commands {
    pub epoch: i64,
    pub revision: i64,
    pub sequence: i64,
    pub sent: i64,
    pub offset: i64,
    pub snapshot: i64,
    pub report: [i64; 4],
    pub first: i64,
    pub commands: Vec<Command>,
}

impl Commands {
    /// `None` for a packet of another kind.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mut from = In(bytes.strip_prefix(&[1, 2])?);
        let mut packet = Self {
            epoch: from.uint(),
            revision: from.uint(),
            sequence: from.uint(),
            sent: from.int(),
            offset: from.int(),
            snapshot: from.uint(),
            report: [(); 4].map(|()| from.uint()),
            first: from.int(),
            commands: Vec::new(),
        };
        let mut command = Command::default();
        for _ in 0..from.byte() {
            let flags = from.byte();
            let has = |bit: u8| flags >> bit & 1 == 1;
            if has(0) {
                (command.x, command.y) = (from.byte() as i8, from.byte() as i8);
            }
            if has(1) {
                command.yaw = (i64::from(command.yaw) + from.int()) as u16;
                command.pitch = (i64::from(command.pitch) + from.int()) as i16;
            }
            (command.stance, command.dash) = (flags >> 2 & 3, has(4));
            command.shot = has(5).then(|| [from.int(), from.uint(), from.uint()]);
            command.made_with += if has(6) { from.int() } else { 0 };
            command.stall = if has(7) { from.uint() } else { 0 };
            packet.commands.push(command.clone());
        }
        assert!(from.0.is_empty());
        Some(packet)
    }

    /// Sends every optional field, which a sender may.
    pub fn write(&self) -> Vec<u8> {
        let mut out = Out(vec![1, 2]);
        out.uint(self.epoch).uint(self.revision).uint(self.sequence);
        out.int(self.sent).int(self.offset).uint(self.snapshot);
        for total in self.report {
            out.uint(total);
        }
        out.int(self.first).0.push(self.commands.len() as u8);
        let mut before = &Command::default();
        for command in &self.commands {
            let taps = u8::from(command.dash) << 4 | u8::from(command.shot.is_some()) << 5;
            out.0.extend([
                0b1100_0011 | command.stance << 2 | taps,
                command.x as u8,
                command.y as u8,
            ]);
            out.int((command.yaw.wrapping_sub(before.yaw) as i16).into());
            out.int(command.pitch.wrapping_sub(before.pitch).into());
            if let Some([time, from, span]) = command.shot {
                out.int(time).uint(from).uint(span);
            }
            out.int(command.made_with - before.made_with)
                .uint(command.stall);
            before = command;
        }
        out.0
    }
}

/// A tap that changes each packet of commands.
pub fn forge(mut change: impl FnMut(&mut Commands) + Send) -> impl FnMut(&mut Vec<u8>) + Send {
    move |bytes| {
        if let Some(mut packet) = Commands::read(bytes) {
            change(&mut packet);
            *bytes = packet.write();
        }
    }
}

pub type Record = [i64; 13];

/// All that a client knows from the server's packets.
#[derive(Debug, Default)]
pub struct Heard {
    pub revision: i64,
    pub seat: usize,
    pub quantum: i64,
    pub slew: i64,
    pub world_policy: String,
    pub start: Option<i64>,
    pub target: Option<i64>,
    pub wanted: i64,
    /// Each seat's record, by tick.
    pub snapshots: BTreeMap<i64, BTreeMap<usize, Record>>,
    pub own: Option<(i64, Record)>,
    /// The baseline's age and the packet's length, for each snapshot.
    pub sizes: Vec<(i64, usize)>,
}

impl Heard {
    pub fn read(&mut self, bytes: &[u8]) {
        let mut from = In(bytes);
        match (from.byte(), from.byte()) {
            (1, 3) => {
                let _flags = from.byte();
                (self.revision, self.seat) = (from.uint(), from.byte().into());
                assert_eq!(from.byte(), 0, "the mode");
                let [quantum, _tick, slew, _headroom, _snapshot_ticks, len] =
                    [(); 6].map(|()| from.uint());
                (self.quantum, self.slew) = (quantum, slew);
                self.world_policy = str::from_utf8(from.0.split_off(..len as usize).unwrap())
                    .unwrap()
                    .into();
            }
            (1, 4) => self.start = Some((from.uint(), from.int()).1),
            (1, 5) => {
                let (flags, _epoch, tick) = (from.byte(), from.uint(), from.uint());
                (self.target, self.wanted) = (Some(from.int()), from.int());
                if flags & 2 != 0 {
                    self.snapshot(tick, &mut from, bytes.len());
                }
            }
            other => panic!("unknown version and kind {other:?}"),
        }
        assert!(from.0.is_empty());
    }

    fn snapshot(&mut self, tick: i64, from: &mut In, len: usize) {
        let (age, seats) = (from.uint(), from.uint());
        let none = BTreeMap::new();
        let baseline = if age == 0 {
            &none
        } else {
            &self.snapshots[&(tick - age)]
        };
        let bodies: BTreeMap<_, _> = (0..16)
            .filter(|seat| seats >> seat & 1 == 1)
            .map(|seat| {
                (
                    seat,
                    from.record(baseline.get(&seat).copied().unwrap_or_default()),
                )
            })
            .collect();
        assert_eq!(from.record([0; 13]), [0; 13], "the arena has no scene");
        self.own = Some((from.int(), from.record(bodies[&self.seat])));
        self.snapshots.insert(tick, bodies);
        self.sizes.push((age, len));
        if self.snapshots.len() > 64 {
            self.snapshots.pop_first();
        }
    }
}
