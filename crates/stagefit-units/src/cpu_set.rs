use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Linux's largest `NR_CPUS`.
const MAX_CPUS: usize = 8192;

/// A set of logical CPUs. As text it uses taskset's list syntax (`0-3,8-14:2`); in JSON it is a list.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CpuSet(BTreeSet<usize>);

impl CpuSet {
    /// For a sentence: `CPU 3`, or `CPUs 0-3`.
    pub fn in_words(&self) -> String {
        format!("CPU{} {self}", if self.len() == 1 { "" } else { "s" })
    }

    /// How many CPUs the set holds.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the set holds no CPU.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `cpu` is in the set.
    pub fn contains(&self, cpu: usize) -> bool {
        self.0.contains(&cpu)
    }

    /// The CPUs in ascending order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = usize> + '_ {
        self.0.iter().copied()
    }

    /// The CPUs that are in both sets.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    /// Whether every CPU of this set is in `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }
}

impl FromIterator<usize> for CpuSet {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

impl Extend<usize> for CpuSet {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, cpus: I) {
        self.0.extend(cpus);
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<usize> = self.iter().collect();
        let runs = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.pad(&runs.collect::<Vec<_>>().join(","))
    }
}

/// Text that is not a CPU list.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a CPU list; write numbers below {MAX_CPUS} and ranges, such as 0-3,8 or 0-14:2"
)]
pub struct ParseCpuSetError(String);

impl FromStr for CpuSet {
    type Err = ParseCpuSetError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut cpus = Self::default();
        for item in text.split(',') {
            cpus.extend(parse_item(item).ok_or_else(|| ParseCpuSetError(text.to_owned()))?);
        }
        Ok(cpus)
    }
}

fn parse_item(item: &str) -> Option<impl Iterator<Item = usize>> {
    let number = |text: &str| text.trim().parse::<usize>().ok();
    let (first, last, stride) = match item.split_once('-') {
        None => (item, item, "1"),
        Some((first, rest)) => {
            let (last, stride) = rest.split_once(':').unwrap_or((rest, "1"));
            (first, last, stride)
        }
    };
    let (first, last, stride) = (number(first)?, number(last)?, number(stride)?);
    (first <= last && last < MAX_CPUS && stride > 0).then(|| (first..=last).step_by(stride))
}
