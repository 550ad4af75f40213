//! Which of a peer's addresses its traffic goes to.
//!
//! Only an answer shows that an address works. When the current one is in doubt the addresses are called one at a
//! time, and the traffic moves to the first that answers. A call is a heartbeat, which any implementation answers.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::interface::Medium;
use super::{IpVersion, Network};
use crate::time::Instant;

/// How long a call waits for its answer. It doubles when answers turn out to be late.
const FIRST_PATIENCE: Duration = Duration::from_millis(200);
const LONGEST_PATIENCE: Duration = Duration::from_millis(1600);
/// A round calls the current address and so many others, and takes at least this long.
const OTHERS_PER_ROUND: usize = 3;
const ROUND: Duration = Duration::from_secs(1);
/// After this long with no answer a round calls only one other, and a peer that has never answered is sent only calls.
const PROBATION: Duration = Duration::from_secs(5);
/// A peer that is heard between so many calls should have answered one.
const CALLS_OWED_AN_ANSWER: u32 = 4;
/// An address that has answered this lately is not doubted because announcements come by another.
const TRUST: Duration = Duration::from_secs(2);

/// What is known of one of a peer's addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// There has been no need to try it.
    Untried,
    /// It answered when it was last tried.
    Answers,
    /// It did not answer when it was last tried.
    Silent,
}

/// How likely an address is to work before it has been tried, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Promise {
    AnnouncedAndHeard,
    OnOurLink,
    /// The peer is behind address translation, or has not noticed that its address has changed.
    OnlyHeard,
    OnlyAnnounced,
}

#[derive(Clone, Copy, Debug)]
struct Candidate {
    address: SocketAddr,
    promise: Promise,
    /// That of our interface to it. `None` if it is behind a router.
    medium: Option<Medium>,
    heard_at: Option<Instant>,
    reach: Reach,
}

impl Candidate {
    fn cost(&self) -> Medium {
        self.medium.unwrap_or(Medium::Tunnel)
    }
}

#[derive(Clone, Copy, Debug)]
struct Call {
    address: SocketAddr,
    /// An answer does not say which call it is to. So once several addresses are in play, it takes two in a row.
    is_second: bool,
}

#[derive(Debug)]
struct Search {
    /// `None` if it only tries a better address than the current one, once.
    in_doubt_since: Option<Instant>,
    queue: VecDeque<Call>,
    pending: Option<Call>,
    next_call: Instant,
    round_ends: Instant,
    rounds: usize,
    patience: Duration,
    has_called_another: bool,
    /// Whether the peer has sent anything since the last call.
    is_invited: bool,
    /// How many calls were made when it had.
    invited_calls: u32,
}

impl Search {
    fn new(in_doubt_since: Option<Instant>, first: Option<SocketAddr>, next_call: Instant) -> Box<Self> {
        Box::new(Self {
            in_doubt_since,
            queue: first.map(|address| Call { address, is_second: false }).into_iter().collect(),
            pending: None,
            next_call,
            round_ends: Instant::ZERO,
            rounds: 0,
            patience: FIRST_PATIENCE,
            has_called_another: false,
            is_invited: false,
            invited_calls: 0,
        })
    }

    fn is_past_probation(&self, now: Instant) -> bool {
        self.in_doubt_since.is_some_and(|since| now >= since + PROBATION)
    }
}

/// Call [`Path::next_call`] at [`Path::due`].
#[derive(Debug)]
pub(crate) struct Path {
    /// The peer's discovery port at the chosen address.
    current: SocketAddr,
    /// Best first. A peer on this host has none, since there is no choice to make.
    candidates: Vec<Candidate>,
    is_on_this_host: bool,
    answered_at: Option<Instant>,
    last_answer_count: Option<u32>,
    /// Set while announcements come by another address and not by the current one.
    doubt_at: Instant,
    search: Option<Box<Search>>,
}

/// What a peer says of its place, and where it was heard from.
#[derive(Clone, Copy)]
pub(super) struct Sighting<'a> {
    pub announced: &'a [SocketAddr],
    pub from: IpAddr,
    pub is_ours: bool,
}

impl Sighting<'_> {
    fn announced_in(&self, version: IpVersion) -> impl Iterator<Item = SocketAddr> {
        self.announced.iter().copied().filter(move |address| IpVersion::of(address.ip()) == version)
    }

    /// For a peer on this host. Ours listen on loopback, which no change of interfaces touches. Others may listen
    /// only where they say.
    fn local_address(&self, network: &Network) -> Option<SocketAddr> {
        let loopback = network.ip_version.loopback();
        let is_up = |ip: IpAddr| ip.is_loopback() || network.interfaces.iter().any(|it| it.is_up && it.address() == ip);
        let first = self.announced_in(network.ip_version).next()?;
        let said = self.announced_in(network.ip_version).filter(|address| !self.is_ours && is_up(address.ip()));
        Some(said.min_by_key(|address| !address.ip().is_loopback()).unwrap_or((loopback, first.port()).into()))
    }
}

impl Path {
    /// `None` if the peer has no address that we may use.
    pub(super) fn new(sighting: Sighting<'_>, network: &Network, now: Instant) -> Option<Self> {
        let mut path = Self {
            current: sighting.local_address(network)?,
            candidates: Vec::new(),
            is_on_this_host: network.is_this_host(sighting.from),
            answered_at: None,
            last_answer_count: None,
            doubt_at: Instant::NEVER,
            search: None,
        };
        if !path.is_on_this_host {
            path.list(sighting, Some(now), network);
            path.current = path.candidates.first()?.address;
            // Discovery's own heartbeats are the first call.
            path.search = Some(Search::new(Some(now), None, now + FIRST_PATIENCE));
        }
        Some(path)
    }

    pub(crate) fn current(&self) -> SocketAddr {
        self.current
    }

    pub(super) fn is_on_this_host(&self) -> bool {
        self.is_on_this_host
    }

    /// Whether any address is known to have led to the peer.
    pub(crate) fn is_proven(&self) -> bool {
        self.is_on_this_host || self.answered_at.is_some()
    }

    /// Whether it has had its time to answer for the first time, and has not.
    pub(super) fn has_failed(&self, now: Instant) -> bool {
        !self.is_proven() && self.search.as_ref().is_some_and(|search| search.is_past_probation(now))
    }

    /// Whether a whole round of calls has gone unanswered.
    pub(crate) fn is_cut_off(&self) -> bool {
        self.search.as_ref().is_some_and(|search| search.rounds > 1)
    }

    /// Whether it has gone on sending for too long to be merely late with its answer.
    pub(super) fn is_heard_without_answer(&self) -> bool {
        self.search.as_ref().is_some_and(|search| search.invited_calls > CALLS_OWED_AN_ANSWER)
    }

    pub(super) fn is_settled(&self) -> bool {
        self.search.is_none()
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = (SocketAddr, Reach)> {
        let local = self.is_on_this_host.then_some((self.current, Reach::Answers));
        self.candidates.iter().map(|it| (it.address, it.reach)).chain(local)
    }

    /// The peer's discovery port at `ip`, if that is one of its addresses.
    pub(super) fn address_at(&self, ip: IpAddr) -> Option<SocketAddr> {
        self.candidates.iter().map(|it| it.address).find(|address| address.ip() == ip)
    }

    fn candidate(&mut self, address: SocketAddr) -> Option<&mut Candidate> {
        self.candidates.iter_mut().find(|it| it.address == address)
    }

    /// Makes the list of candidates anew. `heard_at` is set if the sighting is fresh.
    fn list(&mut self, sighting: Sighting<'_>, heard_at: Option<Instant>, network: &Network) {
        let old = std::mem::take(&mut self.candidates);
        let announced = || sighting.announced_in(network.ip_version);
        let source = announced().next().map(|first| SocketAddr::new(sighting.from, first.port()));
        let source = source.filter(|_| heard_at.is_some() && announced().all(|it| it.ip() != sighting.from));
        // Of the addresses that were never announced, the current one and the last that was heard are kept.
        let unannounced = old.iter().filter(|it| it.promise == Promise::OnlyHeard).map(|it| it.address);
        let kept = unannounced.filter(|&address| address == self.current || source.is_none());
        for address in announced().chain(source).chain(kept) {
            let ip = address.ip();
            if !network.is_usable_remote(ip) || self.candidates.iter().any(|it| it.address.ip() == ip) {
                continue;
            }
            let known = old.iter().find(|it| it.address == address);
            let heard_at = heard_at.filter(|_| ip == sighting.from).or(known.and_then(|it| it.heard_at));
            let medium = network.link_to(ip).map(|interface| interface.medium());
            let promise = match (sighting.announced.contains(&address), heard_at, medium) {
                (false, ..) => Promise::OnlyHeard,
                (true, Some(_), _) => Promise::AnnouncedAndHeard,
                (true, None, Some(_)) => Promise::OnOurLink,
                (true, None, None) => Promise::OnlyAnnounced,
            };
            let reach = known.map_or(Reach::Untried, |it| it.reach);
            self.candidates.push(Candidate { address, promise, medium, heard_at, reach });
        }
        self.candidates.sort_by_key(|it| (it.promise, it.cost()));
    }

    /// Takes in an announcement.
    pub(super) fn on_sighting(&mut self, sighting: Sighting<'_>, network: &Network, now: Instant) {
        if self.is_on_this_host || network.is_this_host(sighting.from) {
            return self.settle_on_this_host(sighting, network);
        }
        let had_current = self.candidate(self.current).is_some();
        let known_before: Vec<_> = self.candidates.iter().map(|it| it.address).collect();
        self.list(sighting, Some(now), network);
        let has_news = self.candidates.iter().any(|it| !known_before.contains(&it.address));
        if !self.is_proven() && self.search.as_ref().is_some_and(|search| search.rounds == 0) {
            self.current = self.candidates.first().map_or(self.current, |best| best.address);
        }
        let heard = self.candidates.iter().find(|it| it.address.ip() == sighting.from).copied();
        match (self.candidate(self.current).copied(), heard) {
            (None, _) if had_current || has_news => self.doubt(now),
            (Some(current), Some(heard)) if heard.address == current.address => self.doubt_at = Instant::NEVER,
            (Some(_), Some(_)) if has_news && self.is_cut_off() => self.doubt(now),
            (Some(current), Some(heard)) if self.search.is_none() => {
                if heard.cost() < current.cost() {
                    self.search = Some(Search::new(None, Some(heard.address), now));
                } else if current.heard_at.is_none_or(|at| now >= at + FIRST_PATIENCE)
                    && self.answered_at.is_none_or(|at| now >= at + TRUST)
                {
                    // One announcement goes out on all interfaces at once, so its other copies should be close behind.
                    self.doubt_at = self.doubt_at.min(now + FIRST_PATIENCE);
                }
            }
            _ => {}
        }
    }

    /// This host's own interfaces have changed.
    pub(super) fn on_new_network(&mut self, sighting: Sighting<'_>, network: &Network, now: Instant) {
        if self.is_on_this_host {
            return self.settle_on_this_host(sighting, network);
        }
        self.list(sighting, None, network);
        self.doubt(now);
    }

    fn settle_on_this_host(&mut self, sighting: Sighting<'_>, network: &Network) {
        if let Some(address) = sighting.local_address(network) {
            (self.current, self.is_on_this_host, self.doubt_at) = (address, true, Instant::NEVER);
            (self.candidates, self.search) = Default::default();
        }
    }

    /// Starts the calls afresh. That gives no more probation to a peer which has never answered.
    fn doubt(&mut self, now: Instant) {
        self.doubt_at = Instant::NEVER;
        if self.is_proven() {
            // One lost datagram is no reason to move, so the current address has a call before the rounds begin.
            let current = self.candidate(self.current).map(|it| it.address);
            self.search = Some(Search::new(Some(now), current, now));
        }
    }

    /// Discovery traffic has come from the peer.
    pub(super) fn on_traffic(&mut self, now: Instant) {
        if let Some(search) = &mut self.search {
            search.is_invited = true;
            if search.next_call == Instant::NEVER {
                search.next_call = now;
            }
        }
    }

    /// The peer has answered one of the heartbeats that go only to the current address.
    pub(super) fn on_acknowledgment(&mut self, now: Instant) {
        if !self.is_proven() && !self.has_failed(now) {
            self.settle(self.current, now);
        }
    }

    /// The peer has answered on the topic that calls are made on. It may send each answer to several of our addresses.
    pub(super) fn on_answer(&mut self, count: u32, now: Instant) {
        if self.last_answer_count.replace(count) == Some(count) {
            return;
        }
        let Some(search) = &mut self.search else { return };
        match search.pending.take() {
            Some(call) if call.is_second || !search.has_called_another => self.settle(call.address, now),
            Some(call) => {
                search.queue.push_front(Call { is_second: true, ..call });
                search.next_call = now;
            }
            None if !search.has_called_another => self.on_acknowledgment(now),
            None => {}
        }
    }

    fn settle(&mut self, address: SocketAddr, now: Instant) {
        (self.current, self.answered_at, self.search, self.doubt_at) = (address, Some(now), None, Instant::NEVER);
        self.candidate(address).into_iter().for_each(|it| it.reach = Reach::Answers);
    }

    /// `silent_at` is when the peer will have been quiet for too long, which is a reason to call it.
    pub(super) fn due(&self, silent_at: Instant) -> Instant {
        match &self.search {
            Some(search) => search.next_call,
            None if self.is_on_this_host => Instant::NEVER,
            None => self.doubt_at.min(silent_at),
        }
    }

    /// The address to call now, if any.
    pub(super) fn next_call(&mut self, silent_at: Instant, now: Instant) -> Option<SocketAddr> {
        if now < self.due(silent_at) {
            return None;
        }
        if self.search.is_none() {
            self.doubt(now);
        }
        let mut search = self.search.take()?;
        if let Some(unanswered) = search.pending.take() {
            self.candidate(unanswered.address).into_iter().for_each(|it| it.reach = Reach::Silent);
            if unanswered.is_second {
                search.patience = LONGEST_PATIENCE.min(2 * search.patience);
            }
        }
        if search.queue.is_empty() && search.in_doubt_since.is_none() {
            return None;
        }
        // An address that has never answered may be a stranger's, which gets no more calls than the peer sends datagrams.
        let is_rationed = search.is_past_probation(now) && !self.is_proven();
        search.invited_calls += u32::from(search.is_invited);
        let may_call = std::mem::take(&mut search.is_invited) || !is_rationed;
        if may_call && search.queue.is_empty() {
            let others = if search.is_past_probation(now) { 1 } else { OTHERS_PER_ROUND };
            let calls = self.round(search.rounds, others).map(|address| Call { address, is_second: false });
            (search.queue, search.rounds, search.round_ends) = (calls.collect(), search.rounds + 1, now + ROUND);
        }
        let call = may_call.then(|| search.queue.pop_front()).flatten();
        search.has_called_another |= call.is_some_and(|call| call.address != self.current);
        search.next_call = match call {
            None => Instant::NEVER,
            Some(_) if is_rationed || search.in_doubt_since.is_none() => now + search.patience.max(ROUND),
            Some(_) if search.queue.is_empty() => search.round_ends.max(now + search.patience),
            Some(_) => now + search.patience,
        };
        search.pending = call;
        self.search = Some(search);
        call.map(|call| call.address)
    }

    /// The current address, unless the peer has withdrawn it, and the `share` of the others whose turn it is.
    fn round(&self, number: usize, share: usize) -> impl Iterator<Item = SocketAddr> {
        let all = || self.candidates.iter().map(|it| it.address);
        let others = all().filter(|&address| address != self.current);
        let count = others.clone().count();
        let skipped = if count > share { number * share % count } else { 0 };
        let current = all().filter(|&address| address == self.current);
        current.chain(others.cycle().skip(skipped).take(count.min(share)))
    }
}
