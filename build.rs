//! Proctor starts once for every test, and a position-independent build starts 5 to 6% slower.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name: &str| std::env::var(name).unwrap_or_default();
    // A static binary gets the same from `-Crelocation-model=static`, and would not link with this.
    let is_dynamic = !setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if setting("CARGO_CFG_TARGET_ENV") == "gnu" && is_dynamic {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
