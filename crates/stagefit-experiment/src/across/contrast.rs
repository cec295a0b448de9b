//! One experiment's figures against another's.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Serialize;
use stagefit_runner::Levers;
use stagefit_units::Verdict;

use super::differences::{of_definitions, of_hosts};
use super::gather::listed;
use super::{Gathered, Metric, Unit};
use crate::{Difference, Error, Row, Summary};

/// The differences between two experiments of one kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Contrast {
    /// The version of this layout: 1.
    pub schema: u32,
    /// The cases or configs that both have, in the base's order.
    pub pairs: Vec<Pair>,
    /// Those that only the base has.
    pub only_in_base: Vec<String>,
    /// Those that only the new results have.
    pub only_in_new: Vec<String>,
    /// The runs that the new experiment planned, and has not finished.
    pub unfinished: Vec<String>,
    /// Reasons why a difference may not be due to the change under test.
    pub warnings: Vec<String>,
}

/// One case or config on both sides.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pair {
    /// Its name, without `_rN`.
    pub name: String,
    /// How its runs ended in the base.
    pub base: Standing,
    /// How they ended in the new results.
    pub new: Standing,
    /// The figures that both sides have.
    pub shifts: Vec<Shift>,
    /// The figures that only the base has.
    pub lost: Vec<Metric>,
}

/// How the runs of a case or config ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// How many there are.
    pub runs: usize,
    /// How many failed. They are in none of the figures.
    pub failed: usize,
    /// The worst verdict.
    pub verdict: Option<Verdict>,
    /// Whether all keep up.
    pub keeps_up: Option<bool>,
    /// Whether all that succeeded meet their requirements.
    pub meets_requirements: bool,
}

/// One figure on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shift {
    /// Which figure.
    pub metric: Metric,
    /// The unit of the figures here.
    pub unit: Unit,
    /// The base's mean.
    pub base: f64,
    /// The new mean.
    pub new: f64,
    /// How many values each mean is of.
    pub counts: [usize; 2],
    /// The new less the base, with its 95% margin.
    pub difference: Difference,
    /// What the margin is taken over.
    pub noise: Noise,
    /// What the difference means.
    pub movement: Movement,
}

/// The repeats that show a figure's noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Noise {
    /// Separate launches.
    Launches,
    /// The requests of one launch, which do not show how launches differ.
    Requests,
    /// There are none.
    Unknown,
}

/// What a [`Shift`] means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Movement {
    /// Better, beyond the noise.
    Better,
    /// Worse, beyond the noise.
    Worse,
    /// The confidence interval includes zero.
    WithinNoise,
    /// One side has a single value, so the noise is unknown.
    OneRun,
}

/// What decides which values are set against each other.
#[derive(Clone, Copy)]
struct Method {
    as_scripts: bool,
    same_requests: bool,
}

impl Contrast {
    /// Refuses experiments of two kinds, and those with no case or config in common.
    pub fn between(base: &Gathered, new: &Gathered) -> Result<Self, Error> {
        let (before, after) = (&base.summary, &new.summary);
        if before.kind != after.kind {
            return Err(Error::Usage(format!(
                "the base is of {}, and the new results are of {}; compare two of one kind",
                before.kind, after.kind
            )));
        }
        let (of_base, of_new) = (groups(before), groups(after));
        let (only_in_base, only_in_new) = (only_in(&of_base, &of_new), only_in(&of_new, &of_base));
        let shared: Vec<_> = of_base
            .iter()
            .filter_map(|(&name, rows)| Some((name, &rows[..], &of_new.get(name)?[..])))
            .collect();
        if shared.is_empty() {
            return Err(Error::Usage(format!(
                "no run has the same name on both sides: the base has {}, and the new results have {}",
                listed(&only_in_base),
                listed(&only_in_new)
            )));
        }
        let is_alike = |name: &&str| before.settings.get(*name) == after.settings.get(*name);
        let method = Method {
            as_scripts: before.schema.is_none() || after.schema.is_none(),
            same_requests: ["workload", "prompts", "repeat"].iter().all(is_alike),
        };
        let mut warnings = warnings(base, new);
        warnings.extend(lever_warnings(&shared));
        Ok(Self {
            schema: 1,
            pairs: shared
                .iter()
                .map(|&(name, base, new)| Pair::of(name, base, new, method))
                .collect(),
            only_in_base,
            only_in_new,
            unfinished: after.missing().into_iter().map(str::to_owned).collect(),
            warnings,
        })
    }
}

type Groups<'a> = IndexMap<&'a str, Vec<&'a Row>>;

fn groups(summary: &Summary) -> Groups<'_> {
    let unfinished: HashSet<&str> = summary.missing().into_iter().collect();
    let mut groups = Groups::new();
    for row in summary.rows.iter().filter(|row| !unfinished.contains(row.name())) {
        groups.entry(row.group()).or_default().push(row);
    }
    groups
}

fn only_in(one: &Groups, other: &Groups) -> Vec<String> {
    one.keys().filter(|name| !other.contains_key(*name)).map(|&name| name.to_owned()).collect()
}

fn warnings(base: &Gathered, new: &Gathered) -> Vec<String> {
    let (before, after) = (&base.summary, &new.summary);
    let hosts = match (&before.host, &after.host) {
        (Some(a), Some(b)) => of_hosts(a, b).map(|how| format!("The hosts differ: {how}.")),
        _ => Some(
            "A Python script's summary records neither its host nor its levers, so they may \
             differ. Memory is compared as summed resident sizes."
                .to_owned(),
        ),
    };
    let settings = of_definitions(before, after, &["repeat"]);
    let settings =
        (!settings.is_empty()).then(|| format!("The settings differ: {}.", settings.join("; ")));
    let own = [("Base", base), ("New", new)]
        .into_iter()
        .flat_map(|(side, it)| it.warnings.iter().map(move |text| format!("{side}: {text}")));
    hosts.into_iter().chain(settings).chain(own).collect()
}

/// One warning for each way in which a lever differs, with the runs that it concerns.
fn lever_warnings(shared: &[(&str, &[&Row], &[&Row])]) -> Vec<String> {
    fn levers<'a>(rows: &[&'a Row]) -> Option<&'a Levers> {
        rows.iter().filter(|row| row.succeeded()).find_map(|row| row.levers.as_ref())
    }
    let mut ways: IndexMap<String, Vec<&str>> = IndexMap::new();
    for &(name, base, new) in shared {
        let Some((base, new)) = levers(base).zip(levers(new)) else { continue };
        for ((lever, was), (_, is)) in base.named().into_iter().zip(new.named()) {
            if was.state != is.state {
                let way = format!("{lever} {} against {}", was.state, is.state);
                ways.entry(way).or_default().push(name);
            }
        }
    }
    ways.iter()
        .map(|(way, names)| format!("The levers differ in {}: {way}.", listed(names)))
        .collect()
}

impl Pair {
    fn of(name: &str, base: &[&Row], new: &[&Row], method: Method) -> Self {
        let [before, after] = [base, new]
            .map(|rows| rows.iter().copied().filter(|row| row.succeeded()).collect::<Vec<_>>());
        let (mut shifts, mut lost) = (Vec::new(), Vec::new());
        for &metric in Metric::ALL {
            let is_in_base =
                || before.iter().any(|row| metric.of(row, method.as_scripts).is_some());
            match Shift::of(metric, &before, &after, method) {
                Some(shift) => shifts.push(shift),
                None if is_in_base() => lost.push(metric),
                None => {}
            }
        }
        Self {
            name: name.to_owned(),
            base: Standing::of(base),
            new: Standing::of(new),
            shifts,
            lost,
        }
    }
}

impl Standing {
    fn of(rows: &[&Row]) -> Self {
        Self {
            runs: rows.len(),
            failed: rows.iter().filter(|row| !row.succeeded()).count(),
            verdict: rows.iter().filter_map(|row| row.verdict).max(),
            keeps_up: rows.iter().filter_map(|row| row.keeps_up).min(),
            meets_requirements: rows.iter().all(|row| !row.succeeded() || row.unmet.is_empty()),
        }
    }
}

impl Shift {
    fn of(metric: Metric, base: &[&Row], new: &[&Row], method: Method) -> Option<Self> {
        let requests = match (base, new) {
            ([base], [new]) => metric.by_request(base).zip(metric.by_request(new)),
            _ => None,
        };
        let launches = |rows: &[&Row]| -> Vec<f64> {
            rows.iter().filter_map(|row| metric.of(row, method.as_scripts)).collect()
        };
        let repeats = if requests.is_some() { Noise::Requests } else { Noise::Launches };
        let (base, new) = requests.unwrap_or_else(|| (launches(base), launches(new)));
        let difference =
            if repeats == Noise::Requests && method.same_requests && base.len() == new.len() {
                paired(&base, &new)?
            } else {
                Difference::between(&base, &new)?
            };
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        Some(Self {
            metric,
            unit: metric.unit(),
            base: mean(&base),
            new: mean(&new),
            counts: [base.len(), new.len()],
            difference,
            noise: difference.margin.map_or(Noise::Unknown, |_| repeats),
            movement: match difference.is_significant() {
                None => Movement::OneRun,
                Some(false) => Movement::WithinNoise,
                Some(true) if metric.worsening(difference.mean) > 0.0 => Movement::Worse,
                Some(true) => Movement::Better,
            },
        })
    }

    /// The difference as a fraction of the base; `None` if the base is zero.
    pub fn relative(&self) -> Option<f64> {
        Some(self.difference.mean / self.base).filter(|fraction| fraction.is_finite())
    }
}

/// Each request against the same one, so that the prompts' lengths do not count as noise. Welch's
/// interval against an exact zero is the one-sample t interval.
fn paired(base: &[f64], new: &[f64]) -> Option<Difference> {
    let differences: Vec<f64> = new.iter().zip(base).map(|(new, base)| new - base).collect();
    Difference::between(&[0.0; 2], &differences)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_audio(base: &[f64], new: &[f64], same_requests: bool) -> Shift {
        let row = |values: &[f64]| Row {
            ttfa_p50: Some(values[0]),
            samples: [("ttfa_p50".to_owned(), values.to_vec())].into(),
            ..Row::default()
        };
        let method = Method { as_scripts: false, same_requests };
        Shift::of(Metric::FirstAudio, &[&row(base)], &[&row(new)], method).unwrap()
    }

    #[test]
    fn pairing_finds_a_shift_that_the_prompts_spread_would_hide() {
        let (base, new) = ([100.0, 500.0, 900.0], [149.0, 550.0, 951.0]);
        assert_eq!(first_audio(&base, &new, false).movement, Movement::WithinNoise);

        let shift = first_audio(&base, &new, true);
        assert_eq!((shift.movement, shift.noise), (Movement::Worse, Noise::Requests));
        // The differences have a deviation of 1 ms, and t is 4.303 at two degrees of freedom.
        assert!((shift.difference.margin.unwrap() - 4.303e-3 / 3.0_f64.sqrt()).abs() < 1e-6);
    }

    #[test]
    fn one_request_cannot_tell() {
        let shift = first_audio(&[100.0], &[900.0, 901.0], true);
        assert_eq!((shift.movement, shift.noise), (Movement::OneRun, Noise::Unknown));
    }
}
