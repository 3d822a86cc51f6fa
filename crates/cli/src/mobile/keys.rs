//! The public keys that may connect.

use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use errand_api::{Context, Error, Inert, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::Folder;

const KIND: &str = "ssh-ed25519";
/// RFC 8709: the kind and 32 bytes, each after its length.
const HEADER: &[u8] = b"\0\0\0\x0bssh-ed25519\0\0\0\x20";
/// The settings forbid the same. This holds even if sshd is pointed at the file by other means.
const OPTIONS: &str = "restrict,pty ";
const LONGEST_NAME: usize = 64;

#[derive(Clone, Serialize)]
pub struct Key {
    pub name: String,
    pub fingerprint: String,
    #[serde(skip)]
    encoded: String,
}

impl Key {
    /// Reads a key as OpenSSH writes it. No error quotes the text, which may be a private key.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_prefix('\u{feff}').trim();
        let (mut words, form) = (text.split_whitespace(), "a public key is one line: ssh-ed25519 AAAA… NAME");
        let (kind, encoded) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let blob = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        let refusal = match kind {
            _ if text.contains("PRIVATE KEY") || text.starts_with("PuTTY-User-Key") => {
                Error::invalid("that is a private key").hint("keep it on the phone, and add its public half (.pub)")
            }
            _ if text.starts_with("---- BEGIN SSH2") => {
                Error::invalid("that key is in the SSH2 format").hint("`ssh-keygen -i -f FILE` converts it")
            }
            _ if text.lines().count() > 1 => Error::invalid("that is more than one line").hint(form),
            KIND if blob.strip_prefix(HEADER).is_some_and(|key| key.len() == 32) => {
                let fingerprint = format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(Sha256::digest(&blob)));
                let key = Self { name: String::new(), fingerprint, encoded: encoded.into() };
                return Ok(key.named(&words.collect::<Vec<_>>().join(" ")));
            }
            KIND => Error::invalid("that key is damaged or cut short").hint(form),
            _ if ["ssh-", "ecdsa-", "sk-"].iter().any(|other| kind.starts_with(other)) => {
                Error::invalid("only Ed25519 keys are accepted").hint("make one of that type in the phone's SSH app")
            }
            _ => Error::invalid("that is not a public key").hint(form),
        };
        Err(refusal)
    }

    #[must_use]
    pub fn named(self, name: &str) -> Self {
        let name: String = Inert::line(name.trim()).to_string().chars().take(LONGEST_NAME).collect();
        Self { name: if name.is_empty() { "phone".into() } else { name }, ..self }
    }
}

pub fn load(folder: &Folder) -> Result<Vec<Key>> {
    let path = folder.authorized_keys();
    let text = match fs::read_to_string(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#'));
    let parse = |(line, number): (&str, u32)| {
        Key::parse(line.trim_prefix(OPTIONS)).with_context(|| format!("line {number} of {}", path.display()))
    };
    lines.map(parse).collect()
}

/// Sshd sees the old list or the new one, never a part.
pub fn save(folder: &Folder, keys: &[Key]) -> Result<()> {
    let text: String = keys.iter().map(|key| format!("{OPTIONS}{KIND} {} {}\n", key.encoded, key.name)).collect();
    let (path, draft) = (folder.authorized_keys(), folder.authorized_keys().with_extension("new"));
    let write = || {
        fs::write(&draft, text)?;
        fs::File::open(&draft)?.sync_all()?;
        fs::rename(&draft, &path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
