//! A condition that the program sets itself.

use std::sync::Arc;

use super::{Flag, Signal, Source, Waitable};

/// A condition that the program triggers itself, to wake a WaitSet or run a callback. Clones share it.
///
/// It stays triggered until it is reset. An executor resets it just before it calls the callback, so triggers that
/// come together give one call, and a trigger during the call gives another.
///
/// ```
/// use spindle::waitset::GuardCondition;
///
/// let guard = GuardCondition::new();
/// guard.trigger();
/// assert!(guard.reset());
/// assert!(!guard.is_triggered());
/// ```
#[derive(Clone, Debug, Default)]
pub struct GuardCondition(Arc<Signal>);

impl GuardCondition {
    /// A condition that is not triggered.
    pub fn new() -> Self {
        Self::default()
    }

    /// Triggers the condition, from any thread, without allocating.
    #[inline]
    pub fn trigger(&self) {
        self.0.raise_at(Flag::RAISED);
    }

    /// Clears the trigger, and says whether it was set.
    #[inline]
    pub fn reset(&self) -> bool {
        self.0.consume()
    }

    /// Whether the condition is triggered.
    pub fn is_triggered(&self) -> bool {
        self.0.is_raised()
    }
}

impl Waitable for GuardCondition {
    fn signal(&self) -> &Signal {
        &self.0
    }
}

impl Source for GuardCondition {
    type Item = ();

    #[inline]
    fn take_one(&self) -> Option<()> {
        self.reset().then_some(())
    }

    fn describe(&self) -> String {
        "guard condition".into()
    }
}
