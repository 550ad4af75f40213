//! The facts of the standard ROS 2 types, from which [`msgs`](crate::msgs) is generated.
//!
//! The table has a line for each type: its name, a colon, and its declarations separated by semicolons.

const TABLE: &str = include_str!("bundled.txt");

/// Each type's name and its declarations.
pub(super) fn entries() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.lines().filter_map(|line| line.split_once(':'))
}
