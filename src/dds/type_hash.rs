//! ROS 2's type hashes in matching: announcing ours, comparing them, and keeping a refused writer from stalling.

use std::sync::Arc;

use super::EndpointInfo;
use super::environment::Shared;
use super::reader_core::{ReaderCore, ReaderOptions};
use crate::cdr::{TopicType, TypeHash, raw_codec};
use crate::qos::Qos;

const HASH_KEY: &str = "typehash=";
/// Tells a Spindle peer not to compare either. ROS 2 skips the keys that it does not know.
const OPT_OUT: &str = "typehashcheck=off";

fn pairs(qos: &Qos) -> impl Iterator<Item = &str> {
    qos.user_data.split(|&byte| byte == b';').filter_map(|pair| str::from_utf8(pair).ok())
}

impl EndpointInfo {
    /// The hash of its type, if it announces one as ROS 2 does.
    pub fn type_hash(&self) -> Option<TypeHash> {
        pairs(&self.qos).find_map(|pair| pair.strip_prefix(HASH_KEY))?.parse().ok()
    }
}

/// Adds a ROS type's hash to the user data, unless that is something other than ROS 2's `key=value;` pairs.
pub(super) fn announce(qos: &mut Qos, of_type: &dyn TopicType) {
    let Some(hash) = of_type.type_hash().filter(|_| qos.user_data.last().is_none_or(|&last| last == b';')) else {
        return;
    };
    // A QoS that was copied from another endpoint brings that one's pairs with it.
    let is_ours = |pair: &[u8]| pair.starts_with(HASH_KEY.as_bytes()) || pair.starts_with(OPT_OUT.as_bytes());
    qos.user_data =
        qos.user_data.split_inclusive(|&byte| byte == b';').filter(|pair| !is_ours(pair)).flatten().copied().collect();
    qos.user_data.extend(format!("{HASH_KEY}{hash};").bytes());
    if !qos.check_type_hash {
        qos.user_data.extend(format!("{OPT_OUT};").bytes());
    }
}

/// The hashes of the writer and the reader, if they stand in the way of a match.
pub(super) fn conflict(writer: &EndpointInfo, reader: &EndpointInfo) -> Option<(TypeHash, TypeHash)> {
    let checked = |side: &EndpointInfo| {
        side.type_hash().filter(|_| side.qos.check_type_hash && !pairs(&side.qos).any(|pair| pair == OPT_OUT))
    };
    checked(writer).zip(checked(reader)).filter(|(writer, reader)| writer != reader)
}

/// A reader that stands in for `refusing` and throws away what it gets.
///
/// ROS 2 ignores hashes, so its writer counts the refusing reader as matched, and waits for its acknowledgments.
pub(super) fn stand_in(refusing: &EndpointInfo, shared: Arc<Shared>) -> Arc<ReaderCore> {
    let info = Arc::new(EndpointInfo { qos: Qos::reliable().keep_last(1), ..refusing.clone() });
    let options = ReaderOptions { data_only: true, ..ReaderOptions::default() };
    let core = ReaderCore::new(info, shared, raw_codec(&refusing.type_name, None), Box::new(|_| None), options);
    let weak = Arc::downgrade(&core);
    core.on_data(Arc::new(move || drop(weak.upgrade().map(|core| core.take_next()))));
    core
}
