//! The typed server.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use super::typed::Typed;
use super::{RawServer, ReturnAddress, ServiceTypes};
use crate::Result;
use crate::cdr::{Codec, Service, codec_of};
use crate::executor::Handle;
use crate::ros::Node;
use crate::rtps::Guid;
use crate::waitset::{Kind, Signal, Source, Waitable};

/// Holds the requests to a service until they are taken. Clones share it. Most programs use
/// [`Node::serve`] instead.
///
/// It is a [`Source`] of requests, each with its [`Responder`].
///
/// ```
/// use spindle::msgs::std_srvs::{Trigger, TriggerRequest, TriggerResponse};
/// use spindle::prelude::*;
///
/// let node = Context::builder().build()?.node("camera")?;
/// let server = node.server::<Trigger>("~/snap")?;
/// let call = node.client::<Trigger>("~/snap")?.call(TriggerRequest {}, Duration::from_secs(5));
///
/// let (_request, responder) = node.spin_until(server.next_item(), Duration::from_secs(5))?.unwrap();
/// responder.send(TriggerResponse { success: true, message: "taken".into() })?;
/// assert_eq!(call.wait()?.message, "taken");
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct Server<S: ServiceTypes>(Arc<Typed<RawServer, S>>);

impl Node {
    /// Makes a server to take requests from.
    pub fn server<S: Service>(&self, name: &str) -> Result<Server<S>> {
        Typed::new(RawServer::new, self, name, codec_of(), codec_of()).map(Server)
    }

    /// Makes a server whose types are known only at run time.
    pub fn server_with_codecs<Request: 'static, Response: 'static>(
        &self,
        name: &str,
        request: Arc<dyn Codec<Request>>,
        response: Arc<dyn Codec<Response>>,
    ) -> Result<Server<(Request, Response)>> {
        Typed::new(RawServer::new, self, name, request, response).map(Server)
    }
}

impl<S: ServiceTypes> Server<S> {
    /// Takes the oldest request, if there is one.
    pub fn take(&self) -> Option<(S::Request, Responder<S>)> {
        let (request, address) = self.0.raw.take(|payload| self.0.request.decode(payload))?;
        Some((request, Responder { server: self.0.clone(), client: address.client(), address: Some(address) }))
    }

    /// The service's full name.
    pub fn service(&self) -> &str {
        self.0.raw.name()
    }

    /// How many requests could not be read, because of their framing or their bytes.
    pub fn refused_requests(&self) -> u64 {
        self.0.raw.refused()
    }

    /// How many replies were dropped, because their client had left or could not be reached.
    pub fn undelivered_replies(&self) -> u64 {
        self.0.raw.undelivered()
    }

    pub(in crate::ros) fn served_by(self, add: impl FnOnce(Self) -> Handle) -> Handle {
        let callback = add(self.clone());
        self.0.raw.served_by(&callback);
        callback
    }
}

impl<S: ServiceTypes> Waitable for Server<S> {
    fn signal(&self) -> &Signal {
        self.0.raw.signal()
    }
}

impl<S: ServiceTypes> Source for Server<S> {
    type Item = (S::Request, Responder<S>);

    fn take_one(&self) -> Option<Self::Item> {
        self.take()
    }

    fn kind(&self) -> Kind {
        Kind::Service
    }

    fn describe(&self) -> String {
        format!("service {}", self.service())
    }
}

impl<S: ServiceTypes> Clone for Server<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: ServiceTypes> fmt::Debug for Server<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Server({})", self.service())
    }
}

/// The right to answer one request, at any time and from any thread.
#[must_use = "without a reply the caller waits until its timeout"]
pub struct Responder<S: ServiceTypes> {
    server: Arc<Typed<RawServer, S>>,
    client: Guid,
    address: Option<ReturnAddress>,
}

impl<S: ServiceTypes> Responder<S> {
    /// Sends the reply, without blocking. It fails only if the response breaks a bound of its type:
    /// a client that has left is no error.
    pub fn send(mut self, response: impl Borrow<S::Response>) -> Result<()> {
        let payload = self.server.response.encode_for(&self.server.raw.replies, response.borrow())?;
        if let Some(address) = self.address.take() {
            self.server.raw.reply(address, payload);
        }
        Ok(())
    }

    /// The writer that sent the request.
    pub fn client(&self) -> Guid {
        self.client
    }
}

impl<S: ServiceTypes> Drop for Responder<S> {
    fn drop(&mut self) {
        if let Some(address) = &self.address {
            self.server.raw.give_up(address, "the handler did not answer");
        }
    }
}

impl<S: ServiceTypes> fmt::Debug for Responder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Responder({} for {})", self.server.raw.name(), self.client)
    }
}
