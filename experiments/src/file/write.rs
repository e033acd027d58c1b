//! From the model to TOML, with every default spelled out so that stored text keeps its meaning.

use super::FORMAT;
use crate::{Arm, CohortDefault, Config, Experiment, Settings, Target};

/// Keys with their values in TOML.
type Pairs = Vec<(&'static str, String)>;

/// One table of the file.
struct Table {
    header: &'static str,
    /// Its dotted path, with names in place of positions.
    place: String,
    pairs: Pairs,
}

impl Config {
    /// The file that reads back as this configuration.
    pub fn to_toml(&self) -> String {
        let mut text = format!("format = {FORMAT}\n");
        for table in tables(self) {
            if !table.header.is_empty() {
                text += &format!("\n{}\n", table.header);
            }
            for (key, value) in table.pairs {
                text += &format!("{key} = {value}\n");
            }
        }
        text
    }
}

/// Each table's dotted path with its keys and values, for comparing two configurations.
pub(crate) fn entries(config: &Config) -> Vec<(String, Pairs)> {
    let tables = tables(config).into_iter();
    tables.map(|table| (table.place, table.pairs)).collect()
}

fn tables(config: &Config) -> Vec<Table> {
    let mut root = Pairs::new();
    if config.killed {
        root.push(("killed", "true".to_owned()));
    }
    push_list(&mut root, "record", &config.recorded);
    let mut tables = vec![
        table("", String::new(), root),
        table("[default]", "default".to_owned(), settings(&config.default)),
    ];
    tables.extend(config.cohort_defaults.iter().map(cohort_default));
    for e in &config.experiments {
        let place = format!("experiment.{}", e.name);
        tables.push(table("[[experiment]]", place.clone(), experiment(e)));
        for cohort in &e.cohorts {
            let pairs = [vec![("name", quote(&cohort.name))], target(&cohort.target)].concat();
            let place = format!("{place}.cohort.{}", cohort.name);
            tables.push(table("[[experiment.cohort]]", place, pairs));
        }
        for each in &e.arms {
            let place = format!("{place}.arm.{}", each.name);
            tables.push(table("[[experiment.arm]]", place, arm(each)));
        }
    }
    tables
}

fn table(header: &'static str, place: String, pairs: Pairs) -> Table {
    Table {
        header,
        place,
        pairs,
    }
}

fn quote(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}

fn inline(pairs: Pairs) -> String {
    let pairs: Vec<_> = pairs.iter().map(|(k, v)| format!("{k} = {v}")).collect();
    format!("{{ {} }}", pairs.join(", "))
}

fn push_list(pairs: &mut Pairs, key: &'static str, values: &[String]) {
    if !values.is_empty() {
        pairs.push((key, list(values.iter().map(|value| quote(value)))));
    }
}

fn settings(settings: &Settings) -> Pairs {
    let pair = |(key, value): (_, String)| match key {
        "slew" => (key, value),
        _ => (key, quote(&value)),
    };
    settings.pairs().map(pair).collect()
}

fn target(target: &Target) -> Pairs {
    let mut pairs = Pairs::new();
    for (key, values) in target.lists() {
        push_list(&mut pairs, key, values);
    }
    pairs
}

fn cohort_default(default: &CohortDefault) -> Table {
    let mut place = format!("default.cohort.{}", default.name);
    let mut pairs = vec![("name", quote(&default.name))];
    pairs.extend(target(&default.target));
    if !default.except.is_empty() {
        let except = default.except.iter().map(|each| inline(target(each)));
        pairs.push(("except", list(except)));
    }
    pairs.extend(settings(&default.settings));
    if let Some(origin) = &default.promoted {
        place += &format!(" (from {})", origin.experiment);
        let origin = vec![
            ("experiment", quote(&origin.experiment)),
            ("arm", quote(&origin.arm)),
        ];
        pairs.push(("promoted", inline(origin)));
    }
    table("[[default.cohort]]", place, pairs)
}

fn experiment(e: &Experiment) -> Pairs {
    let mut pairs = vec![("name", quote(&e.name))];
    if !e.description.is_empty() {
        pairs.push(("description", quote(&e.description)));
    }
    pairs.extend(e.state.map(|state| ("state", quote(state.name()))));
    pairs.extend([
        ("phase", e.phase.to_string()),
        ("seed", quote(&e.seed)),
        ("unit", quote(e.unit.name())),
        ("assigned_by", quote(e.assigned_by.name())),
    ]);
    pairs.extend(
        e.states_coverage
            .then(|| ("coverage", e.coverage.to_string())),
    );
    if let Some(layer) = &e.layer {
        let range = list([layer.range.0.to_string(), layer.range.1.to_string()]);
        let layer = vec![("name", quote(&layer.name)), ("range", range)];
        pairs.push(("layer", inline(layer)));
    }
    pairs.extend(e.tick.map(|tick| ("tick", tick.ms().to_string())));
    pairs.extend(e.quantum.map(|it| ("quantum", it.ms().to_string())));
    let guardrails = e.guardrails.iter().map(|guardrail| {
        inline(vec![
            ("metric", quote(guardrail.metric.name())),
            ("max_increase", guardrail.max_increase.to_string()),
        ])
    });
    pairs.extend([
        ("control", quote(&e.control)),
        ("metric", quote(e.metric.name())),
        ("price", e.price.to_string()),
        ("min_effect", e.min_effect.to_string()),
        ("min_units", e.min_units.to_string()),
        ("guardrail", list(guardrails)),
    ]);
    pairs
}

fn arm(arm: &Arm) -> Pairs {
    let mut pairs = vec![("name", quote(&arm.name))];
    pairs.extend(arm.weight.map(|weight| ("weight", weight.to_string())));
    pairs.extend(settings(&arm.settings));
    push_list(&mut pairs, "forced", &arm.forced);
    push_list(&mut pairs, "paused_in", &arm.paused_in);
    pairs
}
