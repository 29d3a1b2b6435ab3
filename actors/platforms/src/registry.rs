//! The platforms that are built in, one line each, in the order of the docs.

use crate::adapter::Registration;

#[rustfmt::skip]
pub static PLATFORMS: &[Registration] = &[
    crate::telegram::PLATFORM,
    crate::feishu::PLATFORM,
    crate::feishu::LARK,
    crate::wecom::PLATFORM,
    crate::weixin::PLATFORM,
    crate::dingtalk::PLATFORM,
    crate::qq::PLATFORM,
    crate::slack::PLATFORM,
    crate::discord::PLATFORM,
    crate::line::PLATFORM,
    crate::whatsapp::PLATFORM,
    crate::teams::PLATFORM,
    crate::googlechat::PLATFORM,
    crate::matrix::PLATFORM,
    crate::mattermost::PLATFORM,
];
