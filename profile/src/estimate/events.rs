//! Event counts and off-CPU time, from their samples.

use super::time::{compute_margin, compute_share_variance};
use crate::model::Samples;
use crate::model::stacks::WAIT;

/// An estimated number of events, or nanoseconds of off-CPU time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventCount {
    pub value: u64,
    /// Half the width of the 95% interval.
    pub error: u64,
}

impl EventCount {
    /// The count of the event `event_name` in `part` of `all` its samples. It has no error if every occurrence was sampled.
    pub(crate) fn from_samples(event_name: &str, part: Samples, all: Samples) -> Self {
        // A sample with period `p` has the variance `p * (p - 1)`, since the sampled occurrence itself is certain.
        let [part, all] = [part, all].map(|samples| {
            let certain = if event_name == WAIT { 0.0 } else { samples.weight as f64 };
            Samples { variance: (samples.variance - certain).max(0.0), ..samples }
        });
        let variance = compute_share_variance(part, all) + all.variance / all.count.max(1) as f64;
        Self { value: part.weight, error: compute_margin(variance) }
    }

    /// Widens the error of an inclusive count by `lost`, the events whose stacks are incomplete.
    pub(crate) fn with_lost_events(self, lost: u64) -> Self {
        Self { error: self.error.saturating_add(lost), ..self }
    }
}
