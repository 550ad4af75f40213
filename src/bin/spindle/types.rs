//! Finds a message's type, here or at the node that uses it, and reads what the user wrote for it.

use std::collections::BTreeMap;
use std::io::{self, Read};

use spindle::cdr::{StructType, Type, raw_codec};
use spindle::dds::EndpointInfo;
use spindle::interface::{DynamicMessage, DynamicType, Value};
use spindle::msgs::builtin_interfaces::Time;
use spindle::msgs::type_description_interfaces::{GetTypeDescription, GetTypeDescriptionRequest};
use spindle::ros::{Graph, Node, Role};

use crate::failure::{Failure, Outcome};
use crate::output::object;
use crate::session::Session;

/// Ends the element that stands for the rest of a shortened array.
pub const SHORTENED: &str = " more; see --full-length";
const MAX_INPUT: u64 = 1 << 30;

pub struct MessageType {
    pub dynamic: DynamicType,
    /// What a peer's description declares, by type and field. A local definition's are in the type.
    defaults: BTreeMap<(String, String), String>,
}

impl From<DynamicType> for MessageType {
    fn from(dynamic: DynamicType) -> Self {
        Self { dynamic, defaults: BTreeMap::new() }
    }
}

/// `package/kind/Name` for `package/Name`.
pub fn full_name(name: &str, kind: &str) -> String {
    if name.matches('/').count() == 1 { name.replace('/', &format!("/{kind}/")) } else { name.into() }
}

impl MessageType {
    /// The type `name` as it is defined by the peers on a DDS topic, those that `writes` picks before the others.
    pub fn find(session: &Session, graph: &Graph, name: &str, topic: &str, writes: bool) -> Outcome<Self> {
        let (local, codec) = (session.options.catalog()?.message(name), raw_codec(name, None));
        let mut users = session.node.context().participant().endpoints();
        // A type that is unknown here is worth learning from any topic.
        users.retain(|user| user.type_name == codec.dds_name() && (user.topic == topic || local.is_err()));
        let user = users.iter().min_by_key(|user| (user.topic != topic, user.is_reader() == writes));
        let Some((user, hash)) = user.and_then(|user| Some((user, user.type_hash()?))) else {
            return Ok(local?.into());
        };
        match local {
            Ok(local) if local.type_hash() == Some(hash) => Ok(local.into()),
            local => Self::learn(session, graph, name, user).map_err(|why| {
                let here = if local.is_ok() { "is defined differently" } else { "is unknown" };
                let advice = "give its definition with --interfaces DIR";
                Failure::Failed(format!("{name} {here} here, and its node did not describe it ({why}); {advice}"))
                    .into()
            }),
        }
    }

    fn learn(session: &Session, graph: &Graph, name: &str, user: &EndpointInfo) -> Outcome<Self> {
        let on_its_topic = graph.endpoints().iter().filter(|it| it.dds.guid.prefix == user.guid.prefix);
        let service = user.topic.get(2..).and_then(|topic| topic.strip_suffix("Reply"));
        let owner = on_its_topic.into_iter().find(|it| it.dds.guid == user.guid || Some(&*it.name) == service);
        let owner = owner.and_then(|it| it.node.as_ref()).ok_or("it belongs to no node")?;
        let service = format!("{owner}/get_type_description");
        graph.find(Role::Server, &service).next().ok_or("it has no get_type_description service")?;

        let type_hash = user.type_hash().map(|hash| hash.to_string()).unwrap_or_default();
        let request = GetTypeDescriptionRequest { type_name: name.into(), type_hash, include_type_sources: false };
        let client = session.node.client::<GetTypeDescription>(&service)?;
        let response = session.ask(&service, |timeout| client.call(request, timeout))?;
        if !response.successful {
            return Err(response.failure_reason.into());
        }
        let description = response.type_description;
        let mut defaults = BTreeMap::new();
        for described in description.referenced_type_descriptions.iter().chain([&description.type_description]) {
            for field in described.fields.iter().filter(|field| !field.default_value.is_empty()) {
                defaults.insert((described.type_name.clone(), field.name.clone()), field.default_value.clone());
            }
        }
        Ok(Self { dynamic: DynamicType::from_description(&description.into())?, defaults })
    }

    /// Checks `value` against the type.
    pub fn draft(&self, mut value: Value) -> Outcome<Draft> {
        let mut draft = Draft { message: self.dynamic.new_message(), stamps: Vec::new() };
        self.complete_struct(self.dynamic.struct_type(), &mut value, "", &mut draft.stamps)?;
        draft.message.set("", value)?;
        Ok(draft)
    }

    /// Fills in a peer's defaults, and notes the `stamps` that are to be `now`.
    fn complete_struct(&self, ty: &StructType, value: &mut Value, path: &str, stamps: &mut Vec<String>) -> Outcome {
        let stamp = match (&*ty.name, value.as_str()) {
            ("builtin_interfaces/msg/Time", Some("now")) => Some(path.into()),
            ("std_msgs/msg/Header", Some("auto")) => Some(format!("{path}.stamp")),
            _ => None,
        };
        if stamp.is_some() || *value == Value::Null {
            *value = Value::Map(Vec::new());
        }
        stamps.extend(stamp);
        let Value::Map(entries) = value else { return Ok(()) };
        for member in &ty.members {
            if !self.defaults.is_empty() && !entries.iter().any(|(name, _)| *name == member.name) {
                entries.extend(self.default_of(ty, &member.name, &member.ty)?.map(|it| (member.name.clone(), it)));
            }
            if let Some((_, value)) = entries.iter_mut().find(|(name, _)| *name == member.name) {
                self.complete(&member.ty, value, &format!("{path}.{}", member.name), stamps)?;
            }
        }
        Ok(())
    }

    fn complete(&self, ty: &Type, value: &mut Value, path: &str, stamps: &mut Vec<String>) -> Outcome {
        match (ty, value) {
            (_, Value::List(items))
                if items.last().and_then(Value::as_str).is_some_and(|it| it.ends_with(SHORTENED)) =>
            {
                let field = path.trim_start_matches('.');
                Err(Failure::BadInput(format!("{field} was shortened by echo; print it with --full-length")).into())
            }
            (Type::Array(element, _) | Type::Sequence(element, _), Value::List(items)) => {
                let Type::Struct(ty) = &**element else { return Ok(()) };
                let mut items = items.iter_mut().enumerate();
                items.try_for_each(|(index, item)| self.complete_struct(ty, item, &format!("{path}[{index}]"), stamps))
            }
            (Type::Struct(ty), value) if *value != Value::Null => self.complete_struct(ty, value, path, stamps),
            _ => Ok(()),
        }
    }

    fn default_of(&self, owner: &StructType, field: &str, ty: &Type) -> Outcome<Option<Value>> {
        Ok(match (ty, self.defaults.get(&(owner.name.clone(), field.into()))) {
            (Type::Struct(_), _) => Some(Value::Map(Vec::new())),
            (Type::Array(element, length), _) if matches!(**element, Type::Struct(_)) => {
                Some(Value::List(vec![Value::Null; *length]))
            }
            // rosidl writes these as Python's tuples.
            (Type::Array(..) | Type::Sequence(..), Some(tuple)) => {
                Some(Value::from_yaml(&format!("[{}]", tuple.trim_matches(['(', ')', '[', ']'])))?)
            }
            (_, text) => text.map(|text| text.as_str().into()),
        })
    }
}

/// A message that is ready to be sent, but for its time stamps.
pub struct Draft {
    message: DynamicMessage,
    stamps: Vec<String>,
}

impl Draft {
    pub fn stamped(&mut self, node: &Node) -> Outcome<&DynamicMessage> {
        let Time { sec, nanosec } = node.now().into();
        for path in &self.stamps {
            self.message.set(path, object([("sec", sec.into()), ("nanosec", nanosec.into())]))?;
        }
        Ok(&self.message)
    }
}

/// The fields of a message, a request or a goal.
#[derive(clap::Args)]
pub struct Values {
    /// The fields in YAML or JSON; omitted ones get their defaults
    #[arg(default_value = "{}")]
    values: String,

    /// Read the fields from standard input
    #[arg(long, conflicts_with = "values")]
    stdin: bool,
}

impl Values {
    pub fn read(&self) -> Outcome<Value> {
        let text = if self.stdin { &io::read_to_string(io::stdin().take(MAX_INPUT + 1))? } else { &self.values };
        if text.len() as u64 > MAX_INPUT {
            return Err(Failure::BadInput("standard input is longer than 1 GiB".into()).into());
        }
        // A pipe from a command that failed must not send a message of defaults.
        if self.stdin && text.trim().is_empty() {
            return Err(Failure::BadInput("standard input is empty; write {} for the defaults".into()).into());
        }
        Ok(Value::from_yaml(text)?)
    }
}

/// Refuses a type that none of the servers has, since no request of it could arrive.
pub fn check_served(graph: &Graph, role: Role, name: &str, type_name: &str) -> Outcome {
    match graph.find(role, name).min_by_key(|server| server.type_name != type_name) {
        Some(server) if server.type_name != type_name => {
            Err(Failure::BadInput(format!("{name} has the type {}, not {type_name}", server.type_name)).into())
        }
        _ => Ok(()),
    }
}
