//! Random draws that depend only on a seed, a purpose and an item.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

/// The root of a tree of independent random streams.
///
/// Deriving a stream by name, in place of drawing from a shared one, keeps every draw the same
/// whatever the order of work, the thread count, or where a trial was resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed(u64);

impl Seed {
    /// The root for one of a spec's `seeds`.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// The branch for a purpose, or for an item that has a name.
    #[must_use]
    pub fn of(self, purpose: &str) -> Self {
        self.branch(b'p', purpose.as_bytes())
    }

    /// The branch for a numbered item, such as an epoch.
    #[must_use]
    pub fn nth(self, item: usize) -> Self {
        self.branch(b'n', &(item as u64).to_le_bytes())
    }

    /// A generator at the start of this branch's stream.
    pub fn generator(self) -> impl rand::Rng + use<> {
        ChaCha8Rng::seed_from_u64(self.0)
    }

    /// The items in a random order.
    pub fn shuffled<T>(self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        items.shuffle(&mut self.generator());
        items
    }

    pub(crate) fn value(self) -> u64 {
        self.0
    }

    fn branch(self, kind: u8, label: &[u8]) -> Self {
        let mut bytes = [0; 8];
        let mut hasher = blake3::Hasher::new();
        hasher
            .update(&self.0.to_le_bytes())
            .update(&[kind])
            .update(label);
        hasher.finalize_xof().fill(&mut bytes);
        Self(u64::from_le_bytes(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_differ_by_seed_purpose_and_item() {
        let root = Seed::new(1);
        let all = [
            root,
            root.of("a"),
            root.of("b"),
            root.nth(0),
            root.nth(1),
            Seed::new(2).of("a"),
            root.of("a").nth(0),
        ];
        let distinct: std::collections::HashSet<_> = all.iter().map(|seed| seed.0).collect();
        assert_eq!(distinct.len(), all.len());
    }

    // Stored trials are only valid while the streams stay as they are.
    #[test]
    fn a_shuffle_is_the_same_in_every_release() {
        insta::assert_compact_debug_snapshot!(Seed::new(1).of("order").shuffled(0..8), @"[0, 1, 3, 5, 4, 6, 2, 7]");
    }
}
