//! Another node's parameters, through its six services.

use std::sync::Arc;
use std::time::Duration;

use super::store::to_wire;
use super::{ParameterType, ParameterValue};
use crate::msgs::rcl_interfaces as wire;
use crate::ros::{Call, Client, Node};
use crate::{Error, Result};

/// Reads and sets the parameters of another node. Each method is one service [`Call`].
///
/// ```
/// use spindle::prelude::*;
///
/// let context = Context::builder().build()?;
/// let wheels = context.node("wheels")?;
/// wheels.parameter("radius", 0.1)?;
///
/// let theirs = context.node("tuner")?.parameter_client("wheels")?;
/// let radius = theirs.get::<f64>("radius", Duration::from_secs(5));
/// assert_eq!(wheels.spin_until(radius, Duration::MAX)??, 0.1);
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ParameterClient {
    node: Arc<str>,
    get: Client<wire::GetParameters>,
    types: Client<wire::GetParameterTypes>,
    describe: Client<wire::DescribeParameters>,
    list: Client<wire::ListParameters>,
    set: Client<wire::SetParameters>,
    set_atomically: Client<wire::SetParametersAtomically>,
}

impl Node {
    /// Makes a client for the parameters of `node`, a name that is absolute or relative to this node's namespace.
    pub fn parameter_client(&self, node: &str) -> Result<ParameterClient> {
        Ok(ParameterClient {
            get: self.client(&format!("{node}/get_parameters"))?,
            types: self.client(&format!("{node}/get_parameter_types"))?,
            describe: self.client(&format!("{node}/describe_parameters"))?,
            list: self.client(&format!("{node}/list_parameters"))?,
            set: self.client(&format!("{node}/set_parameters"))?,
            set_atomically: self.client(&format!("{node}/set_parameters_atomically"))?,
            node: node.into(),
        })
    }
}

impl ParameterClient {
    /// The value of one parameter, which must have the type `T`.
    pub fn get<T: ParameterType>(&self, name: &str, timeout: Duration) -> Call<T> {
        let (name, node) = (name.to_owned(), self.node.clone());
        self.get.call(wire::GetParametersRequest { names: vec![name.clone()] }, timeout).and_then(move |response| {
            let [value] = response.values.try_into().map_err(|_| undeclared(std::slice::from_ref(&name), &node))?;
            let value = ParameterValue::from(value);
            T::from_value(&value).ok_or_else(|| {
                let reason = format!("its type is {}, not {}", value.type_name(), std::any::type_name::<T>());
                Error::invalid(format!("parameter {name:?} of {node}"), reason)
            })
        })
    }

    /// The values of several parameters, in the order of their names.
    pub fn get_many(&self, names: &[impl AsRef<str>], timeout: Duration) -> Call<Vec<ParameterValue>> {
        let (names, whole) = self.asking_for(names);
        let call = self.get.call(wire::GetParametersRequest { names }, timeout);
        call.and_then(|response| whole(response.values.into_iter().map(Into::into).collect()))
    }

    /// The types of several parameters, as the constants of `rcl_interfaces/msg/ParameterType`.
    pub fn types(&self, names: &[impl AsRef<str>], timeout: Duration) -> Call<Vec<u8>> {
        let (names, whole) = self.asking_for(names);
        self.types.call(wire::GetParameterTypesRequest { names }, timeout).and_then(|response| whole(response.types))
    }

    /// The descriptions, types and ranges of several parameters.
    pub fn describe(&self, names: &[impl AsRef<str>], timeout: Duration) -> Call<Vec<wire::ParameterDescriptor>> {
        let (names, whole) = self.asking_for(names);
        let call = self.describe.call(wire::DescribeParametersRequest { names }, timeout);
        call.and_then(|response| whole(response.descriptors))
    }

    /// The names under any of `prefixes`, or all of them if there are none.
    pub fn list(&self, prefixes: &[&str], timeout: Duration) -> Call<Vec<String>> {
        let prefixes = prefixes.iter().map(|&prefix| prefix.to_owned()).collect();
        let request = wire::ListParametersRequest { prefixes, depth: wire::ListParametersRequest::DEPTH_RECURSIVE };
        self.list.call(request, timeout).and_then(|response| Ok(response.result.names))
    }

    /// Sets one parameter. A refusal is [`Error::Refused`], with the node's reason.
    pub fn set(&self, name: &str, value: impl Into<ParameterValue>, timeout: Duration) -> Call<()> {
        self.set_atomically([(name, value.into())], timeout)
    }

    /// Sets several parameters, or none of them if any value is refused.
    pub fn set_atomically<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a str, ParameterValue)>,
        timeout: Duration,
    ) -> Call<()> {
        let (request, node) = (wire::SetParametersAtomicallyRequest { parameters: owned(changes) }, self.node.clone());
        self.set_atomically.call(request, timeout).and_then(move |response| verdict(&node, response.result))
    }

    /// Sets several parameters one by one, and says how each fared.
    pub fn set_each<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a str, ParameterValue)>,
        timeout: Duration,
    ) -> Call<Vec<Result<()>>> {
        let (request, node) = (wire::SetParametersRequest { parameters: owned(changes) }, self.node.clone());
        let call = self.set.call(request, timeout);
        call.and_then(move |response| Ok(response.results.into_iter().map(|result| verdict(&node, result)).collect()))
    }

    /// The names for a request, and the check that the answer covers them: an unknown name empties it.
    fn asking_for<N: AsRef<str>, T>(&self, names: &[N]) -> (Vec<String>, Completeness<T>) {
        let names: Vec<_> = names.iter().map(|name| name.as_ref().to_owned()).collect();
        let (asked, node) = (names.clone(), self.node.clone());
        let check = move |answers: Vec<T>| {
            (answers.len() == asked.len()).then_some(answers).ok_or_else(|| undeclared(&asked, &node))
        };
        (names, Box::new(check))
    }
}

type Completeness<T> = Box<dyn FnOnce(Vec<T>) -> Result<Vec<T>> + Send>;

fn undeclared(names: &[String], node: &str) -> Error {
    let reason = if names.len() == 1 { "it is not declared" } else { "not all are declared" };
    Error::refused(format!("reading {names:?} of {node}"), reason)
}

fn owned<'a>(changes: impl IntoIterator<Item = (&'a str, ParameterValue)>) -> Vec<wire::Parameter> {
    to_wire(changes.into_iter().map(|(name, value)| (name.to_owned(), value)))
}

fn verdict(node: &str, result: wire::SetParametersResult) -> Result<()> {
    let refusal = || Error::refused(format!("setting parameters of {node}"), crate::console::printable(&result.reason));
    result.successful.then_some(()).ok_or_else(refusal)
}
