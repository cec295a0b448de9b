/// The profile's flags as the CPU itself reports them; `None` unless it is x86-64.
#[cfg(target_arch = "x86_64")]
pub(crate) fn cpuid_flags() -> Option<Vec<String>> {
    let cpuid = raw_cpuid::CpuId::new();
    let (basic, extended) = (cpuid.get_feature_info()?, cpuid.get_extended_feature_info());
    let mut flags = vec![("f16c", basic.has_f16c()), ("fma", basic.has_fma())];
    if let Some(extended) = extended {
        // The standard library also checks that the kernel saves the wide registers.
        let avx512 = is_x86_feature_detected!("avx512f");
        flags.extend([
            ("amx_bf16", extended.has_amx_bf16()),
            ("amx_int8", extended.has_amx_int8()),
            ("amx_tile", extended.has_amx_tile()),
            ("avx2", is_x86_feature_detected!("avx2")),
            ("avx512", avx512),
            ("avx512_bf16", avx512 && extended.has_avx512_bf16()),
            ("avx512_vnni", avx512 && extended.has_avx512vnni()),
        ]);
    }
    flags.sort_unstable();
    Some(
        flags
            .into_iter()
            .filter(|(_, present)| *present)
            .map(|(name, _)| name.to_owned())
            .collect(),
    )
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn cpuid_flags() -> Option<Vec<String>> {
    None
}
