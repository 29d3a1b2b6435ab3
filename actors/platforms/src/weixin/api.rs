//! Calls to iLink, which reports a failure as HTTP 200 with a code.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::options::Options;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::{Client, Method, Request, Response};

use super::{LOGIN_EXPIRED_MESSAGE, Login};
use crate::string_or_number::StringOrNumber;

/// The release of Tencent's own client whose protocol this is, as text and as a number.
const CLIENT_VERSION: (&str, u32) = ("2.4.9", 2 << 16 | 4 << 8 | 9);
const BOT_AGENT: &str = concat!("tetherline/", env!("CARGO_PKG_VERSION"));

pub struct Api {
    pub http: Client,
    pub base: String,
    pub cdn: String,
    token: Option<String>,
    route_tag: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseStatus {
    ret: StringOrNumber,
    errcode: StringOrNumber,
    errmsg: StringOrNumber,
}

impl Api {
    pub fn new(http: Client, options: &Options, login: Option<&Login>) -> Self {
        let normalize_url = |url: &str| url.trim().trim_end_matches('/').to_owned();
        let assigned = login.and_then(|login| login.base_url.as_deref());
        let base = options.get_str("api_base").or(assigned).or(options.get_str("base_url"));
        let cdn = options.get_str("api_base").map(|base| format!("{}/c2c", normalize_url(base)));
        let cdn = cdn.as_deref().or(options.get_str("cdn_base_url"));
        Self {
            http,
            base: normalize_url(base.unwrap_or("https://ilinkai.weixin.qq.com")),
            cdn: normalize_url(cdn.unwrap_or("https://novac2c.cdn.weixin.qq.com/c2c")),
            token: login.map(|login| login.token.clone()),
            route_tag: options.get_str("route_tag").map(str::to_owned),
        }
    }

    pub fn build_request(&self, method: Method, name: &str) -> Request {
        let request = self.http.request(method, format!("{}/ilink/bot/{name}", self.base));
        let request =
            request.header("ilink-app-id", "bot").header("ilink-app-clientversion", CLIENT_VERSION.1);
        self.route_tag.iter().fold(request, |request, tag| request.header("skroutetag", tag))
    }

    pub fn build_post_request(&self, name: &str, mut body: Value) -> Request {
        let mut request =
            self.build_request(Method::POST, name).header("authorizationtype", "ilink_bot_token");
        if let Some(token) = &self.token {
            body["base_info"] = json!({"channel_version": CLIENT_VERSION.0, "bot_agent": BOT_AGENT});
            request = request.bearer(token);
        }
        let uin = BASE64_STANDARD.encode(rand::random::<u32>().to_string());
        request.header("x-wechat-uin", uin).bytes("application/json", body.to_string())
    }

    pub async fn call(&self, name: &str, body: Value) -> PlatformResult<Response> {
        check_response(self.build_post_request(name, body).send().await?)
    }
}

pub fn check_response(response: Response) -> PlatformResult<Response> {
    let mut response = response.error_for_status()?;
    if response.body.is_empty() {
        response.body = "{}".into();
    }
    let ResponseStatus { ret, errcode, errmsg } = response.json()?;
    let codes = [ret, errcode].map(|code| code.to_number::<i64>().unwrap_or(0));
    let reason = |code| format!("WeChat answered {code} {errmsg}");
    Err(match codes {
        [0, 0] => return Ok(response),
        [-14, _] | [_, -14] => PlatformError::Unauthorized(LOGIN_EXPIRED_MESSAGE.to_owned()),
        [-2, _] | [_, -2] => PlatformError::AwaitUser(format!(
            "WeChat allows about ten messages, for a day, after each ({})",
            reason(-2)
        )),
        [-1, _] | [_, -1] => PlatformError::Transient(reason(-1)),
        [0, code] | [code, _] => PlatformError::Permanent(reason(code)),
    })
}
