//! Refuses a QoS that contradicts itself (DDS 1.4, 2.2.3) or cannot be announced.

use super::{History, Qos};
use crate::{Error, Result};

/// A discovery parameter has a 16-bit length, which also covers the value's own length and padding.
const MAX_PARAMETER_BYTES: usize = 65_000;

impl Qos {
    /// Checks that the policies make sense together. Creating a writer or a reader does so too.
    pub fn validate(&self) -> Result<()> {
        self.check_counts()
            .and_then(|()| self.check_durations())
            .and_then(|()| self.check_announcement())
            .map_err(|reason| Error::invalid("QoS", reason))
    }

    fn check_counts(&self) -> Result<(), String> {
        let depth = match self.history {
            History::KeepLast(depth) => Some(depth),
            History::KeepAll => None,
        };
        let depth = ("the keep-last depth", depth);
        let per_instance = ("max_samples_per_instance", self.limits.max_samples_per_instance);
        let samples = ("max_samples", self.limits.max_samples);
        let others = [("max_instances", self.limits.max_instances), ("max_bytes", self.limits.max_bytes)];
        if let Some((name, _)) = [depth, per_instance, samples].iter().chain(&others).find(|(_, n)| *n == Some(0)) {
            return Err(format!("{name} is 0, so nothing could be stored; make it 1 or more"));
        }
        for pair in [(depth, per_instance), (depth, samples), (per_instance, samples)] {
            if let ((inner, Some(wanted)), (outer, Some(limit))) = pair
                && wanted > limit
            {
                return Err(format!(
                    "{inner} ({wanted}) exceeds {outer} ({limit}); lower the first or raise the second"
                ));
            }
        }
        Ok(())
    }

    fn check_durations(&self) -> Result<(), String> {
        let periods =
            [("deadline", self.deadline), ("lifespan", self.lifespan), ("lease_duration", self.lease_duration)];
        if let Some((name, _)) = periods.iter().find(|(_, period)| period.is_zero()) {
            return Err(format!("{name} is zero, which nothing can meet; use Duration::MAX for none"));
        }
        if self.time_filter > self.deadline {
            return Err(format!(
                "time_filter ({:?}) is longer than deadline ({:?}), which would always be missed; shorten the filter",
                self.time_filter, self.deadline
            ));
        }
        Ok(())
    }

    fn check_announcement(&self) -> Result<(), String> {
        if self.representations.as_ref().is_some_and(Vec::is_empty) {
            return Err("representations is empty; name one, or leave it unset".into());
        }
        if let Some(name) = self.partitions.iter().find(|name| name.contains('\0')) {
            return Err(format!("the partition {name:?} has a NUL character; remove it"));
        }
        let sizes = [
            ("partitions", self.partitions.iter().map(|name| 4 + (name.len() + 1).next_multiple_of(4)).sum()),
            ("user_data", self.user_data.len()),
            ("topic_data", self.topic_data.len()),
            ("group_data", self.group_data.len()),
        ];
        match sizes.iter().find(|(_, size)| *size > MAX_PARAMETER_BYTES) {
            Some((name, size)) => Err(format!("{name} takes {size} bytes; discovery carries {MAX_PARAMETER_BYTES}")),
            None => Ok(()),
        }
    }
}
