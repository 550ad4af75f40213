//! What the peers' programs share.

#[path = "../../contract.rs"]
pub mod contract;
pub mod native;
