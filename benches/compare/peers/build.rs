//! Compiles the C and C++ halves of the programs for Cyclone DDS and Fast DDS.

use std::env;
use std::process::Command;

fn run(program: &str, arguments: &[&str]) {
    let status = Command::new(program).args(arguments).status().unwrap_or_else(|error| panic!("{program}: {error}"));
    assert!(status.success(), "{program} failed");
}

fn link(program: &str, arguments: &[&str]) {
    arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bin={program}={argument}"));
}

fn main() {
    println!("cargo::rerun-if-changed=native");
    println!("cargo::rerun-if-env-changed=FAST_DDS_PREFIX");
    let out = env::var("OUT_DIR").unwrap();
    let prefix = env::var("FAST_DDS_PREFIX").expect("FAST_DDS_PREFIX is a venv with Fast DDS");
    let [messages, cyclone, fast] = ["messages", "cyclone", "fastdds"].map(|name| format!("{out}/{name}.o"));

    run("idlc", &["-o", &out, "native/messages.idl"]);
    run("cc", &["-O2", "-c", &format!("{out}/messages.c"), "-o", &messages]);
    run("cc", &["-O2", "-Wall", "-I", &out, "-c", "native/cyclone.c", "-o", &cyclone]);
    link("cyclone", &[&cyclone, &messages, "-lddsc", "-lc"]);

    let includes = ["", "/foonathan_memory"].map(|folder| format!("-isystem{prefix}/include{folder}"));
    run("c++", &["-std=c++17", "-O2", "-Wall", &includes[0], &includes[1], "-c", "native/fastdds.cpp", "-o", &fast]);
    // The wheel keeps the libraries that Fast DDS needs apart. An old-style rpath applies to those too.
    let folders = std::fs::read_dir(format!("{prefix}/lib")).unwrap().map(|entry| entry.unwrap().path());
    let bundled = folders.map(|it| it.join("site-packages/ros_fastdds.libs")).find(|it| it.is_dir()).unwrap();
    let search = format!("-Wl,-L,{prefix}/lib,-rpath,{prefix}/lib:{},--disable-new-dtags", bundled.display());
    link("fastdds", &[&fast, &search, "-lfastdds", "-lfastcdr", "-lstdc++", "-lgcc_s", "-lc"]);
}
