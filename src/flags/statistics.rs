//! The flags that choose a statistical test.

use slackline_experiments::stats::Method;

use super::values::probability;

#[derive(clap::Args)]
pub struct MethodArgs {
    /// Intervals that hold however often you look; the default, except in `analyze`
    #[arg(long, conflicts_with = "fixed_horizon")]
    sequential: bool,
    /// Narrower intervals, which hold only at one look that was planned beforehand
    #[arg(long)]
    fixed_horizon: bool,
    /// The intervals' confidence [default: 95%]
    #[arg(long, value_name = "SHARE", value_parser = probability)]
    confidence: Option<f64>,
}

impl MethodArgs {
    /// The method that the flags ask for, or else `usual`.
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
