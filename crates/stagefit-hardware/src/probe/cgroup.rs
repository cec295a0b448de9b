//! A container's limits, from either version of control groups. They are only read.

use std::path::{Path, PathBuf};

use stagefit_units::{Bytes, CpuSet};

use super::root::Root;
use crate::ContainerLimits;

/// Version 1 writes "no limit" as a number near `i64::MAX`.
const NO_LIMIT: Bytes = Bytes(1 << 62);

/// The tightest limits on the process's group and those above it, where they are below the machine's.
pub(super) fn limits(root: Root, cpus: Option<usize>, ram: Option<Bytes>) -> ContainerLimits {
    let membership = root.text("proc/self/cgroup").unwrap_or_default();
    let groups = |controller| [groups(&membership, ""), groups(&membership, controller)].concat();

    let memory = groups("memory").into_iter().filter_map(|group| {
        root.parse(group.join("memory.max"))
            .or_else(|| root.parse(group.join("memory.limit_in_bytes")))
            .map(Bytes)
    });
    let quotas = groups("cpu").into_iter().filter_map(|group| quota(root, &group));
    let cpusets = groups("cpuset").into_iter().filter_map(|group| {
        let cpus = root
            .parse(group.join("cpuset.cpus.effective"))
            .or_else(|| root.parse(group.join("cpuset.cpus")));
        cpus.map(|cpus: CpuSet| cpus.len() as f64)
    });
    ContainerLimits {
        cpus: quotas
            .chain(cpusets)
            .reduce(f64::min)
            .filter(|&cores| cpus.is_none_or(|all| cores < all as f64)),
        memory_bytes: memory.min().filter(|&limit| limit < ram.unwrap_or(NO_LIMIT)),
    }
}

/// The folders from the process's group up to the top. The empty controller is version 2.
fn groups(membership: &str, controller: &str) -> Vec<PathBuf> {
    let own = membership.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then_some(path)
    });
    let mount = Path::new("sys/fs/cgroup").join(controller);
    Path::new(own.unwrap_or_default().trim_start_matches('/'))
        .ancestors()
        .map(|group| mount.join(group))
        .collect()
}

fn quota(root: Root, group: &Path) -> Option<f64> {
    let (allowed, period): (u64, u64) = match root.text(group.join("cpu.max")) {
        Some(text) => {
            let (allowed, period) = text.trim().split_once(' ')?;
            (allowed.parse().ok()?, period.parse().ok()?)
        }
        None => (
            root.parse(group.join("cpu.cfs_quota_us"))?,
            root.parse(group.join("cpu.cfs_period_us"))?,
        ),
    };
    (period > 0).then(|| allowed as f64 / period as f64)
}
