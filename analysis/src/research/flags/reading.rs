//! Flags that answer what a capture leaves open.

use slackline_replay::{
    import::{Field, Measure, Options, TimeField},
    table::{Decimal, Unit},
};
use slackline_throttle::Micros;

use super::values::duration;

/// How to read a capture.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading captures")]
pub struct ReadingFlags {
    /// What the delays measure: one-way or round-trip
    #[arg(long)]
    measure: Option<Measure>,
    /// The column of send times, by name, or by number if there is no header
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
    /// The column of delays; or a flent series; or irtt's rtt, send or receive
    #[arg(long, value_name = "NAME")]
    delay_column: Option<String>,
    /// In a server's log, the column of arrival times on its own clock
    #[arg(long, value_name = "NAME")]
    arrival_column: Option<String>,
    /// The column of sequence numbers, in which a gap is a loss; or none
    #[arg(long, value_name = "NAME")]
    sequence_column: Option<String>,
    /// The column that names each row's player or host; or none, to read all rows as one link
    #[arg(long, value_name = "NAME")]
    link_column: Option<String>,
    /// For a time column that states no unit: s, ms, us or ns
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<Unit>,
    /// For a delay column that states no unit: s, ms, us or ns
    #[arg(long, value_name = "UNIT")]
    delay_unit: Option<Unit>,
    /// The time between packets, for a table or a ping log without times
    #[arg(long, value_name = "MS", value_parser = duration)]
    interval: Option<Micros>,
    /// The decimal mark, where 1,234 could mean two things: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// Of a file with several links, read only this player, host or flow; * stands for any text.
    /// May be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// In a packet capture, where the UDP payload holds its sequence number, such as 4:u16be
    #[arg(long, value_name = "OFFSET:TYPE")]
    sequence_field: Option<Field>,
    /// Where it holds its send time or tick, such as 8:u32le:ms or 8:u32le:60hz
    #[arg(long, value_name = "OFFSET:TYPE:UNIT")]
    time_field: Option<TimeField>,
}

impl ReadingFlags {
    /// These flags as the importers take them.
    pub fn options(&self) -> Options {
        Options {
            measure: self.measure,
            time_column: self.time_column.clone(),
            delay_column: self.delay_column.clone(),
            arrival_column: self.arrival_column.clone(),
            sequence_column: self.sequence_column.clone(),
            link_column: self.link_column.clone(),
            time_unit: self.time_unit,
            delay_unit: self.delay_unit,
            interval_ms: self.interval.map(Micros::ms),
            decimal: self.decimal,
            only: self.only.clone(),
            sequence_field: self.sequence_field,
            time_field: self.time_field,
            ..Options::default()
        }
    }
}
