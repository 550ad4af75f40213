//! The Unix socket beside each ring. It carries the handshake and file descriptors, and closes when a process dies.
//!
//! Its address is abstract, so it leaves no file and reaches as far as loopback does: one network namespace.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer};
use rustix::net::{SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType};

use crate::rtps::GuidPrefix;
use crate::transport::linux;

/// Of the segments' layout and of these messages. Only a message's first word must stay as it is.
pub(super) const VERSION: u32 = 1;
const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
const BACKLOG: i32 = 1024;

#[derive(Debug)]
pub(super) enum Message<File> {
    /// From the sender: here is a ring.
    Offer { ring: File },
    /// From the receiver: this is the number in the ring, and here is how to wake me.
    Accept { proof: u32, doorbell: File },
    /// From the receiver: I cannot use the ring.
    Refuse,
    /// From the sender: records may refer to this buffer, in place of the slot's last.
    Share { slot: u32, serial: u32, buffer: File },
    /// From the sender: the slot's buffer will not be used again.
    Forget { slot: u32 },
}

fn address(participant: GuidPrefix) -> io::Result<SocketAddrUnix> {
    Ok(SocketAddrUnix::new_abstract_name(format!("spindle/{}", participant.participant()).as_bytes())?)
}

fn socket() -> io::Result<OwnedFd> {
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None)?)
}

pub(super) fn listen(participant: GuidPrefix) -> io::Result<OwnedFd> {
    let listener = socket()?;
    net::bind(&listener, &address(participant)?)?;
    net::listen(&listener, BACKLOG)?;
    Ok(listener)
}

#[derive(Debug)]
pub(super) struct Connection(OwnedFd);

impl Connection {
    pub(super) fn to(participant: GuidPrefix) -> io::Result<Self> {
        let socket = socket()?;
        net::connect(&socket, &address(participant)?)?;
        Ok(Self(socket))
    }

    pub(super) fn accept(listener: &OwnedFd) -> io::Result<Self> {
        Ok(Self(net::accept_with(listener, FLAGS)?))
    }

    pub(super) fn check_user(&self) -> io::Result<()> {
        check_same_user(linux::peer_user(self.as_fd())?, rustix::process::geteuid().as_raw())
    }

    pub(super) fn send(&self, message: Message<BorrowedFd<'_>>) -> io::Result<()> {
        let ([kind, a, b], file) = match message {
            Message::Offer { ring } => ([0, 0, 0], Some(ring)),
            Message::Accept { proof, doorbell } => ([1, proof, 0], Some(doorbell)),
            Message::Refuse => ([2, 0, 0], None),
            Message::Share { slot, serial, buffer } => ([3, slot, serial], Some(buffer)),
            Message::Forget { slot } => ([4, slot, 0], None),
        };
        self.send_words([VERSION, kind, a, b], file)
    }

    pub(super) fn send_words(&self, words: [u32; 4], file: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut files = SendAncillaryBuffer::new(&mut space);
        if file.is_some() {
            files.push(SendAncillaryMessage::ScmRights(file.as_slice()));
        }
        net::sendmsg(self, &[IoSlice::new(bytemuck::bytes_of(&words))], &mut files, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    /// The next message, if there is one yet. The end of the connection is [`ErrorKind::UnexpectedEof`].
    pub(super) fn receive(&self) -> io::Result<Option<Message<OwnedFd>>> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut words, mut files) = ([0_u32; 4], RecvAncillaryBuffer::new(&mut space));
        let parts = &mut [IoSliceMut::new(bytemuck::bytes_of_mut(&mut words))];
        match net::recvmsg(self, parts, &mut files, RecvFlags::CMSG_CLOEXEC) {
            Err(Errno::AGAIN) => return Ok(None),
            // It closed with something unread. This is reported once, ahead of what it had sent.
            Err(Errno::CONNRESET) => return self.receive(),
            Err(error) => return Err(error.into()),
            Ok(received) if received.bytes == 0 => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(_) => {}
        }
        let file = files.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        let file = file.ok_or_else(|| io::Error::other("no file descriptor is left for a segment"));
        Ok(Some(match words {
            [VERSION, 0, ..] => Message::Offer { ring: file? },
            [VERSION, 1, proof, _] => Message::Accept { proof, doorbell: file? },
            [VERSION, 2, ..] => Message::Refuse,
            [VERSION, 3, slot, serial] => Message::Share { slot, serial, buffer: file? },
            [VERSION, 4, slot, _] => Message::Forget { slot },
            [VERSION, ..] => return Err(out_of_turn()),
            [version, ..] => {
                return Err(io::Error::other(format!("its memory layout is version {version}, and ours is {VERSION}")));
            }
        }))
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(super) fn check_same_user(theirs: u32, ours: u32) -> io::Result<()> {
    /// What every user reads as whom our user namespace does not map (user_namespaces(7)).
    const OVERFLOW_USER: u32 = 65534;
    match theirs {
        _ if theirs != ours => Err(io::Error::other(format!("it runs as another user ({theirs})"))),
        OVERFLOW_USER => Err(io::Error::other("user 65534 may stand for any user; run both as another")),
        _ => Ok(()),
    }
}

pub(super) fn out_of_turn() -> io::Error {
    io::Error::other("it broke the shared-memory protocol")
}
