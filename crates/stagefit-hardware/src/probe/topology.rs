//! Which CPUs share a core, and which cores are of one kind.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use serde::Deserialize;
use stagefit_units::CpuSet;

use super::cpuinfo::CpuInfo;
use super::root::Root;
use crate::Cluster;

const CPUS: &str = "sys/devices/system/cpu";

/// Favoured x86 cores boost a few percent higher than their like. A step this large is another kind.
const UNLIKE_FREQUENCY_RATIO: f64 = 1.25;

#[derive(Deserialize)]
struct ArmCore {
    id: [u32; 2],
    name: String,
    #[serde(default)]
    efficient: bool,
}

static ARM_CORES: LazyLock<Vec<ArmCore>> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("../../data/arm-cores.yaml")).expect("the table is valid")
});

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Arm([u32; 2]),
    X86 { efficient: bool },
}

#[derive(Clone)]
struct Cpu {
    number: usize,
    /// The lowest CPU on the same core.
    core: usize,
    kind: Kind,
    max_khz: Option<u64>,
}

/// The online CPUs by kind of core, fastest first.
pub(super) struct Topology(Vec<Vec<Cpu>>);

impl Topology {
    pub(super) fn read(root: Root, info: &CpuInfo) -> Self {
        let listed = Some(info.cpus()).filter(|cpus| !cpus.is_empty());
        let online = root
            .parse(format!("{CPUS}/online"))
            .or(listed)
            .unwrap_or_else(|| root.numbered(CPUS, "cpu"));
        let threads: BTreeMap<usize, CpuSet> =
            online.iter().map(|cpu| (cpu, core_threads(root, info, cpu))).collect();
        let efficient = efficient_x86_cpus(root, &threads);

        let mut kinds: BTreeMap<Kind, Vec<Cpu>> = BTreeMap::new();
        for (&number, threads) in &threads {
            let kind = info
                .arm_id(number)
                .map_or(Kind::X86 { efficient: efficient.contains(number) }, Kind::Arm);
            let max_khz = root.parse(format!("{CPUS}/cpu{number}/cpufreq/cpuinfo_max_freq"));
            let core = threads.iter().next().unwrap_or(number);
            kinds.entry(kind).or_default().push(Cpu { number, core, kind, max_khz });
        }
        let mut clusters: Vec<_> = kinds.into_values().flat_map(split_by_frequency).collect();
        clusters.sort_by_key(|cpus| Reverse(speed(cpus)));
        Self(clusters)
    }

    pub(super) fn logical(&self) -> Option<usize> {
        Some(self.0.iter().flatten().count()).filter(|&count| count > 0)
    }

    pub(super) fn physical(&self) -> Option<usize> {
        let cores: CpuSet = self.0.iter().flatten().map(|cpu| cpu.core).collect();
        Some(cores.len()).filter(|&count| count > 0)
    }

    pub(super) fn clusters(&self) -> Vec<Cluster> {
        let cluster = |cpus: &Vec<Cpu>| Cluster {
            max_khz: max_khz(cpus),
            cpus: cpus.iter().map(|cpu| cpu.number).collect(),
        };
        self.0.iter().map(cluster).collect()
    }

    /// Such as `4 x Cortex-A76 + 4 x Cortex-A55`, if every kind is in the table.
    pub(super) fn arm_cores(&self) -> Option<String> {
        let named = self
            .0
            .iter()
            .map(|cpus| Some(format!("{} x {}", cpus.len(), arm_core(cpus[0].kind)?.1.name)));
        named
            .collect::<Option<Vec<_>>>()
            .filter(|kinds| !kinds.is_empty())
            .map(|kinds| kinds.join(" + "))
    }

    pub(super) fn choose(&self, allowed: &CpuSet, count: usize) -> CpuSet {
        if self.0.is_empty() {
            return allowed.iter().take(count).collect();
        }
        let mut taken = HashSet::new();
        let candidates = self
            .0
            .iter()
            .flatten()
            .filter(|cpu| allowed.contains(cpu.number) && taken.insert(cpu.core));
        candidates.map(|cpu| cpu.number).take(count).collect()
    }
}

fn core_threads(root: Root, info: &CpuInfo, cpu: usize) -> CpuSet {
    let place = |cpu| info.field(cpu, "physical id").zip(info.field(cpu, "core id"));
    root.parse(format!("{CPUS}/cpu{cpu}/topology/thread_siblings_list")).unwrap_or_else(|| {
        match place(cpu) {
            Some(core) => info.cpus().iter().filter(|&other| place(other) == Some(core)).collect(),
            None => CpuSet::from_iter([cpu]),
        }
    })
}

/// The kernel's own list, or else the cores without a second thread where others have one. Offline
/// CPUs take threads from any core, so then the count says nothing.
fn efficient_x86_cpus(root: Root, threads: &BTreeMap<usize, CpuSet>) -> CpuSet {
    root.parse("sys/devices/cpu_atom/cpus").unwrap_or_else(|| {
        let all_online = root
            .parse::<CpuSet>(format!("{CPUS}/present"))
            .is_none_or(|all| all.len() == threads.len());
        let hybrid = all_online && threads.values().any(|core| core.len() > 1);
        threads.iter().filter(|(_, core)| hybrid && core.len() == 1).map(|(cpu, _)| *cpu).collect()
    })
}

/// x86 has no part numbers, so dense and low-power cores show only in their frequency.
fn split_by_frequency(mut cpus: Vec<Cpu>) -> Vec<Vec<Cpu>> {
    cpus.sort_by_key(|cpu| Reverse(cpu.max_khz));
    let alike = |a: &Cpu, b: &Cpu| match (a.kind, a.max_khz, b.max_khz) {
        (Kind::X86 { .. }, Some(faster), Some(slower)) => {
            (faster as f64) < slower as f64 * UNLIKE_FREQUENCY_RATIO
        }
        _ => true,
    };
    cpus.chunk_by(alike).map(<[Cpu]>::to_vec).collect()
}

fn speed(cpus: &[Cpu]) -> (bool, Option<u64>, Option<usize>) {
    let (kind, arm) = (cpus[0].kind, arm_core(cpus[0].kind));
    let efficient =
        kind == Kind::X86 { efficient: true } || arm.is_some_and(|(_, core)| core.efficient);
    (!efficient, max_khz(cpus), arm.map(|(rank, _)| rank))
}

fn max_khz(cpus: &[Cpu]) -> Option<u64> {
    cpus.iter().filter_map(|cpu| cpu.max_khz).max()
}

fn arm_core(kind: Kind) -> Option<(usize, &'static ArmCore)> {
    let Kind::Arm(id) = kind else {
        return None;
    };
    ARM_CORES.iter().enumerate().find(|(_, core)| core.id == id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chosen_cpus_are_allowed_and_on_distinct_cores_fastest_first() {
        let cpu = |(number, core)| Cpu {
            number,
            core,
            kind: Kind::X86 { efficient: false },
            max_khz: None,
        };
        let fast = [(2, 2), (3, 2), (4, 4), (5, 4)].map(cpu).to_vec();
        let topology = Topology(vec![fast, [(0, 0), (1, 1)].map(cpu).to_vec()]);
        let chosen =
            |allowed: &str, count| topology.choose(&allowed.parse().unwrap(), count).to_string();
        assert_eq!(chosen("0-5", 2), "2,4");
        assert_eq!(chosen("1,3-5", 8), "1,3-4");
    }
}
