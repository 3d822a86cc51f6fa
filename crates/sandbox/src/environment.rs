//! The clean environment: a short list of the owner's variables, and those that describe the sandbox.

use std::collections::BTreeMap;

use crate::egress::PORT;
use crate::policy::OWN_BIN;
use crate::{Host, Policy, toolchains};

/// Variables that name the certificates the owner trusts.
#[rustfmt::skip]
pub(crate) const CERTIFICATES: &[&str] = &[
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
    "PIP_CERT", "CARGO_HTTP_CAINFO", "NIX_SSL_CERT_FILE",
];

#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "PATH", "USER", "LOGNAME", "SHELL", "TERM", "COLORTERM", "LANG", "LANGUAGE", "TZ", "LOCALE_ARCHIVE",
    "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
    "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "GOTOOLCHAIN", "NVM_BIN",
    "UV_NATIVE_TLS", "UV_SYSTEM_CERTS",
];

pub(crate) const PNPM_STORE: &str = ".cache/pnpm/store";

/// Whether the owner's value of a variable goes inside.
pub(crate) fn passes(name: &str) -> bool {
    PLAIN.contains(&name) || CERTIFICATES.contains(&name) || toolchains::passes(name)
}

pub(crate) fn environment(host: &Host, policy: &Policy) -> BTreeMap<String, String> {
    let mut env = BTreeMap::from([("LANG".into(), "C.UTF-8".into()), ("TERM".into(), "xterm-256color".into())]);
    env.extend(host.env.clone().into_iter().filter(|(name, _)| passes(name)));
    let mut set = |name: &str, value: &str| env.insert(name.to_owned(), value.to_owned());

    let path: Vec<_> = host.path().map(|folder| folder.to_string_lossy()).collect();
    set("PATH", &format!("{OWN_BIN}:{}", path.join(":")));
    set("HOME", &host.home.to_string_lossy());
    set("PWD", &policy.cwd.to_string_lossy());
    set("TMPDIR", "/tmp");
    // The owner's record of trusted folders is not inside, and the sandbox is what makes trust needless.
    set("MISE_TRUSTED_CONFIG_PATHS", &policy.project.target.to_string_lossy());
    if host.env.contains_key("XDG_DATA_HOME") && !host.env.contains_key("MISE_DATA_DIR") {
        set("MISE_DATA_DIR", &host.locate(".local/share/mise").to_string_lossy());
    }
    // The project and the caches are separate mounts, so no hard link joins them. Left to themselves, uv warns and
    // pnpm moves its store into the project.
    set("UV_LINK_MODE", "copy");
    set("pnpm_config_store_dir", &host.home.join(PNPM_STORE).to_string_lossy());
    if policy.is_strict() {
        set("XDG_CACHE_HOME", "/tmp/.cache");
    }
    if policy.has_proxy() {
        let proxy = format!("http://127.0.0.1:{PORT}");
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"] {
            set(name, &proxy);
        }
        for name in ["NO_PROXY", "no_proxy"] {
            set(name, "localhost,127.0.0.1,::1,0.0.0.0");
        }
        set("NODE_USE_ENV_PROXY", "1");
        // Java reads none of the above, and announces JAVA_TOOL_OPTIONS at every start.
        let java = ["http", "https"].map(|s| format!("-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={PORT}")).join(" ");
        set("GRADLE_OPTS", &java);
        set("MAVEN_OPTS", &format!("{java} -Daether.connector.http.useSystemProperties=true"));
    }
    env.extend(policy.env.clone());
    env
}
