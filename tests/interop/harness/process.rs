//! A program that a test talks to in lines.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};

use super::PATIENCE;

/// A running program, killed on drop. Every wait fails the test after [`PATIENCE`].
pub struct Process {
    name: String,
    child: Child,
    lines: Receiver<String>,
}

impl Process {
    /// Starts `command`. Its standard error joins the test's.
    pub fn start(command: &mut Command) -> Self {
        super::network::assert_isolated();
        let name = format!("{command:?}");
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = started.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { name, child, lines }
    }

    /// Writes a line to its standard input.
    pub fn send(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends it Ctrl-C.
    pub fn interrupt(&self) {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    /// The next line that it prints.
    #[track_caller]
    pub fn line(&mut self) -> String {
        self.expect("")
    }

    /// Skips to the next line that contains `text`, and returns it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.next_line(deadline) {
                Some(line) if line.contains(text) => return line,
                Some(_) => {}
                None => panic!("{} ended with {} before printing {text:?}", self.name, self.child.wait().unwrap()),
            }
        }
    }

    /// Closes its standard input, waits for it to succeed, and returns the lines not yet read.
    #[track_caller]
    pub fn finish(mut self) -> Vec<String> {
        drop(self.child.stdin.take());
        let deadline = Instant::now() + PATIENCE;
        let lines = std::iter::from_fn(|| self.next_line(deadline)).collect();
        let status = self.child.wait().unwrap();
        assert!(status.success(), "{} ended with {status}", self.name);
        lines
    }

    #[track_caller]
    fn next_line(&mut self, deadline: Instant) -> Option<String> {
        match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => {
                eprintln!("[{}] {line:.300}", self.child.id());
                Some(line)
            }
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("gave up waiting for {}", self.name),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if the program has already been waited for.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
