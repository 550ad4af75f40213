//! The limit for UDP: blocking sockets, with no protocol and no copy but the kernel's.

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use socket2::SockRef;

use crate::median;
use crate::process::Process;

pub const ECHO: &str = "bare-echo";
const PING_ADDRESS: &str = "127.0.0.1:6000";
const DATAGRAM: usize = 65_500;

fn bind(address: &str) -> UdpSocket {
    let socket = UdpSocket::bind(address).unwrap();
    SockRef::from(&socket).set_recv_buffer_size(4 << 20).unwrap();
    socket
}

fn send(socket: &UdpSocket, message: &[u8], to: SocketAddr) {
    message.chunks(DATAGRAM).for_each(|datagram| _ = socket.send_to(datagram, to).unwrap());
}

/// A message ends with its first datagram that is not full.
fn receive(socket: &UdpSocket, buffer: &mut [u8]) -> (usize, SocketAddr) {
    let mut filled = 0;
    loop {
        let (len, from) =
            socket.recv_from(&mut buffer[filled..]).expect("a datagram was lost; raise net.core.rmem_max");
        filled += len;
        if len < DATAGRAM {
            return (filled, from);
        }
    }
}

pub fn echo() {
    let (socket, mut buffer) = (bind("127.0.0.1:0"), vec![0; 2 << 20]);
    socket.send_to(b"ready", PING_ADDRESS).unwrap();
    loop {
        let (len, from) = receive(&socket, &mut buffer);
        send(&socket, &buffer[..len], from);
    }
}

pub fn round_trip(size: usize) -> f64 {
    let (socket, mut buffer) = (bind(PING_ADDRESS), vec![0; 2 << 20]);
    socket.set_read_timeout(Some(Duration::from_secs(5))).unwrap();
    let _echo = Process::of_self(&[ECHO]);
    let (_, echo) = receive(&socket, &mut buffer);
    let (start, mut micros) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_millis(500) {
        let sent = Instant::now();
        send(&socket, &buffer[..size], echo);
        receive(&socket, &mut buffer);
        micros.push(sent.elapsed().as_secs_f64() * 1e6);
    }
    median(micros)
}
