//! The cap on the instruction set. Each variable reaches one library only.

use stagefit_hardware::Isa;

use super::libraries::Libraries;
use crate::Lever;

/// The settings for a cap. None names a level above the host's, which would crash torch.
pub(super) fn variables(cap: Option<Isa>) -> Vec<(&'static str, &'static str)> {
    let Some(level) =
        cap.filter(|&cap| cap < Isa::Amx).zip(Isa::of_host()).map(|(cap, host)| cap.min(host))
    else {
        return Vec::new();
    };
    let (torch, one_dnn, mkl, open_blas) = match level {
        Isa::Default => ("default", "SSE41", "SSE4_2", "Nehalem"),
        Isa::Avx2 => ("avx2", "AVX2", "AVX2", "Haswell"),
        Isa::Avx512 => ("avx512", "AVX512_CORE", "AVX512", "SkylakeX"),
        Isa::Avx512Vnni => ("avx512", "AVX512_CORE_VNNI", "AVX512_E1", "SkylakeX"),
        _ => ("avx512", "AVX512_CORE_BF16", "AVX512_E3", "Cooperlake"),
    };
    vec![
        ("ATEN_CPU_CAPABILITY", torch),
        ("ONEDNN_MAX_CPU_ISA", one_dnn),
        ("MKL_ENABLE_INSTRUCTIONS", mkl),
        ("OPENBLAS_CORETYPE", open_blas),
    ]
}

pub(super) fn lever(cap: Option<Isa>, host: Option<Isa>, libraries: &Libraries) -> Lever {
    let (cap, host) = match (cap, host) {
        (None, _) => return Lever::not_applied("no cap was asked for"),
        (Some(cap), None) => {
            return Lever::not_applied(format!(
                "{cap} is a level of x86-64, which this host is not"
            ));
        }
        (Some(cap), Some(host)) => (cap, host),
    };
    if host < cap {
        return Lever::partial(format!("the host has {host}, less than {cap}"));
    }
    if host == cap {
        return Lever::held(format!("the host has {host} and nothing higher"));
    }
    let mut lever = Lever::held(format!(
        "torch, oneDNN, MKL and OpenBLAS were capped at {cap}, on a host with {host}"
    ));
    let free = libraries.ignoring_the_cap();
    if !free.is_empty() {
        lever
            .weaken(format!("no setting reaches {}, which the workload loaded", free.join(" or ")));
    }
    lever
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LeverState::{Held, NotApplied, Partial};

    #[test]
    fn the_state_follows_the_host_and_the_loaded_libraries() {
        let mut libraries = Libraries::default();
        let state = |cap, host, libraries: &Libraries| lever(Some(cap), host, libraries).state;
        assert_eq!(state(Isa::Avx2, Some(Isa::Amx), &libraries), Held);
        assert_eq!(state(Isa::Amx, Some(Isa::Avx512), &libraries), Partial);
        assert_eq!(state(Isa::Avx2, None, &libraries), NotApplied);

        libraries
            .note("7f00-7f01 r-xp 0 0:1 2 /lib/onnxruntime/capi/onnxruntime_pybind11_state.so");
        assert_eq!(state(Isa::Avx2, Some(Isa::Amx), &libraries), Partial);
        assert_eq!(state(Isa::Avx2, Some(Isa::Avx2), &libraries), Held);
    }
}
