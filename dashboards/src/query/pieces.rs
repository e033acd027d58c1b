//! The pieces of SQL that the pages' statements share.

use slackline_rows::Histogram;

use super::range::Grain;

const MATCHES: &str = "($7 IS NULL OR platform = $7) AND ($8 IS NULL OR region = $8)
    AND ($9 IS NULL OR connection = $9) AND ($10 IS NULL OR build = $10) AND ($11 IS NULL OR simulated = $11)";

/// The experiment and phase filters on raw rows, which keep all enrollments but the first as JSON.
const ENROLLED: &str = "($5 = '' OR experiment = $5 AND ($6 IS NULL OR phase = $6)
    OR other_enrollments @> jsonb_build_array(jsonb_strip_nulls(jsonb_build_object('experiment', $5, 'phase', $6))))";

const SUMS: &str = "played_us away_us commands extrapolated predicted mispredictions buffering_us
    offset_moved_us blamed_network blamed_client blamed_server world_us world_extrapolated_us
    world_frames world_buffering_us buffering_link_us buffering_frames_us buffering_margin_us";
const SIGNAL_KINDS: &str = "steady noisy periodic spiky stepping drifting";

/// The earliest start of a row that reaches into the range. Rows are read one by one only while
/// they usually last under a minute, and a silence keeps one open for at most a minute more.
const LOOKBACK: &str = "($1 - interval '2 minutes')";

/// A share of no commands is NULL, never zero.
const MEASURES: &str = "sum(commands) AS commands,
    sum(extrapolated + predicted)::float8 / nullif(sum(commands), 0) AS starved_share,
    sum(extrapolated)::float8 / nullif(sum(commands), 0) AS extrapolated_share,
    sum(predicted)::float8 / nullif(sum(commands), 0) AS predicted_share,
    sum(buffering_us)::float8 / 1000 / nullif(sum(commands), 0) AS buffering_ms,
    (sum(buffering_us)::float8 / 1000 + $13 * sum(extrapolated) + $14 * sum(predicted)) / nullif(sum(commands), 0) AS cost_ms,
    sum(offset_moved_us)::float8 / nullif(sum(played_us), 0) AS dilation";

/// `pattern` once for each of the words in `names`, which takes the place of its `@`.
fn each(names: &str, pattern: &str) -> String {
    let parts = names.split_whitespace().map(|it| pattern.replace('@', it));
    parts.collect::<Vec<_>>().join(", ")
}

/// Replaces each name in braces with its piece.
pub(super) fn expand(statement: &str, grain: Grain) -> String {
    let totals = match grain {
        Grain::Raw => include_str!("raw_totals.sql")
            .replace("{own_sums}", &each(SUMS, "(@ * upto)::bigint - (@ * since)::bigint AS @"))
            .replace(
                "{own_kinds}",
                &each(SIGNAL_KINDS, "(signal_kind = '@')::integer * intervals * begins AS @_windows"),
            ),
        _ => "(SELECT * FROM time_totals WHERE grain = $4 AND bucket >= $1 AND bucket < least($2, $15) AND {scope} AND {matches})".to_owned(),
    };
    // Several times as fast as histogram_sum, which calls a function for every row.
    let bins = Vec::from_iter(
        (1..=Histogram::BINS).map(|bin| format!("sum(coalesce(histogram[{bin}], 0))")),
    );
    let step = "date_bin($3 * interval '1 second', bucket, 'epoch')";
    statement
        .replace("{totals}", &totals)
        .replace("{scope}", "experiment = $5 AND ($6 IS NULL OR phase = $6)")
        .replace("{matches}", MATCHES)
        .replace("{enrolled}", ENROLLED)
        .replace("{step}", step)
        .replace("{time}", "extract(epoch FROM step)::bigint AS time")
        .replace("{lookback}", LOOKBACK)
        .replace("{sums}", &each(SUMS, "sum(@) AS @"))
        .replace(
            "{kinds}",
            &each(SIGNAL_KINDS, "sum(@_windows) AS @_windows"),
        )
        .replace(
            "{histogram}",
            &format!("ARRAY[{}]::bigint[]", bins.join(", ")),
        )
        .replace("{measures}", MEASURES)
}
