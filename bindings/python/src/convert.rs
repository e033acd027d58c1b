//! Errors and results on their way to and from Python.

use pyo3::{exceptions::PyValueError, prelude::*};

pyo3::create_exception!(
    slackline._native,
    Refusal,
    PyValueError,
    "Bad input, in the command line's words. The Python half raises it as `InputError`."
);

pub fn refuse(cause: impl std::fmt::Display) -> PyErr {
    Refusal::new_err(cause.to_string())
}

pub fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(refuse)
}

pub fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(refuse)
}
