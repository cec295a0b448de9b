use stagefit_units::Bytes;

use super::Row;

/// What each run must achieve. A figure that a run did not measure misses its requirement.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Requirements {
    /// The longest time to ready.
    pub max_start_s: Option<f64>,
    /// The longest time to first audio or token: the median, or the first request's if it is the only one.
    pub max_first_output_ms: Option<f64>,
    /// The highest median real-time factor.
    pub max_rtf: Option<f64>,
    /// The lowest median tokens a second.
    pub min_tokens_per_s: Option<f64>,
    /// The most memory in any one pool.
    pub max_memory: Option<Bytes>,
}

impl Requirements {
    pub(crate) fn unmet_by(&self, row: &Row) -> Vec<String> {
        let in_pools =
            row.memory.iter().flat_map(|memory| &memory.pools).map(|pool| pool.peak_bytes);
        let memory =
            in_pools.chain(row.peak_memory_bytes).chain(row.peak_gpu_mib.map(Bytes::mib)).max();
        let first_output = row.ttfa_p50.or(row.ttft_p50).or(row.first_output_ms());
        let unmet = [
            miss("the start", row.init_s, self.max_start_s, f64::le, |s| format!("{s:.2} s")),
            miss("the first output", first_output, self.max_first_output_ms, f64::le, |ms| {
                format!("{ms:.0} ms")
            }),
            miss("the real-time factor", row.rtf_total_p50, self.max_rtf, f64::le, |rtf| {
                format!("{rtf:.3}")
            }),
            miss("the pace", row.tokens_per_s_p50, self.min_tokens_per_s, f64::ge, |pace| {
                format!("{pace:.1} tokens/s")
            }),
            miss("the peak memory", memory, self.max_memory, Bytes::le, |bytes| bytes.to_string()),
        ];
        unmet.into_iter().flatten().collect()
    }

    /// Speech keeps up when it is made faster than it plays. Text has no such pace unless one is set.
    pub(crate) fn keeps_up(&self, row: &Row) -> Option<bool> {
        let speech = row.rtf_total_p50.map(|rtf| rtf <= 1.0);
        speech.or_else(|| Some(row.tokens_per_s_p50? >= self.min_tokens_per_s?))
    }
}

fn miss<T: Copy>(
    what: &str,
    got: Option<T>,
    required: Option<T>,
    meets: fn(&T, &T) -> bool,
    show: fn(T) -> String,
) -> Option<String> {
    let required = required?;
    match got {
        Some(got) if meets(&got, &required) => None,
        Some(got) => {
            Some(format!("{what} was {}, against a requirement of {}", show(got), show(required)))
        }
        None => {
            Some(format!("{what} was not measured, against a requirement of {}", show(required)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missed_or_unmeasured_figure_is_unmet() {
        let required = Requirements {
            max_start_s: Some(5.0),
            max_rtf: Some(0.5),
            min_tokens_per_s: Some(9.0),
            ..Requirements::default()
        };
        let row = Row { init_s: Some(5.0), rtf_total_p50: Some(0.8), ..Row::default() };
        let expected = [
            "the real-time factor was 0.800, against a requirement of 0.500",
            "the pace was not measured, against a requirement of 9.0 tokens/s",
        ];
        assert_eq!(required.unmet_by(&row), expected);
        assert_eq!(required.keeps_up(&row), Some(true));
    }
}
