//! The typed client.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::typed::Typed;
use super::{Call, RawClient, ServiceTypes};
use crate::Result;
use crate::cdr::{Codec, Service, codec_of};
use crate::ros::Node;
use crate::waitset::{Signal, Waitable};

/// Calls a service, whichever DDS its server runs on. Clones share it.
///
/// As a [`Waitable`] it is ready while a server is available.
///
/// ```
/// use spindle::msgs::example_interfaces::{AddTwoInts, AddTwoIntsRequest, AddTwoIntsResponse};
/// use spindle::prelude::*;
///
/// let node = Context::builder().build()?.node("calculator")?;
/// node.serve::<AddTwoInts>("~/add", |request| AddTwoIntsResponse { sum: request.a + request.b })?;
///
/// let add = node.client::<AddTwoInts>("~/add")?;
/// let call = add.call(AddTwoIntsRequest { a: 2, b: 3 }, Duration::from_secs(5));
/// assert_eq!(node.spin_until(call, Duration::MAX)??.sum, 5);
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct Client<S: ServiceTypes>(Arc<Typed<RawClient, S>>);

impl Node {
    /// Makes a client of a service.
    pub fn client<S: Service>(&self, name: &str) -> Result<Client<S>> {
        Typed::new(RawClient::new, self, name, codec_of(), codec_of()).map(Client)
    }

    /// Makes a client of a service whose types are known only at run time.
    pub fn client_with_codecs<Request: 'static, Response: 'static>(
        &self,
        name: &str,
        request: Arc<dyn Codec<Request>>,
        response: Arc<dyn Codec<Response>>,
    ) -> Result<Client<(Request, Response)>> {
        Typed::new(RawClient::new, self, name, request, response).map(Client)
    }
}

impl<S: ServiceTypes> Client<S> {
    /// Sends a request, without blocking, as soon as a server is available. `timeout` covers finding the server as
    /// well as its reply, on the steady clock.
    pub fn call(&self, request: impl Borrow<S::Request>, timeout: Duration) -> Call<S::Response> {
        let client = self.0.clone();
        let request = client.request.encode_for(&client.raw.requests, request.borrow());
        Call::new(client.raw.send(request, timeout), move |payload| client.response.decode(&payload))
    }

    /// The service's full name.
    pub fn service(&self) -> &str {
        self.0.raw.name()
    }

    /// Whether a server and this client have each matched both of the other's endpoints.
    pub fn is_available(&self) -> bool {
        self.signal().is_raised()
    }

    /// Blocks until a server is available. A call waits for that by itself.
    pub fn wait_for_server(&self, timeout: Duration) -> Result<()> {
        self.0.raw.node().wait_for_signal(format_args!("a server of {}", self.service()), self.signal(), timeout)
    }
}

impl<S: ServiceTypes> Waitable for Client<S> {
    fn signal(&self) -> &Signal {
        &self.0.raw.available
    }
}

impl<S: ServiceTypes> Clone for Client<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: ServiceTypes> fmt::Debug for Client<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Client({})", self.service())
    }
}
