//! Parameter files, for programs that pass them on to other nodes.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Overrides, ParameterValue};
use crate::Result;
use crate::ros::NodeName;

/// The values that a file in the format of `--params-file` has for `node`, by name. `[]` reads as unset.
pub fn read_parameter_file(path: impl AsRef<Path>, node: &NodeName) -> Result<BTreeMap<String, ParameterValue>> {
    let mut overrides = Overrides::default();
    overrides.read_file(path.as_ref())?;
    Ok(overrides.for_node(node).into_iter().map(|(name, given)| (name, given.value)).collect())
}
