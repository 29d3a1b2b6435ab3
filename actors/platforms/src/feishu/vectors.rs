//! Frames and callbacks that were captured from the vendor's SDKs.

use prost::Message;
use serde_json::{Value, json};
use tetherline_protocol::options::Options;

use super::callback::{Callback, VerifiedPayload, decrypt};
use super::frame::{Frame, Reassembler};

fn load_vectors(name: &str) -> Value {
    let shared = std::env::var("TETHERLINE_SHARED").expect("set TETHERLINE_SHARED");
    serde_json::from_slice(&std::fs::read(format!("{shared}/vectors/feishu/{name}")).unwrap()).unwrap()
}

fn decode_frame(captured: &Value) -> Frame {
    Frame::decode(&hex::decode(captured["hex"].as_str().unwrap()).unwrap()[..]).unwrap()
}

#[test]
#[ignore = "needs the shared folder"]
fn shared_frames_are_reassembled_and_acknowledged_like_the_sdk() {
    let vectors = load_vectors("ws-frames.json");
    let ping = Frame::ping(vectors["service_id"].as_i64().unwrap() as i32);
    assert_eq!(hex::encode(ping.encode_to_vec()), vectors["ping"]["hex"]);
    for exchange in vectors["exchanges"].as_array().unwrap() {
        let mut reassembler = Reassembler::default();
        let frames = exchange["server_sends"].as_array().unwrap().iter().map(decode_frame);
        let events = frames.filter(|frame| frame.header("type") == Some("event"));
        let mut complete: Vec<_> =
            events.filter_map(|mut frame| Some((reassembler.add_fragment(&mut frame, 0)?, frame))).collect();
        assert_eq!(complete.len(), usize::from(!exchange["ack_payload"].is_null()), "{}", exchange["name"]);
        let Some((event, last)) = complete.pop() else { continue };
        assert_eq!(String::from_utf8(event).unwrap(), exchange["event_json"]);

        let mut expected_ack = decode_frame(&exchange["ack_python"]);
        let elapsed_ms = expected_ack.header("biz_rt").unwrap().parse().unwrap();
        let mut actual_ack = last.into_ack(200, exchange.get("ack_data_decoded").cloned(), elapsed_ms);
        let [actual_payload, expected_payload] = [&mut actual_ack, &mut expected_ack].map(|ack| {
            use base64::prelude::{BASE64_STANDARD, Engine};
            let payload: Value = serde_json::from_slice(&ack.payload.take().unwrap()).unwrap();
            let data = payload["data"].as_str().map(|data| BASE64_STANDARD.decode(data).unwrap());
            (payload["code"].clone(), data.map(|data| serde_json::from_slice::<Value>(&data).unwrap()))
        });
        assert_eq!((actual_ack, actual_payload), (expected_ack, expected_payload));
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn shared_callbacks_are_verified_or_rejected_like_the_sdk() {
    let vectors = load_vectors("callback.json");
    let key = vectors["encrypt_key"].as_str().unwrap();
    for case in ["decrypt", "decrypt_must_fail"].iter().flat_map(|list| vectors[list].as_array().unwrap()) {
        let plaintext = decrypt(key, case["encrypt"].as_str().unwrap());
        assert_eq!(plaintext.as_deref(), case["plaintext"].as_str().map(str::as_bytes), "{}", case["name"]);
    }
    let options = json!({"encrypt_key": key, "verification_token": vectors["verification_token"]});
    let callback =
        Callback::from_options(&Options(serde_json::from_value(options).unwrap())).unwrap().unwrap();
    for case in vectors["requests"].as_array().unwrap() {
        let headers = case["headers"].as_object().unwrap();
        let header = |name: &str| headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1.as_str();
        let expected = match (case["response"]["challenge"].as_str(), case["plaintext"].as_str()) {
            (Some(challenge), _) => Some(VerifiedPayload::Challenge(challenge.into())),
            (None, plaintext) => plaintext.map(|plaintext| VerifiedPayload::Event(plaintext.into())),
        };
        assert_eq!(expected.is_some(), case["accept"] == true);
        let verified = callback.verify_and_decrypt(header, case["body"].as_str().unwrap().as_bytes());
        assert_eq!(verified.ok(), expected, "{}", case["name"]);
    }
}
