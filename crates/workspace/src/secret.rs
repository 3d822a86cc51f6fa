//! The one list of file names that hold secrets.

use std::path::Path;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    ".env", ".envrc", ".dev.vars", ".npmrc", ".pypirc", ".netrc", "_netrc", ".pgpass", ".my.cnf", ".htpasswd",
    ".git-credentials", ".dockercfg", ".s3cfg", ".boto", ".vault-token", ".credentials.json", "credentials.json",
    "credentials.toml", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", "kubeconfig", "id_rsa",
    "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
];

#[rustfmt::skip]
const ENDINGS: &[&str] = &[
    ".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".tfstate",
    ".tfstate.backup", ".tfvars",
];

const FOLDERS: &[&str] = &[".ssh", ".gnupg", ".aws", ".azure", ".kube"];

/// Files whose name says little without their folder's.
const PAIRS: &[(&str, &str)] = &[
    (".docker", "config.json"),
    (".git", "config"),
    (".cargo", "credentials"),
    (".codex", "auth.json"),
    ("gh", "hosts.yml"),
];

/// Words that mark a file as a model for a secret one, as in `.env.example`.
const MODELS: &[&str] = &["example", "sample", "template", "dist", "defaults", "schema"];

/// Judges by name alone, whatever its case. `path` is relative to the project.
pub fn is_secret(path: &Path) -> bool {
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy().to_ascii_lowercase()).collect();
    let Some(name) = names.last().map(|name| name.trim_end_matches('~')) else { return false };
    let by_name = NAMES.contains(&name) || name.starts_with(".env.") || ENDINGS.iter().any(|end| name.ends_with(end));
    (by_name && !name.split('.').any(|word| MODELS.contains(&word)))
        || names.iter().any(|name| FOLDERS.contains(&name.as_str()))
        || matches!(&names[..], [.., folder, _] if PAIRS.contains(&(folder, name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_their_lookalikes() {
        for path in
            [".env", "api/.env.local", "prod.env", ".ENV", ".env~", "tls.key", ".ssh/config", ".docker/config.json"]
        {
            assert!(is_secret(path.as_ref()), "{path}");
        }
        for path in ["", ".env.example", "sample.env", "id_rsa.pub", "src/env.rs", "keyboard.rs", "config.json"] {
            assert!(!is_secret(path.as_ref()), "{path}");
        }
    }
}
