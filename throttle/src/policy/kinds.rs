//! The table of all policies.

use super::{
    constant, ddnet, forecast, interface::Kind, keys::help_entry, neteq, quantile, smoothed, window,
};

pub(super) const KINDS: &[Kind] = &[
    constant::NONE,
    window::FIXED,
    window::CROSSINGS,
    window::ACF,
    window::PSD,
    forecast::FORECAST,
    constant::CONSTANT,
    smoothed::EWMA,
    quantile::QUANTILE,
    neteq::NETEQ,
    quantile::SPEEX,
    window::CS2,
    smoothed::UNITY,
    smoothed::LIGHTYEAR,
    ddnet::DDNET,
];

/// Every policy with its keys and their defaults, as text for a `--help` page.
pub fn policy_help() -> String {
    let mut help = "Policies, written name or name:key=value,key=value. Durations are milliseconds, or carry a unit (4s).\n".to_owned();
    for kind in KINDS {
        help += &help_entry(kind.name, kind.about, kind.keys);
    }
    help
}
