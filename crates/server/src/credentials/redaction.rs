//! Which secrets errand knows, and taking them out of what it stores and says.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use errand_api::{Error, Receipt, Secret, Tier};
use errand_sandbox::Mask;
use serde_json::Value;

use super::{Keyring, route};
use crate::entry::Entry;
use crate::scope::Owner;

/// To mask anything shorter would spoil ordinary text.
const SHORTEST: usize = 8;
/// A word of this length that mixes letters with digits, or cases, is taken for a secret wherever it stands.
const RANDOM: usize = 16;
const MOST_REMEMBERED: usize = 4096;

/// The secrets of all terminals, for the log and for errors.
static KNOWN: Mutex<VecDeque<Secret>> = Mutex::new(VecDeque::new());

pub(super) fn remember<'a>(secrets: impl IntoIterator<Item = &'a Secret>) {
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    for secret in secrets.into_iter().filter(|secret| secret.expose().len() >= SHORTEST) {
        known.retain(|other| other != secret);
        known.push_front(secret.clone());
    }
    known.truncate(MOST_REMEMBERED);
}

fn known() -> Mask {
    Mask::new(KNOWN.lock().unwrap_or_else(PoisonError::into_inner).iter().map(Secret::expose))
}

pub fn redact_error(mut error: Error) -> Error {
    let mask = known();
    [&mut error.message].into_iter().chain(&mut error.hint).chain(&mut error.detail).for_each(|text| mask.redact(text));
    error
}

/// Standard error, for a logger that writes each line whole.
pub struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(&known().feed(line, true)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["key", "token", "secret", "password", "passwd", "_auth"].iter().any(|end| name.ends_with(end))
}

/// A value of one line is a secret as a whole. A program may also print a part, such as one token of a file or the
/// password in a URL.
pub(super) fn secrets_in(value: &str) -> Vec<Secret> {
    let words: Vec<_> = value
        .split(|c: char| c.is_whitespace() || "\"'`=:;,@&{}\u{fffd}".contains(c))
        .flat_map(|word| word.split(r"\n"))
        .filter(|word| !word.is_empty())
        .collect();
    let is_random = |word: &str| {
        let kinds = [char::is_ascii_digit, char::is_ascii_uppercase, char::is_ascii_lowercase];
        word.len() >= RANDOM && kinds.iter().filter(|is| word.chars().any(|c| is(&c))).count() > 1
    };
    let named = words.array_windows().filter(|[name, _]| names_a_secret(name)).map(|[_, word]| *word);
    let in_urls = value
        .split("://")
        .skip(1)
        .filter_map(|rest| Some(rest.split('/').next()?.rsplit_once('@')?.0.split_once(':')?.1));
    let whole = Some(value.trim()).filter(|value| !value.contains('\n'));
    let all = whole.into_iter().chain(words.iter().copied().filter(|word| is_random(word))).chain(named).chain(in_urls);
    let mut all: Vec<_> = all.filter(|secret| secret.len() >= SHORTEST).collect();
    all.sort_unstable();
    all.dedup();
    all.into_iter().map(Secret::new).collect()
}

impl Keyring {
    /// Adds the secrets that no opt-in named: the model's, and variables whose names say what they are.
    pub(super) fn take_stock(&mut self, owner: &Owner, tier: Tier) {
        let named = |env: &errand_api::Env| -> Vec<_> {
            let named = env.iter().filter(|(name, _)| names_a_secret(name)).map(|(_, value)| value.trim());
            // Such a variable may also hold a path, or a word such as `development`.
            let named = named.filter(|value| !value.starts_with(['/', '~']) && value.len() >= RANDOM);
            named.flat_map(secrets_in).collect()
        };
        self.inside.extend(named(&owner.extra));
        let owners = route::model_secrets(&owner.env, self.route.as_ref()).into_iter().chain(named(&owner.env));
        if tier == Tier::None { &mut self.inside } else { &mut self.outside }.extend(owners);
        remember(self.inside.iter().chain(&self.outside));
    }

    /// For the secrets that the program can read, if there are any.
    pub fn exposed(&self) -> Option<Mask> {
        (!self.inside.is_empty()).then(|| Mask::new(self.inside.iter().map(Secret::expose)))
    }
}

impl Owner {
    pub fn mask(&self) -> Mask {
        let Keyring { inside, outside, route, .. } = &self.keys;
        // A login's tokens change while a task runs.
        let model = route::model_secrets(&self.env, route.as_ref());
        Mask::new(inside.iter().chain(outside).chain(&model).map(Secret::expose))
    }

    pub fn redacted(&self, text: &str) -> String {
        let mut text = text.into();
        self.mask().redact(&mut text);
        text
    }

    pub fn redacted_command(&self, mut command: Vec<String>) -> Vec<String> {
        if self.keys.unlocked {
            let mask = self.mask();
            command.iter_mut().for_each(|word| mask.redact(word));
        }
        command
    }
}

impl Entry {
    /// For what an agent's hook passes on, before any of it is cut short or stored.
    pub fn redact_event(&self, event: &mut Value) {
        let (mask, mut values) = (self.owner().mask(), vec![event]);
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => mask.redact(text),
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => values.extend(fields.values_mut()),
                _ => {}
            }
        }
    }

    pub fn redact_receipt(&self, receipt: &mut Receipt) {
        let Receipt { answer, cause, check, notices, .. } = receipt;
        let check = check.iter_mut().flat_map(|check| [&mut check.command, &mut check.output]);
        let mask = self.owner().mask();
        answer.iter_mut().chain(cause).chain(check).chain(notices).for_each(|text| mask.redact(text));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_secret_parts_of_a_value_are_told_from_the_rest() {
        let found = |value| secrets_in(value).iter().map(|secret| secret.expose().to_owned()).collect::<Vec<_>>();
        let ini = "[default]\r\nregion = eu-central-1\r\naws_secret_access_key = made/up+value\r\n";
        assert_eq!(found(ini), ["made/up+value"]);
        assert_eq!(found("machine example.test\nlogin somebody\npassword opensesame\n"), ["opensesame"]);
        assert_eq!(
            found("{\n\"type\": \"service_account\", \"pem\": \"A\\nMadeUp0123456789abc\\nB\"\n}"),
            ["MadeUp0123456789abc"]
        );
        assert_eq!(found("pg://ann:opensesame@db/app"), ["opensesame", "pg://ann:opensesame@db/app"]);
        assert!(found("short").is_empty());
    }
}
