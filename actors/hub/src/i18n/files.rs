//! Messages about files and voice notes. Reasons are plain text, since they are joined with external errors.

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::catalogue;
use tetherline_protocol::chat::Purpose;

use tetherline_protocol::lang::Lang;

use crate::model::{StagedBatch, StagingResult};

catalogue! {
    rest_is_attached() "📎 The whole text is in the attached file." "📎 完整内容见附件。";
    voice_transcript(transcript) "🎙 {transcript}" "🎙 {transcript}";
    voice_not_understood(reason) "⚠️ Could not transcribe the voice note: {reason}" "⚠️ 语音转写失败：{reason}";
    file_not_received(name, reason) "⚠️ Could not fetch {name}: {reason}" "⚠️ 无法获取 {name}：{reason}";
    passed_as_file(name, reason) "⚠️ {name} goes to the agent as a file, not as a picture: {reason}" "⚠️ {name} 将作为文件而不是图片交给智能体：{reason}";
    file_not_sent(name, reason) "⚠️ Could not send {name}: {reason}" "⚠️ 无法发送 {name}：{reason}";
    message_refused(reason) "⚠️ A message for this chat could not be delivered: {reason}" "⚠️ 有一条消息无法发送到本聊天：{reason}";
    group_has_new_id(id) "⚠️ This group has a new id. Its sessions and schedules go on once `allow_chat` names {id}." "⚠️ 本群的 ID 已变更。在 `allow_chat` 中加入 {id} 后，会话和定时任务即可继续。";
    file_not_allowed(name) "Sending {name} was not approved." "发送 {name} 未获批准。";
    bad_directive(error) "⚠️ The agent's list of attachments could not be read: {error}" "⚠️ 无法读取智能体的附件列表：{error}";
    confirm_outside_file(path, size) "🔐 **Send a file from outside the work directory?**\n{path} ({size})" "🔐 **要发送工作目录之外的文件吗？**\n{path}（{size}）";
    send_queued(chat) "On its way to {chat}." "正在发往 {chat}。";
    send_awaits_owner(count) "Files that are outside the work directory or contain secrets wait for an owner's approval: {count}." "有 {count} 个位于工作目录之外或含有密钥的文件等待所有者批准。";

    too_large(size, limit) "it is {size}, and the limit is {limit}" "文件大小为 {size}，上限为 {limit}";
    larger_than(limit) "it is larger than the limit of {limit}" "文件超过 {limit} 的上限";
    too_many_files(max_count) "only {max_count} files are taken at once" "一次最多处理 {max_count} 个文件";
    too_many_pixels(width, height, max_count) "it has {width} × {height} pixels, and the limit is {max_count} million" "它有 {width} × {height} 像素，上限为 {max_count} 百万像素";
    no_such_file() "there is no such file" "文件不存在";
    not_a_file() "it is not a regular file" "它不是普通文件";
    file_is_empty() "it is empty" "文件是空的";
    file_changed() "it was replaced while it was being read" "文件在读取时被替换";
    file_is_internal() "tetherline's own config and data are never sent" "tetherline 自己的配置和数据不会被发送";
    attachments_off() "attachment_send is off in the config" "配置中已关闭 attachment_send";
    platform_takes_no_files() "this platform takes no files from a bot" "此平台不支持机器人发送文件";
    speech_is_off() "speech is not set up. In the config, set enabled = true and a provider under [speech]" "尚未配置语音识别。请在配置的 [speech] 下设置 enabled = true 和 provider";
    speech_needs_key(provider) "set api_key under [speech.{provider}] in the config" "请在配置的 [speech.{provider}] 下设置 api_key";
    needs_ffmpeg() "this format needs ffmpeg. Install it, and make sure that it is on the daemon's PATH" "这种格式需要 ffmpeg。请安装并确保它在守护进程的 PATH 中";
    transcription_empty() "no words were heard" "没有识别到内容";
}

pub fn get_document_name(purpose: Purpose) -> &'static str {
    if purpose == Purpose::Ask { "request.md" } else { "answer.md" }
}

/// Returns a line for each file of `batch` that is not sent, or `None` if there is none.
pub fn format_refused_files(lang: Lang, batch: &StagedBatch) -> Option<String> {
    let format_refusal = |result: &StagingResult| match result {
        StagingResult::Refused { path, reason } => {
            Some(file_not_sent(lang, format_inline_code(&path.to_string_lossy()), escape(reason)))
        }
        StagingResult::Ready(_) | StagingResult::NeedsOwner(..) => None,
    };
    let lines: Vec<_> = batch.results.iter().filter_map(format_refusal).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}
