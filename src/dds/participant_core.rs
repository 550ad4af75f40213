//! The part of a participant that the receiving thread and the timers hold on to.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::alarm::{Alarm, AlarmClock};
use super::directory::Directory;
use super::environment::{Environment, Shared};
use super::liveliness::Lifeline;
use super::routes::Routes;
use super::whereabouts::Whereabouts;
use super::{Config, ParticipantInfo, hooks, writer_core};
use crate::rtps::EntityId;
use crate::rtps::discovery::Discovery;
use crate::sync::Mutex;
use crate::time::Instant;
use crate::{Error, Result};

pub(super) struct ParticipantCore {
    /// With the addresses that it started with.
    pub info: Arc<ParticipantInfo>,
    pub shared: Arc<Shared>,
    pub routes: Arc<Mutex<Routes>>,
    /// `None` once the participant has said goodbye.
    directory: Mutex<Option<Directory>>,
    last_entity_key: AtomicU32,
    shutdown_begun: AtomicBool,
}

impl ParticipantCore {
    pub(super) fn start(
        config: Config,
        Environment { runtime, port, network, prefix, counters }: Environment,
    ) -> Result<Arc<Self>> {
        let info = Arc::new(ParticipantInfo::local(prefix.participant(), &network, config.lease, config.user_data));
        let [.., a, b, c, d] = prefix.0;
        let seed = u32::from_le_bytes([a, b, c, d]).into();
        let discovery = Discovery::new(&info, network.clone(), seed, port.memory_limit(), runtime.now());
        let (shutdown, roster, last_entity_key, shutdown_begun) = Default::default();

        let routes = Arc::<Mutex<Routes>>::default();
        let core = Arc::new_cyclic(|this: &Weak<Self>| {
            let lifeline = Lifeline::new(AlarmClock::new(this.clone()));
            let network = Whereabouts::new(network);
            let shared = Arc::new(Shared {
                runtime,
                port,
                network,
                counters,
                shutdown,
                lifeline,
                roster,
                liveliness_count: 0.into(),
            });
            let directory = Directory::new(shared.clone(), routes.clone(), discovery, AlarmClock::new(this.clone()));
            Self { info, shared, routes, directory: Mutex::new(Some(directory)), last_entity_key, shutdown_begun }
        });
        core.shared.port.listen(core.clone())?;
        core.edit(|_, _| ())?;
        Ok(core)
    }

    /// Changes the directory and acts on the outcome. The caller then runs the deferred hooks.
    pub(super) fn edit<T>(&self, change: impl FnOnce(&mut Directory, Instant) -> T) -> Result<T> {
        self.inspect(|directory| {
            let now = self.shared.runtime.now();
            let outcome = change(directory, now);
            directory.settle(now);
            outcome
        })
    }

    pub(super) fn inspect<T>(&self, look: impl FnOnce(&mut Directory) -> T) -> Result<T> {
        self.directory.lock().as_mut().map(look).ok_or(Error::Shutdown)
    }

    /// A key that no endpoint of this participant has had before.
    pub(super) fn next_entity_key(&self) -> Result<u32> {
        let previous =
            self.last_entity_key.fetch_update(Relaxed, Relaxed, |last| (last < EntityId::MAX_KEY).then_some(last + 1));
        let used_up = |count| {
            Error::Limit(format!(
                "this participant has created {count} writers and readers, all that RTPS can number; create another"
            ))
        };
        previous.map(|last| last + 1).map_err(used_up)
    }

    /// Flushes, says goodbye, and only then wakes everything, so that a program which exits on waking has done both.
    pub(super) fn shut_down(&self) {
        if self.shutdown_begun.swap(true, Relaxed) {
            return;
        }
        let writers =
            self.inspect(|directory| directory.local_writers().cloned().collect::<Vec<_>>()).unwrap_or_default();
        writer_core::linger(&writers);
        let Some(mut directory) = self.directory.lock().take() else { return };
        directory.discovery.say_goodbye(&*self.shared);
        self.shared.port.close();
        self.shared.shutdown.set(true);
        directory.local_writers().for_each(|writer| writer.close());
        directory.local_readers().for_each(|reader| reader.close());
        directory.wakers.wake_all();
        drop(std::mem::take(&mut *self.routes.lock()));
        hooks::run_deferred();
    }
}

impl Alarm for ParticipantCore {
    fn ring(&self, now: Instant) {
        // After the goodbye there is nothing left to do.
        let _ = self.inspect(|directory| {
            directory.assert_liveliness(self.info.guid.prefix, now);
            directory.settle(now);
            directory.reset_alarm();
        });
        self.shared.count_overflows();
        hooks::run_deferred();
    }
}
