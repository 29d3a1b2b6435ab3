//! AES-128-ECB over files, a chunk at a time. The calls block.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

use aes::Aes128;
use ecb::cipher::block_padding::{NoPadding, Pkcs7};
use ecb::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyInit};
use md5::{Digest, Md5};

pub type Key = [u8; 16];

pub const BLOCK_BYTES: u64 = 16;
const CHUNK_BYTES: u64 = 64 * 1024;

/// The length and the MD5 of what was encrypted.
pub struct PlaintextInfo {
    pub size: u64,
    pub md5: String,
}

impl PlaintextInfo {
    pub fn ciphertext_size(&self) -> u64 {
        (self.size / BLOCK_BYTES + 1) * BLOCK_BYTES
    }
}

pub fn encrypt(key: &Key, mut reader: impl Read, mut writer: impl Write) -> io::Result<PlaintextInfo> {
    let mut size = 0;
    let mut md5 = Md5::new();
    let mut chunk = Vec::new();
    loop {
        chunk.clear();
        let bytes_read = reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? as u64;
        size += bytes_read;
        md5.update(&chunk);
        let cipher = ecb::Encryptor::<Aes128>::new(key.into());
        if bytes_read < CHUNK_BYTES {
            writer.write_all(&cipher.encrypt_padded_vec::<Pkcs7>(&chunk))?;
            return Ok(PlaintextInfo { size, md5: hex::encode(md5.finalize()) });
        }
        writer.write_all(&cipher.encrypt_padded_vec::<NoPadding>(&chunk))?;
    }
}

pub fn decrypt_in_place(key: &Key, file: &File) -> io::Result<()> {
    let size = file.metadata()?.len();
    let mut offset = 0;
    loop {
        let mut chunk = vec![0; CHUNK_BYTES.min(size - offset) as usize];
        file.read_exact_at(&mut chunk, offset)?;
        let is_last = size - offset <= CHUNK_BYTES;
        let cipher = ecb::Decryptor::<Aes128>::new(key.into());
        let plaintext = match is_last {
            true => cipher.decrypt_padded::<Pkcs7>(&mut chunk),
            false => cipher.decrypt_padded::<NoPadding>(&mut chunk),
        };
        let plaintext =
            plaintext.map_err(|_| io::Error::other("decryption failed: wrong key or invalid padding"))?;
        file.write_all_at(plaintext, offset)?;
        offset += plaintext.len() as u64;
        if is_last {
            return file.set_len(offset);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_near_the_chunk_size_round_trip() {
        for size in
            [0, CHUNK_BYTES - BLOCK_BYTES, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES]
        {
            let bytes: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
            let file = tempfile::NamedTempFile::new().unwrap();
            let plain = encrypt(&[7; 16], &bytes[..], file.as_file()).unwrap();
            assert_eq!(plain.ciphertext_size(), file.as_file().metadata().unwrap().len());
            decrypt_in_place(&[7; 16], file.as_file()).unwrap();
            assert!(std::fs::read(&file).unwrap() == bytes, "{size}");
        }
    }
}
