//! Leaves the library's own unit tests out of the modules that the models include.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(spindle_loom, fuzzing)");
    println!("cargo::rustc-cfg=spindle_loom");
}
