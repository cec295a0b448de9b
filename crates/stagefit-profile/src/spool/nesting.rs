//! Turns one process's events into calls, with self time from their nesting.
//!
//! A call's parent is whatever hooked call holds the thread when its clock starts. A coroutine lets
//! go of the thread while it awaits, so other tasks never become its children. The children of one
//! call may overlap, as tasks do under a function that runs an event loop; the parent then loses the
//! time in which any of them was open, and not their sum.

use std::collections::HashMap;

use super::record::{Event, Kind};

/// A call that is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Finished {
    pub(super) site: u32,
    pub(super) total_ns: u64,
    pub(super) self_ns: u64,
    /// Its process ended first.
    pub(super) cut_short: bool,
}

/// A stretch in which a call's clock ran: the whole call, except for a generator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stretch {
    /// Counts from 1 within the process.
    pub(crate) id: u64,
    pub(crate) parent: Option<u64>,
    pub(crate) site: u32,
    pub(crate) thread: u64,
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
}

pub(super) trait Sink {
    fn stretch(&mut self, stretch: Stretch);
    fn finished(&mut self, call: Finished);
}

type Slot = usize;

#[derive(Debug, Default)]
pub(super) struct Nesting {
    calls: Vec<Option<Call>>,
    free: Vec<Slot>,
    stacks: HashMap<u64, Vec<Slot>>,
    resumables: HashMap<u32, Slot>,
    stretches: u64,
}

#[derive(Debug, Default)]
struct Call {
    site: u32,
    resumable: bool,
    total_ns: u64,
    covered_ns: u64,
    clock: Option<Clock>,
    stretches: u64,
    /// The stretch that only made the generator or coroutine. It is shown if no other follows.
    making: Option<Stretch>,
}

#[derive(Debug)]
struct Clock {
    id: u64,
    thread: u64,
    since_ns: u64,
    parent: Option<(Slot, u64)>,
    open_children: u32,
    covered_since_ns: u64,
}

impl Nesting {
    /// An end without a start, as a forked child sees for its parent's calls, is passed over.
    pub(super) fn take(&mut self, event: Event, sink: &mut impl Sink) -> Option<()> {
        let Event { kind, site, serial, thread, at_ns } = event;
        match kind {
            Kind::Enter => {
                let slot = self.allocate(Call { site, ..Call::default() });
                self.run(slot, thread, at_ns)?;
            }
            Kind::Exit => {
                let slot = self.release(thread, |_, call| call.site == site && !call.resumable)?;
                self.finish(slot, at_ns, false, sink)?;
            }
            Kind::Run => {
                let slot = self.resumables.get(&serial).copied().unwrap_or_else(|| {
                    self.allocate(Call { site, resumable: true, ..Call::default() })
                });
                self.resumables.insert(serial, slot);
                self.run(slot, thread, at_ns)?;
            }
            Kind::Wait | Kind::Pause => {
                let slot = *self.resumables.get(&serial)?;
                self.release(thread, |held, _| held == slot);
                if kind == Kind::Pause {
                    self.stop_clock(slot, at_ns, sink)?;
                }
            }
            Kind::End => {
                let slot = self.resumables.remove(&serial)?;
                self.release(thread, |held, _| held == slot);
                self.finish(slot, at_ns, false, sink)?;
            }
        }
        Some(())
    }

    /// Ends the calls that were open when the process ended.
    pub(super) fn close(mut self, at_ns: u64, sink: &mut impl Sink) {
        for slot in 0..self.calls.len() {
            let running = self.clock(slot).is_some();
            self.finish(slot, at_ns, running, sink);
        }
    }

    fn allocate(&mut self, call: Call) -> Slot {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.calls.push(None);
            self.calls.len() - 1
        });
        self.calls[slot] = Some(call);
        slot
    }

    fn clock(&mut self, slot: Slot) -> Option<&mut Clock> {
        self.calls[slot].as_mut()?.clock.as_mut()
    }

    fn run(&mut self, slot: Slot, thread: u64, at_ns: u64) -> Option<()> {
        let stack = self.stacks.entry(thread).or_default();
        let holder = stack.last().copied();
        stack.push(slot);
        if self.clock(slot).is_none() {
            let parent =
                holder.and_then(|holder| Some((holder, self.clock(holder)?.open_child(at_ns))));
            self.stretches += 1;
            self.calls[slot].as_mut()?.clock = Some(Clock {
                id: self.stretches,
                thread,
                since_ns: at_ns,
                parent,
                open_children: 0,
                covered_since_ns: at_ns,
            });
        }
        Some(())
    }

    /// Takes a call off its thread. It is the top one, unless greenlets have switched stacks.
    fn release(&mut self, thread: u64, is_it: impl Fn(Slot, &Call) -> bool) -> Option<Slot> {
        let stack = self.stacks.get_mut(&thread)?;
        let found = |&slot: &Slot| self.calls[slot].as_ref().is_some_and(|call| is_it(slot, call));
        let position = stack.iter().rposition(found)?;
        Some(stack.remove(position))
    }

    fn stop_clock(&mut self, slot: Slot, at_ns: u64, sink: &mut impl Sink) -> Option<()> {
        let call = self.calls[slot].as_mut()?;
        let clock = call.clock.take()?;
        let end_ns = at_ns.max(clock.since_ns);
        call.total_ns += end_ns - clock.since_ns;
        if clock.open_children > 0 {
            call.covered_ns += end_ns.saturating_sub(clock.covered_since_ns);
        }
        let Clock { id, thread, since_ns: start_ns, parent, .. } = clock;
        let stretch = Stretch {
            id,
            parent: parent.map(|it| it.1),
            site: call.site,
            thread,
            start_ns,
            end_ns,
        };
        call.stretches += 1;
        call.making = (call.resumable && call.stretches == 1).then_some(stretch);
        if call.making.is_none() {
            sink.stretch(stretch);
        }
        if let Some((parent, id)) = parent {
            self.close_child(parent, id, end_ns);
        }
        Some(())
    }

    /// The id tells whether the parent's stretch is still the one that the child began in.
    fn close_child(&mut self, parent: Slot, id: u64, at_ns: u64) -> Option<()> {
        let call = self.calls[parent].as_mut()?;
        let clock = call.clock.as_mut().filter(|clock| clock.id == id)?;
        clock.open_children -= 1;
        if clock.open_children == 0 {
            call.covered_ns += at_ns.saturating_sub(clock.covered_since_ns);
        }
        Some(())
    }

    fn finish(
        &mut self,
        slot: Slot,
        at_ns: u64,
        cut_short: bool,
        sink: &mut impl Sink,
    ) -> Option<()> {
        self.stop_clock(slot, at_ns, sink);
        let Call { site, total_ns, covered_ns, making, .. } = self.calls[slot].take()?;
        self.free.push(slot);
        if let Some(stretch) = making {
            sink.stretch(stretch);
        }
        let self_ns = total_ns.saturating_sub(covered_ns);
        sink.finished(Finished { site, total_ns, self_ns, cut_short });
        Some(())
    }
}

impl Clock {
    fn open_child(&mut self, at_ns: u64) -> u64 {
        if self.open_children == 0 {
            self.covered_since_ns = at_ns;
        }
        self.open_children += 1;
        self.id
    }
}

#[cfg(test)]
#[path = "nesting_tests.rs"]
mod tests;
