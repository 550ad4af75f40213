//! Waiting as futures and streams. They need only a waker, so they work under any async runtime.

use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use futures_core::Stream;

use super::{Signal, Source, Timer, scope};

/// The waker that a pending future has left with a signal, to be withdrawn if the future is dropped.
#[derive(Debug, Default)]
struct Pending(Option<Waker>);

impl Pending {
    fn poll_raised(&mut self, signal: &Signal, context: &mut Context<'_>) -> Poll<bool> {
        let polled = signal.poll_awaited(context);
        self.0 = polled.is_pending().then(|| context.waker().clone());
        polled
    }

    fn poll_item<S: Source + ?Sized>(&mut self, source: &S, context: &mut Context<'_>) -> Poll<Option<S::Item>> {
        scope::cooperate(context, |context| {
            if let Some(item) = source.take_one() {
                self.0 = None;
                return Poll::Ready(Some(item));
            }
            if !ready!(self.poll_raised(source.signal(), context)) {
                return Poll::Ready(None);
            }
            // It was raised in between. Going round by the waker means that no source can hold the thread.
            context.waker().wake_by_ref();
            Poll::Pending
        })
    }

    fn withdraw(&self, signal: &Signal) {
        if let Some(waker) = &self.0 {
            signal.withdraw(waker);
        }
    }
}

/// The future of [`Signal::raised`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Raised<'a> {
    signal: &'a Signal,
    pending: Pending,
}

impl<'a> Raised<'a> {
    pub(super) fn new(signal: &'a Signal) -> Self {
        Self { signal, pending: Pending::default() }
    }
}

impl Future for Raised<'_> {
    type Output = bool;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<bool> {
        let this = self.get_mut();
        scope::cooperate(context, |context| this.pending.poll_raised(this.signal, context))
    }
}

impl Drop for Raised<'_> {
    fn drop(&mut self) {
        self.pending.withdraw(self.signal);
    }
}

/// The future of [`Source::next_item`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Next<'a, S: Source + ?Sized> {
    source: &'a S,
    pending: Pending,
}

impl<'a, S: Source + ?Sized> Next<'a, S> {
    pub(super) fn new(source: &'a S) -> Self {
        Self { source, pending: Pending::default() }
    }
}

impl<S: Source + ?Sized> Future for Next<'_, S> {
    type Output = Option<S::Item>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        this.pending.poll_item(this.source, context)
    }
}

impl<S: Source + ?Sized> Drop for Next<'_, S> {
    fn drop(&mut self) {
        self.pending.withdraw(self.source.signal());
    }
}

/// The stream of [`Source::into_stream`].
#[derive(Debug)]
#[must_use = "streams do nothing unless polled"]
pub struct Items<S: Source> {
    source: S,
    pending: Pending,
}

impl<S: Source> Items<S> {
    pub(super) fn new(source: S) -> Self {
        Self { source, pending: Pending::default() }
    }

    /// The source that feeds the stream.
    pub fn source(&self) -> &S {
        &self.source
    }
}

/// The source is never pinned.
impl<S: Source> Unpin for Items<S> {}

impl<S: Source> Stream for Items<S> {
    type Item = S::Item;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<S::Item>> {
        let this = self.get_mut();
        this.pending.poll_item(&this.source, context)
    }
}

impl<S: Source> Drop for Items<S> {
    fn drop(&mut self) {
        self.pending.withdraw(self.source.signal());
    }
}

/// Completes when `duration` has passed on the steady clock, counted from this call.
///
/// ```
/// use spindle::{executor::Executor, waitset::sleep};
/// use std::time::Duration;
///
/// Executor::new().spin_until(sleep(Duration::from_millis(1)), Duration::MAX)?;
/// # Ok::<(), spindle::Error>(())
/// ```
pub fn sleep(duration: Duration) -> Sleep {
    Sleep::new(Timer::once(duration))
}

/// The future of [`sleep`] and [`ManualClock::sleep`](super::ManualClock::sleep).
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep(Items<Timer>);

impl Sleep {
    pub(super) fn new(timer: Timer) -> Self {
        Self(timer.into_stream())
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll_next(context).map(drop)
    }
}
