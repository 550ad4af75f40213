//! What a name that matches nothing was probably meant to be.

/// No real name is longer, and comparing takes the product of the lengths.
const MAX_COMPARED: usize = 256;

/// The candidate that `name` is the likeliest misspelling of: it differs in case, or by a slip or two of the fingers.
///
/// ```
/// assert_eq!(spindle::ros::near_miss("/cmd_vle", ["/odom", "/cmd_vel"]), Some("/cmd_vel"));
/// assert_eq!(spindle::ros::near_miss("/scan", ["/odom", "/cmd_vel"]), None);
/// ```
pub fn near_miss<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (lowered, allowed) = (name.to_lowercase(), (name.len() / 4).min(2));
    let comparable = |other: &&str| *other != name && other.len().abs_diff(name.len()) <= allowed;
    let others = candidates.into_iter().filter(comparable).filter(|_| name.len() <= MAX_COMPARED);
    let slips = others.map(|other| (strsim::osa_distance(&lowered, &other.to_lowercase()), other));
    slips.filter(|&(slips, _)| slips <= allowed).min().map(|(_, other)| other)
}
