//! Tests of the public API, in one binary.

mod dds;
mod design;
mod executor;
mod messages;
mod ros;
#[cfg(feature = "sensor_msgs")]
mod same_host;
mod sim;
mod udp;

use std::ffi::OsStr;
use std::process::Command;

/// A command for a program that was built with the tests, and so needs the same emulator if they do.
fn built_program(path: impl AsRef<OsStr>) -> Command {
    let Some(emulator) = std::env::var_os("SPINDLE_TEST_EMULATOR") else { return Command::new(path) };
    let mut command = Command::new(emulator);
    command.arg(path);
    command
}
