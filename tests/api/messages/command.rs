//! `spindle gen` and `spindle interface`.

use std::path::Path;

use super::{assert_fails, folder};

/// What the command prints, run in `root` with `root/install` as the only ROS 2 prefix.
fn spindle(root: &Path, arguments: &str) -> Result<String, String> {
    let mut command = crate::built_program(env!("CARGO_BIN_EXE_spindle"));
    let output = command
        .args(arguments.split(' '))
        .current_dir(root)
        .env("AMENT_PREFIX_PATH", root.join("install"))
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

const FILES: &[(&str, &str)] =
    &[("own/demo/msg/Load.msg", "vendor/Weight weight"), ("install/share/vendor/msg/Weight.msg", "float32 kg 1")];

#[test]
fn interface_lists_shows_and_hashes_bundled_installed_and_given_types() {
    let root = folder(FILES);
    let listed = spindle(&root, "interface list --interfaces own").unwrap();
    for name in ["demo/msg/Load", "vendor/msg/Weight", "std_srvs/srv/SetBool", "tf2_msgs/action/LookupTransform"] {
        assert!(listed.lines().any(|line| line == name), "{name}");
    }
    let shown = spindle(&root, "interface --interfaces own show demo/msg/Load").unwrap();
    assert_eq!(shown, "vendor/Weight weight\n    float32 kg 1.0\n");
    assert_eq!(
        spindle(&root, "interface hash std_msgs/msg/String").unwrap(),
        "RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18\n"
    );
    assert_fails(spindle(&root, "interface show geometry_msgs/twist"), "did you mean geometry_msgs/msg/Twist?");
}

#[test]
fn gen_writes_the_inputs_and_the_installed_types_that_they_need() {
    let root = folder(FILES);
    assert_eq!(spindle(&root, "gen own --out src/types.rs").unwrap(), "");
    let source = std::fs::read_to_string(root.join("src/types.rs")).unwrap();
    assert!(source.contains("pub struct Load {") && source.contains("pub struct Weight {"));
    assert_eq!(spindle(&root.join("own/demo"), "gen . --interfaces ../../install").unwrap(), source);
    assert_fails(spindle(&root, "gen src --out none.rs"), "it holds no .msg, .srv, .action or .idl file");
    assert!(!root.join("none.rs").exists());
}
