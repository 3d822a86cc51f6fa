//! Contained file access.

use std::io::{Read, Write};
use std::path::Path;

use errand_api::{ErrorKind, FileKind, Result};
use errand_workspace::Folder;

use crate::kit::{World, everything};

fn world() -> (World, Folder) {
    let world = World::folder(
        "git init -q; mkdir d .ssh ../outside; echo hello > d/a; chmod 750 d/a; echo x | tee .env .ssh/config ../outside/a
         ln -s d/a inside; ln -s ../outside out; ln -s $WORLD/outside/a absolute; ln -s ../outside/new dangling
         ln -s .env innocent; ln -s .ssh keys; ln -s .git meta; ln -s .env.local future; ln -s loop loop; mkfifo pipe",
    );
    let folder = Folder::open(&world.root).unwrap();
    (world, folder)
}

fn put(folder: &Folder, path: &str) -> Result<()> {
    let mut upload = folder.write(path.as_ref())?;
    upload.write_all(b"new\0\xff").unwrap();
    upload.finish()
}

#[test]
fn files_are_read_listed_and_described() {
    let (world, folder) = world();
    for path in [Path::new("d/a"), "./d/../inside".as_ref(), &world.root.join("d/a")] {
        let mut text = String::new();
        folder.read(path).unwrap().read_to_string(&mut text).unwrap();
        let info = folder.stat(path).unwrap();
        assert_eq!((&*text, info.kind, info.size), ("hello\n", FileKind::File, 6));
    }
    for root in ["", "."] {
        let names: Vec<_> = folder.list(root.as_ref()).unwrap().into_iter().map(|info| info.name).collect();
        assert_eq!(names.join(" "), ".git absolute d dangling future innocent inside keys loop meta out pipe");
        assert_eq!(folder.stat(root.as_ref()).unwrap().kind, FileKind::Folder);
    }
    assert_eq!(folder.read("no/such".as_ref()).unwrap_err().kind, ErrorKind::NotFound);
}

#[test]
fn p11_no_path_leaves_the_folder_or_reaches_a_secret() {
    let (world, folder) = world();
    let (before, absolute) = (everything(&world.dir), world.dir.join("outside/a"));
    for path in [
        "../outside/a",
        "d/../../outside/a",
        "out/a",
        "absolute",
        absolute.to_str().unwrap(),
        ".env",
        "innocent",
        "keys/config",
    ] {
        assert!(std::fs::read(world.root.join(path)).is_ok());
        let errors = [folder.read(path.as_ref()).err(), folder.stat(path.as_ref()).err(), put(&folder, path).err()];
        assert_eq!(errors.map(|error| error.map(|error| error.kind)), [Some(ErrorKind::Denied); 3], "{path}");
    }
    for path in ["..", "out", "keys", "/"] {
        assert_eq!(folder.list(path.as_ref()).unwrap_err().kind, ErrorKind::Denied, "{path}");
    }
    for path in
        ["dangling", "out/new/a", ".git/config", "meta/hooks/pre-commit", "d/.git", "new/.GIT/config", "new/.env"]
    {
        assert_eq!(put(&folder, path).unwrap_err().kind, ErrorKind::Denied, "{path}");
    }
    for path in
        ["future", "loop", "new/../../outside/b", "new/../.git/config", "pipe", "d", "", "new/", "d/a/b", "a\0b"]
    {
        assert!(put(&folder, path).is_err() && folder.read(path.as_ref()).is_err(), "{path}");
    }
    assert_eq!(everything(&world.dir), before);
}

#[test]
fn an_upload_appears_whole_or_not_at_all() {
    let (world, folder) = world();
    let before = everything(&world.root);
    for path in ["d/a", "new/er/a"] {
        let mut upload = folder.write(path.as_ref()).unwrap();
        upload.write_all(b"half").unwrap();
        assert_eq!(world.sh("cat d/a"), "hello");
    }
    assert_eq!(everything(&world.root), before);
    put(&folder, "inside").and_then(|()| put(&folder, "new/er/a")).unwrap();
    assert_eq!(std::fs::read(world.root.join("new/er/a")).unwrap(), b"new\0\xff");
    assert_eq!(world.sh("cmp d/a new/er/a; test -L inside; stat -c %a d/a; find . -name '.errand*'"), "750");
}
