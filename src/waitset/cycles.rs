//! The clocks at a third of their price, for code that times every callback and every write.
//!
//! Each thread reads the real clock about every 50 µs, and counts processor cycles in between. Nothing is trusted for
//! longer than that, so there is no calibration, and a counter that jumps or changes pace spoils one interval at most.

use std::cell::Cell;

use super::runtime::system_now;
use crate::time::{Instant, Now, Timestamp};

/// How many cycles a reading of the real clock serves for.
const INTERVAL: u64 = 1 << 17;

/// A pace of one nanosecond per cycle, which is slower than any real counter's.
const UNIT_PACE: u64 = 1 << 32;

#[derive(Clone, Copy)]
struct Anchor {
    cycles: u64,
    nanos: u64,
    /// Nanoseconds per cycle over the interval that ended here, in units of [`UNIT_PACE`].
    measured_pace: u64,
    /// The lesser of the last two measured, in case the counter jumped in one. Zero until known.
    pace: u64,
}

thread_local!(static ANCHOR: Cell<Anchor> = const { Cell::new(Anchor { cycles: 0, nanos: 0, measured_pace: 0, pace: 0 }) });

// The start of the interval in which the wall clock was last read, and how far it was ahead of the steady one.
thread_local!(static WALL: Cell<(u64, i64)> = const { Cell::new((0, 0)) });

#[inline]
#[expect(unsafe_code, reason = "the intrinsic is declared unsafe")]
fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[inline]
pub(super) fn estimate_now() -> Instant {
    let anchor = ANCHOR.with(Cell::get);
    let cycles = cycles();
    let elapsed = cycles.wrapping_sub(anchor.cycles);
    if elapsed >= INTERVAL {
        return renew(anchor, cycles);
    }
    if anchor.pace == 0 {
        return system_now();
    }
    Instant::from_nanos(anchor.nanos + elapsed * anchor.pace / UNIT_PACE)
}

/// The estimate, and the wall time that goes with it. The first call of each interval reads that for real.
#[inline]
pub(super) fn estimate_times(wall_time: impl FnOnce() -> Timestamp) -> Now {
    let steady = estimate_now();
    let Anchor { nanos: interval, pace, .. } = ANCHOR.with(Cell::get);
    let (read_in, ahead) = WALL.with(Cell::get);
    if read_in == interval && pace != 0 && steady.as_nanos() - interval < INTERVAL {
        return Now { steady, wall: Timestamp::from_nanos(ahead.wrapping_add_unsigned(steady.as_nanos())) };
    }
    // The wall clock first, so that estimates lag rather than lead, and the next reading is no step back.
    let now = Now { wall: wall_time(), steady: estimate_now() };
    WALL.with(|wall| wall.set((interval, now.wall.as_nanos().wrapping_sub_unsigned(now.steady.as_nanos()))));
    now
}

#[cold]
fn renew(old: Anchor, before: u64) -> Instant {
    let (now, cycles) = (system_now(), cycles());
    // The two readings are of one moment only if nothing came between them.
    if cycles.wrapping_sub(before) > INTERVAL / 64 {
        return now;
    }
    let nanos = now.as_nanos();
    let pace = nanos.saturating_sub(old.nanos) as f64 / cycles.wrapping_sub(old.cycles) as f64;
    let measured_pace = if old.cycles == 0 || pace > 1.0 { 0 } else { (pace * UNIT_PACE as f64) as u64 };
    ANCHOR
        .with(|anchor| anchor.set(Anchor { cycles, nanos, measured_pace, pace: measured_pace.min(old.measured_pace) }));
    now
}

#[cfg(all(test, not(spindle_loom)))]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn estimates_stay_near_the_real_readings_around_them() {
        // An interval at the slowest pace.
        let slack = Duration::from_nanos(INTERVAL);
        let wall_time = || Timestamp::from(SystemTime::now());
        for _ in 0..20_000 {
            let before = Now { steady: system_now(), wall: wall_time() };
            let Now { steady, wall } = estimate_times(wall_time);
            assert!(before.steady <= steady + slack && steady <= system_now() + slack);
            assert!(before.wall <= wall + slack && wall <= wall_time() + slack);
        }
    }
}
