//! Progress as a streamed card, which the app types out as it grows.

use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::chat::{Address, OutgoingMessage, Purpose};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_protocol::{MINUTE, Millis};
use tetherline_runtime::clock;
use tetherline_runtime::net::{Method, percent_encode};

use super::api::Api;
use super::card::{TEXT_ELEMENT, build_card};

/// The platform ends a stream after ten minutes, and may then drop writes without an error.
const MAX_STREAM_AGE: Millis = 9 * MINUTE;

/// A streamed card. Its state is encoded in the message ID, so that it can be finished after a restart.
pub struct CardStream {
    pub card_id: String,
    opened_at: Millis,
}

impl CardStream {
    pub async fn open(api: &Api, to: &Address, message: &OutgoingMessage) -> PlatformResult<Self> {
        #[derive(Deserialize)]
        struct CreateCardResponse {
            card_id: String,
        }
        let mut card = build_card(to, message);
        card["config"]["streaming_mode"] = true.into();
        let CreateCardResponse { card_id } =
            api.call(Method::POST, "cardkit/v1/cards", &build_card_entity(&card)).await?;
        Ok(Self { card_id, opened_at: clock::now() })
    }

    pub fn encode_message_id(&self, message: &MessageId) -> MessageId {
        MessageId::new(format_args!("{message} {} {}", self.card_id, self.opened_at))
    }

    /// The platform's own id of a message, and its stream if it has one.
    pub fn decode_message_id(id: &MessageId) -> (&str, Option<Self>) {
        match id.as_str().split(' ').collect::<Vec<_>>()[..] {
            [id, card_id, opened_at] => {
                (id, opened_at.parse().ok().map(|opened_at| Self { card_id: card_id.into(), opened_at }))
            }
            _ => (id.as_str(), None),
        }
    }

    pub async fn update_card(
        &self,
        api: &Api,
        to: &Address,
        message: &OutgoingMessage,
    ) -> PlatformResult<()> {
        let path = format!("cardkit/v1/cards/{}", percent_encode(&self.card_id));
        let age = (clock::now() - self.opened_at).max(0);
        // The sequence must increase with each call. Deriving it from the card's age avoids storing a counter.
        let sequence = |step| age * 3 + step;
        if let (Purpose::Progress, Some(markup), true) =
            (message.purpose, &message.markup, age < MAX_STREAM_AGE)
        {
            let text = json!({"content": markup, "sequence": sequence(1)});
            match api
                .call_without_data(Method::PUT, &format!("{path}/elements/{TEXT_ELEMENT}/content"), &text)
                .await
            {
                // The stream has ended early, and the whole card can still be replaced.
                Err(PlatformError::Permanent(_)) => {}
                result => return result,
            }
        }
        if message.purpose != Purpose::Progress {
            let settings = json!({"config": {"streaming_mode": false}}).to_string();
            let settings = json!({"settings": settings, "sequence": sequence(2)});
            api.call_without_data(Method::PATCH, &format!("{path}/settings"), &settings).await?;
        }
        api.call_without_data(
            Method::PUT,
            &path,
            &json!({"card": build_card_entity(&build_card(to, message)), "sequence": sequence(3)}),
        )
        .await
    }
}

fn build_card_entity(card: &Value) -> Value {
    json!({"type": "card_json", "data": card.to_string()})
}
