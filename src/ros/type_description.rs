//! `~/get_type_description`, by which tools learn the types of a node's endpoints. It is answered on the receiving
//! thread, so it works while the node is busy.

use std::sync::Arc;

use super::endpoint::Identity;
use super::service::RawServer;
use crate::Result;
use crate::cdr::TypeHash;
use crate::msgs::type_description_interfaces::{
    GetTypeDescription, GetTypeDescriptionRequest as Request, GetTypeDescriptionResponse as Response,
};

pub(super) struct Service {
    _server: Arc<RawServer>,
}

impl Service {
    pub(super) fn new(node: &Arc<Identity>) -> Result<Self> {
        let server = RawServer::of::<GetTypeDescription>(node, "~/get_type_description")?;
        server.answer_on_arrival(|server, request: Request, address| {
            server.reply_with(address, &describe(server.node(), &request));
        });
        Ok(Self { _server: server })
    }
}

fn describe(node: &Identity, request: &Request) -> Response {
    let hash = request.type_hash.parse::<TypeHash>().map_err(|error| error.to_string());
    let known =
        hash.and_then(|hash| node.type_description(hash).ok_or("Type not currently in use by this node".into()));
    match known {
        Ok(description) => Response { successful: true, type_description: description.into(), ..Response::default() },
        Err(failure_reason) => Response { failure_reason, ..Response::default() },
    }
}
