//! A call in progress, and the three ways to learn how it ended.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::Ticket;
use crate::payload::Payload;
use crate::sync::Mutex;
use crate::waitset::{Kind, Signal, Source, Waitable, runtime};
use crate::{Error, Result};

type Decode<T> = Box<dyn FnOnce(Payload) -> Result<T> + Send>;

/// A request on its way. [`wait`](Self::wait) for it, `.await` it under any runtime, or give it to
/// [`Node::on_reply`](crate::ros::Node::on_reply). The reply arrives whether or not an executor is free.
///
/// It ends in the reply, [`Error::Timeout`], [`Error::ServerGone`] or [`Error::Shutdown`].
#[must_use = "dropping a call gives it up, and a request that has not found its server yet is never sent"]
pub struct Call<T> {
    ticket: Ticket,
    decode: Mutex<Option<Decode<T>>>,
}

impl<T: 'static> Call<T> {
    pub(in crate::ros) fn new(ticket: Ticket, decode: impl FnOnce(Payload) -> Result<T> + Send + 'static) -> Self {
        Self { ticket, decode: Mutex::new(Some(Box::new(decode))) }
    }

    /// The same call, with `convert` applied to its reply.
    pub fn and_then<U: 'static>(self, convert: impl FnOnce(T) -> Result<U> + Send + 'static) -> Call<U> {
        let decode = self.decode.lock().take();
        let decode = decode.map(|decode| Box::new(move |payload| decode(payload).and_then(convert)) as Decode<U>);
        Call { ticket: self.ticket, decode: Mutex::new(decode) }
    }

    /// Blocks until the call ends. It may be used in a callback, and fails at once if that very callback is what keeps
    /// a server of this context from answering.
    pub fn wait(mut self) -> Result<T> {
        let node = self.ticket.client.node().clone();
        if self.ticket.servers().is_some_and(|servers| node.context.0.servers.all_wait_for_this_thread(&servers)) {
            let reason = "its server cannot run until this callback returns; await the call in a task, give it to \
                          `on_reply`, or put the server in another group on an executor with more threads";
            return Err(Error::invalid(format!("wait for {}", self.ticket.client.name()), reason));
        }
        let client = self.ticket.client.clone();
        let awaited = format_args!("a reply from {}", client.name());
        let ended = runtime::wait_for(&**node.participant().runtime(), &awaited, Duration::MAX, |context| {
            Pin::new(&mut self).poll(context)
        });
        ended.unwrap_or(Err(Error::Shutdown))
    }
}

impl<T> Waitable for Call<T> {
    fn signal(&self) -> &Signal {
        self.ticket.signal()
    }
}

/// It has one item: how the call ended.
impl<T> Source for Call<T> {
    type Item = Result<T>;

    fn take_one(&self) -> Option<Result<T>> {
        let decode = self.decode.lock().take_if(|_| self.signal().is_raised())?;
        let reply = self.ticket.finish();
        self.signal().set(false);
        self.signal().close();
        Some(reply.and_then(decode))
    }

    fn kind(&self) -> Kind {
        Kind::Client
    }

    fn describe(&self) -> String {
        format!("call to {}", self.ticket.client.name())
    }
}

impl<T> Future for Call<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let taken = || Err(Error::invalid(self.describe(), "its reply has already been taken"));
        self.signal().poll_awaited(context).map(|_| self.take_one().unwrap_or_else(taken))
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Call({})", self.ticket.client.name())
    }
}
