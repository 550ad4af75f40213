//! Managed nodes, which another node or a launch file takes through configuration, activation and shutdown.

mod node;
mod publisher;
mod state;

pub use node::LifecycleNode;
pub use publisher::ManagedPublisher;
pub use state::{LifecycleState, Transition};

/// How a transition's callback ended.
pub type TransitionResult = Result<(), TransitionError>;

/// Why a transition did not succeed. The `?` operator turns any error into a fault.
#[derive(Debug)]
pub enum TransitionError {
    /// It cannot be done now, and nothing has changed: the node goes back to where it was.
    Declined(String),
    /// Something broke: [`Lifecycle::on_error`] runs next.
    Fault(Box<dyn std::error::Error + Send + Sync>),
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for TransitionError {
    fn from(error: E) -> Self {
        Self::Fault(error.into())
    }
}

/// The state of a managed node, with what it does at each transition. By default each succeeds.
///
/// ```
/// use spindle::msgs::std_msgs::Float64;
/// use spindle::prelude::*;
///
/// #[derive(Default)]
/// struct Thermometer(Option<ManagedPublisher<Float64>>);
///
/// impl Lifecycle for Thermometer {
///     fn on_configure(&mut self, node: &LifecycleNode<Self>) -> TransitionResult {
///         self.0 = Some(node.managed_publisher("temperature")?);
///         Ok(())
///     }
/// }
///
/// let thermometer = Context::builder().build()?.node("thermometer")?.manage(Thermometer::default())?;
/// thermometer.trigger(Transition::Configure)?;
/// assert_eq!(thermometer.state(), LifecycleState::Inactive);
/// # Ok::<(), spindle::Error>(())
/// ```
pub trait Lifecycle: Sized + Send + 'static {
    /// Acquires what the node needs, on the way from unconfigured to inactive.
    fn on_configure(&mut self, _node: &LifecycleNode<Self>) -> TransitionResult {
        Ok(())
    }

    /// Starts work. Managed publishers send from the start of this call.
    fn on_activate(&mut self, _node: &LifecycleNode<Self>) -> TransitionResult {
        Ok(())
    }

    /// Stops work. Managed publishers send until the end of this call.
    fn on_deactivate(&mut self, _node: &LifecycleNode<Self>) -> TransitionResult {
        Ok(())
    }

    /// Undoes [`on_configure`](Self::on_configure).
    fn on_cleanup(&mut self, _node: &LifecycleNode<Self>) -> TransitionResult {
        Ok(())
    }

    /// Ends the node's life, from any state at rest.
    fn on_shutdown(&mut self, _node: &LifecycleNode<Self>) -> TransitionResult {
        Ok(())
    }

    /// Recovers from a fault. Success leaves the node unconfigured, and anything else finalized.
    fn on_error(&mut self, _node: &LifecycleNode<Self>) -> TransitionResult {
        Ok(())
    }
}
