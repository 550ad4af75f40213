//! How much memory the system lets this process have.

use std::fs;
use std::path::Path;

/// The least of its resource limits and of the limits of its control groups. Only Linux tells.
pub(crate) fn memory_limit() -> Option<usize> {
    limit_in(&|path| fs::read_to_string(path).unwrap_or_default())
}

fn limit_in(read: &dyn Fn(&Path) -> String) -> Option<usize> {
    // No limit is spelled `unlimited` or `max`.
    let number = |text: &str| text.split_whitespace().next()?.parse().ok();
    let (resources, groups) = (read("/proc/self/limits".as_ref()), read("/proc/self/cgroup".as_ref()));
    let of_resources = ["Max data size", "Max address space"].map(|name| number(resources.split_once(name)?.1));
    let of_group = |line: &str| {
        let (mount, file, group) = match line.split_once(':')?.1.split_once(":/")? {
            ("", group) => ("/sys/fs/cgroup", "memory.max", group),
            ("memory", group) => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => return None,
        };
        // The limit of an enclosing group holds too, and a container may have its own group at the mount point.
        Path::new(group).ancestors().filter_map(|group| number(&read(&Path::new(mount).join(group).join(file)))).min()
    };
    groups.lines().map(of_group).chain(of_resources).flatten().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_of_all_limits_holds() {
        let limit = |files: &[(&str, &str)]| {
            limit_in(&|path| files.iter().find(|(name, _)| path == Path::new(name)).map_or("", |it| it.1).into())
        };
        let resources = ("/proc/self/limits", "Max data size  900  unlimited  bytes\nMax address space  unlimited");
        let groups = ("/proc/self/cgroup", "4:memory:/docker/1\n3:cpuset:/\n0::/robot/node\n");
        let own = ("/sys/fs/cgroup/robot/node/memory.max", "max\n");
        assert_eq!(limit(&[groups, own]), None);
        assert_eq!(limit(&[resources, groups, own]), Some(900));
        assert_eq!(limit(&[resources, groups, own, ("/sys/fs/cgroup/robot/memory.max", "500\n")]), Some(500));
        assert_eq!(limit(&[resources, groups, ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n")]), Some(700));
    }
}
