//! Declaring parameters, and the typed handles that read and set them.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Weak};

use super::store::{Check, Effect, Parameters, Slot};
use super::{ParameterDefault, ParameterType, ParameterValue};
use crate::msgs::rcl_interfaces::{FloatingPointRange, IntegerRange, ParameterDescriptor};
use crate::ros::{Events, Node};
use crate::waitset::{Signal, Source, Waitable};
use crate::{Error, Result};

const KEPT_CHANGES: usize = 64;

/// A declared parameter. Clones share it, and it stays declared when they are dropped.
///
/// ```
/// use spindle::prelude::*;
///
/// let node = Context::builder().arguments(["--ros-args", "-p", "gain:=2.5"]).build()?.node("pid")?;
/// let gain = node.declare("gain", 1.0).description("Proportional gain").range(0.0..=10.0).build()?;
/// assert_eq!(gain.get(), 2.5);
/// assert!(gain.set(11.0).is_err());
/// node.on(gain.changes(), |gain| println!("the gain is now {gain}"));
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Parameter<T> {
    slot: Arc<Slot>,
    store: Weak<Parameters>,
    _type: PhantomData<fn() -> T>,
}

impl<T: ParameterType> Parameter<T> {
    /// The value. For a bool, an integer or a double this is one atomic load; other types are cloned.
    #[inline]
    pub fn get(&self) -> T {
        T::from_bits(self.slot.bits.load(Acquire)).unwrap_or_else(|| typed(&self.slot.value.lock()))
    }

    /// Sets the value, with the same checks and events as when another node does.
    pub fn set(&self, value: impl Into<T>) -> Result<()> {
        let store = self.store.upgrade().ok_or_else(|| Error::refused(self.name(), "its node has been dropped"))?;
        store.set(&[(self.name().to_owned(), value.into().into())]).map_err(|reason| store.refused(reason))
    }

    /// The parameter's name.
    pub fn name(&self) -> &str {
        &self.slot.descriptor.name
    }

    /// Each value that is set from now on, for [`Node::on`], a WaitSet or a task.
    pub fn changes(&self) -> impl Source<Item = T> + Send + Sync + use<T> {
        Changes(self.slot.changes.listen(format!("changes of parameter {}", self.name()), KEPT_CHANGES), self._type)
    }
}

fn typed<T: ParameterType>(value: &ParameterValue) -> T {
    T::from_value(value).expect("the store admits only values of the declared type")
}

struct Changes<T>(Events<ParameterValue>, PhantomData<fn() -> T>);

impl<T> Waitable for Changes<T> {
    fn signal(&self) -> &Signal {
        self.0.signal()
    }
}

impl<T: ParameterType> Source for Changes<T> {
    type Item = T;

    fn take_one(&self) -> Option<T> {
        self.0.take().as_ref().map(typed)
    }

    fn describe(&self) -> String {
        self.0.describe()
    }
}

impl<T> fmt::Debug for Parameter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Parameter({} = {})", self.slot.descriptor.name, *self.slot.value.lock())
    }
}

/// A parameter that is being declared.
#[must_use = "call `build` to declare the parameter"]
pub struct Declaration<'a, T> {
    store: &'a Arc<Parameters>,
    descriptor: ParameterDescriptor,
    default: ParameterValue,
    check: Option<Check>,
    effect: Option<Effect>,
    _type: PhantomData<fn() -> T>,
}

impl<T> fmt::Debug for Declaration<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Declaration").field(&self.descriptor.name).finish()
    }
}

impl<T: ParameterType> Declaration<'_, T> {
    /// Says what the parameter is for.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.descriptor.description = description.into();
        self
    }

    /// Lets only the command line and parameter files give it a value.
    pub fn read_only(mut self) -> Self {
        self.descriptor.read_only = true;
        self
    }

    /// Refuses every value, the first included, for which `holds` is false. `rule` says what is wanted, in the
    /// descriptor and in refusals.
    pub fn require(mut self, rule: &str, holds: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        let constraints = &mut self.descriptor.additional_constraints;
        constraints.extend([if constraints.is_empty() { "" } else { "; " }, rule]);
        let (earlier, rule) = (self.check.take(), rule.to_owned());
        self.check = Some(Arc::new(move |value| {
            earlier.as_ref().map(|check| check(value)).transpose()?;
            holds(&typed(value)).then_some(()).ok_or_else(|| format!("{value} breaks the rule: {rule}"))
        }));
        self
    }

    pub(in crate::ros) fn effect(self, effect: impl Fn(&ParameterValue) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { effect: Some(Box::new(effect)), ..self }
    }

    /// Declares the parameter. It fails, naming the file and line or the argument, if a given value does not fit.
    pub fn build(self) -> Result<Parameter<T>> {
        let slot = self.store.declare(self.descriptor, self.default, self.check, self.effect)?;
        Ok(Parameter { slot, store: Arc::downgrade(self.store), _type: PhantomData })
    }
}

macro_rules! ranges {
    ($($type:ty: $field:ident, $Range:ident, $Step:ty;)*) => {$(
        impl Declaration<'_, $type> {
            /// Limits the value to a range.
            pub fn range(self, range: RangeInclusive<$type>) -> Self {
                self.stepped_range(range, <$Step>::default())
            }

            /// Limits the value to the end of a range, or its start plus a multiple of `step`.
            pub fn stepped_range(mut self, range: RangeInclusive<$type>, step: $Step) -> Self {
                let (from_value, to_value) = range.into_inner();
                self.descriptor.$field = vec![$Range { from_value, to_value, step }];
                self
            }
        }
    )*};
}

ranges! {
    i64: integer_range, IntegerRange, u64;
    f64: floating_point_range, FloatingPointRange, f64;
}

impl Node {
    /// Declares a parameter. Its first value is the one from the command line or a parameter file, or else `default`.
    pub fn parameter<D: ParameterDefault>(&self, name: &str, default: D) -> Result<Parameter<D::Type>> {
        self.declare(name, default).build()
    }

    /// Starts on a parameter with a description, a range or other rules.
    pub fn declare<D: ParameterDefault>(&self, name: &str, default: D) -> Declaration<'_, D::Type> {
        // Only the type that holds any value can hold none.
        let dynamic_typing = D::Type::from_value(&ParameterValue::Unset).is_some();
        let descriptor = ParameterDescriptor { name: name.into(), dynamic_typing, ..ParameterDescriptor::default() };
        let (store, default) = (&self.0.parameters, default.into());
        Declaration { store, descriptor, default, check: None, effect: None, _type: PhantomData }
    }

    /// The value of a declared parameter.
    pub fn parameter_value(&self, name: &str) -> Option<ParameterValue> {
        self.0.parameters.read(&[name], |slot| slot.value.lock().clone())?.pop()
    }

    /// The values that the command line and parameter files have for this node, declared or not, by name.
    pub fn parameter_overrides(&self) -> impl Iterator<Item = (&str, &ParameterValue)> {
        self.0.parameters.overrides.iter().map(|(name, given)| (name.as_str(), &given.value))
    }

    /// Sets several parameters, or none of them if any value is refused.
    pub fn set_parameters<'a>(&self, changes: impl IntoIterator<Item = (&'a str, ParameterValue)>) -> Result<()> {
        let changes: Vec<_> = changes.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        self.0.parameters.set(&changes).map_err(|reason| self.0.parameters.refused(reason))
    }

    /// Has `check` judge all later changes that are made together, for rules that span parameters.
    /// It sees the new values; handles still give the old ones. It must not set a parameter itself.
    pub fn validate_parameters<E: Display>(
        &self,
        check: impl Fn(&[(String, ParameterValue)]) -> Result<(), E> + Send + Sync + 'static,
    ) {
        self.0.parameters.add_joint_check(Arc::new(move |changes| check(changes).map_err(|error| error.to_string())));
    }
}
