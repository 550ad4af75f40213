//! A publisher that is silent unless its node is active.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::Result;
use crate::console;
use crate::ros::{Publishable, Publisher};

/// A publisher of a [`LifecycleNode`](super::LifecycleNode), which sends only while that is active. Clones share it.
#[derive(Clone, Debug)]
pub struct ManagedPublisher<T> {
    pub(super) publisher: Publisher<T>,
    pub(super) active: Arc<AtomicBool>,
    pub(super) warned: Arc<AtomicBool>,
}

impl<T: 'static> ManagedPublisher<T> {
    /// Publishes if the node is active. Otherwise the message is dropped, with a warning the first time.
    pub fn publish(&self, message: impl Publishable<T>) -> Result<()> {
        if self.is_active() {
            return self.publisher.publish(message);
        }
        if !self.warned.swap(true, Relaxed) {
            console::warn!("messages on {} are dropped while its node is not active", self.publisher.topic());
        }
        Ok(())
    }

    /// Whether messages are sent.
    pub fn is_active(&self) -> bool {
        self.active.load(Relaxed)
    }

    /// The publisher inside, which sends in any state.
    pub fn unmanaged(&self) -> &Publisher<T> {
        &self.publisher
    }
}
