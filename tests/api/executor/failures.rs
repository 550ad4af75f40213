use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use spindle::Error;
use spindle::executor::{Executor, Kind, OnFailure};
use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber, span};

use super::{Inbox, PATIENCE};

#[test]
fn a_panic_on_any_thread_reaches_the_caller_and_leaves_the_group_usable() {
    for threads in [1, 2, 4] {
        let executor = Executor::with_threads(threads).unwrap();
        let (group, inbox, stop) = (executor.exclusive_group(0), Inbox::new(), executor.canceller());
        let handle = group.on(inbox.clone(), move |calls, item| {
            *calls += 1;
            assert!(item != 13, "unlucky {item}");
            stop.cancel();
        });
        handle.set_name("lottery");
        for _ in 0..5 {
            inbox.post(13);
            assert_eq!(executor.spin().unwrap_err().to_string(), "lottery panicked: unlucky 13");
        }
        inbox.post(1);
        executor.spin().unwrap();
        assert_eq!((group.with_state(|calls| *calls), handle.statistics().failures), (Some(6), 5));
    }
}

#[test]
fn a_returned_error_reaches_the_caller_with_its_source() {
    let executor = Executor::new();
    executor.on(Inbox::holding(Kind::Subscription, 1), |_| "x".parse::<u8>().map(drop)).set_name("parser");
    let Err(Error::Callback { callback, source }) = executor.spin() else { panic!("the error was lost") };
    assert_eq!(callback, "parser");
    assert!(source.is::<std::num::ParseIntError>());
}

#[test]
fn a_task_that_fails_or_panics_is_reported_and_removed() {
    let executor = Executor::new();
    let failing = executor.spawn(async { Err("no luck") });
    assert_eq!(executor.spin().unwrap_err().to_string(), "task failed: no luck");
    let panicking = executor.spawn(async { panic!("worse") });
    assert_eq!(executor.spin().unwrap_err().to_string(), "task panicked: worse");
    assert!(failing.is_finished() && panicking.is_finished());
}

#[test]
fn a_panic_in_a_removed_callback_s_destructor_is_reported() {
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in drop");
        }
    }

    let executor = Executor::new();
    let (group, bomb) = (executor.reentrant_group(), Bomb);
    let own = group.clone();
    group.on(Inbox::holding(Kind::Subscription, 1), move |_| {
        let _held = &bomb;
        own.close();
    });
    assert!(executor.spin().unwrap_err().to_string().ends_with("panicked: in drop"));
}

/// Collects the fields of spans and events.
#[derive(Default)]
struct Recorder(Mutex<Vec<String>>);

impl Recorder {
    fn visitor(&self) -> impl FnMut(&Field, &dyn Debug) {
        |field, value| self.0.lock().unwrap().push(format!("{field}={value:?}"))
    }
}

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &span::Attributes<'_>) -> span::Id {
        span.record(&mut self.visitor());
        span::Id::from_u64(1)
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut self.visitor());
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn carrying_on_is_a_choice_and_each_call_has_a_span_and_each_failure_a_log_line() {
    let executor = Executor::builder().on_failure(OnFailure::Log).build().unwrap();
    let picky = |item| if item == 0 { Err("zero") } else { Ok(()) };
    executor.on(Inbox::holding(Kind::Subscription, 2), picky).set_name("picky");
    // With only one subscriber alive, `tracing` would let another thread's lack of one switch the span off for all.
    let _second = tracing::Dispatch::new(Recorder::default());
    let recorder = Arc::new(Recorder::default());
    assert!(tracing::subscriber::with_default(recorder.clone(), || executor.spin_until_idle(PATIENCE)).unwrap());
    let lines = recorder.0.lock().unwrap();
    let ours: Vec<&String> = lines.iter().filter(|line| line.contains("picky")).collect();
    assert_eq!(ours, ["entity=\"picky\"", "message=picky failed: zero", "entity=\"picky\""]);
}
