//! Calls to Microsoft: the sign-in, the signing keys and the Bot Connector.

use std::rc::Rc;

use serde_json::Value;
use tetherline_protocol::chat::{Address, Receipt};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::{Method, Response, percent_encode};

use super::compose;
use crate::context::AdapterContext;
use crate::token::TokenCache;
use crate::{hosts, oauth};

/// Anyone can register a subdomain of `trafficmanager.net`, so only Microsoft's own is trusted.
pub const CONNECTOR_HOSTS: &[&str] =
    &["smba.trafficmanager.net", ".botframework.com", ".teams.microsoft.com"];
/// Between a channel's id and the root of a thread, in the id of a conversation.
pub const THREAD_SEPARATOR: &str = ";messageid=";

pub struct Connector {
    context: Rc<AdapterContext>,
    pub app_id: String,
    pub tenant_id: String,
    password: String,
    pub tokens: TokenCache,
}

impl Connector {
    pub fn new(context: Rc<AdapterContext>) -> anyhow::Result<Self> {
        let app_id = context.require_option("app_id")?.to_lowercase();
        let tenant_id = context.require_option("tenant_id")?;
        anyhow::ensure!(
            uuid::Uuid::try_parse(&tenant_id).is_ok(),
            "`tenant_id` must be the tenant's GUID, not its name"
        );
        Ok(Self {
            app_id,
            tenant_id,
            password: context.require_option("app_password")?,
            tokens: TokenCache::default(),
            context,
        })
    }

    pub async fn get_token(&self) -> PlatformResult<Rc<str>> {
        let fetch = async || {
            let login = self.context.resolve_api_base("https://login.microsoftonline.com");
            let request = self
                .context
                .http
                .post(format!("{login}/{}/oauth2/v2.0/token", percent_encode(&self.tenant_id)));
            oauth::fetch_token(request.form(&[
                ("grant_type", "client_credentials"),
                ("client_id", &self.app_id),
                ("client_secret", &self.password),
                ("scope", "https://api.botframework.com/.default"),
            ]))
            .await
        };
        self.tokens.get_or_fetch(fetch).await
    }

    pub async fn fetch_signing_keys(&self) -> PlatformResult<Response> {
        let login = self.context.resolve_api_base("https://login.botframework.com");
        let request = self.context.http.get(format!("{login}/v1/.well-known/openidconfiguration"));
        let metadata: Value = request.send().await?.error_for_status()?.json()?;
        let url = hosts::validate_url(
            &self.context,
            metadata["jwks_uri"].as_str().unwrap_or_default(),
            CONNECTOR_HOSTS,
        )?;
        Ok(self.context.http.get(url).send().await?)
    }

    pub async fn post_activity(&self, to: &Address, activity: &Value) -> PlatformResult<Receipt> {
        let sent =
            self.call(Method::POST, to, None, Some(activity)).await?.json::<Value>().unwrap_or_default();
        Ok(Receipt { id: sent["id"].as_str().map(Into::into), timestamp: None })
    }

    pub async fn call(
        &self,
        method: Method,
        chat: &Address,
        id: Option<&MessageId>,
        activity: Option<&Value>,
    ) -> PlatformResult<Response> {
        let thread = chat.thread.as_ref().map(|root| format!("{THREAD_SEPARATOR}{root}")).unwrap_or_default();
        let conversation = format!("{}{thread}", chat.chat);
        let id = id.map(|id| format!("/{}", percent_encode(id.as_str()))).unwrap_or_default();
        let service = self.resolve_service_url(chat)?;
        let url = format!(
            "{}/v3/conversations/{}/activities{id}",
            service.trim_end_matches('/'),
            percent_encode(&conversation)
        );
        let request = self.context.http.request(method, url).bearer(self.get_token().await?);
        let response = activity.into_iter().fold(request, |request, body| request.json(body)).send().await?;
        let is_formatted = activity.is_some_and(compose::is_formatted);
        match response.status {
            // Another write to the conversation came first.
            412 => Err(PlatformError::Transient(response.to_error().to_string())),
            400 if is_formatted => Err(PlatformError::Format(response.to_error().to_string())),
            _ => Ok(response.error_for_status()?),
        }
    }

    /// Each conversation names its regional service. `api_base` overrides one that lies elsewhere.
    fn resolve_service_url(&self, chat: &Address) -> PlatformResult<String> {
        let validated =
            chat.context.as_deref().map(|url| hosts::validate_url(&self.context, url, CONNECTOR_HOSTS));
        match validated {
            Some(Err(error)) if self.context.options.get_str("api_base").is_none() => Err(error),
            Some(Ok(url)) => Ok(url),
            _ => Ok(self.context.resolve_api_base("https://smba.trafficmanager.net/teams")),
        }
    }
}
