//! No notices of changes to interfaces, so the caller lists them from time to time.

use std::io;

use socket2::Socket;

pub(crate) fn subscribe() -> io::Result<Socket> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn drain(_: &Socket) {}
