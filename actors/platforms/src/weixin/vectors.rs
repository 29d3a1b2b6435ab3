//! Media and messages that were captured from Tencent's own client.

use std::io::Write;

use serde_json::{Value, json};
use tetherline_protocol::chat::Body;

use super::cipher::{Key, decrypt_in_place, encrypt};
use super::items::{FileSource, MessageEvent};

fn load_cases(name: &str, list: &str) -> Vec<Value> {
    let shared = std::env::var("TETHERLINE_SHARED").expect("set TETHERLINE_SHARED");
    let json = std::fs::read(format!("{shared}/vectors/weixin/{name}")).unwrap();
    serde_json::from_slice::<Value>(&json).unwrap()[list].as_array().unwrap().clone()
}

fn decode_hex(hex: &Value) -> Vec<u8> {
    hex::decode(hex.as_str().unwrap()).unwrap()
}

#[test]
#[ignore = "needs the shared folder"]
fn shared_files_are_encrypted_as_the_sdk_does() {
    for case in load_cases("media.json", "encrypt") {
        let key = Key::try_from(decode_hex(&case["key_hex"])).unwrap();
        let mut ciphertext = Vec::new();
        let plain = encrypt(&key, &decode_hex(&case["plaintext_hex"])[..], &mut ciphertext).unwrap();
        assert_eq!(
            (ciphertext, json!(plain.ciphertext_size())),
            (decode_hex(&case["ciphertext_hex"]), case["filesize"].clone())
        );
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn shared_items_are_fetched_and_decrypted_as_the_sdk_does() {
    for case in load_cases("media.json", "download") {
        let event =
            MessageEvent::parse_inbound(&json!({"from_user_id": "a", "item_list": [case["item"]]})).unwrap();
        let Body::Message(message) = event.body else { panic!("{}", case["name"]) };
        let source: FileSource = serde_json::from_str(&message.attachments[0].handle).unwrap();
        let Ok(key) = source.decode_key() else {
            assert!(case["requested"].is_null(), "{}", case["name"]);
            continue;
        };
        let requested = format!("http://cdn.invalid{}", case["requested"].as_str().unwrap());
        assert_eq!(source.build_url("http://cdn.invalid/c2c"), Some(requested));
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&decode_hex(&case["cdn_serves_hex"])).unwrap();
        let is_decrypted = key.is_none_or(|key| decrypt_in_place(&key, file.as_file()).is_ok());
        let plaintext = is_decrypted.then(|| hex::encode(std::fs::read(&file).unwrap()));
        assert_eq!(json!(plaintext), case["plaintext_hex"], "{}", case["name"]);
    }
}

#[test]
#[ignore = "needs the shared folder"]
fn shared_message_ids_keep_every_digit() {
    let case = load_cases("requests.json", "cases").remove(0);
    let response: Value = serde_json::from_str(case["answer_body"].as_str().unwrap()).unwrap();
    assert_eq!(
        MessageEvent::parse_inbound(&response["msgs"][0]).unwrap().event_id,
        case["parsed_message_id"]
    );
}
