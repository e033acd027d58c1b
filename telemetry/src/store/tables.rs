//! Which field of a record goes in which column.

use slackline_rows::{Counters, Enrollment, Record, ServerHealth, Subject, Window};

use super::{binary::Tuple, body};

const SUBJECT: &str = "time, session, sequence, server, player, match_id, world_policy, pacing, \
    predict_when, policy, platform, region, connection, build, simulated, \
    experiment, phase, arm, cohort, forced, by_match";

/// Gives a list of counters as column names and as a function that writes them in that order.
macro_rules! counters {
    ($names:ident, $write:ident: $($field:ident)*) => {
        const $names: &[&str] = &[$(stringify!($field)),*];
        fn $write(tuple: &mut Tuple, counters: &Counters) {
            $(tuple.count(counters.$field);)*
        }
    };
}
counters!(COUNTS, write_counts:
    played_us away_us commands extrapolated predicted stood_still mispredictions discarded refused
    buffering_us offset_moved_us blamed_network blamed_client blamed_server resyncs packets
    packets_lost world_us world_extrapolated_us world_frames world_buffering_us);
counters!(SCORES, write_scores:
    played_us commands extrapolated predicted buffering_us offset_moved_us);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Table {
    Windows,
    Exposures,
    ShadowScores,
    Recordings,
    ServerHealth,
}

impl Table {
    pub(super) const ALL: [Self; 5] = [
        Self::Windows,
        Self::Exposures,
        Self::ShadowScores,
        Self::Recordings,
        Self::ServerHealth,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Windows => "windows",
            Self::Exposures => "exposures",
            Self::ShadowScores => "shadow_scores",
            Self::Recordings => "recordings",
            Self::ServerHealth => "server_health",
        }
    }

    /// In the order that [`encode`] writes them.
    pub(super) fn columns(self) -> String {
        match self {
            Self::Windows => format!(
                "{SUBJECT}, other_enrollments, {}, histogram, signal_kind, flagged, target_us, \
                 offset_us, signal_us, window_us, need_us, risk, reason",
                COUNTS.join(", ")
            ),
            Self::Exposures => SUBJECT.into(),
            Self::ShadowScores => format!(
                "{SUBJECT}, other_enrollments, shadow_policy, {}, live_{}",
                SCORES.join(", "),
                SCORES.join(", live_")
            ),
            Self::Recordings => {
                format!("{SUBJECT}, other_enrollments, server_time_us, packets, ticks, body")
            }
            Self::ServerHealth => "time, server, interval_us, simulated, players, matches, ticks, \
                hitches, lateness_p50_us, lateness_p99_us, lateness_max_us, rows_produced, \
                rows_stored, rows_waiting, rows_dropped"
                .into(),
        }
    }
}

/// Appends a repaired record's row to `out`, with `player` in place of its id.
pub(super) fn encode(record: &Record, player: &str, out: &mut Vec<u8>) -> Result<Table, String> {
    let mut tuple = Tuple::begin(out);
    let mut write_head = |subject: &Subject, sequence: u32, only: Option<&Enrollment>| {
        tuple.time(record.time_us());
        tuple.count(subject.session);
        tuple.count(sequence);
        write_subject(&mut tuple, subject, player);
        write_enrollment(&mut tuple, only.or(subject.enrollments.first()));
        if only.is_none() {
            let others = subject
                .enrollments
                .get(1..)
                .filter(|others| !others.is_empty());
            tuple.optional(
                others.and_then(|it| serde_json::to_vec(it).ok()),
                Tuple::jsonb,
            );
        }
    };
    let table = match record {
        Record::Window(window) => {
            write_head(&window.subject, window.sequence, None);
            write_window(&mut tuple, window);
            Table::Windows
        }
        Record::Exposure(exposure) => {
            write_head(&exposure.subject, 0, Some(&exposure.enrollment));
            Table::Exposures
        }
        Record::Shadow(score) => {
            write_head(&score.subject, score.sequence, None);
            tuple.text(&score.shadow_policy);
            write_scores(&mut tuple, &score.shadow);
            write_scores(&mut tuple, &score.live);
            Table::ShadowScores
        }
        Record::Recording(chunk) => {
            write_head(&chunk.subject, chunk.sequence, None);
            tuple.bigint(chunk.server_time_us);
            tuple.count(chunk.packets.len() as u64);
            tuple.count(chunk.ticks.len() as u64);
            tuple.bytes(&body::encode(chunk).map_err(|error| error.to_string())?);
            Table::Recordings
        }
        Record::Health(health) => {
            write_health(&mut tuple, health);
            Table::ServerHealth
        }
        _ => return Err("this version has no table for that kind of record".into()),
    };
    tuple.end();
    Ok(table)
}

fn write_subject(tuple: &mut Tuple, subject: &Subject, player: &str) {
    tuple.text(&subject.server);
    tuple.text(player);
    for text in [
        &subject.match_id,
        &subject.world_policy,
        &subject.pacing,
        &subject.predict_when,
        &subject.policy,
        &subject.platform,
        &subject.region,
        &subject.connection,
        &subject.build,
    ] {
        tuple.text(text);
    }
    tuple.boolean(subject.simulated);
}

fn write_enrollment(tuple: &mut Tuple, enrollment: Option<&Enrollment>) {
    let none = Enrollment::default();
    let enrollment = enrollment.unwrap_or(&none);
    tuple.text(&enrollment.experiment);
    tuple.integer(enrollment.phase);
    tuple.text(&enrollment.arm);
    tuple.text(&enrollment.cohort);
    tuple.boolean(enrollment.forced);
    tuple.boolean(enrollment.by_match);
}

fn write_window(tuple: &mut Tuple, window: &Window) {
    write_counts(tuple, &window.counters);
    tuple.integers(window.counters.histogram.counts());
    tuple.text(window.signal_kind.name());
    tuple.boolean(window.flagged);
    let decision = window.decision.as_ref();
    tuple.optional(decision.map(|it| it.target_us), Tuple::bigint);
    tuple.optional(decision.map(|it| it.offset_us), Tuple::bigint);
    tuple.optional(decision.map(|it| it.signal_us), Tuple::bigint);
    tuple.optional(decision.and_then(|it| it.window_us), Tuple::bigint);
    tuple.optional(decision.and_then(|it| it.need_us), Tuple::bigint);
    tuple.optional(decision.and_then(|it| it.risk), Tuple::real);
    tuple.optional(decision.map(|it| &*it.reason), Tuple::text);
}

fn write_health(tuple: &mut Tuple, health: &ServerHealth) {
    tuple.time(health.time_us);
    tuple.text(&health.server);
    tuple.count(health.interval_us);
    tuple.boolean(health.simulated);
    for count in [
        health.players,
        health.matches,
        health.ticks,
        health.hitches,
        health.lateness_p50_us,
        health.lateness_p99_us,
        health.lateness_max_us,
    ] {
        tuple.count(count);
    }
    let rows = health.rows;
    for count in [rows.produced, rows.stored, rows.waiting, rows.dropped] {
        tuple.count(count);
    }
}
