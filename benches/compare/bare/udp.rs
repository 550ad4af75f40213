//! Blocking UDP sockets. A flood's small messages are packed into datagrams, and the receiver confirms each mebibyte so
//! that its buffer never overflows. At an MTU of 1,500 the kernel segments and joins the datagrams (GSO and GRO).

use std::net::UdpSocket;
use std::os::fd::AsRawFd;

use socket2::SockRef;

use super::{Pipe, page_aligned};
use crate::contract::{Job, Route};
use crate::turn::VETH_HOSTS;

const SEGMENT: usize = 1472;
const DATAGRAM: usize = 44 * SEGMENT;
const CONFIRMED_AT_ONCE: usize = 1 << 20;
const WINDOW: usize = 3 << 20;

pub struct Socket {
    socket: UdpSocket,
    /// Room for the messages that travel together.
    pack: &'static mut [u8],
    packed: usize,
    size: usize,
    unconfirmed: usize,
}

impl Socket {
    pub fn open(topic: &str, sends: bool, job: &Job) -> Self {
        let [first, second] = if job.route == Route::Veth { VETH_HOSTS.map(|(_, ip)| ip) } else { ["127.0.0.1"; 2] };
        let ends = if topic == "there" { [(first, 6000), (second, 6001)] } else { [(second, 6002), (first, 6003)] };
        let socket = UdpSocket::bind(ends[usize::from(!sends)]).unwrap();
        socket.connect(ends[usize::from(sends)]).unwrap();
        SockRef::from(&socket).set_recv_buffer_size(4 << 20).unwrap();
        SockRef::from(&socket).set_send_buffer_size(4 << 20).unwrap();
        if job.route == Route::Veth {
            set_udp_option(&socket, libc::UDP_SEGMENT, SEGMENT as i32);
            set_udp_option(&socket, libc::UDP_GRO, 1);
        }
        let pack_len = job.size * if job.is_flood() { (DATAGRAM / job.size).max(1) } else { 1 };
        Self { socket, pack: page_aligned(pack_len), packed: 0, size: job.size, unconfirmed: 0 }
    }
}

impl Pipe for Socket {
    fn send(&mut self, message: &[u8]) {
        let mut pack = message;
        if message.len() < self.pack.len() {
            self.pack[self.packed..][..message.len()].copy_from_slice(message);
            self.packed = (self.packed + message.len()) % self.pack.len();
            pack = if self.packed == 0 { self.pack } else { &[] };
        }
        for datagram in pack.chunks(DATAGRAM) {
            if self.unconfirmed >= WINDOW {
                self.socket.recv(&mut [0]).unwrap();
                self.unconfirmed -= CONFIRMED_AT_ONCE;
            }
            self.unconfirmed += self.socket.send(datagram).unwrap();
        }
    }

    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> ! {
        loop {
            let mut filled = 0;
            while filled < self.pack.len() {
                let len = self.socket.recv(&mut self.pack[filled..]).unwrap();
                (filled, self.unconfirmed) = (filled + len, self.unconfirmed + len);
                if self.unconfirmed >= CONFIRMED_AT_ONCE {
                    self.socket.send(&[0]).unwrap();
                    self.unconfirmed -= CONFIRMED_AT_ONCE;
                }
            }
            self.pack.chunks(self.size).for_each(&mut each);
        }
    }
}

#[allow(unsafe_code)]
fn set_udp_option(socket: &UdpSocket, option: i32, value: i32) {
    let (pointer, len) = ((&raw const value).cast(), size_of::<i32>() as u32);
    // SAFETY: the pointer and the length are those of `value`.
    assert_eq!(unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_UDP, option, pointer, len) }, 0);
}
