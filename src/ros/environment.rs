//! The ROS 2 settings that Spindle cannot honour, which must not pass in silence.

use crate::{Error, Result};

/// Refuses what would be unsafe to ignore, and gives a warning for each setting that will keep peers out of reach.
pub(super) fn check(variable: impl Fn(&str) -> Option<String>) -> Result<Vec<String>> {
    let set = |name| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    if let Some(value) = set("ROS_SECURITY_ENABLE").filter(|value| value.eq_ignore_ascii_case("true")) {
        let reason = "Spindle does not implement DDS Security, and will not talk in the clear in its place; \
                      unset the variable to run without security";
        return Err(Error::invalid(format!("ROS_SECURITY_ENABLE={value}"), reason));
    }
    let server = ["ROS_DISCOVERY_SERVER", "ROS2_EASY_MODE"].into_iter().filter_map(|name| {
        let advice = "a Fast DDS discovery server admits only Fast DDS, so nodes that use it will not see this one; \
                      list hosts in ROS_STATIC_PEERS instead";
        set(name).map(|value| format!("{name}={value:?} is ignored: {advice}"))
    });
    let is_dds = |name: &String| ["dds", "fastrtps", "connext"].iter().any(|vendor| name.contains(vendor));
    let middleware = set("RMW_IMPLEMENTATION").filter(|name| !is_dds(name)).map(|name| {
        format!(
            "RMW_IMPLEMENTATION={name:?} is not DDS, which is all that Spindle speaks, so nodes that use it will not \
             see this one; run them with rmw_fastrtps_cpp or rmw_cyclonedds_cpp"
        )
    });
    Ok(server.chain(middleware).collect())
}
