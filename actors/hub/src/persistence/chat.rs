//! The record of `chats.state`.

use tetherline_config::Config;
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::lang::Lang;
use tetherline_store::chats::{self, Chat};
use tetherline_store::record::{Persist, decode_json};
use tetherline_store::{Connection, Result, record};

use crate::model::{ChatRef, ChatSettings, LanguageChoice, ListEntry};

pub struct StateColumn {
    chosen_language: Option<Lang>,
    detected_language: Option<Lang>,
    verbosity: Option<u8>,
    footer: Option<bool>,
    list_entries: Vec<(usize, ListEntry)>,
}

record! {
    struct StateColumnRecord for StateColumn {
        optional {
            "chosen_lang" => chosen_language: Option<Lang>,
            "detected_lang" => detected_language: Option<Lang>,
            "verbosity" => verbosity: Option<u8>,
            "footer" => footer: Option<bool>,
            "listed" => list_entries: Vec<(usize, ListEntry)>,
        }
    }

    enum ListEntryRecord for ListEntry {
        "Conversation" => Conversation(id: ConversationId),
        "Filed" => External { "agent" => agent: String, "id" => id: String },
    }
}

impl Persist for ChatSettings {
    type Record = StateColumnRecord;

    fn to_record(&self) -> StateColumnRecord {
        let Self { language, verbosity, footer, list_entries } = self.clone();
        StateColumn {
            chosen_language: language.chosen,
            detected_language: language.detected,
            verbosity,
            footer,
            list_entries,
        }
        .to_record()
    }

    fn from_record(record: StateColumnRecord) -> Self {
        let StateColumn { chosen_language, detected_language, verbosity, footer, list_entries } =
            StateColumn::from_record(record);
        Self {
            language: LanguageChoice { chosen: chosen_language, detected: detected_language },
            verbosity,
            footer,
            list_entries,
        }
    }
}

/// Settings that do not decode are quarantined and replaced by the defaults.
pub(super) fn load_chat(db: &Connection, id: ChatRef) -> Result<Option<(Chat, ChatSettings)>> {
    let Some(mut row) = chats::get(db, id)? else { return Ok(None) };
    let settings = match decode_json(&row.state) {
        Ok(settings) => settings,
        Err(error) => {
            row.state = "{}".into();
            chats::replace_undecodable(db, &row, &format!("column `state`: {error}"))?;
            ChatSettings::default()
        }
    };
    Ok(Some((row, settings)))
}

/// Returns the language for a notice to `chat`.
pub fn get_chat_language(config: &Config, chat: &Chat) -> Lang {
    decode_json::<ChatSettings>(&chat.state).unwrap_or_default().resolve_language(config, None)
}
