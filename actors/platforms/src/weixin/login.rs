//! Signing in by QR code.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use serde::Deserialize;
use serde_json::json;
use tetherline_runtime::net::{Client, Method, NetError};

use super::api::{self, Api};
use super::{Account, Login};
use crate::string_or_number::StringOrNumber;

const MAX_QR_CODES: usize = 3;
const LOGIN_TIMEOUT: Duration = Duration::from_secs(8 * 60);
const POLL_TIMEOUT: Duration = Duration::from_secs(40);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The user interface for the login steps.
pub trait Prompter {
    fn show_code(&mut self, url: &str) -> anyhow::Result<()>;

    fn report_scanned(&mut self);

    /// Asks for the number that the phone shows.
    fn prompt_verification_code(&mut self) -> anyhow::Result<String>;

    fn report_wrong_code(&mut self);
}

#[derive(Deserialize)]
struct QrCode {
    qrcode: String,
    /// A URL to draw, in spite of its name.
    qrcode_img_content: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QrCodeStatus {
    status: StringOrNumber,
    redirect_host: StringOrNumber,
    bot_token: StringOrNumber,
    ilink_bot_id: StringOrNumber,
    ilink_user_id: StringOrNumber,
    baseurl: StringOrNumber,
}

/// Gives a new login, which the caller saves. No old token is offered, so iLink never keeps one.
pub async fn sign_in(account: &Account, prompter: &mut dyn Prompter) -> anyhow::Result<Login> {
    let http = Client::from_options(&account.options).context("`proxy` cannot be used")?;
    let started_at = Instant::now();
    for _ in 0..MAX_QR_CODES {
        let mut api = Api::new(http.clone(), &account.options, None);
        let response =
            api.build_post_request("get_bot_qrcode?bot_type=3", json!({"local_token_list": []})).send().await;
        let code: QrCode =
            api::check_response(response.context("cannot get a QR code from WeChat")?)?.json()?;
        prompter.show_code(&code.qrcode_img_content)?;
        let mut verification_code = None;
        let mut scanned = false;
        loop {
            anyhow::ensure!(
                started_at.elapsed() < LOGIN_TIMEOUT,
                "the code was not confirmed in time; try again"
            );
            let qr_status = poll_status(&api, &code, verification_code.as_deref()).await?;
            match &*qr_status.status {
                "confirmed" => return build_login(qr_status),
                "expired" | "verify_code_blocked" => break,
                "binded_redirect" => {
                    bail!("this WeChat account is already bound here, and its login is unchanged")
                }
                "need_verifycode" => {
                    if verification_code.is_some() {
                        prompter.report_wrong_code();
                    }
                    verification_code = Some(prompter.prompt_verification_code()?);
                    continue;
                }
                "scaned_but_redirect" if account.options.get_str("api_base").is_none() => {
                    api.base = qr_status
                        .redirect_host
                        .non_empty()
                        .map_or(api.base, |host| format!("https://{host}"));
                }
                "scaned" => {
                    verification_code = None;
                    if !std::mem::replace(&mut scanned, true) {
                        prompter.report_scanned();
                    }
                }
                _ => {}
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
    bail!("{MAX_QR_CODES} codes expired unconfirmed; try again")
}

/// A timeout or a gateway's error only means that nothing has happened yet.
async fn poll_status(
    api: &Api,
    code: &QrCode,
    verification_code: Option<&str>,
) -> anyhow::Result<QrCodeStatus> {
    let query = [("qrcode", Some(code.qrcode.as_str())), ("verify_code", verification_code)];
    let request = api.build_request(Method::GET, "get_qrcode_status").query(&query).timeout(POLL_TIMEOUT);
    match request.send().await.and_then(|response| response.error_for_status()?.json()) {
        Err(error @ NetError::Status { status: 400..500, .. }) => Err(error.into()),
        result => Ok(result.unwrap_or_default()),
    }
}

fn build_login(qr_status: QrCodeStatus) -> anyhow::Result<Login> {
    Ok(Login {
        token: qr_status
            .bot_token
            .non_empty()
            .context("WeChat confirmed the login but gave no token")?
            .to_owned(),
        account: qr_status.ilink_bot_id.non_empty().map(str::to_owned),
        base_url: qr_status.baseurl.non_empty().map(str::to_owned),
        owner: qr_status.ilink_user_id.non_empty().map(Into::into),
    })
}
