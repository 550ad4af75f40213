//! Writing to the terminal: escaped text, colour, tables and progress.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use anstyle::{AnsiColor, Style};
use spindle::interface::Value;

use crate::failure::Outcome;

pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const BOLD: Style = Style::new().bold();

pub fn print(text: &str) -> Outcome {
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// `text` with whatever could drive a terminal or begin a line spelled out.
pub fn shown(text: impl Display) -> String {
    let mut safe = String::new();
    for character in text.to_string().chars() {
        if matches!(character, '"' | '\'' | '\\') {
            safe.push(character)
        } else {
            safe.extend(character.escape_debug())
        }
    }
    safe
}

/// A line for each item, escaped.
pub fn lines(indent: &str, items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("{indent}{}\n", shown(item))).collect()
}

pub fn object<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Map(entries.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

pub fn list(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    Value::List(items.into_iter().map(Into::into).collect())
}

pub fn count(count: usize) -> Value {
    (count as u64).into()
}

/// `text` for standard output, in `style` if that is a terminal.
pub fn paint(style: Style, text: &str) -> String {
    paint_for(&io::stdout(), style, text)
}

fn paint_for(stream: &impl IsTerminal, style: Style, text: &str) -> String {
    let in_colour = stream.is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if in_colour { format!("{style}{text}{style:#}") } else { text.into() }
}

pub fn warn(text: impl Display) {
    remark(YELLOW, "warning", text);
}

pub fn remark(style: Style, label: &str, text: impl Display) {
    to_stderr(&format!("{}: {}\n", paint_for(&io::stderr(), style, label), shown(text)));
}

fn to_stderr(text: &str) {
    // With standard error closed there is nobody to tell.
    _ = io::stderr().write_all(text.as_bytes());
}

/// Rows in columns under a heading. The last `numeric` columns are aligned right.
pub fn table<const N: usize>(heading: [&str; N], rows: &[[String; N]], numeric: usize) -> Vec<String> {
    let rows = rows.iter().map(|row| row.each_ref().map(shown));
    let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let widths: [_; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let cell = |(column, text): (usize, &String)| {
        let padding = " ".repeat(widths[column] - text.chars().count());
        if column + numeric < N { format!("{text}{padding}  ") } else { format!("{padding}{text}  ") }
    };
    rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<String>().trim_end().into()).collect()
}

/// A size in the decimal units that `ros2 topic bw` uses.
pub fn size(bytes: f64) -> String {
    match bytes {
        ..1e3 => format!("{bytes:.0} B"),
        ..1e6 => format!("{:.2} KB", bytes / 1e3),
        _ => format!("{:.2} MB", bytes / 1e6),
    }
}

/// Runs `wait`, and says on standard error what it waits for if that takes more than a second.
pub fn waiting_for<T>(what: impl Display, wait: impl FnOnce() -> T) -> T {
    let (what, (running, ended)) = (shown(what), mpsc::channel::<()>());
    thread::scope(|scope| {
        scope.spawn(move || {
            let (on_terminal, mut seconds) = (io::stderr().is_terminal(), 0);
            while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                seconds += 1;
                if !on_terminal {
                    return to_stderr(&format!("Waiting for {what}...\n"));
                }
                to_stderr(&format!("\rWaiting for {what}... {seconds} s"));
            }
            if seconds > 0 {
                to_stderr("\r\x1b[K");
            }
        });
        let _running = running;
        wait()
    })
}
