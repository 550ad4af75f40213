//! Lets a program that has no nodes end its spin with its participant.

use super::{Executor, Member};
use crate::Result;
use crate::dds::Participant;

/// A participant has no callbacks of its own, and may be in any number of executors. Adding it makes it one of the
/// contexts whose shutdown ends their spins.
impl Member for Participant {
    fn add_to(&self, executor: &Executor) -> Result<()> {
        executor.stop_on(self.shutdown_signal());
        Ok(())
    }

    fn remove_from(&self, executor: &Executor) -> bool {
        executor.outlive(self.shutdown_signal())
    }
}
