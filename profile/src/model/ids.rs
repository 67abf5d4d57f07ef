//! Indices into the tables of a function's [`Code`](super::code::Code).

use serde::{Deserialize, Serialize};
use std::ops::{Index, IndexMut};

/// An index into [`Code::instructions`](super::code::Code::instructions).
pub type InstructionId = u32;
/// An index into [`Code::debug_locations`](super::code::Code::debug_locations).
pub type DebugLocationId = u32;

macro_rules! define_id {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        ///
        /// It indexes any slice or `Vec` directly.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u32);

        impl $name {
            /// Panics if `index` exceeds `u32::MAX`.
            pub fn new(index: usize) -> Self {
                Self(index.try_into().expect("an id fits in 32 bits"))
            }

            pub const fn to_index(self) -> usize {
                self.0 as usize
            }
        }

        impl From<$name> for u32 {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        define_id!(@index $name, [T]);
        define_id!(@index $name, Vec<T>);
    };
    (@index $name:ident, $table:ty) => {
        impl<T> Index<$name> for $table {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[id.to_index()]
            }
        }

        impl<T> IndexMut<$name> for $table {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.to_index()]
            }
        }
    };
}

define_id! {
    /// The index of a basic block in its function.
    BlockId
}

define_id! {
    /// The index of a loop in its function. A loop has a higher id than its parent.
    LoopId
}
