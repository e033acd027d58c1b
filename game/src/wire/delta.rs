//! Snapshots, written as their difference from one that the client has acknowledged.

use slackline_session::codec::{DecodeError, Reader, Writer};
use slackline_throttle::CommandNumber;

use crate::arena::{Body, FIELDS};
use crate::snapshot::{History, MAX_SEATS, Snapshot};

/// The receiver's own committed state, from which it predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Own {
    /// The first command that `body` does not include.
    pub next: CommandNumber,
    pub body: Body,
}

type Record = [i32; FIELDS];

fn fields(body: Option<Body>) -> Record {
    body.unwrap_or_default().to_fields()
}

fn mask(bits: impl Iterator<Item = bool>) -> u64 {
    bits.enumerate()
        .map(|(index, set)| u64::from(set) << index)
        .sum()
}

fn write_record(writer: &mut Writer, record: Record, base: Record) {
    let changes = record
        .into_iter()
        .zip(base)
        .map(|(new, old)| i64::from(new) - i64::from(old));
    writer.unsigned(mask(changes.clone().map(|change| change != 0)));
    changes
        .filter(|&change| change != 0)
        .for_each(|change| writer.signed(change));
}

fn read_record(reader: &mut Reader, mut record: Record) -> Result<Record, DecodeError> {
    let mut changed: u64 = reader.unsigned("changed")?;
    while changed != 0 {
        match record.get_mut(changed.trailing_zeros() as usize) {
            Some(field) => *field = reader.delta("change", (*field).into())?,
            // A field that a later version has added.
            None => _ = reader.signed::<i64>("change")?,
        }
        changed &= changed - 1;
    }
    Ok(record)
}

fn read_body(reader: &mut Reader, base: Option<Body>) -> Result<Body, DecodeError> {
    Body::from_fields(read_record(reader, fields(base))?).ok_or(DecodeError::OutOfRange("body"))
}

pub(crate) fn write_snapshot(
    writer: &mut Writer,
    snapshot: &Snapshot,
    baseline: Option<&Snapshot>,
    seat: usize,
    own: &Own,
) {
    writer.unsigned(baseline.map_or(0, |baseline| (snapshot.tick - baseline.tick) as u64));
    writer.unsigned(mask(snapshot.bodies.iter().map(Option::is_some)));
    for (seat, body) in snapshot.bodies.iter().enumerate() {
        if let Some(body) = body {
            let base = baseline.and_then(|baseline| baseline.bodies[seat]);
            write_record(writer, body.to_fields(), fields(base));
        }
    }
    write_record(
        writer,
        snapshot.scene,
        baseline.map_or([0; FIELDS], |baseline| baseline.scene),
    );
    writer.signed(own.next.get());
    write_record(writer, own.body.to_fields(), fields(snapshot.bodies[seat]));
}

/// `None` if its baseline is gone, as can happen to a packet that was long overtaken.
pub(crate) fn read_snapshot(
    reader: &mut Reader,
    tick: i64,
    history: &History,
    seat: usize,
) -> Result<Option<(Snapshot, Own)>, DecodeError> {
    let mut snapshot = match reader.unsigned::<i64>("baseline")? {
        0 => Snapshot::default(),
        age => match history.get(tick - age) {
            Some(baseline) => baseline.clone(),
            None => return Ok(None),
        },
    };
    snapshot.tick = tick;
    let present: u64 = reader.unsigned("seats")?;
    if present >> MAX_SEATS != 0 {
        return Err(DecodeError::OutOfRange("seats"));
    }
    for (seat, body) in snapshot.bodies.iter_mut().enumerate() {
        *body = (present >> seat & 1 == 1)
            .then(|| read_body(reader, *body))
            .transpose()?;
    }
    snapshot.scene = read_record(reader, snapshot.scene)?;
    let next = CommandNumber::new(reader.signed("next")?);
    let body = read_body(reader, snapshot.bodies[seat])?;
    Ok(Some((snapshot, Own { next, body })))
}
