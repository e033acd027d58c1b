//! From a [`Config`] to TOML, with every default spelled out so that stored text keeps its meaning.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{normalize::dotted, schema};
use crate::Config;

/// One table of the file.
#[derive(PartialEq)]
pub(super) struct Table {
    pub header: &'static str,
    /// Its dotted path with names, such as `experiment.windows.arm.b`.
    pub place: String,
    /// Its keys in order, with their values in TOML.
    pub pairs: Vec<(&'static str, String)>,
}

impl Config {
    /// The file that reads back as this configuration.
    pub fn to_toml(&self) -> String {
        let mut text = format!("format = {}\n", schema::FORMAT);
        for table in self.tables() {
            match table.header {
                "" => {}
                "default" => text += "\n[default]\n",
                header => text += &format!("\n[[{header}]]\n"),
            }
            for (key, value) in table.pairs {
                text += &format!("{key} = {value}\n");
            }
        }
        for (name, bytes) in self.models() {
            let base64 = BASE64_STANDARD.encode(bytes);
            text += &format!("\n[[model]]\nname = \"{name}\"\nbase64 = \"{base64}\"\n");
        }
        text
    }

    /// Each table has the fields of its JSON, and the few that only files have.
    pub(super) fn tables(&self) -> Vec<Table> {
        let mut tables = Vec::new();
        let mut add = |header, place, fields| {
            tables.push(Table {
                header,
                place,
                pairs: pairs(header, &fields),
            });
        };
        let root = json!({ "killed": self.killed.then_some(true), "record": self.recorded });
        add("", String::new(), root);
        add("default", "default".to_owned(), json!(self.default));
        for default in &self.cohort_defaults {
            let mut place = format!("default.cohort.{}", default.name);
            if let Some(origin) = &default.promoted {
                place += &format!(" (from {})", origin.experiment);
            }
            add("default.cohort", place, json!(default));
        }
        for e in &self.experiments {
            let (place, mut fields) = (e.place(), json!(e));
            fields["state"] = json!(e.state);
            fields["coverage"] = json!(e.states_coverage.then_some(e.coverage));
            fields["guardrail"] = json!(e.guardrails);
            add("experiment", place.clone(), fields);
            for outcome in &e.outcomes {
                let place = format!("{place}.outcome.{}", outcome.name);
                add("experiment.outcome", place, json!(outcome));
            }
            for cohort in &e.cohorts {
                let place = format!("{place}.cohort.{}", cohort.name);
                add("experiment.cohort", place, json!(cohort));
            }
            for arm in &e.arms {
                let (place, mut fields) = (format!("{place}.arm.{}", arm.name), json!(arm));
                fields["forced"] = json!(arm.forced);
                add("experiment.arm", place, fields);
            }
        }
        tables
    }
}

fn pairs(header: &str, fields: &Value) -> Vec<(&'static str, String)> {
    let pair = |key| match &fields[key] {
        Value::Null => None,
        // An empty list of guardrails is written, because it turns the default one off.
        Value::Array(items) if items.is_empty() && key != "guardrail" => None,
        Value::String(text) if text.is_empty() && key == "description" => None,
        value => Some((key, inline(&dotted(header, key), value))),
    };
    let keys = schema::keys(header).unwrap_or_default();
    keys.into_iter().filter_map(pair).collect()
}

/// A value in TOML. Stored files and the audit trail have `1` where toml would write `1.0`.
fn inline(header: &str, value: &Value) -> String {
    match value {
        Value::String(text) => toml::Value::from(text.as_str()).to_string(),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| inline(header, item)).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(_) => {
            let pairs = pairs(header, value).into_iter();
            let pairs: Vec<_> = pairs.map(|(key, it)| format!("{key} = {it}")).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        _ => value.as_f64().map_or(value.to_string(), |x| x.to_string()),
    }
}
