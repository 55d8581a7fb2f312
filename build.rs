//! Proctor starts once for every test, so it is linked to start quickly.

use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name: &str| std::env::var(name).unwrap_or_default();
    // A static binary needs neither, and would not link with the first.
    let is_dynamic = !setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if setting("CARGO_CFG_TARGET_ENV") != "gnu" || !is_dynamic {
        return;
    }
    // A position-independent build starts 5 to 6% slower.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // With the unwinder linked in, libgcc_s need not be loaded, which takes about as long again.
    if setting("HOST") == setting("TARGET") && has_static_unwinder() {
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }
}

fn has_static_unwinder() -> bool {
    let linker = std::env::var("RUSTC_LINKER").unwrap_or("cc".into());
    let answer = Command::new(linker).arg("-print-file-name=libgcc_eh.a").output();
    answer.is_ok_and(|it| Path::new(String::from_utf8_lossy(&it.stdout).trim()).is_absolute())
}
