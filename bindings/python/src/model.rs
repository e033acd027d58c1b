//! The keyword arguments that stand for the command line's flags, and the traces read under them.

use std::{
    collections::BTreeMap,
    fmt::Display,
    slice,
    str::FromStr,
    sync::{Arc, Mutex, PoisonError},
};

use pyo3::prelude::*;
use slackline_analysis::research::load::{self, LoadError, NamedTrace};
use slackline_replay::{
    import::Options,
    run::{Frames, Settings},
};
use slackline_throttle::{Micros, parse_duration};

use crate::{convert::refuse, source::Source, work::Progress};

/// How to read traces, and the model that they are played in.
#[pyclass(frozen, from_py_object, module = "slackline._native")]
#[derive(Clone, Default)]
pub struct Model {
    pub options: Options,
    pub settings: Settings,
    /// Whether the caller named frames, which then win over a recorded client's own.
    has_frames: bool,
    has_pacing: bool,
    warnings: Arc<Mutex<Vec<String>>>,
}

#[pymethods]
impl Model {
    #[new]
    fn new(
        py: Python<'_>,
        values: BTreeMap<String, String>,
        frames: Option<Source>,
        downlink: Option<Source>,
    ) -> PyResult<Self> {
        let mut model = Self::default();
        for (key, text) in &values {
            let set = model.set(key, text);
            set.map_err(|cause| refuse(format!("{key}={text}: {cause}")))?;
        }
        model.options.floor_ms = model.settings.floor.map(|floor| floor.ms());
        model.options.client = model.settings.client;
        let quantum = model.settings.timing.quantum;
        model.options.quantum_ms = values.contains_key("quantum").then(|| quantum.ms());
        if !values.contains_key("tick") {
            model.settings.timing.tick = model.settings.timing.quantum;
        }
        if let Some(source) = frames {
            if std::mem::replace(&mut model.has_frames, true) {
                return Err(refuse("frames: give either this or fps"));
            }
            let frames = py
                .detach(|| source.frames(&model.options))
                .map_err(refuse)?;
            model.warn_of(&source.name(), &frames.warnings);
            model.settings.frames = Frames::Lengths(frames.lengths.into());
        }
        if let Some(source) = downlink {
            let named = py.detach(|| load::only("downlink", model.traces_in(&source)?));
            let named = named.map_err(refuse)?;
            model.warn_of(&named.name, &named.warnings);
            model.settings.downlink = Some(Arc::new(named.trace));
        }
        Ok(model)
    }

    /// The warnings since the last call.
    fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Model {
    /// The Python half has already refused unknown keys, with a `TypeError`.
    fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        let (options, settings) = (&mut self.options, &mut self.settings);
        let timing = &mut settings.timing;
        match key {
            "measure" => options.measure = Some(parse(text)?),
            "time_column" => options.time_column = Some(text.into()),
            "delay_column" => options.delay_column = Some(text.into()),
            "arrival_column" => options.arrival_column = Some(text.into()),
            "sequence_column" => options.sequence_column = Some(text.into()),
            "link_column" => options.link_column = Some(text.into()),
            "only" => options.only = text.lines().map(String::from).collect(),
            "time_unit" => options.time_unit = Some(parse(text)?),
            "delay_unit" => options.delay_unit = Some(parse(text)?),
            "interval" => options.interval_ms = Some(duration(text)?.ms()),
            "decimal" => options.decimal = Some(parse(text)?),
            "sequence_field" => options.sequence_field = Some(parse(text)?),
            "time_field" => options.time_field = Some(parse(text)?),
            "process" => options.process = Some(text.into()),
            "price" => settings.price = number(text)?,
            "extrapolation_price" => settings.extrapolation_price = Some(number(text)?),
            "floor" => settings.floor = Some(duration(text)?),
            "fps" => (settings.frames, self.has_frames) = (Frames::Steady(number(text)?), true),
            "pacing" => (settings.pacing, self.has_pacing) = (parse(text)?, true),
            "client" => settings.client = Some(parse(text)?),
            "quantum" => timing.quantum = duration(text)?,
            "tick" => timing.tick = duration(text)?,
            "slew" => timing.slew = number(text)?,
            "start" => settings.start = duration(text)?,
            "headroom" => timing.headroom = duration(text)?,
            "extrapolate" => timing.extrapolate = text.parse().map_err(|_| "expected a count")?,
            "predict_when" => timing.predict_when = parse(text)?,
            "stand_still_after" => timing.stand_still_after = duration(text)?,
            "warm_up" => settings.warm_up = duration(text)?,
            "tail" => settings.tail = duration(text)?,
            _ => return Err("unknown option".into()),
        }
        Ok(())
    }

    pub fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        let mut all = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        all.extend(warnings);
    }

    pub fn warn_of(&self, name: &str, warnings: &[String]) {
        self.warn(warnings.iter().map(|text| format!("{name}: {text}")));
    }

    /// Lets options that were given win over what a recording says of its client.
    fn apply_to(&self, named: &mut NamedTrace) {
        named.frames.take_if(|_| self.has_frames);
        named.pacing.take_if(|_| self.has_pacing);
    }

    /// The traces of one source, under names that others may share.
    pub fn traces_in(&self, source: &Source) -> Result<Vec<NamedTrace>, LoadError> {
        let mut traces = NamedTrace::all(&source.name(), source.captures(&self.options)?)?;
        traces.iter_mut().for_each(|named| self.apply_to(named));
        Ok(traces)
    }

    /// The traces that the command line would take from `sources`.
    pub fn traces(&self, sources: &[Source], progress: &Progress) -> PyResult<Vec<NamedTrace>> {
        let read = |source: &Source| match progress.wanted().is_continue() {
            true => source.captures(&self.options),
            false => Ok(Vec::new()),
        };
        let mut traces = load::traces_from(sources, read).map_err(refuse)?;
        for named in &mut traces {
            self.warn_of(&named.name, &named.warnings_under(&self.settings));
            self.apply_to(named);
        }
        let outline = |named: &NamedTrace| named.outline(&self.settings);
        self.warn(load::drop_short_sessions(&mut traces, outline));
        Ok(traces)
    }

    /// The one trace in `source`.
    pub fn trace(&self, source: &Source, progress: &Progress) -> PyResult<NamedTrace> {
        let traces = self.traces(slice::from_ref(source), progress)?;
        load::only(&source.name(), traces).map_err(refuse)
    }
}

fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|cause: T::Err| cause.to_string())
}

fn number(text: &str) -> Result<f64, &'static str> {
    text.parse().map_err(|_| "expected a number")
}

fn duration(text: &str) -> Result<Micros, &'static str> {
    parse_duration(text).ok_or("expected milliseconds, or a text with a unit, such as \"4s\"")
}
