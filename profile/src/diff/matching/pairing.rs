//! Pairs the items of two lists in passes, from the strictest key to the loosest.

use rustc_hash::FxHashMap;
use std::hash::Hash;

/// One item as `[before, after]`. At least one side is `Some`.
pub(crate) type Pair<T> = [Option<T>; 2];

/// Each pass pairs the remaining items with equal keys in list order, and skips items whose key is `None`.
pub(super) struct Pairing<T> {
    unpaired: [Vec<Option<T>>; 2],
    pairs: Vec<Pair<T>>,
}

impl<T> Pairing<T> {
    pub fn new(sides: [Vec<T>; 2]) -> Self {
        Self { unpaired: sides.map(|side| side.into_iter().map(Some).collect()), pairs: Vec::new() }
    }

    pub fn pair_all<K: Hash + Eq>(&mut self, key: impl Fn(&T) -> Option<K>) {
        self.pair_groups(key, |_, _| true);
    }

    pub fn pair_equal_groups<K: Hash + Eq>(&mut self, key: impl Fn(&T) -> Option<K>) {
        self.pair_groups(key, |before, after| before == after);
    }

    pub fn pair_by_unique_key<K: Hash + Eq>(&mut self, key: impl Fn(&T) -> Option<K>) {
        self.pair_groups(key, |before, after| before == 1 && after == 1);
    }

    /// Pairs the items that share a key if `accept` returns true for their numbers on the two sides.
    pub fn pair_groups<K: Hash + Eq>(&mut self, key: impl Fn(&T) -> Option<K>, accept: impl Fn(usize, usize) -> bool) {
        let mut groups = FxHashMap::<K, [Vec<usize>; 2]>::default();
        for (side, items) in self.unpaired.iter().enumerate() {
            for (id, item) in items.iter().enumerate() {
                if let Some(key) = item.as_ref().and_then(&key) {
                    groups.entry(key).or_default()[side].push(id);
                }
            }
        }
        let mut pairs: Vec<_> = groups
            .into_values()
            .filter(|[before, after]| accept(before.len(), after.len()))
            .flat_map(|[before, after]| before.into_iter().zip(after))
            .collect();
        pairs.sort_unstable();
        for (before, after) in pairs {
            self.pairs.push([self.unpaired[0][before].take(), self.unpaired[1][after].take()]);
        }
    }

    pub fn into_pairs(mut self) -> Vec<Pair<T>> {
        let [removed, new] = self.unpaired.map(|side| side.into_iter().flatten());
        self.pairs.extend(removed.map(|item| [Some(item), None]));
        self.pairs.extend(new.map(|item| [None, Some(item)]));
        self.pairs
    }
}
