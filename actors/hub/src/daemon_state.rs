//! The current config and the shutdown flags, which every actor reads and only `HubService` changes.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tetherline_config::Config;
use tokio_util::sync::CancellationToken;

pub struct DaemonState {
    config: RefCell<Rc<Config>>,
    is_draining: Cell<bool>,
    shutdown_token: CancellationToken,
    is_terminal_only: bool,
}

impl DaemonState {
    pub fn new(config: Rc<Config>, is_terminal_only: bool) -> Self {
        Self {
            config: RefCell::new(config),
            is_draining: Cell::new(false),
            shutdown_token: CancellationToken::new(),
            is_terminal_only,
        }
    }

    pub fn config(&self) -> Rc<Config> {
        self.config.borrow().clone()
    }

    pub fn set_config(&self, config: Rc<Config>) {
        self.config.replace(config);
    }

    /// Whether the daemon is shutting down, so that no turn or job may start.
    pub fn is_draining(&self) -> bool {
        self.is_draining.get()
    }

    pub fn start_draining(&self) {
        self.is_draining.set(true);
    }

    /// Cancelled when the process is about to exit.
    pub fn shutdown_token(&self) -> &CancellationToken {
        &self.shutdown_token
    }

    /// Whether this daemon serves one terminal, and leaves jobs and other chats to the real daemon.
    pub fn is_terminal_only(&self) -> bool {
        self.is_terminal_only
    }
}
