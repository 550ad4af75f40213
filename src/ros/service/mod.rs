//! Services. Each client and server has one writer and one reader, and frames each sample as its peer expects.

mod call;
#[cfg(test)]
mod capture_tests;
mod client;
mod framing;
mod raw_client;
mod raw_server;
mod server;
mod typed;

pub use call::Call;
pub use client::Client;
pub(super) use raw_client::{RawClient, Ticket};
pub(super) use raw_server::{LocalServers, RawServer, ReturnAddress};
pub use server::{Responder, Server};

use crate::cdr::Service;

/// The request and response of a service: a [`Service`], or a pair of types whose codecs are given at run time.
pub trait ServiceTypes: 'static {
    /// What a client sends.
    type Request: 'static;
    /// What the server answers.
    type Response: 'static;
}

impl<S: Service> ServiceTypes for S {
    type Request = S::Request;
    type Response = S::Response;
}

impl<Request: 'static, Response: 'static> ServiceTypes for (Request, Response) {
    type Request = Request;
    type Response = Response;
}
