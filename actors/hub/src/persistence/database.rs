//! The store, together with the notifications that follow its commits.

use std::cell::OnceCell;
use std::ops::Deref;
use std::rc::Rc;

use tetherline_store::Store;

use crate::notification::Notification;

type Listener = Box<dyn Fn(Notification)>;

#[derive(Clone)]
pub struct Database {
    store: Store,
    listener: Rc<OnceCell<Listener>>,
}

impl Database {
    pub fn new(store: Store) -> Self {
        Self { store, listener: Rc::default() }
    }

    /// Must be called before any actor runs. Only the first call has an effect.
    pub fn set_listener(&self, listener: impl Fn(Notification) + 'static) {
        self.listener.get_or_init(|| Box::new(listener));
    }

    pub fn notify(&self, notification: Notification) {
        if let Some(listener) = self.listener.get() {
            listener(notification);
        }
    }
}

impl Deref for Database {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}
