//! Ends timed sleeps a little ahead, by as long as the machine has been taking to wake this thread.
//!
//! Getting from a timer's interrupt back to a sleeping thread takes tens of microseconds. Asking to be woken that much
//! sooner removes most of it from a timer's lateness, with no spinning: a thread that comes early sleeps the rest.

use std::cell::Cell;
use std::time::Duration;

use crate::time::Instant;

const MAX_LEAD: Duration = Duration::from_micros(50);

/// A wake-up that was late for some other reason must not teach much.
const MAX_GROWTH: Duration = Duration::from_micros(1);

thread_local!(static LEAD: Cell<Duration> = const { Cell::new(Duration::ZERO) });

/// Has `sleep` last until about `deadline`, or less. It says whether it was interrupted.
pub(super) fn sleep_until(deadline: Instant, now: impl Fn() -> Instant, sleep: impl FnOnce(Instant) -> bool) {
    let lead = LEAD.with(Cell::get);
    if deadline == Instant::NEVER || deadline == Instant::ZERO || deadline - now() <= 2 * lead {
        sleep(deadline);
        return;
    }
    let alarm = Instant::ZERO + (deadline - (Instant::ZERO + lead));
    if sleep(alarm) {
        return;
    }
    // Slow growth and quick retreat settle where few wake-ups come early.
    let woke = now();
    if woke >= deadline {
        LEAD.with(|cell| cell.set((lead + ((woke - deadline) / 16).min(MAX_GROWTH)).min(MAX_LEAD)));
    } else if woke >= alarm {
        LEAD.with(|cell| cell.set(lead * 3 / 4));
    }
}
