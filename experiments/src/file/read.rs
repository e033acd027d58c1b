//! From TOML to the model, with every check that concerns one experiment alone.

use slackline_throttle::Timing;
use toml::de::{DeTable, DeValue};

use super::{
    FORMAT,
    node::{Node, line_at},
};
use crate::{
    Arm, Cohort, CohortDefault, Config, Error, Experiment, Guardrail, Layer, Metric, Origin,
    Settings, Target, error::one_of,
};

const MAX_EXPERIMENTS: usize = 256;
const MAX_ARMS: usize = 32;
const MAX_COHORTS: usize = 32;
const MAX_COHORT_DEFAULTS: usize = 256;
const MAX_VALUES: usize = 256;
const MAX_PLAYERS: usize = 1_000;

/// Lets thirds be written 0.333 and sevenths 0.143.
const WEIGHT_TOLERANCE: f64 = 0.002_1;

const SETTINGS: &[&str] = &["policy", "world_policy", "pacing", "slew", "predict_when"];
const TARGET: &[&str] = &["platform", "region", "connection", "build"];

pub(super) fn config(text: &str) -> Result<Config, Error> {
    let table = DeTable::parse(text).map_err(|cause| syntax(text, &cause))?;
    let value = toml::Spanned::new(table.span(), DeValue::Table(table.into_inner()));
    let root = Node::root(text, &value);
    if let Some(format) = root.get("format")
        && format.count(1)? > FORMAT
    {
        return Err(format.expected(&format!("{FORMAT}; a newer Slackline wrote this file")));
    }
    root.allow(&[&["experiment", "default", "killed", "record", "format"]])?;
    let mut config = Config {
        killed: root.read("killed", Node::flag)?.unwrap_or(false),
        recorded: root.each("record", MAX_PLAYERS, Node::name)?,
        experiments: root.each("experiment", MAX_EXPERIMENTS, experiment)?,
        ..Config::default()
    };
    if let Some(default) = root.get("default") {
        default.allow(&[SETTINGS, &["cohort"]])?;
        config.default = settings(&default)?;
        config.cohort_defaults = default.each("cohort", MAX_COHORT_DEFAULTS, cohort_default)?;
    }
    Ok(config)
}

fn syntax(text: &str, cause: &toml::de::Error) -> Error {
    let line = cause.span().map(|span| line_at(text, span.start));
    let written = line.and_then(|line| text.lines().nth(line - 1));
    let written: String = written.unwrap_or("").trim().chars().take(80).collect();
    let decimal_comma = |w: &[u8]| w[0].is_ascii_digit() && w[1] == b',' && w[2].is_ascii_digit();
    let hint = if written.contains(['“', '”', '‘', '’', '„']) {
        "; replace the curly quotes with straight ones"
    } else if written.contains('\u{a0}') {
        "; replace the no-break spaces with plain ones"
    } else if written.contains('\\') {
        "; put a Windows path in single quotes"
    } else if written.as_bytes().windows(3).any(decimal_comma) {
        "; write decimals with a point"
    } else {
        ""
    };
    let problem = cause.message().replace('\n', ", ");
    Error {
        line,
        place: String::new(),
        message: format!("{written:?} is not valid TOML: {problem}{hint}"),
    }
}

fn settings(node: &Node<'_>) -> Result<Settings, Error> {
    Ok(Settings {
        policy: node.read("policy", Node::parse)?,
        world_policy: node.read("world_policy", Node::parse)?,
        pacing: node.read("pacing", Node::word)?,
        slew: node.read("slew", |node| {
            let what = "a share from 0 to 0.5, such as 0.1 or \"10%\"";
            node.number(Timing::SLEW_RANGE, &[("%", 100.0)], what)
        })?,
        predict_when: node.read("predict_when", Node::word)?,
    })
}

fn target(node: &Node<'_>) -> Result<Target, Error> {
    let list = |key| {
        let values = node.each(key, MAX_VALUES, Node::name)?;
        match node.get(key) {
            Some(list) if values.is_empty() => {
                Err(list.expected("at least one value; leave the key out to accept any"))
            }
            _ => Ok(values),
        }
    };
    Ok(Target {
        platform: list("platform")?,
        region: list("region")?,
        connection: list("connection")?,
        build: list("build")?,
    })
}

fn cohort_default(node: &Node<'_>) -> Result<CohortDefault, Error> {
    node.allow(&[&["name"], TARGET, SETTINGS, &["except", "promoted"]])?;
    let origin = |node: &Node<'_>| {
        node.allow(&[&["experiment", "arm"]])?;
        Ok(Origin {
            experiment: node.need("experiment")?.name()?,
            arm: node.need("arm")?.name()?,
        })
    };
    Ok(CohortDefault {
        name: node.need("name")?.name()?,
        target: target(node)?,
        except: node.each("except", MAX_COHORTS, |node| {
            node.allow(&[TARGET])?;
            target(node)
        })?,
        settings: settings(node)?,
        promoted: node.read("promoted", origin)?,
    })
}

fn experiment(node: &Node<'_>) -> Result<Experiment, Error> {
    node.allow(&[
        &["name", "description", "arm", "cohort", "guardrail"],
        &["tick", "quantum"],
        &[
            "coverage",
            "control",
            "unit",
            "assigned_by",
            "layer",
            "seed",
        ],
        &[
            "metric",
            "price",
            "min_effect",
            "min_units",
            "state",
            "phase",
        ],
    ])?;
    let name = node.need("name")?.name()?;
    let cohorts = cohorts(node)?;
    let arms = node.each("arm", MAX_ARMS, |node| arm(node, &cohorts))?;
    check_arms(node, &arms)?;
    let base = Experiment::new(&name, arms, cohorts);
    let guardrails = node.read("guardrail", |_| {
        node.each("guardrail", Metric::ALL.len(), guardrail)
    })?;
    let effect = |node: &Node<'_>| {
        let what = "a share from 0.0001 to 1, such as 0.05 or \"5%\"";
        node.number(1e-4..=1.0, &[("%", 100.0)], what)
    };
    Ok(Experiment {
        description: node.read("description", Node::exact)?.unwrap_or_default(),
        state: node.read("state", Node::parse)?,
        phase: node.read("phase", |n| n.count(1))?.unwrap_or(base.phase),
        seed: node.read("seed", Node::exact)?.unwrap_or(name),
        unit: node.read("unit", Node::parse)?.unwrap_or(base.unit),
        assigned_by: (node.read("assigned_by", Node::parse)?).unwrap_or(base.assigned_by),
        coverage: node.read("coverage", Node::share)?.unwrap_or(base.coverage),
        states_coverage: node.get("coverage").is_some(),
        layer: node.read("layer", layer)?,
        tick: node.read("tick", Node::period)?,
        quantum: node.read("quantum", Node::period)?,
        control: control(node, &base)?,
        metric: node.read("metric", Node::parse)?.unwrap_or(base.metric),
        price: node.read("price", Node::millis)?.unwrap_or(base.price),
        min_effect: node.read("min_effect", effect)?.unwrap_or(base.min_effect),
        min_units: (node.read("min_units", |n| n.count(2))?).unwrap_or(base.min_units),
        guardrails: guardrails.unwrap_or(base.guardrails),
        ..base
    })
}

fn cohorts(experiment: &Node<'_>) -> Result<Vec<Cohort>, Error> {
    let mut cohorts: Vec<Cohort> = Vec::new();
    for node in experiment.each("cohort", MAX_COHORTS, |node| Ok(node.clone()))? {
        node.allow(&[&["name"], TARGET])?;
        let (name, target) = (node.need("name")?.name()?, target(&node)?);
        if cohorts.iter().any(|earlier| earlier.name == name) {
            return Err(node.error(format!("two cohorts are named {name:?}; rename one")));
        }
        if let Some(earlier) = cohorts.iter().find(|c| c.target.contains(&target)) {
            return Err(node.error(format!(
                "it would be empty, since cohort {:?} comes first and holds all of its players; \
                 put the narrower cohort first",
                earlier.name
            )));
        }
        cohorts.push(Cohort { name, target });
    }
    if cohorts.is_empty() {
        cohorts.push(Cohort {
            name: "all".to_owned(),
            target: Target::default(),
        });
    }
    Ok(cohorts)
}

fn arm(node: &Node<'_>, cohorts: &[Cohort]) -> Result<Arm, Error> {
    node.allow(&[&["name", "weight"], SETTINGS, &["forced", "paused_in"]])?;
    let names = || cohorts.iter().map(|cohort| &cohort.name);
    let cohort = |node: &Node<'_>| match node.name()? {
        name if names().any(|known| *known == name) => Ok(name),
        _ => Err(node.expected(&format!("a cohort: {}", one_of(names())))),
    };
    Ok(Arm {
        name: node.need("name")?.name()?,
        weight: node.read("weight", Node::share)?,
        settings: settings(node)?,
        paused_in: node.each("paused_in", MAX_COHORTS, cohort)?,
        forced: node.each("forced", MAX_PLAYERS, Node::exact)?,
    })
}

fn check_arms(experiment: &Node<'_>, arms: &[Arm]) -> Result<(), Error> {
    if arms.len() < 2 {
        let message = "an experiment needs at least two arms; add an [[experiment.arm]]";
        return Err(experiment.error(message));
    }
    let nodes = experiment.each("arm", MAX_ARMS, |node| Ok(node.clone()))?;
    let weighted = arms.iter().any(|arm| arm.weight.is_some());
    for (index, (arm, node)) in arms.iter().zip(&nodes).enumerate() {
        if weighted && arm.weight.is_none() {
            return Err(node.error("it has no weight; give every arm one, or none of them"));
        }
        for earlier in &arms[..index] {
            if earlier.name == arm.name {
                return Err(node.error(format!("two arms are named {:?}; rename one", arm.name)));
            }
            if let Some(id) = arm.forced.iter().find(|id| earlier.forced.contains(id)) {
                let other = &earlier.name;
                let message = format!("{id:?} is also forced into arm {other:?}; pick one");
                return Err(node.error(message));
            }
        }
    }
    let weights: Vec<f64> = arms.iter().filter_map(|arm| arm.weight).collect();
    let total: f64 = weights.iter().sum();
    if weighted && (total - 1.0).abs() > WEIGHT_TOLERANCE {
        return Err(experiment.error(format!(
            "the arms' weights {weights:?} add up to {}; make them add up to 1, or leave them \
             all out for equal shares",
            (total * 1e6).round() / 1e6
        )));
    }
    Ok(())
}

fn control(experiment: &Node<'_>, base: &Experiment) -> Result<String, Error> {
    let stated = experiment.read("control", Node::name)?;
    let Some(control) = base.arm(stated.as_ref().unwrap_or(&base.control)) else {
        let names = one_of(base.arms.iter().map(|arm| &arm.name));
        return Err(experiment
            .need("control")?
            .expected(&format!("an arm: {names}")));
    };
    if control.weight == Some(0.0) || !control.paused_in.is_empty() {
        return Err(experiment.error(format!(
            "the control arm {:?} is paused or has no weight, which leaves nothing to compare \
             with; pause the whole experiment instead",
            control.name
        )));
    }
    Ok(control.name.clone())
}

fn layer(node: &Node<'_>) -> Result<Layer, Error> {
    let example = "a table such as { name = \"throttle\", range = [0, 0.5] }";
    if node.exact().is_ok() {
        return Err(node.expected(example));
    }
    node.allow(&[&["name", "range"]])?;
    match node.each("range", 2, Node::share)?[..] {
        [start, end] if start < end => Ok(Layer {
            name: node.need("name")?.name()?,
            range: (start, end),
        }),
        _ => Err(node.need("range")?.expected("[start, end], start first")),
    }
}

fn guardrail(node: &Node<'_>) -> Result<Guardrail, Error> {
    node.allow(&[&["metric", "max_increase"]])?;
    let metric: Metric = node.need("metric")?.parse()?;
    let limit = node.need("max_increase")?;
    let max_increase = if metric.in_ms() {
        limit.millis()?
    } else {
        limit.share()?
    };
    Ok(Guardrail {
        metric,
        max_increase,
    })
}
