//! An ingress without a hub, for an adapter that is built only to check credentials or read capabilities.

use async_trait::async_trait;
use tetherline_protocol::chat::Inbound;
use tetherline_protocol::ids::{ChatId, UserId};
use tetherline_protocol::platform::{Admission, Ingress, IngressError};

pub struct NullIngress;

fn fail_without_daemon<T>() -> Result<T, IngressError> {
    Err(IngressError("the daemon is not running".to_owned()))
}

#[async_trait(?Send)]
impl Ingress for NullIngress {
    async fn accept(
        &self,
        _: Vec<Inbound>,
        _: Option<(&str, String)>,
    ) -> Result<Vec<Admission>, IngressError> {
        fail_without_daemon()
    }

    async fn is_authorized(&self, _: &UserId) -> bool {
        false
    }

    async fn adopt_owner(&self, _: &UserId) -> Result<(), IngressError> {
        fail_without_daemon()
    }

    async fn migrate_chat(&self, _: &ChatId, _: &ChatId) -> Result<(), IngressError> {
        fail_without_daemon()
    }

    async fn get_state(&self, _: &str) -> Result<Option<String>, IngressError> {
        Ok(None)
    }

    async fn set_state(&self, _: &str, _: Option<String>) -> Result<(), IngressError> {
        fail_without_daemon()
    }

    fn notify_connected(&self) {}

    fn alert_owners(&self, _: String) {}

    fn get_command_menu(&self) -> Vec<(String, String)> {
        Vec::new()
    }
}
