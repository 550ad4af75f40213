//! Futures as callbacks: a task is a source whose waker raises it, and each poll is one call.

use std::sync::{Arc, Weak};
use std::task::{Poll, Wake, Waker};

use super::registry::Registry;
use super::{Handle, Outcome, Source};
use crate::sync::Mutex;
use crate::time::Instant;
use crate::waitset::{Flag, Signal, Waitable, scope};

struct Wakeups(Signal);

impl Wake for Wakeups {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.raise_at(Flag::RAISED);
    }
}

impl Waitable for Wakeups {
    fn signal(&self) -> &Signal {
        &self.0
    }
}

impl Source for Wakeups {
    type Item = ();

    /// Always gives a poll, since a task is also due when its sleep ends.
    fn take_one(&self) -> Option<()> {
        self.0.consume();
        Some(())
    }

    fn describe(&self) -> String {
        "task".into()
    }
}

pub(super) fn spawn<F>(group: &Arc<Registry>, future: F) -> Handle
where
    F: Future<Output: Outcome> + Send + 'static,
{
    let wakeups = Arc::new(Wakeups(Signal::new()));
    wakeups.wake_by_ref();
    group.add(wakeups, |wakeups, handle| {
        let handle = handle.clone();
        let waker = Waker::from(wakeups.clone());
        let slot = Mutex::new(Some(Box::pin(future)));
        Box::new(move |_| {
            let mut future = slot.lock().take()?;
            // Unless it is put back, the task has ended, if only by a panic.
            let mut ended = Ended(Some(&handle));
            wakeups.take_one();
            let (polled, wake_at) = scope::poll(&waker, |context| future.as_mut().poll(context));
            if let Poll::Ready(outcome) = polled {
                return Some(outcome.into_result());
            }
            ended.0 = None;
            *slot.lock() = Some(future);
            if wake_at != Instant::NEVER {
                wakeups.0.raise_by(wake_at);
            }
            Some(Ok(()))
        })
    })
}

struct Ended<'a>(Option<&'a Handle>);

impl Drop for Ended<'_> {
    fn drop(&mut self) {
        if let Some(handle) = self.0 {
            handle.remove();
        }
    }
}

/// Spawns tasks in a group without keeping it alive, so the group's own callbacks can hold one.
#[derive(Clone, Debug)]
pub struct Spawner(pub(super) Weak<Registry>);

impl Spawner {
    /// Like [`Group::spawn`](super::Group::spawn). If the group is gone, the future is dropped and there is no handle.
    pub fn spawn(&self, future: impl Future<Output: Outcome> + Send + 'static) -> Option<Handle> {
        self.0.upgrade().map(|group| spawn(&group, future))
    }
}
