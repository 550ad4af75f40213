//! Conversions between ROS 2's times and the standard library's.

use std::time::SystemTime;

use super::builtin_interfaces::{Duration, Time};
use crate::time::Timestamp;

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// A negative [`Duration`] has no counterpart in the standard library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the duration is negative")]
pub struct NegativeDuration;

/// Whole seconds, rounded down, and the nanoseconds after them. It saturates at 68 years either way, as rclcpp does.
fn split(nanos: i64) -> (i32, u32) {
    let nanos = nanos.clamp(join(i32::MIN, 0), join(i32::MAX, NANOS_PER_SECOND as u32 - 1));
    (nanos.div_euclid(NANOS_PER_SECOND) as i32, nanos.rem_euclid(NANOS_PER_SECOND) as u32)
}

fn join(sec: i32, nanosec: u32) -> i64 {
    i64::from(sec) * NANOS_PER_SECOND + i64::from(nanosec)
}

/// Saturates outside the years 1901 to 2038, which is all that the message can hold.
impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        let (sec, nanosec) = split(time.as_nanos());
        Self { sec, nanosec }
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        Self::from_nanos(join(time.sec, time.nanosec))
    }
}

/// Saturates outside the years 1901 to 2038, which is all that the message can hold.
impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Timestamp::from(time).into()
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        Timestamp::from(time).into()
    }
}

/// Saturates at 68 years, which is all that the message can hold.
impl From<std::time::Duration> for Duration {
    fn from(duration: std::time::Duration) -> Self {
        let (sec, nanosec) = split(duration.as_nanos().try_into().unwrap_or(i64::MAX));
        Self { sec, nanosec }
    }
}

impl TryFrom<Duration> for std::time::Duration {
    type Error = NegativeDuration;

    fn try_from(duration: Duration) -> Result<Self, NegativeDuration> {
        join(duration.sec, duration.nanosec).try_into().map(Self::from_nanos).map_err(|_| NegativeDuration)
    }
}
