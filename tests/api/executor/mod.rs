//! The WaitSet and the executor.

mod failures;
mod membership;
mod nodes;
mod order;
mod spinning;
mod tasks;
mod threads;
mod timers;
mod waitset;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use spindle::executor::Executor;
use spindle::waitset::{Kind, Signal, Source, Waitable};

/// Bounds a wait that is expected to end at once.
const PATIENCE: Duration = Duration::from_secs(30);

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A queue of numbers that poses as any kind of entity.
struct Inbox {
    items: Mutex<VecDeque<u32>>,
    signal: Signal,
    kind: Kind,
}

impl Inbox {
    fn new() -> Arc<Self> {
        Self::holding(Kind::Subscription, 0)
    }

    fn holding(kind: Kind, count: u32) -> Arc<Self> {
        let inbox = Arc::new(Self { items: Mutex::default(), signal: Signal::new(), kind });
        (0..count).for_each(|item| inbox.post(item));
        inbox
    }

    fn post(&self, item: u32) {
        let mut items = self.items.lock().unwrap();
        items.push_back(item);
        self.signal.set(true);
    }
}

impl Waitable for Inbox {
    fn signal(&self) -> &Signal {
        &self.signal
    }
}

impl Source for Inbox {
    type Item = u32;

    fn take_one(&self) -> Option<u32> {
        let mut items = self.items.lock().unwrap();
        let item = items.pop_front();
        self.signal.set(!items.is_empty());
        item
    }

    fn kind(&self) -> Kind {
        self.kind
    }
}

/// Records the order of calls as a string with a letter for each.
#[derive(Clone, Default)]
struct Trace(Arc<Mutex<String>>);

impl Trace {
    fn note(&self, letter: char) {
        self.0.lock().unwrap().push(letter);
    }

    fn noting<T>(&self, letter: char) -> impl Fn(T) + Send + Sync + use<T> {
        let trace = self.clone();
        move |_| trace.note(letter)
    }

    fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

/// Runs `body` while another thread spins `executor`, and then stops it.
fn while_spinning<T>(executor: &Executor, body: impl FnOnce() -> T) -> T {
    struct Stop<'a>(&'a Executor);

    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.cancel();
        }
    }

    thread::scope(|scope| {
        scope.spawn(|| executor.spin().unwrap());
        let _stop = Stop(executor);
        body()
    })
}

/// A callback that stays in its call until the test lets it go.
struct Gate {
    entered: mpsc::Receiver<()>,
    release: mpsc::Sender<()>,
}

impl Gate {
    fn new<T>() -> (Self, impl Fn(T) + Send + Sync) {
        let ((enter, entered), (release, released)) = (mpsc::channel(), mpsc::channel());
        let released = Mutex::new(released);
        (Self { entered, release }, move |_| {
            enter.send(()).unwrap();
            released.lock().unwrap().recv_timeout(PATIENCE).unwrap();
        })
    }

    fn await_entry(&self) {
        self.entered.recv_timeout(PATIENCE).unwrap();
    }

    fn open(&self) {
        self.release.send(()).unwrap();
    }
}

/// A callback that sends its items to the test, and a function that waits for the next.
fn relay<T: Send>() -> (impl Fn(T) + Clone + Send + Sync, impl Fn() -> T) {
    let (sender, receiver) = mpsc::channel();
    (move |item| drop(sender.send(item)), move || receiver.recv_timeout(PATIENCE).unwrap())
}
