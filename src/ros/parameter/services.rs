//! The six services through which other nodes see and set a node's parameters. They run in its default group, so a
//! request waits until the node spins and has declared what it will, and never lands in the middle of a callback there.

use std::collections::BTreeSet;

use super::store::{Parameters, Slot};
use crate::Result;
use crate::cdr::Service;
use crate::msgs::rcl_interfaces::*;
use crate::ros::Node;

impl Node {
    pub(in crate::ros) fn serve_parameters(&self) -> Result<()> {
        // As in ROS 2, one unknown name empties the whole answer.
        self.answer::<GetParameters>("~/get_parameters", |store, request| GetParametersResponse {
            values: store.read(&request.names, |slot| slot.value.lock().clone().into()).unwrap_or_default(),
        })?;
        self.answer::<GetParameterTypes>("~/get_parameter_types", |store, request| GetParameterTypesResponse {
            types: store.read(&request.names, |slot| slot.value.lock().type_code()).unwrap_or_default(),
        })?;
        self.answer::<DescribeParameters>("~/describe_parameters", |store, request| DescribeParametersResponse {
            descriptors: store.read(&request.names, describe).unwrap_or_default(),
        })?;
        self.answer::<ListParameters>("~/list_parameters", |store, request| ListParametersResponse {
            result: list(store.names(), &request),
        })?;
        self.answer::<SetParameters>("~/set_parameters", |store, request| SetParametersResponse {
            results: request.parameters.into_iter().map(|parameter| set(store, vec![parameter])).collect(),
        })?;
        self.answer::<SetParametersAtomically>("~/set_parameters_atomically", |store, request| {
            SetParametersAtomicallyResponse { result: set(store, request.parameters) }
        })
    }

    fn answer<S: Service>(&self, name: &str, answer: fn(&Parameters, S::Request) -> S::Response) -> Result<()> {
        let store = self.0.parameters.clone();
        self.serve::<S>(name, move |request| answer(&store, request)).map(drop)
    }
}

fn describe(slot: &Slot) -> ParameterDescriptor {
    ParameterDescriptor { r#type: slot.value.lock().type_code(), ..slot.descriptor.clone() }
}

fn set(store: &Parameters, parameters: Vec<Parameter>) -> SetParametersResult {
    let changes: Vec<_> = parameters.into_iter().map(|parameter| (parameter.name, parameter.value.into())).collect();
    let refusal = store.set(&changes).err();
    SetParametersResult { successful: refusal.is_none(), reason: refusal.unwrap_or_default() }
}

/// The names under any of the prefixes, down to the depth, and the prefixes of those names.
fn list(mut names: Vec<String>, request: &ListParametersRequest) -> ListParametersResult {
    let recursive = request.depth == ListParametersRequest::DEPTH_RECURSIVE;
    let shallow = |rest: &str| recursive || (rest.matches('.').count() as u64) < request.depth;
    let under = |name: &str, prefix: &str| {
        name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.strip_prefix('.').is_some_and(shallow))
    };
    names.retain(|name| match &request.prefixes[..] {
        [] => shallow(name),
        prefixes => prefixes.iter().any(|prefix| under(name, prefix)),
    });
    let prefixes: BTreeSet<_> = names.iter().filter_map(|name| Some(name.rsplit_once('.')?.0.to_owned())).collect();
    ListParametersResult { names, prefixes: prefixes.into_iter().collect() }
}
