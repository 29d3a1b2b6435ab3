//! The checks that every request passes, and the headers that every response carries.

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::middleware::Next;
use actix_web::web::Data;
use actix_web::{Error, HttpMessage, HttpRequest};
use tetherline_protocol::hub::WEB;
use tetherline_protocol::lang::Lang;
use tetherline_runtime::health;

use crate::error::{ApiError, ApiResult};
use crate::{State, text};

/// A browser cannot set headers on a WebSocket, so it offers its token as a sub-protocol.
const TOKEN_PROTOCOL_PREFIX: &str = "bearer.";

/// Trusted Types leave the app no way to turn a string into markup or code.
const CSP: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker";

const SECURITY_HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, CSP),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CROSS_ORIGIN_OPENER_POLICY, "same-origin"),
    (header::CROSS_ORIGIN_RESOURCE_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Middleware: rejects foreign hosts and origins, formats errors as localized JSON, adds security headers.
pub async fn apply_site_policy(
    state: Data<State>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse, Error> {
    let response = match check_site(&state, request.request()) {
        Ok(()) => next.call(request).await?.map_into_boxed_body(),
        Err(error) => request.error_response(error),
    };
    let mut response = format_error_response(response);
    for (name, value) in SECURITY_HEADERS {
        if !response.headers().contains_key(&name) {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
    }
    Ok(response)
}

/// Middleware: admits only paired devices, and passes the [`crate::Device`] to the handler.
///
/// The credential is a bearer token and never a cookie: a cookie for this host would also go to
/// every other port on it, such as a server that an agent started.
pub async fn require_paired_device(
    state: Data<State>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse, Error> {
    let device = match extract_token(request.request()) {
        Some(token) => state.devices.authenticate(token).await,
        None => Ok(None),
    };
    match device {
        Ok(Some(device)) => {
            health::record_traffic(WEB);
            state.live.ensure_subscribed();
            request.extensions_mut().insert(device);
            Ok(next.call(request).await?.map_into_boxed_body())
        }
        Ok(None) => Ok(request.error_response(ApiError::unpaired())),
        Err(error) => Ok(request.error_response(ApiError::from(error))),
    }
}

pub fn get_header_str(request: &HttpRequest, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

pub fn detect_language(request: &HttpRequest) -> Lang {
    let mut tags = get_header_str(request, header::ACCEPT_LANGUAGE).unwrap_or_default().split([',', ';']);
    tags.find_map(|tag| Lang::parse(tag.trim())).unwrap_or_default()
}

fn check_site(state: &State, request: &HttpRequest) -> ApiResult<()> {
    let host = get_header_str(request, header::HOST).unwrap_or_default();
    if !state.site().is_allowed_host(host) {
        return Err(ApiError::new(StatusCode::FORBIDDEN, text::foreign_host));
    }
    if get_header_str(request, header::ORIGIN).is_some_and(|origin| !state.site().is_own_origin(origin, host))
    {
        return Err(ApiError::new(StatusCode::FORBIDDEN, text::foreign_origin));
    }
    Ok(())
}

fn extract_token(request: &HttpRequest) -> Option<&str> {
    if let Some(credentials) = get_header_str(request, header::AUTHORIZATION) {
        let (scheme, token) = credentials.split_once(' ')?;
        return scheme.eq_ignore_ascii_case("bearer").then(|| token.trim());
    }
    let mut protocols = get_header_str(request, header::SEC_WEBSOCKET_PROTOCOL)?.split(',');
    protocols.find_map(|protocol| protocol.trim().strip_prefix(TOKEN_PROTOCOL_PREFIX))
}

fn format_error_response(response: ServiceResponse) -> ServiceResponse {
    let Some(error) = response.response().error() else { return response };
    let message = match error.as_error::<ApiError>() {
        Some(error) => error.message(detect_language(response.request())).to_owned(),
        None => error.to_string(),
    };
    let body = serde_json::json!({ "error": tetherline_runtime::redact::scrub(&message) }).to_string();
    response.map_body(|head, _| {
        head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if head.status == StatusCode::UNAUTHORIZED {
            head.headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        BoxBody::new(body)
    })
}
