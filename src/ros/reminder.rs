//! Work that is due at some time whether or not an executor spins. It runs on the participant's background thread.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use crate::dds::Participant;
use crate::dds::alarm::{Alarm, AlarmClock};
use crate::dds::environment;
use crate::dds::hooks::{self, Hook};
use crate::sync::Mutex;
use crate::time::Instant;

/// Runs its hook once, at the earliest time that has been set since it last did.
pub(super) struct Reminder(Arc<Shared>);

struct Shared {
    machine: Arc<environment::Shared>,
    clock: Mutex<AlarmClock>,
    hook: OnceLock<Hook>,
}

impl Reminder {
    pub(super) fn new(participant: &Participant) -> Self {
        Self(Arc::new_cyclic(|this: &Weak<Shared>| Shared {
            machine: participant.shared().clone(),
            clock: Mutex::new(AlarmClock::new(this.clone())),
            hook: OnceLock::new(),
        }))
    }

    pub(super) fn set_hook(&self, hook: Hook) {
        self.0.hook.get_or_init(|| hook);
    }

    pub(super) fn set_by(&self, deadline: Instant) {
        self.0.clock.lock().ring_by(deadline, &*self.0.machine.port);
    }

    pub(super) fn set_within(&self, delay: Duration) {
        self.set_by(self.0.machine.runtime.now() + delay);
    }
}

impl Shared {
    fn clear(&self) {
        self.clock.lock().ring_at(Instant::NEVER, &*self.machine.port);
    }
}

impl Alarm for Shared {
    fn ring(&self, _: Instant) {
        self.clear();
        hooks::defer(self.hook.get());
        hooks::run_deferred();
    }
}

impl Drop for Reminder {
    fn drop(&mut self) {
        self.0.clear();
    }
}
