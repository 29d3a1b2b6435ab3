//! A bounded cache of short-lived values, such as reply tokens. Losing an entry must be harmless.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use tetherline_protocol::Millis;
use tetherline_runtime::clock;

const MAX_ENTRIES: usize = 1024;

pub struct TtlCache<T> {
    ttl: Millis,
    /// Insertion time, key and value, oldest first.
    entries: RefCell<VecDeque<(Millis, String, T)>>,
}

impl<T> TtlCache<T> {
    pub fn new(ttl: Duration) -> Self {
        Self { ttl: clock::to_millis(ttl), entries: RefCell::default() }
    }

    pub fn insert(&self, key: &str, value: T) {
        self.remove_expired();
        let mut entries = self.entries.borrow_mut();
        if entries.len() >= MAX_ENTRIES {
            entries.pop_front();
        }
        entries.push_back((clock::now(), key.to_owned(), value));
    }

    /// Removes and returns the oldest value under `key`.
    pub fn take(&self, key: &str) -> Option<T> {
        let index = self.find_index(key)?;
        self.entries.borrow_mut().remove(index).map(|(.., value)| value)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.find_index(key).is_some()
    }

    fn find_index(&self, key: &str) -> Option<usize> {
        self.remove_expired();
        self.entries.borrow().iter().position(|(_, entry_key, _)| entry_key == key)
    }

    fn remove_expired(&self) {
        let mut entries = self.entries.borrow_mut();
        let cutoff = clock::now() - self.ttl;
        while entries.pop_front_if(|(inserted_at, ..)| *inserted_at <= cutoff).is_some() {}
    }
}
