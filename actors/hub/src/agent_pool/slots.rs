//! The limit on live agents: slot allocation, the wait queue, and eviction of idle agents.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use tetherline_protocol::Millis;

use crate::model::SlotClaim;

/// Each runner has a pool of its own.
#[derive(Default)]
pub struct AgentSlots {
    pools: RefCell<BTreeMap<String, Pool>>,
    next_permit_id: Cell<u64>,
}

#[derive(Default)]
struct Pool {
    held: BTreeMap<u64, SlotEntry>,
    /// In order of arrival, with whether the turn is an owner's.
    waiting: BTreeMap<u64, (Wake, bool)>,
}

struct SlotEntry {
    usage: SlotUsage,
    eviction_requested: bool,
    wake: Wake,
}

type Wake = Rc<dyn Fn()>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotUsage {
    Busy,
    /// Its turn awaits user input.
    AwaitingInput,
    IdleSince(Millis),
}

/// A position in the queue, which becomes a slot once acquired. Dropping it releases either.
pub struct SlotPermit {
    slots: Rc<AgentSlots>,
    pool: String,
    id: u64,
}

impl AgentSlots {
    /// Joins the queue of `pool`. `wake` is called when the position may have changed or eviction is
    /// requested.
    pub fn enqueue(self: &Rc<Self>, pool: &str, for_owner: bool, wake: Wake) -> SlotPermit {
        let id = self.next_permit_id.replace(self.next_permit_id.get() + 1);
        self.pools.borrow_mut().entry(pool.to_owned()).or_default().waiting.insert(id, (wake, for_owner));
        SlotPermit { slots: self.clone(), pool: pool.to_owned(), id }
    }

    /// Returns the number of held and awaited slots in `pool`.
    pub fn count_demand(&self, pool: &str) -> usize {
        self.pools.borrow().get(pool).map_or(0, |pool| pool.held.len() + pool.waiting.len())
    }

    pub fn count_waiting(&self) -> usize {
        self.pools.borrow().values().map(|pool| pool.waiting.len()).sum()
    }
}

impl SlotPermit {
    pub fn try_acquire(&self, limit: usize) -> SlotClaim {
        self.with_pool(|pool| pool.try_acquire(self.id, limit))
    }

    pub fn set_usage(&self, usage: SlotUsage) {
        self.with_pool(|pool| {
            if let Some(entry) = pool.held.get_mut(&self.id).filter(|entry| entry.usage != usage) {
                entry.usage = usage;
                entry.eviction_requested = false;
                pool.wake_waiters();
            }
        });
    }

    pub fn is_eviction_requested(&self) -> bool {
        self.with_pool(|pool| pool.held.get(&self.id).is_some_and(|entry| entry.eviction_requested))
    }

    fn with_pool<T>(&self, operation: impl FnOnce(&mut Pool) -> T) -> T {
        match self.slots.pools.borrow_mut().get_mut(&self.pool) {
            Some(pool) => operation(pool),
            None => operation(&mut Pool::default()),
        }
    }
}

impl Drop for SlotPermit {
    fn drop(&mut self) {
        self.with_pool(|pool| {
            pool.held.remove(&self.id);
            pool.waiting.remove(&self.id);
            pool.wake_waiters();
        });
    }
}

impl Pool {
    fn try_acquire(&mut self, id: u64, limit: usize) -> SlotClaim {
        let Some((wake, for_owner)) = self.waiting.get(&id).cloned() else { return SlotClaim::Acquired };
        let ahead = self.waiting.range(..id).count();
        let shortfall = (self.held.len() + ahead + 1).saturating_sub(limit);
        if shortfall > 0 {
            let awaiting_input =
                self.held.values().filter(|entry| entry.usage == SlotUsage::AwaitingInput).count();
            let may_overflow = for_owner && awaiting_input > 0 && self.held.len() - awaiting_input < limit;
            if self.evict_idle(shortfall) {
                return SlotClaim::Evicting;
            } else if !may_overflow {
                return SlotClaim::Waiting(ahead + 1);
            }
        }
        self.waiting.remove(&id);
        self.held.insert(id, SlotEntry { usage: SlotUsage::Busy, eviction_requested: false, wake });
        self.wake_waiters();
        SlotClaim::Acquired
    }

    /// Requests eviction of the longest-idle agents. Returns whether that will free `needed` slots.
    fn evict_idle(&mut self, needed: usize) -> bool {
        let idle_since = |entry: &SlotEntry| match entry.usage {
            SlotUsage::IdleSince(since) => Some(since),
            SlotUsage::Busy | SlotUsage::AwaitingInput => None,
        };
        let mut idle: Vec<_> = self.held.values_mut().filter(|entry| idle_since(entry).is_some()).collect();
        idle.sort_by_key(|entry| (!entry.eviction_requested, idle_since(entry)));
        for entry in idle.iter_mut().take(needed).filter(|entry| !entry.eviction_requested) {
            entry.eviction_requested = true;
            (entry.wake)();
        }
        idle.len() >= needed
    }

    /// Wakes the first waiter and the first waiting owner. Each wakes the next when it leaves the queue.
    fn wake_waiters(&self) {
        let first_owner = self.waiting.values().find(|(_, for_owner)| *for_owner);
        self.waiting.values().take(1).chain(first_owner).for_each(|(wake, _)| wake());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn enqueue_permit(slots: &Rc<AgentSlots>, for_owner: bool) -> SlotPermit {
        slots.enqueue("", for_owner, Rc::new(|| {}))
    }

    #[test]
    fn waiters_acquire_in_order_and_longest_idle_agent_is_evicted() {
        let slots = Rc::default();
        let [first, second, third, fourth] = [(); 4].map(|()| enqueue_permit(&slots, false));
        let results = [&first, &second, &third, &fourth].map(|permit| permit.try_acquire(2));
        assert_eq!(
            results,
            [SlotClaim::Acquired, SlotClaim::Acquired, SlotClaim::Waiting(1), SlotClaim::Waiting(2)]
        );
        second.set_usage(SlotUsage::IdleSince(1));
        first.set_usage(SlotUsage::IdleSince(2));
        assert_eq!(third.try_acquire(2), SlotClaim::Evicting);
        assert!(second.is_eviction_requested() && !first.is_eviction_requested());
        drop(second);
        assert_eq!([fourth.try_acquire(2), third.try_acquire(2)], [SlotClaim::Evicting, SlotClaim::Acquired]);
    }

    #[test]
    fn only_owner_exceeds_limit_when_agents_await_input() {
        let slots = Rc::default();
        let awaiting_input = enqueue_permit(&slots, false);
        awaiting_input.try_acquire(1);
        awaiting_input.set_usage(SlotUsage::AwaitingInput);
        let [member, owner, next_owner] =
            [false, true, true].map(|for_owner| enqueue_permit(&slots, for_owner));
        assert_eq!(
            [member.try_acquire(1), owner.try_acquire(1)],
            [SlotClaim::Waiting(1), SlotClaim::Acquired]
        );
        assert_eq!(next_owner.try_acquire(1), SlotClaim::Waiting(2));
    }
}
