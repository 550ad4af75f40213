//! `spindle param`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use spindle::interface::Value;
use spindle::msgs::rcl_interfaces::{self as wire, ParameterDescriptor};
use spindle::ros::{NodeName, ParameterClient, ParameterValue, Role, read_parameter_file};

use crate::failure::{Failure, Outcome, hint, not_found};
use crate::listing::is_hidden;
use crate::options::Options;
use crate::output::{lines, list, object, warn};
use crate::session::Session;

/// Names come from peers, so their depth is bounded. What is deeper stays dotted, which means the same.
const MAX_NESTING: usize = 16;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Print the names of a node's parameters, or of every node's
    List {
        /// A name such as /base
        node: Option<String>,
        /// Only the parameters under these prefixes
        #[arg(long, value_name = "PREFIX", num_args = 1..)]
        param_prefixes: Vec<String>,
    },
    /// Print a parameter's value
    Get {
        /// A name such as /base
        node: String,
        /// A name such as pid.gain
        name: String,
        /// Print the value alone
        #[arg(long)]
        hide_type: bool,
    },
    /// Set a parameter
    #[command(after_help = "Examples:\n  spindle param set /base pid.gain 2.5\n  spindle param set /base ids '[1, 2]'")]
    Set {
        /// A name such as /base
        node: String,
        /// A name such as pid.gain
        name: String,
        /// The value in YAML: 1 is an integer, 1.0 a double, "'1'" a string
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Print the type, description and constraints of parameters
    Describe {
        /// A name such as /base
        node: String,
        /// Names such as pid.gain
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Print a node's parameters as a parameter file
    #[command(after_help = "Example:\n  spindle param dump /base > base.yaml")]
    Dump {
        /// A name such as /base
        node: String,
    },
    /// Set a node's parameters from a parameter file
    #[command(after_help = "Example:\n  spindle param load /base base.yaml")]
    Load {
        /// A name such as /base
        node: String,
        /// A file in the format of --params-file
        file: PathBuf,
    },
}

pub fn run(verb: Verb, options: Options) -> Outcome {
    let session = Session::open(options)?;
    let (options, find) = (&session.options, |node: &str| Remote::new(&session, session.find_node(node)?.0));
    match verb {
        Verb::List { node: None, param_prefixes } => list_all(&session, &param_prefixes),
        Verb::List { node: Some(node), param_prefixes } => {
            let names = find(&node)?.names(&param_prefixes)?;
            options.print(list(names.clone()), &lines("  ", names))
        }
        Verb::Get { node, name, hide_type } => {
            let remote = find(&node)?;
            remote.check_declared(std::slice::from_ref(&name))?;
            let value = remote.value(&name)?;
            options.print(to_value(&value), &describe_value(&value, hide_type))
        }
        Verb::Set { node, name, value } => {
            let value = if value.is_empty() { "".into() } else { value.parse()? };
            find(&node)?.set(&name, value)
        }
        Verb::Describe { node, names } => find(&node)?.describe(&names),
        Verb::Dump { node } => find(&node)?.dump(),
        Verb::Load { node, file } => find(&node)?.load(&file),
    }
}

fn list_all(session: &Session, prefixes: &[String]) -> Outcome {
    let graph = session.graph()?;
    let serves = |node: &&NodeName| graph.find(Role::Server, &format!("{node}/list_parameters")).next().is_some();
    let nodes: BTreeSet<_> = graph.nodes().iter().filter(serves).filter(|it| !is_hidden(&it.to_string())).collect();
    let (mut json, mut text, mut unanswered) = (Vec::new(), String::new(), 0);
    for node in nodes {
        match Remote::new(session, node.clone()).and_then(|remote| remote.names(prefixes)) {
            Ok(names) => {
                text += &(lines("", [format!("{node}:")]) + &lines("  ", &names));
                json.push((node.to_string(), list(names)));
            }
            Err(error) if session.node.context().is_shut_down() => return Err(error),
            Err(error) => {
                warn(error);
                unanswered += 1;
            }
        }
    }
    session.options.print(Value::Map(json), &text)?;
    if unanswered == 0 { Ok(()) } else { Err(Failure::NotFound(format!("{unanswered} nodes did not answer")).into()) }
}

/// Another node's parameters.
struct Remote<'a> {
    session: &'a Session,
    node: NodeName,
    name: String,
    client: ParameterClient,
}

impl<'a> Remote<'a> {
    fn new(session: &'a Session, node: NodeName) -> Outcome<Self> {
        let name = node.to_string();
        Ok(Self { client: session.node.parameter_client(&name)?, session, node, name })
    }

    fn names(&self, prefixes: &[String]) -> Outcome<BTreeSet<String>> {
        let prefixes: Vec<_> = prefixes.iter().map(String::as_str).collect();
        Ok(self.session.ask(&self.name, |timeout| self.client.list(&prefixes, timeout))?.into_iter().collect())
    }

    fn check_declared(&self, names: &[String]) -> Outcome {
        let declared = self.names(&[])?;
        let unknown = names.iter().find(|name| !declared.contains(*name));
        unknown.map_or(Ok(()), |name| Err(not_found("parameter", name, declared.iter().map(String::as_str))))
    }

    fn value(&self, name: &str) -> Outcome<ParameterValue> {
        match self.session.ask(&self.name, |timeout| self.client.get(name, timeout)) {
            // Nodes give no answer for a parameter that is declared without a value.
            Err(spindle::Error::Refused { .. }) => Ok(ParameterValue::Unset),
            outcome => Ok(outcome?),
        }
    }

    fn values(&self) -> Outcome<BTreeMap<String, ParameterValue>> {
        let names = Vec::from_iter(self.names(&[])?);
        let values = match self.session.ask(&self.name, |timeout| self.client.get_many(&names, timeout)) {
            Err(spindle::Error::Refused { .. }) => names.iter().map(|name| self.value(name)).collect::<Outcome<_>>()?,
            outcome => outcome?,
        };
        Ok(names.into_iter().zip(values).collect())
    }

    /// Sets those of `changes` that differ, so that a dump loads although it has read-only parameters.
    fn apply(&self, changes: BTreeMap<String, ParameterValue>, all: bool) -> Outcome<BTreeMap<String, Option<String>>> {
        let (current, mut verdicts, mut sent) = (self.values()?, BTreeMap::new(), Vec::new());
        for (name, value) in changes {
            let value = fit(value, current.get(&name));
            if all || current.get(&name).is_none_or(|now| now.to_string() != value.to_string()) {
                sent.push((name.clone(), value));
            }
            verdicts.insert(name, None);
        }
        let changes = sent.iter().map(|(name, value)| (name.as_str(), value.clone()));
        let mut results = self.session.ask(&self.name, |timeout| self.client.set_each(changes, timeout))?.into_iter();
        for (name, _) in &sent {
            let reason = match results.next() {
                Some(Ok(())) => continue,
                Some(Err(spindle::Error::Refused { reason, .. })) => reason,
                _ => "the node did not say how it went".into(),
            };
            let declared = current.keys().filter(|_| !current.contains_key(name)).map(String::as_str);
            verdicts.insert(name.clone(), Some(reason + &hint(name, declared)));
        }
        Ok(verdicts)
    }

    fn set(&self, name: &str, value: ParameterValue) -> Outcome {
        match self.apply([(name.into(), value)].into(), true)?.remove(name).flatten() {
            Some(reason) => Err(Failure::Failed(format!("setting {name} failed: {reason}")).into()),
            None => self.session.options.print(verdict(name, None), "Set parameter successful\n"),
        }
    }

    fn load(&self, file: &Path) -> Outcome {
        let changes = read_parameter_file(file, &self.node)?;
        if changes.is_empty() {
            return Err(Failure::BadInput(format!("{file:?} has no parameters for {}", self.name)).into());
        }
        let verdicts = self.apply(changes, false)?;
        let text = verdicts.iter().map(|(name, refusal)| match refusal {
            Some(reason) => format!("Set parameter {name} failed: {reason}"),
            None => format!("Set parameter {name} successful"),
        });
        let json = verdicts.iter().map(|(name, refusal)| verdict(name, refusal.as_deref()));
        self.session.options.print(list(json), &lines("", text))?;
        match verdicts.values().flatten().count() {
            0 => Ok(()),
            refused => Err(Failure::Failed(format!("{refused} of {} parameters were refused", verdicts.len())).into()),
        }
    }

    fn dump(&self) -> Outcome {
        let values = self.values()?;
        let set = values.iter().filter(|(_, value)| **value != ParameterValue::Unset);
        let nested = nest(set.map(|(name, value)| (name.as_str(), to_value(value))).collect(), MAX_NESTING);
        let file = object([(&*self.name, object([("ros__parameters", nested)]))]);
        self.session.options.print(file.clone(), &file.to_yaml())
    }

    fn describe(&self, names: &[String]) -> Outcome {
        self.check_declared(names)?;
        let descriptors = self.session.ask(&self.name, |timeout| self.client.describe(names, timeout))?;
        let (mut json, mut text) = (Vec::new(), String::new());
        for descriptor in &descriptors {
            let ParameterDescriptor { name, description, r#type, .. } = descriptor;
            let type_name =
                ParameterValue::from(wire::ParameterValue { r#type: *r#type, ..Default::default() }).type_name();
            let constraints = constraints(descriptor);
            text += &lines("", [format!("Parameter name: {name}"), format!("  Type: {type_name}")]);
            text += &lines("  Description: ", [description].into_iter().filter(|text| !text.is_empty()));
            let rules = constraints.iter().map(|(label, _, value)| format!("{label}: {}", plain(value)));
            text += &format!("  Constraints:\n{}", lines("    ", rules));
            let facts = [("name", &**name), ("type", type_name), ("description", description)];
            let facts = facts.into_iter().map(|(key, text)| (key, text.into()));
            json.push(object(facts.chain(constraints.into_iter().map(|(_, key, value)| (key, value)))));
        }
        self.session.options.print(json, &text)
    }
}

/// The label, the JSON key and the value of each.
fn constraints(descriptor: &ParameterDescriptor) -> Vec<(&'static str, &'static str, Value)> {
    let integers = descriptor.integer_range.iter().map(|it| [it.from_value.into(), it.to_value.into(), it.step.into()]);
    let doubles =
        descriptor.floating_point_range.iter().map(|it| [it.from_value, it.to_value, it.step].map(Value::from));
    let mut all = Vec::from_iter(descriptor.read_only.then(|| ("Read only", "read_only", true.into())));
    all.extend(descriptor.dynamic_typing.then(|| ("Dynamic typing", "dynamic_typing", true.into())));
    for [min, max, step] in integers.chain(doubles) {
        all.extend([("Min value", "min", min), ("Max value", "max", max)]);
        all.extend((step.as_f64() != Some(0.0)).then_some(("Step", "step", step)));
    }
    let more = Some(&*descriptor.additional_constraints).filter(|text| !text.is_empty());
    all.extend(more.map(|text| ("Additional constraints", "additional_constraints", text.into())));
    all
}

fn verdict(name: &str, refusal: Option<&str>) -> Value {
    object([("name", name.into()), ("successful", refusal.is_none().into()), ("reason", refusal.into())])
}

/// Gives the arrays whose type YAML cannot say, the empty one and those of bytes, the type that the parameter has.
fn fit(value: ParameterValue, current: Option<&ParameterValue>) -> ParameterValue {
    match (&value, current) {
        (ParameterValue::Unset, Some(current)) if current.type_name().ends_with("array") => {
            let r#type = wire::ParameterValue::from(current.clone()).r#type;
            wire::ParameterValue { r#type, ..Default::default() }.into()
        }
        // An unset value would ask the node to remove the parameter.
        (ParameterValue::Unset, _) => ParameterValue::StringArray(Vec::new()),
        (ParameterValue::IntegerArray(numbers), Some(ParameterValue::ByteArray(_))) => {
            let bytes: Result<_, _> = numbers.iter().map(|&number| u8::try_from(number)).collect();
            bytes.map_or(value, ParameterValue::ByteArray)
        }
        _ => value,
    }
}

/// Turns dotted names into nested maps. A name that has a value cannot be a map too, so those under it stay dotted.
fn nest(values: BTreeMap<&str, Value>, depth: usize) -> Value {
    let (mut entries, mut groups) = (BTreeMap::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
    for (name, value) in values {
        match name.split_once('.') {
            Some((group, rest)) if depth > 0 && !group.is_empty() && !entries.contains_key(group) => {
                groups.entry(group).or_default().insert(rest, value)
            }
            _ => entries.insert(name, value),
        };
    }
    entries.extend(groups.into_iter().map(|(group, values)| (group, nest(values, depth - 1))));
    object(entries)
}

fn to_value(value: &ParameterValue) -> Value {
    match value.clone() {
        ParameterValue::Unset => Value::Null,
        ParameterValue::Bool(value) => value.into(),
        ParameterValue::Integer(value) => value.into(),
        ParameterValue::Double(value) => value.into(),
        ParameterValue::String(value) => value.into(),
        ParameterValue::ByteArray(values) => values.into(),
        ParameterValue::BoolArray(values) => values.into(),
        ParameterValue::IntegerArray(values) => values.into(),
        ParameterValue::DoubleArray(values) => values.into(),
        ParameterValue::StringArray(values) => values.into(),
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_yaml().trim_end().into(), Into::into)
}

fn describe_value(value: &ParameterValue, hide_type: bool) -> String {
    let label = match value {
        ParameterValue::Unset => return "Parameter not set.\n".into(),
        _ if hide_type => "",
        ParameterValue::Bool(_) => "Boolean value is: ",
        ParameterValue::Integer(_) => "Integer value is: ",
        ParameterValue::Double(_) => "Double value is: ",
        ParameterValue::String(_) => "String value is: ",
        ParameterValue::ByteArray(_) => "Byte values are: ",
        ParameterValue::BoolArray(_) => "Boolean values are: ",
        ParameterValue::IntegerArray(_) => "Integer values are: ",
        ParameterValue::DoubleArray(_) => "Double values are: ",
        ParameterValue::StringArray(_) => "String values are: ",
    };
    // A robot's description is a string of many lines, which people save to a file.
    let text = plain(&to_value(value));
    format!("{label}{}", lines("", text.split('\n')))
}
