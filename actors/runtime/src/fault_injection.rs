//! Fault injection for tests. Compiled only in debug builds.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::Ordering;

use tetherline_protocol::Millis;

use crate::clock;

type Trigger = Box<dyn Fn() -> bool>;

thread_local! {
    static ACTORS: RefCell<HashMap<String, Trigger>> = RefCell::default();
}

/// Registers actor `name`. `trigger` makes it panic, and returns `false` if it has already stopped.
pub fn register(name: &str, trigger: impl Fn() -> bool + 'static) {
    ACTORS.with_borrow_mut(|actors| actors.insert(name.to_owned(), Box::new(trigger)));
}

/// Unregisters actor `name`; the registry would otherwise grow with each single-use name.
pub fn unregister(name: &str) {
    let _ = ACTORS.try_with(|actors| actors.borrow_mut().remove(name));
}

/// Panics every actor whose name starts with `prefix`. Returns their count.
pub fn panic_actors(prefix: &str) -> usize {
    ACTORS.with_borrow(|actors| {
        actors.iter().filter(|(name, trigger)| name.starts_with(prefix) && trigger()).count()
    })
}

/// Panics if `text` holds the word in `TETHERLINE_TEST_POISON`.
pub fn panic_if_poisoned(text: &str) {
    let poisoned = std::env::var("TETHERLINE_TEST_POISON").is_ok_and(|poison| text.contains(&poison));
    assert!(!poisoned, "poisoned by a test");
}

/// Blocks until the FIFO at `TETHERLINE_TEST_OFFLOAD_BARRIER`, if there is one, has reached its end.
pub(crate) fn wait_for_offload_barrier() {
    drop(std::env::var_os("TETHERLINE_TEST_OFFLOAD_BARRIER").map(std::fs::read));
}

/// Advances the wall clock by `duration`, and counts that time as suspended.
pub fn simulate_suspension(duration: Millis) {
    clock::SIMULATED_SUSPENDED_TIME.fetch_add(duration, Ordering::Relaxed);
    jump_clock(duration);
}

/// Moves the wall clock. The difference counts as time awake.
pub fn jump_clock(offset: Millis) {
    clock::SKEW.fetch_add(offset, Ordering::Relaxed);
    clock::JUMPED.notify_waiters();
}
