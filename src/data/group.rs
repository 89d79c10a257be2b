//! Items in groups, by a key.

use std::hash::Hash;

use indexmap::IndexMap;

/// Groups and their members keep the order of the items.
pub(super) fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    mut key: impl FnMut(&T) -> K,
) -> IndexMap<K, Vec<T>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}
