//! Grouping by a key.

use std::hash::Hash;

use indexmap::IndexMap;

/// Groups come in the order of their first items.
pub(crate) fn group_by<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> IndexMap<K, Vec<T>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    items
        .into_iter()
        .for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}
