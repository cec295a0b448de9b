//! vLLM-Omni's check before stages start side by side. It charges each stage its whole fraction,
//! whatever the stage would use.

use stagefit_units::{Bytes, Verdict};

use super::device::Device;
use crate::{Cause, Finding, Kind, Limits, Machine, Pipeline};

const FOR_GRAPHS: Bytes = Bytes::gib(2);
const FOR_EACH_CARD: Bytes = Bytes::gib(2);

/// Enters each card's demand in its ledger, and reports the stages that cannot be charged.
pub(super) fn check(
    pipeline: &Pipeline,
    machine: &Machine,
    devices: &mut [Device],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for stage in &pipeline.stages {
        let diffusion = stage.kind == Some(Kind::Diffusion);
        if diffusion && stage.settings.gpu_memory_utilization.is_none() {
            findings.push(Finding {
                verdict: Verdict::DoesNotFit,
                cause: Cause::AdmissionRefused,
                stage_id: Some(stage.id),
                message: format!(
                    "A parallel start refuses {stage}: a diffusion stage must set gpu_memory_utilization."
                ),
            });
            continue;
        }
        let limits = Limits::of(stage, pipeline.engine, machine);
        let graphs = FOR_GRAPHS * u64::from(limits.graphs && !diffusion);
        for index in stage.devices.iter().flatten().filter_map(|&logical| machine.index_of(logical))
        {
            let ledger = &mut devices[index].ledger;
            let fraction =
                Bytes((ledger.total_bytes.0 as f64 * limits.gpu_memory_utilization) as u64);
            *ledger.admission_bytes.get_or_insert(FOR_EACH_CARD) += fraction + graphs;
        }
    }
    findings
}
