//! What a client and a server both are: an end that handles payloads, with the coders of the service's two types.

use std::sync::Arc;

use super::ServiceTypes;
use crate::Result;
use crate::cdr::{Codec, TopicType};
use crate::ros::Node;
use crate::ros::endpoint::Identity;
use crate::ros::raw::Coder;

/// Makes a raw end from its node, the service's name, and the types of the request and the response.
type Open<Raw> = fn(&Arc<Identity>, &str, Arc<dyn TopicType>, Arc<dyn TopicType>) -> Result<Arc<Raw>>;

pub(super) struct Typed<Raw, S: ServiceTypes> {
    pub raw: Arc<Raw>,
    pub request: Coder<S::Request>,
    pub response: Coder<S::Response>,
}

impl<Raw, S: ServiceTypes> Typed<Raw, S> {
    pub(super) fn new(
        open: Open<Raw>,
        node: &Node,
        name: &str,
        request: Arc<dyn Codec<S::Request>>,
        response: Arc<dyn Codec<S::Response>>,
    ) -> Result<Arc<Self>> {
        let raw = open(&node.0.identity, name, request.clone(), response.clone())?;
        Ok(Arc::new(Self { raw, request: Coder::new(request), response: Coder::new(response) }))
    }
}
