//! Links `errand` statically on Linux, which halves the time of a short command: loading and relocating is most of it.
//!
//! Cargo has no stable way to ask for `crt-static` for one binary. So the libraries that rustc names are given stand-in
//! linker scripts, which lead to their archives.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(static_glibc)");
    let var = |name: &str| env::var(name).unwrap_or_default();
    // Some systems keep the archives in a package of their own.
    let archive = Command::new("cc").arg("-print-file-name=libc.a").output();
    if !var("TARGET").ends_with("linux-gnu") || var("TARGET") != var("HOST") || !archive?.stdout.starts_with(b"/") {
        return Ok(());
    }
    println!("cargo::rustc-cfg=static_glibc");
    let folder = var("OUT_DIR");
    for name in ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"] {
        let own = if name == "gcc_s" { "gcc_eh" } else { name };
        let script = format!("GROUP(-l:lib{own}.a -l:libgcc.a -l:libgcc_eh.a -l:libc.a)");
        fs::write(Path::new(&folder).join(format!("lib{name}.so")), script)?;
    }
    for argument in ["-static", "-no-pie", &format!("-L{folder}")] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}
