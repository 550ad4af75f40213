//! The map for what is looked up often and needs no sorting.

/// A hash map whose order follows from its insertions and removals alone, so that a simulation repeats itself.
pub(crate) type Table<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
