//! The network behind the `forecast` policy. It is small, and is trained on the cost itself.
//!
//! Every 16 ms the packets that came become one delay (`step_delay`), which updates statistics at
//! several time scales (`history`, `spikes`). Those give the network's inputs and 16 *levels*:
//! candidate delays, such as a recent max or a quantile (`features`). The network (`model`) takes
//! a weighted mean of the levels and adds a margin. It sees only differences between delays, so a
//! link's floor and the gap between the two clocks mean nothing to it.
//!
//! Simple rules compete with it for each client (`experts`), and the cheapest is followed.

mod constant;
mod cost_model;
mod experts;
mod features;
mod history;
mod lag;
mod math;
mod model;
mod needs;
mod spikes;
mod step_delay;

pub(crate) use experts::{Experts, Leader, ROUND, RoundInput};
pub(crate) use model::Model;
pub use model::ModelError;

/// What the trainer shares with the policy. It changes with the model's format.
#[doc(hidden)]
pub mod training {
    pub use super::cost_model::CostModel;
    pub use super::features::{DEFAULT_PRICE, Features, INPUTS, PRICES, STEP, View};
    pub use super::model::{Estimate, LAYERS, MARGIN, NEED, OUTPUTS, RISK, WEIGHTS};
    pub use super::model::{decode_outputs, encode, to_ms_slope};
}
