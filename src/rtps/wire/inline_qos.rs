//! The parts of a change that travel as inline QoS (RTPS 2.5, 9.6.4).

use super::{Emitter, Malformed, ParameterList};
use crate::cdr::KeyHash;
use crate::rtps::change::Coherence;
use crate::rtps::{Change, ChangeKind, SampleIdentity};

const COHERENT_SET: u16 = 0x0056;
const DIRECTED_WRITE: u16 = 0x0057;
const GROUP_COHERENT_SET: u16 = 0x0063;
const GROUP_SEQUENCE: u16 = 0x0064;
const WRITER_GROUP_INFO: u16 = 0x0065;
const KEY_HASH: u16 = 0x0070;
const STATUS_INFO: u16 = 0x0071;
const RELATED_SAMPLE: u16 = 0x0083;
/// The only id that Fast DDS knew up to 2.10. Later releases accept only the standard one from us.
const RELATED_SAMPLE_FAST_DDS: u16 = 0x800f;

/// Copies what `list` says into `change`.
pub(super) fn read(list: ParameterList<'_>, change: &mut Change) -> Result<(), Malformed> {
    let mut directed_to = Vec::new();
    for (id, mut value) in list {
        match id {
            KEY_HASH => change.key_hash = Some(KeyHash(value.array()?)),
            STATUS_INFO => {
                let [.., status] = value.array::<4>()?;
                change.kind = match status & 3 {
                    0 => ChangeKind::Alive,
                    1 => ChangeKind::Disposed,
                    2 => ChangeKind::Unregistered,
                    _ => ChangeKind::DisposedAndUnregistered,
                };
            }
            RELATED_SAMPLE | RELATED_SAMPLE_FAST_DDS if value.rest().len() >= 24 => {
                let related = SampleIdentity { guid: value.guid()?, sequence: value.any_sequence()? };
                change.extras.get_or_insert_default().related = Some(related);
            }
            DIRECTED_WRITE => directed_to.push(value.guid()?),
            COHERENT_SET => coherence(change).set = Some(value.any_sequence()?),
            GROUP_COHERENT_SET => coherence(change).group_set = Some(value.any_sequence()?),
            GROUP_SEQUENCE => coherence(change).group_sequence = Some(value.any_sequence()?),
            WRITER_GROUP_INFO => coherence(change).group_digest = Some(value.array()?),
            _ => ParameterList::skip_unknown(id)?,
        }
    }
    // Each fragment may repeat the list.
    if !directed_to.is_empty() {
        change.extras.get_or_insert_default().directed_to = directed_to;
    }
    Ok(())
}

fn coherence(change: &mut Change) -> &mut Coherence {
    &mut change.extras.get_or_insert_default().coherence
}

#[inline]
pub(super) fn is_needed(change: &Change) -> bool {
    change.key_hash.is_some() || change.kind != ChangeKind::Alive || change.extras.is_some()
}

pub(super) fn emit(change: &Change, out: &mut Emitter<'_>) {
    if let Some(KeyHash(hash)) = &change.key_hash {
        out.parameter(KEY_HASH, |out| out.bytes(hash));
    }
    if change.kind != ChangeKind::Alive {
        out.parameter(STATUS_INFO, |out| out.bytes(&[0, 0, 0, change.kind as u8]));
    }
    if let Some(related) = change.extras.as_ref().and_then(|extras| extras.related) {
        for id in [RELATED_SAMPLE, RELATED_SAMPLE_FAST_DDS] {
            out.parameter(id, |out| out.guid(related.guid).sequence(related.sequence));
        }
    }
    if let Some(Coherence { set, group_set, group_sequence, group_digest }) =
        change.extras.as_ref().map(|extras| extras.coherence)
    {
        for (id, number) in [(COHERENT_SET, set), (GROUP_COHERENT_SET, group_set), (GROUP_SEQUENCE, group_sequence)] {
            number.into_iter().for_each(|number| _ = out.parameter(id, |out| out.sequence(number)));
        }
        group_digest.iter().for_each(|digest| _ = out.parameter(WRITER_GROUP_INFO, |out| out.bytes(digest)));
    }
    out.sentinel();
}
