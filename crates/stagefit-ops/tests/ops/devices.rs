use stagefit_ops::Warning;

use crate::{analyse, csv, figures, summary, times};

#[test]
fn an_op_takes_its_slowest_device_and_a_collective_the_mean() {
    let words = "Matmul:10:0 AllGather:100:0 Matmul:30:1 AllGather:200:1";
    assert_eq!(times(&summary(words).op_kinds), [("AllGather", 150), ("Matmul", 30)]);
    let apart = analyse(csv(words), |options| options.merge_devices = false).unwrap();
    assert_eq!(figures(&apart), (4, Some(340), Some(3)));
}

#[test]
fn an_op_that_one_device_lacks_is_kept_and_reported() {
    let summary = summary("A:1:0 B:2:0 B:4:1");
    assert_eq!(times(&summary.op_kinds), [("B", 4), ("A", 1)]);
    assert_eq!(summary.warnings, [Warning::DevicesDiffer { count: 1, first_row: 2 }]);
}

#[test]
fn invalid_durations_and_the_gaps_beside_them_enter_no_sum() {
    let summary = summary("A:1 B:7000000:0:-6000000 C:2:0:5000000 D:-1 E:nan F:4:0:-9");
    assert_eq!(figures(&summary), (6, Some(7), Some(2)));
    assert_eq!(summary.warnings, [Warning::InvalidDurations { count: 3, first_row: 3 }]);
}

#[test]
fn a_valid_device_stands_in_for_an_invalid_one() {
    assert_eq!(figures(&summary("A::0 A:0:1 AllReduce::0 AllReduce:8:1")).1, Some(8));
}

#[test]
fn a_window_with_no_valid_time_is_unknown() {
    assert_eq!(figures(&summary("A:")), (1, None, None));
}

#[test]
fn host_ops_are_counted_but_not_timed() {
    let words = "A:1 add(torch):500:";
    let with = summary(words);
    assert_eq!((figures(&with).1, with.host_op_count, with.warnings), (Some(1), 1, vec![]));
    let without = analyse(csv(words), |options| options.host_ops = false).unwrap();
    assert_eq!(without.totals.op_count, 1);
}
