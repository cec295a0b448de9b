//! One running time from stamps that have no year and no zone.

use crate::header::{Header, Stamp};

const DAY_S: f64 = 86_400.0;
const DAYS_BEFORE_MONTH: [u32; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];

/// A stamp is up to this much earlier than its line.
pub const STAMP_S: f64 = 1.0;

/// Zones differ by multiples of this.
pub const ZONE_STEP_S: f64 = 900.0;

/// Lines arrive out of order, but never by this much.
const MAX_DISORDER_S: f64 = 600.0;

/// The time of a log, in seconds, as its lines are read in order.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// The earliest and the latest time so far.
    pub bounds_s: Option<(f64, f64)>,
    /// Whether January followed December.
    pub crossed_new_year: bool,
    /// Whether the stamps jumped back, so that some time is missing.
    pub went_back: bool,
    last_stamp: Option<Stamp>,
    day: i64,
    /// What puts the engine's stamps in the zone of the stamps with a year.
    zone_s: Option<f64>,
    /// Whether lines carry both kinds of stamp.
    wrapped: bool,
    /// What the clock was set back by.
    set_back_s: f64,
    /// The moment from which llama.cpp counts.
    process_began_s: Option<f64>,
}

impl Clock {
    /// The latest time so far.
    pub fn now_s(&self) -> f64 {
        self.bounds_s.map_or(0.0, |(_, now_s)| now_s)
    }

    /// The time of a line. One without a stamp gets the latest time so far.
    pub fn read(&mut self, header: &Header) -> f64 {
        if let Some(elapsed) = header.elapsed {
            let began_s = self.bounds_s.map_or(0.0, |(_, now_s)| now_s - elapsed.seconds);
            let began_s = *self.process_began_s.get_or_insert(began_s);
            self.advance(began_s);
            return self.advance(began_s + elapsed.seconds);
        }
        let Some(stamped_s) = self.stamped_s(header) else { return self.now_s() };
        let at_s = stamped_s + self.set_back_s;
        if self.bounds_s.is_some() && at_s < self.now_s() - MAX_DISORDER_S {
            self.went_back = true;
            self.set_back_s = self.now_s() - stamped_s;
            return self.now_s();
        }
        self.advance(at_s)
    }

    /// Whether stamps are finer than whole seconds.
    pub fn is_fine(&self) -> bool {
        self.process_began_s.is_some()
    }

    /// Takes a time that is known from elsewhere.
    pub fn advance(&mut self, at_s: f64) -> f64 {
        let (first_s, now_s) = self.bounds_s.unwrap_or((at_s, at_s));
        self.bounds_s = Some((first_s.min(at_s), now_s.max(at_s)));
        at_s
    }

    fn stamped_s(&mut self, header: &Header) -> Option<f64> {
        let now_s = self.bounds_s.map(|(_, now_s)| now_s - self.set_back_s);
        let is_far = |at_s: f64| now_s.is_some_and(|now_s| (at_s - now_s).abs() > ZONE_STEP_S);
        match (header.stamp, header.dated) {
            (Some(stamp), Some(dated)) => {
                let (dated_s, own_s) = (self.seconds(dated), self.seconds(stamp));
                let zone_s = ((dated_s - own_s) / ZONE_STEP_S).round() * ZONE_STEP_S;
                (self.zone_s, self.wrapped) = (Some(zone_s), true);
                // The runtime's stamp is finer, but late if the output was buffered.
                let is_prompt = (0.0..1.0).contains(&(dated_s - own_s - zone_s));
                Some(if is_prompt { dated_s } else { own_s + zone_s })
            }
            (Some(stamp), None) => {
                let own_s = self.seconds(stamp);
                let to_now_s =
                    || now_s.filter(|_| is_far(own_s)).map_or(0.0, |now_s| now_s - own_s);
                Some(own_s + *self.zone_s.get_or_insert_with(to_now_s))
            }
            (None, Some(dated)) => {
                let dated_s = self.peek_s(dated);
                let is_foreign = self.zone_s.is_some() && !self.wrapped && is_far(dated_s);
                let is_foreign = is_foreign || self.process_began_s.is_some();
                (!is_foreign).then(|| self.seconds(dated))
            }
            (None, None) => None,
        }
    }

    fn peek_s(&self, stamp: Stamp) -> f64 {
        (self.day + self.days_to(stamp)) as f64 * DAY_S + stamp.seconds
    }

    fn seconds(&mut self, stamp: Stamp) -> f64 {
        self.crossed_new_year |= stamp.month == 1 && self.last_stamp.is_some_and(|s| s.month == 12);
        self.day += self.days_to(stamp);
        self.last_stamp = Some(stamp);
        self.day as f64 * DAY_S + stamp.seconds
    }

    /// The days from the last stamp, by the shorter way round the year. The year is a leap year
    /// only if one of the two shows it.
    fn days_to(&self, stamp: Stamp) -> i64 {
        let date = |stamp: Stamp| (stamp.month, stamp.day);
        let Some(last) = self.last_stamp.filter(|&last| date(last) != date(stamp)) else {
            return 0;
        };
        let leap = date(last) == (2, 29) || date(stamp) == (2, 29);
        let ordinal = |Stamp { month, day, .. }| {
            i64::from(DAYS_BEFORE_MONTH[month as usize - 1] + day + u32::from(leap && month > 2))
        };
        (ordinal(stamp) - ordinal(last) + 182).rem_euclid(365) - 182
    }
}
