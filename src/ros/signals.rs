//! Ctrl-C and SIGTERM. The handler writes to a socket that the network thread watches, so no thread waits for them.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Weak};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::context::{Context, Shared};
use crate::dds::reactor;
use crate::sync::Mutex;
use crate::waitset::runtime;
use crate::{Error, Result, console, transport};

#[derive(Default)]
struct Watch {
    /// The contexts to shut down, once the handlers are installed.
    contexts: Mutex<Option<Vec<Weak<Shared>>>>,
    /// Whether a signal terminates the program: one has come already, or no context is left to take it.
    terminate: Arc<AtomicBool>,
}

static WATCH: LazyLock<Watch> = LazyLock::new(Watch::default);

pub(super) fn watch(context: &Context) -> Result<()> {
    let mut contexts = WATCH.contexts.lock();
    if contexts.is_none() {
        install().map_err(|error| Error::system("handle Ctrl-C", error))?;
    }
    contexts.get_or_insert_default().push(Arc::downgrade(&context.0));
    WATCH.terminate.store(false, SeqCst);
    Ok(())
}

/// Forgets a context that is ending. After the last one, signals have their usual effect again.
pub(super) fn forget(context: &Shared) {
    if let Some(contexts) = &mut *WATCH.contexts.lock() {
        contexts.retain(|watched| !std::ptr::eq(watched.as_ptr(), context));
        WATCH.terminate.fetch_or(contexts.is_empty(), SeqCst);
    }
}

fn install() -> io::Result<()> {
    let (receiver, sender) = transport::socket_pair()?;
    receiver.set_nonblocking(true)?;
    let drained = receiver.try_clone()?;
    reactor::on_readable(receiver, move || {
        if (&drained).read(&mut [0; 64]).is_ok() {
            shut_down_all();
        }
    })?;
    for signal in [SIGINT, SIGTERM] {
        // These run in this order, so only a second signal finds the flag set.
        flag::register_conditional_default(signal, WATCH.terminate.clone())?;
        flag::register(signal, WATCH.terminate.clone())?;
        transport::send_on_signal(signal, sender.try_clone()?)?;
    }
    Ok(())
}

/// Shutting down runs the user's code and waits for peers, so it cannot be done on the network thread.
fn shut_down_all() {
    let contexts = WATCH.contexts.lock().clone().unwrap_or_default();
    let shut_down = move || {
        // Ending one context may end `main`, so all nodes have their last words before any says goodbye.
        let contexts: Vec<_> = contexts.iter().filter_map(Weak::upgrade).map(Context).collect();
        let goodbyes: Vec<_> = contexts.iter().map(Context::wind_up).collect();
        drop(goodbyes);
    };
    if let Err(error) = runtime::system().spawn("spindle-exit".into(), Box::new(shut_down)) {
        console::error!("cannot shut down cleanly; signal again to terminate: {error}");
    }
}
