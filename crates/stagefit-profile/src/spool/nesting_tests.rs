use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Kind::{End, Enter, Exit, Pause, Run, Wait};
use super::*;

impl Sink for Vec<Finished> {
    fn stretch(&mut self, _: Stretch) {}

    fn finished(&mut self, call: Finished) {
        self.push(call);
    }
}

/// Site, total and self time of each call, from events as thread, kind, site and time.
fn calls(events: &[(u64, Kind, u32, u64)], end_ns: u64) -> Vec<(u32, u64, u64)> {
    let (mut nesting, mut finished) = (Nesting::default(), Vec::new());
    for &(thread, kind, site, at_ns) in events {
        nesting.take(Event { kind, site, serial: site, thread, at_ns }, &mut finished);
    }
    nesting.close(end_ns, &mut finished);
    finished.sort_by_key(|call| call.site);
    finished.iter().map(|call| (call.site, call.total_ns, call.self_ns)).collect()
}

#[test]
fn only_calls_on_the_same_thread_are_children() {
    let events =
        [(1, Enter, 0, 0), (2, Enter, 2, 5), (1, Enter, 1, 10), (1, Exit, 1, 40), (2, Exit, 2, 95)];
    assert_eq!(calls(&events, 100), [(0, 100, 70), (1, 30, 30), (2, 90, 90)]);
}

#[test]
fn a_generator_is_not_charged_for_its_consumer() {
    let events = [
        (1, Enter, 0, 0),
        (1, Run, 1, 10),
        (1, Pause, 1, 20),
        (1, Run, 1, 70),
        (1, Pause, 1, 85),
        (1, End, 1, 90),
        (1, Exit, 0, 100),
    ];
    assert_eq!(calls(&events, 100), [(0, 100, 75), (1, 25, 25)]);
}

#[test]
fn tasks_do_not_nest_in_each_other_and_cover_their_loop_once() {
    let events = [
        (1, Enter, 0, 0),
        (1, Run, 1, 10),
        (1, Wait, 1, 11),
        (1, Run, 2, 20),
        (1, Wait, 2, 21),
        (1, Run, 1, 50),
        (1, Enter, 3, 50),
        (1, Exit, 3, 60),
        (1, Pause, 1, 60),
        (1, Run, 2, 80),
        (1, Pause, 2, 80),
        (1, Exit, 0, 100),
    ];
    assert_eq!(calls(&events, 100), [(0, 100, 30), (1, 50, 40), (2, 60, 60), (3, 10, 10)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

    #[test]
    fn self_times_add_up_to_the_root(steps in prop::collection::vec((any::<bool>(), 0..50u64), 0..40)) {
        let (mut events, mut depth, mut now) = (vec![(1, Enter, 0, 0)], 0, 0);
        for (deeper, gap) in steps {
            now += gap;
            if deeper || depth == 0 {
                depth += 1;
                events.push((1, Enter, depth, now));
            } else {
                events.push((1, Exit, depth, now));
                depth -= 1;
            }
        }
        prop_assert_eq!(calls(&events, now).iter().map(|call| call.2).sum::<u64>(), now);
    }

    #[test]
    fn events_in_any_order_give_sound_calls(
        events in prop::collection::vec(
            (0..2u64, prop::sample::select(vec![Enter, Exit, Run, Wait, Pause, End]), 0..3u32, 0..99u64),
            0..60,
        )
    ) {
        prop_assert!(calls(&events, 50).iter().all(|&(_, total, own)| own <= total));
    }
}
