//! A node's parameters. Changes are checked outside the lock, since checks are the user's code, and made under it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Release};

use super::overrides::Override;
use super::{ParameterValue, rules};
use crate::cdr::codec_of;
use crate::dds::hooks::HookLock;
use crate::msgs::rcl_interfaces::{self as wire, ParameterDescriptor, ParameterEvent};
use crate::qos::Qos;
use crate::ros::endpoint::Identity;
use crate::ros::events::Broadcast;
use crate::ros::{Clock, IntoTopic, Publisher, near_miss};
use crate::sync::Mutex;
use crate::{Error, Result, console};

/// How often a change is checked anew because another was made while it was being checked.
const MAX_ATTEMPTS: usize = 1000;

pub(super) type Change = (String, ParameterValue);
/// The user's check of one parameter's new value.
pub(super) type Check = Arc<dyn Fn(&ParameterValue) -> Result<(), String> + Send + Sync>;
/// The user's check of changes that are made together.
pub(super) type JointCheck = Arc<dyn Fn(&[Change]) -> Result<(), String> + Send + Sync>;
/// Our own reaction to a new value, under the lock.
pub(super) type Effect = Box<dyn Fn(&ParameterValue) -> Result<()> + Send + Sync>;

pub(in crate::ros) struct Parameters {
    node: Arc<Identity>,
    clock: Clock,
    events: Option<Publisher<ParameterEvent>>,
    pub(super) overrides: BTreeMap<String, Override>,
    state: HookLock<State>,
}

type Declared = (Arc<Slot>, Option<Check>, Option<Effect>);

#[derive(Default)]
struct State {
    declared: BTreeMap<String, Declared>,
    joint_checks: Vec<JointCheck>,
    changes_made: u64,
    /// The checks are gone, so nothing may change any more.
    closed: bool,
}

/// What a parameter's handles share with the store.
pub(super) struct Slot {
    pub descriptor: ParameterDescriptor,
    pub value: Mutex<ParameterValue>,
    /// A scalar's value again, so that reading it takes no lock.
    pub bits: AtomicU64,
    pub changes: Broadcast<ParameterValue>,
}

impl Parameters {
    pub(in crate::ros) fn new(
        node: &Arc<Identity>,
        clock: &Clock,
        overrides: BTreeMap<String, Override>,
        publish_events: bool,
    ) -> Result<Arc<Self>> {
        let events = || Publisher::new(node, "/parameter_events".qos(Qos::parameter_events()), codec_of());
        let events = publish_events.then(events).transpose()?;
        Ok(Arc::new(Self { node: node.clone(), clock: clock.clone(), events, overrides, state: HookLock::default() }))
    }

    pub(super) fn declare(
        &self,
        descriptor: ParameterDescriptor,
        default: ParameterValue,
        check: Option<Check>,
        effect: Option<Effect>,
    ) -> Result<Arc<Slot>> {
        let (name, given) = (descriptor.name.clone(), self.overrides.get(&descriptor.name));
        if name.is_empty() {
            return Err(self.invalid(&name, "a name must not be empty".into()));
        }
        let value = rules::admit(&descriptor, &default, given.map_or(&default, |given| &given.value).clone())
            .and_then(|value| check.as_ref().map_or(Ok(()), |check| check(&value)).map(|()| value))
            .map_err(|reason| {
                let origin = given.map_or("the default".into(), Override::origin);
                self.invalid(&name, format!("{reason} (from {origin})"))
            })?;

        let mut state = self.state.lock();
        if state.declared.contains_key(&name) {
            return Err(self.invalid(&name, "it is already declared; clone its handle instead".into()));
        }
        effect.as_ref().map(|effect| effect(&value)).transpose()?;
        let (bits, changes) = (value.bits().into(), Broadcast::default());
        let slot = Arc::new(Slot { descriptor, value: Mutex::new(value.clone()), bits, changes });
        state.declared.insert(name.clone(), (slot.clone(), check, effect));
        self.publish(ParameterEvent { new_parameters: to_wire([(name, value)]), ..ParameterEvent::default() });
        Ok(slot)
    }

    /// Makes all the changes or none. The error is the reason that ROS 2's services give.
    pub(super) fn set(&self, changes: &[Change]) -> Result<(), String> {
        for _ in 0..MAX_ATTEMPTS {
            let state = self.state.lock();
            let (changes_made, joint_checks) = (state.changes_made, state.joint_checks.clone());
            let find =
                |(name, _): &Change| state.declared.get(name).map(|(slot, check, _)| (slot.clone(), check.clone()));
            let targets: Vec<_> = changes.iter().map(find).collect();
            drop(state);

            let admit = |((name, value), target): (&Change, _)| {
                let admitted = Self::admit(target, value.clone()).map_err(|reason| format!("{name:?}: {reason}"))?;
                Ok((name.clone(), admitted))
            };
            let admitted = changes.iter().zip(targets).map(admit).collect::<Result<Vec<_>, String>>()?;
            joint_checks.iter().try_for_each(|check| check(&admitted))?;

            // A joint check may have read other parameters, so its verdict holds only if they have not changed.
            let mut state = self.state.lock();
            if joint_checks.is_empty() || state.changes_made == changes_made {
                return self.commit(&mut state, admitted).map_err(|error| error.to_string());
            }
        }
        Err("the parameters kept changing while this change was being checked".into())
    }

    fn admit(target: Option<(Arc<Slot>, Option<Check>)>, value: ParameterValue) -> Result<ParameterValue, String> {
        let (slot, check) = target.ok_or("it is not declared")?;
        if slot.descriptor.read_only {
            return Err("it is read-only".into());
        }
        let value = rules::admit(&slot.descriptor, &slot.value.lock(), value)?;
        check.map_or(Ok(()), |check| check(&value)).map(|()| value)
    }

    fn commit(&self, state: &mut State, changes: Vec<Change>) -> Result<()> {
        let targets = changes.iter().map(|(name, value)| Some((state.declared.get(name)?, value)));
        let targets = targets.collect::<Option<Vec<_>>>().filter(|_| !state.closed).ok_or(Error::Shutdown)?;
        for ((_, _, effect), value) in &targets {
            effect.as_ref().map(|effect| effect(value)).transpose()?;
        }
        for ((slot, ..), value) in &targets {
            slot.value.lock().clone_from(value);
            slot.bits.store(value.bits(), Release);
        }
        // Only now, so that a listener sees the whole of an atomic change.
        targets.iter().for_each(|((slot, ..), value)| slot.changes.send(value));
        state.changes_made += 1;
        self.publish(ParameterEvent { changed_parameters: to_wire(changes), ..ParameterEvent::default() });
        Ok(())
    }

    fn publish(&self, event: ParameterEvent) {
        if let Some(events) = &self.events {
            let (stamp, node) = (self.clock.now().into(), self.node.name.to_string());
            if let Err(error) = events.publish(ParameterEvent { stamp, node, ..event }) {
                console::debug!("no parameter event: {error}");
            }
        }
    }

    pub(super) fn invalid(&self, name: &str, reason: String) -> Error {
        Error::invalid(format!("parameter {name:?} of node {}", self.node.name), reason)
    }

    pub(super) fn refused(&self, reason: String) -> Error {
        Error::refused(format!("setting parameters of {}", self.node.name), reason)
    }

    pub(super) fn add_joint_check(&self, check: JointCheck) {
        self.state.lock().joint_checks.push(check);
    }

    /// Applies `read` to each named parameter, all at one moment. `None` if any is not declared.
    pub(super) fn read<T>(&self, names: &[impl AsRef<str>], read: impl Fn(&Slot) -> T) -> Option<Vec<T>> {
        let state = self.state.lock();
        names.iter().map(|name| state.declared.get(name.as_ref()).map(|(slot, ..)| read(slot))).collect()
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.state.lock().declared.keys().cloned().collect()
    }

    /// A value for no parameter is usually for another node or for later, but not if one with nearly its name has none.
    pub(in crate::ros) fn warn_of_misspellings(&self) {
        let declared = self.names();
        let left_at_default = || declared.iter().map(String::as_str).filter(|name| !self.overrides.contains_key(*name));
        for given in self.overrides.keys().filter(|given| declared.binary_search(given).is_err()) {
            if let Some(meant) = near_miss(given, left_at_default()) {
                console::warn!("node {} has no parameter {given:?}; did you mean {meant:?}?", self.node.name);
            }
        }
    }

    /// Drops the user's checks, which may hold their own node.
    pub(in crate::ros) fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        let checks: Vec<_> = state.declared.values_mut().map(|(_, check, _)| check.take()).collect();
        let joint_checks = std::mem::take(&mut state.joint_checks);
        drop(state);
        drop((checks, joint_checks));
    }
}

pub(super) fn to_wire(changes: impl IntoIterator<Item = Change>) -> Vec<wire::Parameter> {
    changes.into_iter().map(|(name, value)| wire::Parameter { name, value: value.into() }).collect()
}
