//! `/proc/cpuinfo`. procfs's reader takes neither ARM's flags nor its older layouts.

use std::collections::{BTreeMap, HashMap};

use stagefit_units::CpuSet;

use super::root::Root;

/// The profile's name for each flag, and the kernel's. Sorted by the first.
const FLAGS: [(&str, &str); 18] = [
    ("amx_bf16", "amx_bf16"),
    ("amx_int8", "amx_int8"),
    ("amx_tile", "amx_tile"),
    ("avx2", "avx2"),
    ("avx512", "avx512f"),
    ("avx512_bf16", "avx512_bf16"),
    ("avx512_vnni", "avx512_vnni"),
    ("bf16", "bf16"),
    ("dotprod", "asimddp"),
    ("f16c", "f16c"),
    ("fma", "fma"),
    ("fp16_arith", "asimdhp"),
    ("i8mm", "i8mm"),
    ("neon", "asimd"),
    ("neon", "neon"),
    ("sme", "sme"),
    ("sve", "sve"),
    ("sve2", "sve2"),
];

type Fields = HashMap<String, String>;

#[derive(Default)]
pub(super) struct CpuInfo {
    processors: BTreeMap<usize, Fields>,
    /// The first value of each key. Older kernels state most keys once, for all processors.
    first: Fields,
}

impl CpuInfo {
    pub(super) fn read(root: Root) -> Self {
        let mut info = Self::default();
        let mut current = None;
        for (key, value) in root
            .text("proc/cpuinfo")
            .unwrap_or_default()
            .lines()
            .filter_map(|line| line.split_once(':'))
        {
            let (key, value) = (key.trim(), value.trim());
            if key == "processor" {
                current = value.parse().ok();
            }
            if let Some(cpu) = current {
                info.processors.entry(cpu).or_default().insert(key.to_owned(), value.to_owned());
            }
            info.first.entry(key.to_owned()).or_insert_with(|| value.to_owned());
        }
        info
    }

    pub(super) fn cpus(&self) -> CpuSet {
        self.processors.keys().copied().collect()
    }

    pub(super) fn field(&self, cpu: usize, key: &str) -> Option<&str> {
        self.processors.get(&cpu)?.get(key).map(String::as_str)
    }

    /// `CPU implementer` and `CPU part`.
    pub(super) fn arm_id(&self, cpu: usize) -> Option<[u32; 2]> {
        let hex = |key| {
            let text = self.field(cpu, key).or_else(|| self.any(&[key]))?;
            u32::from_str_radix(text.trim_start_matches("0x"), 16).ok()
        };
        Some([hex("CPU implementer")?, hex("CPU part")?])
    }

    pub(super) fn model(&self) -> Option<String> {
        self.any(&["model name", "Hardware", "Processor"]).map(str::to_owned)
    }

    pub(super) fn flags(&self) -> Vec<String> {
        let present = FLAGS.iter().filter(|(_, kernel)| self.has(kernel));
        let mut names: Vec<String> = present.map(|(name, _)| (*name).to_owned()).collect();
        names.dedup();
        names
    }

    pub(super) fn arch(&self) -> &'static str {
        match self.any(&["CPU architecture"]) {
            Some("8" | "9" | "AArch64") => "aarch64",
            _ if self.has("asimd") => "aarch64",
            Some(_) => "arm",
            None if self.any(&["flags", "vendor_id"]).is_some() => "x86_64",
            None => "unknown",
        }
    }

    fn has(&self, flag: &str) -> bool {
        self.any(&["flags", "Features"])
            .is_some_and(|flags| flags.split_whitespace().any(|have| have == flag))
    }

    fn any(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.first.get(*key)).map(String::as_str)
    }
}
