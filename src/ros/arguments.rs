//! The `--ros-args` part of a command line.

use std::ffi::OsString;
use std::path::Path;

use super::LogLevel;
use super::names::{absolute, check_namespace};
use super::parameter::Overrides;
use super::remap::Rule;
use crate::{Error, Result};

/// A command line, split into what is for ROS and what is for the program.
#[derive(Clone, Debug, Default)]
pub(super) struct Arguments {
    pub rules: Vec<Rule>,
    pub overrides: Overrides,
    /// In the order given. The logger with the empty name is the default.
    pub log_levels: Vec<(String, LogLevel)>,
    pub no_console: bool,
    pub no_rosout: bool,
    pub enclave: Option<String>,
    /// The program's own arguments.
    pub rest: Vec<OsString>,
}

impl Arguments {
    pub(super) fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let mut parsed = Self::default();
        let mut arguments = arguments.into_iter();
        let mut for_ros = false;
        while let Some(argument) = arguments.next() {
            if argument == "--ros-args" {
                for_ros = true;
            } else if for_ros && argument == "--" {
                for_ros = false;
            } else if for_ros {
                parsed.read_flag(&argument.to_string_lossy(), &mut arguments)?;
            } else if let Some(Ok(rule)) = argument.to_str().map(Rule::parse) {
                // rcl still takes a bare `from:=to` for a rule, as ROS 1 did.
                parsed.rules.push(rule);
            } else {
                parsed.rest.push(argument);
            }
        }
        Ok(parsed)
    }

    fn read_flag(&mut self, flag: &str, following: &mut impl Iterator<Item = OsString>) -> Result<()> {
        let refuse = |reason: &str| Error::invalid(format!("ROS argument {flag:?}"), reason);
        let mut value = || following.next().ok_or_else(|| refuse("a value must follow it"));
        let mut read = |apply: &mut dyn FnMut(&str) -> Result<(), String>| {
            let value = value()?;
            let applied = value.to_str().ok_or_else(|| "it is not UTF-8".to_owned()).and_then(apply);
            applied.map_err(|reason| Error::invalid(format!("ROS argument {flag} {value:?}"), reason))
        };
        match flag {
            "-r" | "--remap" => read(&mut |text| Rule::parse(text).map(|rule| self.rules.push(rule)))?,
            "-p" | "--param" => read(&mut |text| self.overrides.read_assignment(text))?,
            "--params-file" => self.overrides.read_file(Path::new(&value()?))?,
            "-e" | "--enclave" => read(&mut |text| check_namespace(self.enclave.insert(absolute(text))))?,
            "--log-level" => read(&mut |text| {
                let (logger, level) = text.split_once(":=").unwrap_or(("", text));
                LogLevel::from_name(level).map(|level| self.log_levels.push((logger.to_owned(), level)))
            })?,
            "--enable-stdout-logs" | "--disable-stdout-logs" => self.no_console = flag.starts_with("--disable"),
            "--enable-rosout-logs" | "--disable-rosout-logs" => self.no_rosout = flag.starts_with("--disable"),
            // These set up rcl's log files. We write none, and a launch file that passes them must still work.
            "--enable-external-lib-logs" | "--disable-external-lib-logs" => {}
            "--log-file-name" | "--log-config-file" => drop(value()?),
            _ if flag.contains(":=") => return Err(refuse("put -r before a remapping, or -p before a parameter")),
            _ => {
                return Err(refuse(
                    "expected -r, -p, --params-file, --log-level or -e; put -- before the program's own arguments",
                ));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Arguments> {
        Arguments::parse(line.split(' ').map(OsString::from))
    }

    #[test]
    fn the_programs_own_arguments_are_left_for_it() {
        let line =
            "base -p 1 --ros-args -r a:=b -e /e -- x -- c:=d --ros-args --log-level n:=DEBUG --disable-rosout-logs";
        let arguments = parse(line).unwrap();
        assert_eq!(arguments.rest, ["base", "-p", "1", "x", "--"]);
        assert_eq!(arguments.rules, [Rule::parse("a:=b").unwrap(), Rule::parse("c:=d").unwrap()]);
        assert_eq!(arguments.enclave.as_deref(), Some("/e"));
        assert_eq!(arguments.log_levels, [("n".to_owned(), LogLevel::Debug)]);
        assert!(arguments.no_rosout && !arguments.no_console);
    }

    #[test]
    fn a_mistake_names_the_argument() {
        let cases = [
            ("-r", "\"-r\": a value must follow"),
            ("-r a=b", "-r \"a=b\": write it as from:=to"),
            ("a:=b", "put -r before"),
            ("-p speed=1", "-p \"speed=1\": write it as name:=value"),
            ("--log-level loud", "\"loud\""),
            ("-e a;b", "';' is not allowed"),
            ("--params-file no/such.yaml", "no/such.yaml"),
            ("--verbose", "put -- before"),
        ];
        for (line, message) in cases {
            let error = parse(&format!("--ros-args {line}")).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
