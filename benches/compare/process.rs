//! The child processes of a measurement.

use std::ffi::OsStr;
use std::io::Read;
use std::process::{Child, Command, Stdio};

/// A running program, which is ended when this is dropped.
pub struct Process(Child);

impl Process {
    pub fn start(program: impl AsRef<OsStr>, arguments: &[&str]) -> Self {
        let child = Command::new(&program).args(arguments).stdout(Stdio::piped()).spawn();
        Self(child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", program.as_ref())))
    }

    /// This benchmark in another role.
    pub fn of_self(arguments: &[&str]) -> Self {
        Self::start(std::env::current_exe().unwrap(), arguments)
    }

    /// Waits for it to succeed, and returns what it printed.
    pub fn output(mut self) -> String {
        let mut output = String::new();
        self.0.stdout.take().unwrap().read_to_string(&mut output).unwrap();
        assert!(self.0.wait().unwrap().success(), "a contender failed after printing:\n{output}");
        output
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
