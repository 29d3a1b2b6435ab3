//! Transcribes a voice note with an OpenAI-compatible service or a local command.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use tetherline_config::{Config, Secret, Speech, SpeechProvider};
use tetherline_protocol::lang::Lang;
use tetherline_runtime::net::{Client, Multipart};

use crate::{i18n, subprocess};

const TRANSCRIPTION_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_TRANSCRIPT_BYTES: u64 = 256 * 1024;
/// The formats that the services accept unconverted: the detected file type and the extension they expect.
const ACCEPTED_FORMATS: &[(&str, &str)] = &[
    ("ogg", "ogg"),
    ("opus", "ogg"),
    ("mp3", "mp3"),
    ("m4a", "m4a"),
    ("mp4", "mp4"),
    ("wav", "wav"),
    ("flac", "flac"),
    ("webm", "webm"),
];

/// Returns the `[speech]` settings, or why they are unusable. Called before the voice note is downloaded.
pub fn get_speech_config(config: &Config, lang: Lang) -> Result<&Speech, String> {
    let speech = config.speech.as_ref().ok_or_else(|| i18n::speech_is_off(lang))?;
    match &speech.provider {
        // A self-hosted server may need no key.
        SpeechProvider::Service { provider, base_url, api_key: None, .. }
            if ["api.openai.com", "api.groq.com"].iter().any(|host| base_url.contains(host)) =>
        {
            Err(i18n::speech_needs_key(lang, provider))
        }
        _ => Ok(speech),
    }
}

pub async fn transcribe(
    config: &Config,
    speech: &Speech,
    audio: &Path,
    lang: Lang,
) -> Result<String, String> {
    let sniffed = audio.to_owned();
    let kind = tokio::task::spawn_blocking(|| infer::get_from_path(sniffed))
        .await
        .ok()
        .and_then(Result::ok)
        .flatten();
    let accepted = kind
        .and_then(|kind| ACCEPTED_FORMATS.iter().find(|(found, _)| *found == kind.extension()))
        .map(|(_, extension)| *extension);
    let transcript = match &speech.provider {
        SpeechProvider::Service { base_url, api_key, model, .. } => {
            let audio = if accepted.is_some() {
                audio.to_owned()
            } else {
                convert_to_wav(config, audio, lang).await?
            };
            let name = format!("voice.{}", accepted.unwrap_or("wav"));
            let mime = mime_guess::from_path(&name).first_or_octet_stream();
            let form = Multipart::default().text("model", model).text("response_format", "json");
            let form = speech.language.iter().fold(form, |form, language| form.text("language", language));
            transcribe_with_service(
                base_url,
                api_key.as_ref(),
                form.file("file", &name, mime.as_ref(), &audio),
            )
            .await?
        }
        // 16 kHz WAV is the only format that all local speech recognizers accept.
        SpeechProvider::Command(argv) => {
            transcribe_with_command(config, argv, &convert_to_wav(config, audio, lang).await?).await?
        }
    };
    Some(transcript.trim().to_owned())
        .filter(|text| !text.is_empty())
        .ok_or_else(|| i18n::transcription_empty(lang))
}

async fn transcribe_with_service(
    base_url: &str,
    api_key: Option<&Secret>,
    form: Multipart,
) -> Result<String, String> {
    #[derive(Deserialize)]
    struct Transcription {
        text: String,
    }
    let request = Client::default().post(format!("{}/audio/transcriptions", base_url.trim_end_matches('/')));
    let request = api_key.iter().fold(request, |request, key| request.bearer(key.expose()));
    let response = request
        .multipart(form)
        .timeout(TRANSCRIPTION_TIMEOUT)
        .send()
        .await
        .and_then(|response| response.error_for_status());
    response
        .and_then(|response| response.json::<Transcription>())
        .map(|transcription| transcription.text)
        .map_err(|error| error.to_string())
}

async fn transcribe_with_command(config: &Config, argv: &[String], audio: &Path) -> Result<String, String> {
    let (program, arguments) = argv.split_first().ok_or("`[speech] command` is empty")?;
    let mut command = subprocess::build_command(config, program);
    let file = audio.to_string_lossy();
    command.args(arguments.iter().map(|argument| argument.replace("{file}", &file)));
    command.args((!arguments.iter().any(|argument| argument.contains("{file}"))).then_some(audio));
    let output = subprocess::run_command(&mut command, TRANSCRIPTION_TIMEOUT, MAX_TRANSCRIPT_BYTES)
        .await
        .map_err(|error| format!("{program}: {error}"))?;
    output.into_result().map_err(|reason| format!("{program}: {reason}"))
}

async fn convert_to_wav(config: &Config, audio: &Path, lang: Lang) -> Result<PathBuf, String> {
    let mut ffmpeg = subprocess::build_command(config, "ffmpeg");
    let wav = audio.with_file_name("converted.16k.wav");
    // A playlist sent as a voice note must not make ffmpeg open other files or hosts.
    ffmpeg.args(["-v", "error", "-protocol_whitelist", "file", "-format_whitelist"]);
    ffmpeg.arg("ogg,amr,amrnb,amrwb,mp3,aac,wav,flac,mov,matroska,asf,caf").arg("-i").arg(audio);
    ffmpeg.args(["-vn", "-t", "3600", "-ac", "1", "-ar", "16000", "-y"]).arg(&wav);
    match subprocess::run_command(&mut ffmpeg, TRANSCRIPTION_TIMEOUT, 0).await {
        Ok(output) => output.into_result().map(|_| wav).map_err(|reason| format!("ffmpeg: {reason}")),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(i18n::needs_ffmpeg(lang)),
        Err(error) => Err(format!("ffmpeg: {error}")),
    }
}
