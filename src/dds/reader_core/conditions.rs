//! A reader's side of its read and query conditions. Each is known by its signal.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::ReaderCore;
use crate::cdr::{Codec, DecodeError, PayloadKind};
use crate::dds::States;
use crate::dds::hooks::{self, Hook};
use crate::history_cache::{Access, CachedSample, HistoryCache, Selector, Ticket};
use crate::waitset::Signal;

/// A user's closure that says whether a payload is wanted. It never runs under a lock.
pub(in crate::dds) type Judge = Arc<dyn Fn(&[u8], PayloadKind) -> Result<bool, DecodeError> + Send + Sync>;

pub(in crate::dds) fn judge_with<T: 'static>(
    codec: Arc<dyn Codec<T>>,
    wanted: impl Fn(&T) -> bool + Send + Sync + 'static,
) -> Judge {
    Arc::new(move |payload, kind| codec.decode(payload, kind).map(|value| wanted(&value)))
}

pub(super) struct Condition {
    signal: Arc<Signal>,
    states: States,
    query: Option<Box<Query>>,
}

struct Query {
    judge: Judge,
    /// It has judged the samples up to this arrival, and these are the ones that passed. Some may have gone since.
    judged: u64,
    passed: VecDeque<Ticket>,
    catch_up: Hook,
}

impl Condition {
    pub(super) fn show(&mut self, cache: &HistoryCache) {
        let is_ready =
            self.query.as_mut().map_or(cache.holds(self.states), |query| query.finds_any(cache, self.states));
        self.signal.set(is_ready);
    }

    #[inline]
    pub(super) fn note_arrivals(&self) {
        hooks::defer(self.query.as_ref().map(|query| &query.catch_up));
    }

    pub(super) fn close(&self) {
        self.signal.close();
    }
}

impl Query {
    fn finds_any(&mut self, cache: &HistoryCache, states: States) -> bool {
        while self.passed.pop_front_if(|ticket| cache.is_in(*ticket, states).is_none()).is_some() {}
        if self.passed.len() > 2 * cache.len() + 16 {
            self.passed.retain(|&ticket| cache.is_in(ticket, states).is_some());
        }
        cache.holds(states) && self.passed.iter().any(|&ticket| cache.is_in(ticket, states) == Some(true))
    }
}

fn query_of<'a>(conditions: &'a mut [Condition], signal: &Signal) -> Option<&'a mut Query> {
    conditions.iter_mut().find(|condition| std::ptr::eq(&*condition.signal, signal))?.query.as_deref_mut()
}

impl ReaderCore {
    pub(in crate::dds) fn add_condition(self: &Arc<Self>, states: States, judge: Option<Judge>) -> Arc<Signal> {
        let signal = Arc::<Signal>::default();
        let query = judge.map(|judge| {
            let (reader, signal) = (Arc::downgrade(self), signal.clone());
            let catch_up = Arc::new(move || reader.upgrade().iter().for_each(|reader| reader.catch_up(&signal)));
            Box::new(Query { judge, judged: 0, passed: VecDeque::new(), catch_up })
        });
        let mut state = self.state.lock();
        state.store.conditions.push(Condition { signal: signal.clone(), states, query });
        self.show(&mut state.store);
        let closed = state.closed;
        drop(state);
        self.catch_up(&signal);
        if closed {
            signal.close();
        }
        signal
    }

    pub(in crate::dds) fn remove_condition(&self, signal: &Arc<Signal>) {
        signal.close();
        let is_it = |condition: &mut Condition| Arc::ptr_eq(&condition.signal, signal);
        let removed: Vec<_> = self.state.lock().store.conditions.extract_if(.., is_it).collect();
        // What its closure owns may lock this reader as it is dropped.
        drop(removed);
    }

    /// Reads or takes what `selector` picks, among what the `query` condition has passed if there is one.
    pub(in crate::dds) fn select(
        &self,
        access: Access,
        selector: Selector<'_>,
        query: Option<&Signal>,
        out: impl FnMut(CachedSample),
    ) {
        query.iter().for_each(|signal| self.catch_up(signal));
        self.access(|store| {
            let among = query.and_then(|signal| query_of(&mut store.conditions, signal)).map(|query| &query.passed);
            store.cache.select(access, Selector { among, ..selector }, out);
        });
    }

    /// Has a query judge the samples that it has not seen. Of two threads that do so at once, the first counts.
    fn catch_up(&self, signal: &Signal) {
        let mut state = self.state.lock();
        let Some(query) = query_of(&mut state.store.conditions, signal) else { return };
        let (judge, judged) = (query.judge.clone(), query.judged);
        let mut unseen = state.store.cache.stored_after(judged);
        drop(state);
        let Some(newest) = unseen.last().map(|(ticket, ..)| ticket.arrival) else { return };
        unseen.retain(|(_, payload, kind)| self.passes(&judge, payload, *kind) == Ok(true));
        let store = &mut self.state.lock().store;
        if let Some(query) = query_of(&mut store.conditions, signal) {
            query
                .passed
                .extend(unseen.iter().map(|(ticket, ..)| *ticket).filter(|ticket| ticket.arrival > query.judged));
            query.judged = query.judged.max(newest);
        }
        self.show(store);
    }

    /// The closure may run on the thread that serves all participants, which has to outlive its panic.
    pub(super) fn passes(&self, judge: &Judge, payload: &[u8], kind: PayloadKind) -> Result<bool, DecodeError> {
        catch_unwind(AssertUnwindSafe(|| judge(payload, kind))).unwrap_or_else(|_| {
            self.panics.report(format_args!(
                "on topic {:?}, a filter or query panicked, so its sample does not pass",
                self.info.topic
            ));
            Ok(false)
        })
    }
}
