//! `errand mcp install`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn install_keeps_the_rest_of_a_file_and_can_be_repeated() {
    let world = World::new();
    let json = "\u{feff}{\r\n\t// é\r\n\t\"big\": 12345678901234567890123,\r\n\t\"mcpServers\": {\r\n\t\t\"own\": { \"command\": \"x\" },\r\n\t},\r\n}\r\n";
    let toml = "\u{feff}# é\r\nmodel = 'x' # mine\r\n\r\n[mcp_servers.errand]\r\ntool_timeout_sec = 900\r\n\r\n[tui]\r\na = 1\r\n";
    for (client, file, old) in [("gemini", ".gemini/settings.json", json), ("codex", ".codex/config.toml", toml)] {
        let (link, real) = (world.home.join(file), world.home.join(format!("dot files/{client}")));
        world.write(&real, old);
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        fs::create_dir(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let install = |flags: &[&str]| {
            let call = world.errand(&[&["mcp", "install", client, "--json"], flags].concat());
            call.env("OPENAI_API_KEY", "hush").json()["changed"] == true
        };
        assert!(install(&["--write"]) && world.read(&real).contains("--write"));
        assert!(install(&[]) && !install(&[]));

        let new = world.read(&real);
        let mut lines = new.split("\r\n");
        assert!(old.split("\r\n").all(|kept| lines.any(|line| line == kept)), "{new}");
        assert_eq!(new.matches('\n').count(), new.matches("\r\n").count());
        assert!(new.contains("OPENAI_API_KEY") && !new.contains("hush") && !new.contains("--write"), "{new}");
        assert!(link.is_symlink() && fs::metadata(&real).unwrap().permissions().mode() & 0o777 == 0o640);
    }
}

#[test]
fn install_refuses_a_folder_that_cannot_be_granted() {
    let world = World::with_repository(&[("a", "")]);
    let install = |folder| world.errand(&["mcp", "install", "claude", "--folder", folder]);
    has(&install("a").fails(2), "is not a folder");
    has(&install(world.home.to_str().unwrap()).fails(1), "your home folder");
    assert!(!world.home.join(".claude.json").exists());
    has(&install(".").ok(), "added errand");
}

#[test]
fn install_makes_a_missing_file_and_leaves_a_broken_one() {
    let world = World::new();
    for (client, table) in
        [("claude", "mcpServers"), ("opencode", "mcp"), ("cursor", "mcpServers"), ("vscode", "servers")]
    {
        let file = world.errand(&["mcp", "install", client, "--json", "--session", "side"]).json()["file"].take();
        let entry = world.read(text(&file)).parse::<Value>().unwrap()[table]["errand"].to_string();
        has(&entry, binary().canonicalize().unwrap().to_str().unwrap());
        has(&entry, r#""ERRAND_SESSION":"side""#);
        let remote = json!({ table: { "errand": { "url": "https://box.test/mcp" } } }).to_string();
        for broken in ["{ \"a\": ", "[]", &remote, &format!("{{ \"{table}\": 3 }}")] {
            world.write(text(&file), broken);
            has(&world.errand(&["mcp", "install", client]).fails(1), "it is unchanged");
            assert_eq!(world.read(text(&file)), broken);
        }
    }
    world.write(world.home.join(".codex/config.toml"), "a = 1\nkey = hush'");
    let refused = world.errand(&["mcp", "install", "codex"]).fails(1);
    assert!(refused.contains("line 2") && !refused.contains("hush"), "{refused}");
    has(&world.errand(&["mcp", "install", "emacs"]).fails(2), "claude, codex, gemini");
}
