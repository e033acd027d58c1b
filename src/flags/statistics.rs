//! Values that several of these commands take.

use slackline_experiments::stats::Method;

use crate::flags::values::share;

/// A share that a confidence or a power can be.
pub fn likely(text: &str) -> Result<f64, String> {
    let share = share(text).ok().filter(|share| (0.5..1.0).contains(share));
    share.ok_or_else(|| "expected at least 50% and below 100%, such as 0.9 or 90%".to_owned())
}

pub fn positive(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok();
    let number = number.filter(|number: &f64| number.is_finite() && *number > 0.0);
    number.ok_or_else(|| "expected a number above 0".to_owned())
}

/// `KEY=VALUE`.
pub fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text
        .split_once('=')
        .ok_or("expected a name, = and a value")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

#[derive(clap::Args)]
pub struct MethodArgs {
    /// Intervals that hold however often you look; the default, except in `analyze`
    #[arg(long, conflicts_with = "fixed_horizon")]
    sequential: bool,
    /// Narrower intervals, which hold only at one look that was planned beforehand
    #[arg(long)]
    fixed_horizon: bool,
    /// The intervals' confidence [default: 95%]
    #[arg(long, value_name = "SHARE", value_parser = likely)]
    confidence: Option<f64>,
}

impl MethodArgs {
    pub fn or(&self, usual: Method) -> Method {
        let method = match (self.sequential, self.fixed_horizon) {
            (true, _) => Method::sequential(),
            (_, true) => Method::fixed_horizon(),
            _ => usual,
        };
        let stated = self.confidence.and_then(|c| method.with_confidence(c));
        stated.unwrap_or(method)
    }
}
