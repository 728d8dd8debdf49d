//! How much more memory this process can use, as Linux tells.

use std::fs;
use std::path::Path;

use procfs_core::process::{LimitValue, Limits, Status};
use procfs_core::{FromRead, Meminfo, ProcessCGroup, ProcessCGroups};

/// Bytes left under the tightest limit: the machine's, a control group's or the process's own.
pub(super) fn available() -> Option<u64> {
    available_under(Path::new("/"))
}

/// What [`available`] would be, without swap, if no other process used any.
pub(super) fn capacity() -> Option<u64> {
    capacity_under(Path::new("/"))
}

fn available_under(root: &Path) -> Option<u64> {
    let machine = from_proc::<Meminfo>(root, "meminfo");
    let swap = machine.as_ref().map_or(0, |machine| machine.swap_free);
    let free = machine.and_then(|machine| Some(machine.mem_available? + swap));
    tightest(root, free, |group, unified| left_in_group(group, unified, swap))
}

fn capacity_under(root: &Path) -> Option<u64> {
    let total = from_proc::<Meminfo>(root, "meminfo").map(|machine| machine.mem_total);
    tightest(root, total, |group, unified| {
        field(&read(&group.join(if unified { "memory.max" } else { "memory.limit_in_bytes" })), "")
    })
}

/// The least of `machine`, what the process's own limits leave, and what each control group gives.
fn tightest(
    root: &Path,
    machine: Option<u64>,
    of_group: impl Fn(&Path, bool) -> Option<u64>,
) -> Option<u64> {
    let own =
        from_proc::<Limits>(root, "self/limits").zip(from_proc::<Status>(root, "self/status"));
    let own = own
        .map(|(it, used)| [(it.max_address_space, used.vmsize), (it.max_data_size, used.vmdata)]);
    let process = own.into_iter().flatten().filter_map(|(limit, kib)| match limit.soft_limit {
        LimitValue::Value(bytes) => Some(bytes.saturating_sub(kib? << 10)),
        LimitValue::Unlimited => None,
    });
    let groups = from_proc::<ProcessCGroups>(root, "self/cgroup").into_iter().flatten();
    let groups = groups.filter_map(|ProcessCGroup { controllers, pathname, .. }| {
        let unified = controllers.is_empty();
        (unified || controllers.iter().any(|name| name == "memory")).then_some(())?;
        let mount = root.join("sys/fs/cgroup").join(controllers.join(","));
        // In a container the path may not exist, and the top of the mount has the limit.
        let lineage = Path::new(pathname.trim_start_matches('/')).ancestors();
        lineage.filter_map(|group| of_group(&mount.join(group), unified)).min()
    });
    machine.into_iter().chain(process).chain(groups).min()
}

fn left_in_group(group: &Path, unified: bool, free_swap: u64) -> Option<u64> {
    let file = |name: &str| read(&group.join(format!("memory.{name}")));
    let left = |limit, used| Some(field(&file(limit), "")?.saturating_sub(field(&file(used), "")?));
    let (memory, swap, prefix) = if unified {
        (left("max", "current")?, left("swap.max", "swap.current"), "")
    } else {
        let memory = left("limit_in_bytes", "usage_in_bytes")?;
        let with_swap = left("memsw.limit_in_bytes", "memsw.usage_in_bytes");
        (memory, with_swap.map(|both| both.saturating_sub(memory)), "total_")
    };
    // The page cache counts as used, but gives way.
    let stat = file("stat");
    let cache =
        ["active_file ", "inactive_file "].map(|name| field(&stat, &[prefix, name].concat()));
    let swap = swap.map_or(free_swap, |allowed| allowed.min(free_swap));
    Some(cache.into_iter().flatten().chain([swap]).fold(memory, u64::saturating_add))
}

fn from_proc<T: FromRead>(root: &Path, name: &str) -> Option<T> {
    T::from_read(read(&root.join("proc").join(name)).as_bytes()).ok()
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The number after `name` at the start of a line in a control group's file. `max` is no number.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn available_with(files: &[(&str, &str)]) -> Option<u64> {
        available_under(root_with(files).path())
    }

    fn root_with(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            // The parser needs all of Linux's lines, and a later one replaces an earlier.
            let base =
                if *name == MACHINE.0 { read("/proc/meminfo".as_ref()) } else { String::new() };
            fs::write(path, base + text).unwrap();
        }
        root
    }

    const MACHINE: (&str, &str) = ("proc/meminfo", "MemAvailable:  900 kB\nSwapFree: 100 kB\n");

    #[test]
    fn without_limits_the_machine_decides() {
        assert_eq!(available_with(&[]), None);
        assert_eq!(available_with(&[MACHINE]), Some(1000 << 10));
    }

    #[test]
    fn a_parent_group_limits_its_children_and_its_cache_is_free() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "0::/user/app\n"),
            ("sys/fs/cgroup/user/app/memory.max", "max\n"),
            ("sys/fs/cgroup/user/app/memory.current", "10\n"),
            ("sys/fs/cgroup/user/memory.max", "5000\n"),
            ("sys/fs/cgroup/user/memory.current", "4000\n"),
            ("sys/fs/cgroup/user/memory.swap.max", "0\n"),
            ("sys/fs/cgroup/user/memory.swap.current", "0\n"),
            ("sys/fs/cgroup/user/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n"),
        ];
        assert_eq!(available_with(&files), Some(1300));
    }

    #[test]
    fn what_others_use_does_not_lower_the_capacity() {
        let machine = ("proc/meminfo", "MemTotal: 8000 kB\nMemAvailable: 100 kB\n");
        assert_eq!(capacity_under(root_with(&[machine]).path()), Some(8000 << 10));
        let files = [
            machine,
            ("proc/self/cgroup", "0::/app\n"),
            ("sys/fs/cgroup/app/memory.max", "5000\n"),
            ("sys/fs/cgroup/app/memory.current", "4000\n"),
        ];
        assert_eq!(capacity_under(root_with(&files).path()), Some(5000));
    }

    #[test]
    fn a_version_1_group_is_found_from_inside_a_container() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "5:cpu:/docker/1\n4:memory:/docker/1\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n"),
            ("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 20\n"),
        ];
        assert_eq!(available_with(&files), Some(4020 + (100 << 10)));
    }
}
