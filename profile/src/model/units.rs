//! Units of time. Their arithmetic saturates, because a valid profile may contain any `u64`.

use serde::{Deserialize, Serialize};
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Sub};

macro_rules! define_unit {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl Add for $name {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl From<$name> for u64 {
            fn from(value: $name) -> Self {
                value.0
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(values: I) -> Self {
                values.fold(Self(0), Add::add)
            }
        }
    };
}

define_unit! {
    /// Core clock cycles. The runtime converts timestamp ticks to cycles, so ticks do not occur in a profile.
    Cycles
}

define_unit! {
    /// Wall-clock time or CPU time, as the operating system reports it.
    Nanoseconds
}

impl Cycles {
    pub const ZERO: Self = Self(0);

    /// The value for use in ratios and statistics.
    pub fn to_f64(self) -> f64 {
        self.0 as f64
    }
}

impl AddAssign for Cycles {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Cycles {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Div<u64> for Cycles {
    type Output = Self;

    fn div(self, divisor: u64) -> Self {
        Self(self.0 / divisor)
    }
}

impl Nanoseconds {
    /// The cycles that a core with the frequency `core_hz` completes in this time, rounded down.
    pub fn to_cycles(self, core_hz: u64) -> Cycles {
        let cycles = u128::from(self.0) * u128::from(core_hz) / 1_000_000_000;
        Cycles(cycles.try_into().unwrap_or(u64::MAX))
    }
}
