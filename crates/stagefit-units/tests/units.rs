//! Sizes, CPU lists and names, as users type them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stagefit_units::{Bytes, CpuSet, Verdict, near_names};

#[test]
fn sizes_take_binary_and_decimal_units() {
    for (text, bytes) in
        [("8GiB", 8 << 30), (" 0.5 gib", 1 << 29), ("2G", 2 << 30), ("2MB", 2_000_000), ("0", 0)]
    {
        assert_eq!(text.parse(), Ok(Bytes(bytes)), "{text}");
    }
}

#[test]
fn ambiguous_and_absurd_sizes_are_refused() {
    for text in ["", "8", "-1GiB", "1,5GiB", "GiB", "1.2.3MiB", "NaNGiB", "99999999999TiB"] {
        assert!(text.parse::<Bytes>().is_err(), "{text}");
    }
}

#[test]
fn sizes_are_read_from_json_numbers_and_text() {
    let sizes: Vec<Bytes> = serde_json::from_str(r#"[1024, 1024.0, "1KiB"]"#).unwrap();
    assert_eq!(sizes, [Bytes::kib(1); 3]);
    assert!(serde_json::from_str::<Bytes>("-1").is_err());
}

#[test]
fn cpu_lists_follow_taskset() {
    assert_eq!("0-10:4,1\n".parse(), Ok(CpuSet::from_iter([0, 1, 4, 8])));
    for text in ["", "3-1", "0-4:0", "a", "1,,2", "0-99999999", "2:2"] {
        assert!(text.parse::<CpuSet>().is_err(), "{text}");
    }
}

#[test]
fn the_worst_verdict_is_the_greatest() {
    assert_eq!(Verdict::Marginal.max(Verdict::Unknown), Verdict::Unknown);
    assert_eq!(Verdict::Unknown.max(Verdict::DoesNotFit), Verdict::DoesNotFit);
}

#[test]
fn near_names_rank_the_likeliest_first() {
    let known = ["x86_cpu_amx", "jetson_orin_32g", "jetson_orin_8g"];
    assert_eq!(near_names("jetson_orin_8gb", known), ["jetson_orin_8g", "jetson_orin_32g"]);
    assert_eq!(near_names("AMX", known), ["x86_cpu_amx"]);
    assert!(near_names("toaster", known).is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_shown_size_reads_back_within_its_rounding(bytes in 1..1_u64 << 50, shift in 0..50_u32) {
        let size = Bytes((bytes >> shift).max(1));
        let read: Bytes = size.to_string().parse().unwrap();
        prop_assert!((read.fraction_of(size) - 1.0).abs() <= 0.05);
    }

    #[test]
    fn a_shown_cpu_set_reads_back(cpus in prop::collection::vec(0..96_usize, 1..64)) {
        let set = CpuSet::from_iter(cpus);
        prop_assert_eq!(set.to_string().parse(), Ok(set));
    }
}
