//! Files in Teams. A bot cannot upload directly: it asks for consent, and the user's acceptance has the URL.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tetherline_protocol::chat::{Address, Attachment, MediaKind, Upload};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::Request;

use super::activity::Activity;
use super::{Teams, compose, connector};
use crate::hosts;
use crate::webhook::{HandlerResult, HttpError, Response};

const DRIVE_HOSTS: &[&str] = &[".sharepoint.com", ".sharepoint.us"];

impl Teams {
    /// The activity that shows an image, asks for consent, or links to the file in a group.
    pub(super) async fn build_file_activity(&self, to: &Address, file: &Upload) -> PlatformResult<Value> {
        if file.kind == MediaKind::Image && matches!(&*file.mime, "image/png" | "image/jpeg" | "image/gif") {
            let bytes = tokio::fs::read(&file.path)
                .await
                .map_err(|error| PlatformError::Permanent(error.to_string()))?;
            let url = format!("data:{};base64,{}", file.mime, BASE64_STANDARD.encode(bytes));
            return Ok(compose::build_attachment_activity(
                json!({"contentType": file.mime, "contentUrl": url, "name": file.name}),
            ));
        }
        if to.group {
            return Ok(compose::build_plain_activity(&format!(
                "{}\n{}",
                file.name,
                self.file_links.publish(file).await?
            )));
        }
        let context = json!({"token": self.file_links.store_file(file).await?});
        Ok(compose::build_attachment_activity(json!({
            "contentType": "application/vnd.microsoft.teams.card.file.consent",
            "name": file.name,
            "content": {"description": file.name, "sizeInBytes": file.size, "acceptContext": context, "declineContext": {}},
        })))
    }

    /// A failure shows on the card, where the user can retry.
    pub(super) async fn finish_upload(&self, consent: &Activity) -> HandlerResult {
        if consent.value["action"] != "accept" {
            return Ok(Response::Ok().finish());
        }
        if !self.context.ingress.is_authorized(&consent.sender().ok_or(HttpError::Unauthorized)?.id).await {
            return Err(HttpError::Unauthorized);
        }
        let token = consent.value["context"]["token"].as_str().unwrap_or_default();
        let (path, size) = self.file_links.find_file(token).await.ok_or(HttpError::NotFound)?;
        let upload_info = &consent.value["uploadInfo"];
        let url = hosts::validate_url(
            &self.context,
            upload_info["uploadUrl"].as_str().unwrap_or_default(),
            DRIVE_HOSTS,
        )?;
        let range = format!("bytes 0-{}/{size}", size.saturating_sub(1));
        let put =
            self.context.http.put(url).header("content-range", range).file("application/octet-stream", &path);
        put.send().await.and_then(|response| response.error_for_status()).map_err(PlatformError::from)?;
        let stored = compose::build_attachment_activity(json!({
            "contentType": "application/vnd.microsoft.teams.card.file.info",
            "contentUrl": upload_info["contentUrl"],
            "name": upload_info["name"],
            "content": {"uniqueId": upload_info["uniqueId"], "fileType": upload_info["fileType"]},
        }));
        self.connector.post_activity(&consent.address(), &stored).await?;
        Ok(Response::Ok().finish())
    }

    /// A file on a drive has a link that needs no token. A pasted image needs ours.
    pub(super) async fn build_download_request(&self, file: &Attachment) -> PlatformResult<Request> {
        let build_trusted_request = |vendor_hosts| {
            hosts::validate_url(&self.context, &file.handle, vendor_hosts)
                .map(|url| self.context.http.get(url))
        };
        match file.name {
            _ if file.handle.is_empty() => {
                Err(PlatformError::Permanent("Teams gave no link to it; upload it in a personal chat".into()))
            }
            Some(_) => build_trusted_request(DRIVE_HOSTS),
            None => {
                Ok(build_trusted_request(connector::CONNECTOR_HOSTS)?
                    .bearer(self.connector.get_token().await?))
            }
        }
    }
}
