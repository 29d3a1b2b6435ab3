//! Pairing, the list of devices, and each device's notifications.

use actix_web::http::header;
use actix_web::web::{Data, Json, Path, ReqData};
use actix_web::{HttpRequest, HttpResponse};
use qrcode::{Color, QrCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::hub::{Role, WEB};

use crate::error::{ApiError, ApiResult};
use crate::push::Subscription;
use crate::{Device, State, guard, site, text};

#[derive(Deserialize)]
pub struct PairRequest {
    code: String,
    #[serde(default)]
    name: String,
}

pub async fn pair_device(state: Data<State>, pairing: Json<PairRequest>) -> ApiResult<Json<Value>> {
    state.hub.redeem_for_device(pairing.code.trim()).await?;
    let (device, token) = state.add_device(WEB, &pairing.name).await?;
    Ok(Json(json!({ "device": device, "token": token })))
}

pub async fn list_devices(state: Data<State>, current_device: ReqData<Device>) -> ApiResult<Json<Value>> {
    Ok(Json(json!({ "me": current_device.id, "devices": state.devices.list().await? })))
}

/// A code for one more device, with its link and the rows of that link's QR code.
pub async fn create_invitation(
    state: Data<State>,
    current_device: ReqData<Device>,
    request: HttpRequest,
) -> ApiResult<Json<Value>> {
    let code = state.hub.create_pairing_code(Role::Owner, None).await?;
    state.hub.record_audit(&current_device.to_string(), "invite device", "").await?;
    let origin = guard::get_header_str(&request, header::ORIGIN).map(str::to_owned);
    let address = state.site().settings.public_url.clone().or(origin).or_else(|| state.site().get_url());
    let link = site::build_pairing_link(&address.unwrap_or_default(), &code);
    let qr = QrCode::new(&link).map_err(ApiError::internal)?;
    let digits = |row: &[Color]| row.iter().map(|module| module.select('1', '0')).collect();
    let rows: Vec<String> = qr.to_colors().chunks(qr.width()).map(digits).collect();
    Ok(Json(json!({ "code": code, "link": link, "qr": rows })))
}

pub async fn revoke_device(
    state: Data<State>,
    current_device: ReqData<Device>,
    id: Path<String>,
) -> ApiResult<Json<Device>> {
    Ok(Json(state.revoke_device(&current_device.to_string(), &id).await?))
}

pub async fn get_push_key(state: Data<State>) -> ApiResult<Json<Value>> {
    Ok(Json(json!({ "key": state.push.public_key().await.map_err(ApiError::internal)? })))
}

pub async fn subscribe_to_push(
    state: Data<State>,
    current_device: ReqData<Device>,
    request: HttpRequest,
    Json(mut subscription): Json<Subscription>,
) -> ApiResult<HttpResponse> {
    if !subscription.is_usable() {
        return Err(ApiError::bad_request(text::bad_subscription));
    }
    subscription.lang = guard::detect_language(&request);
    state.devices.set_subscription(&current_device.id, Some(subscription)).await?;
    Ok(HttpResponse::NoContent().finish())
}

pub async fn unsubscribe_from_push(
    state: Data<State>,
    current_device: ReqData<Device>,
) -> ApiResult<HttpResponse> {
    state.devices.set_subscription(&current_device.id, None).await?;
    Ok(HttpResponse::NoContent().finish())
}
