//! The bounded flush with which writers end.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::WriterCore;
use crate::dds::hooks;
use crate::rtps::SequenceNumber;
use crate::waitset::runtime;

/// A closing writer gives up on readers that acknowledge nothing for this long.
const LINGER_WITHOUT_PROGRESS: Duration = Duration::from_millis(500);

/// Waits for remote readers to get what `writers` have written: while they make progress, and no longer than a write may block.
pub(in crate::dds) fn linger(writers: &[Arc<WriterCore>]) {
    let Some(runtime) = writers.first().map(|writer| &writer.shared.runtime) else { return };
    let ends: Vec<_> = writers.iter().map(|writer| writer.request_acknowledgments()).collect();
    // A hook that finds itself the last owner of a writer has sent everything once, and may not wait.
    if hooks::is_held() {
        return;
    }
    let limit =
        writers.iter().map(|writer| writer.info.qos.max_blocking_time).fold(LINGER_WITHOUT_PROGRESS, Duration::max);
    let outstanding = |waker: Option<&std::task::Waker>| -> SequenceNumber {
        let of = |(writer, &end): (&Arc<WriterCore>, &SequenceNumber)| {
            let mut state = writer.state.lock();
            waker.into_iter().for_each(|waker| state.wakers.register(waker));
            if state.closed { 0 } else { state.rtps.unacknowledged_up_to(end, runtime.now()) }
        };
        writers.iter().zip(&ends).map(of).sum()
    };
    let exchanged = || {
        let each = writers.iter().map(|writer| writer.state.lock().rtps.exchanged(runtime.now()));
        each.fold([0, 0], |sum, each| [sum[0] + each[0], sum[1] + each[1]])
    };
    let (give_up_at, mut left) = (runtime.now() + limit, outstanding(None));
    while left > 0 && runtime.now() < give_up_at {
        let before = exchanged();
        let progress =
            runtime::block_on(&**runtime, LINGER_WITHOUT_PROGRESS.min(give_up_at - runtime.now()), |context| {
                Some(outstanding(Some(context.waker())))
                    .filter(|&now_left| now_left < left)
                    .map_or(Poll::Pending, Poll::Ready)
            });
        // On a slow or lossy path, one large sample takes longer than that.
        let is_under_way = exchanged().into_iter().zip(before).all(|(now, before)| now != before);
        left = progress.unwrap_or(if is_under_way { left } else { 0 });
    }
}
