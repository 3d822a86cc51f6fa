//! Model routes (P5).

use errand_api::{Secret, Tier};
use errand_sandbox::{Credential, Protocol, ROUTE_URL, Route, Rules, Traffic};

use crate::kit::{Owner, python_server};

const KEY: &str = "sk-the-real-key-0123456789";
const MOCK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/kit/mock_model.py");

fn rules(protocol: Protocol, upstream: String) -> Rules {
    let credential = match protocol {
        Protocol::Gemini => Credential::Header { name: "x-goog-api-key".into(), value: Secret::new(KEY) },
        _ => Credential::Bearer(Secret::new(KEY)),
    };
    Rules { routes: vec![Route { name: "m".into(), protocol, upstream, credential }], ..Rules::default() }
}

#[tokio::test]
async fn p5_the_key_is_added_outside_and_tokens_are_counted_in_every_format() {
    let (owner, (_mock, port)) = (Owner::new(), python_server(&[MOCK, "--port", "0", "--require-key", KEY]).await);
    let said = r#"[{"role":"user","content":"hi"}]"#;
    for stream in [false, true] {
        let chat = format!(r#"{{"model":"m","stream":{stream},"messages":{said},"input":{said}}}"#);
        let gemini = if stream { "streamGenerateContent?alt=sse&" } else { "generateContent?" };
        for (protocol, path, body) in [
            (Protocol::Anthropic, "v1/messages?beta=true", &*chat),
            (Protocol::OpenAi, "v1/responses", &chat),
            (Protocol::OpenAi, "v1/chat/completions", &chat),
            (
                Protocol::Gemini,
                &format!("v1beta/models/m:{gemini}key=dummy"),
                r#"{"contents":[{"parts":[{"text":"hi"}]}]}"#,
            ),
        ] {
            let dummies = "-H 'authorization: Bearer dummy' -H 'x-api-key: dummy' -H 'x-goog-api-key: dummy'";
            let script = format!("curl -fsS {dummies} --json '{body}' '{ROUTE_URL}/m/{path}'");
            let running = owner.start(&owner.policy(Tier::Workspace), &script).await;
            let ran = running.finish(rules(protocol, format!("http://127.0.0.1:{port}"))).await;
            assert!(ran.ok().contains("mock"), "{ran:?}");
            let answered = Traffic::Answered { route: "m".into(), status: 200 };
            assert_eq!(ran.traffic[..2], [Traffic::Allowed(format!("127.0.0.1:{port}")), answered]);
            let used = ran.traffic.iter().fold((0, 0), |sum, event| match event {
                Traffic::Used(used) => (sum.0 + used.input_tokens, sum.1 + used.output_tokens),
                _ => sum,
            });
            assert_eq!(used, (100, 20), "{path}");
        }
    }
}
