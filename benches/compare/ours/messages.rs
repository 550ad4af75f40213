//! The messages of each shape, and where they carry their number.

use spindle::cdr::{Action, Loanable, Message, Service};
use spindle::msgs::builtin_interfaces::Time;
use spindle::msgs::sensor_msgs::{Image, JointState};
use spindle::msgs::std_msgs::Header;

use crate::contract::{JOINTS, KEYS, PROBE_HEADER};

spindle::message! {
    #[cdr(ros = "bench/msg/Probe")]
    pub struct Probe {
        pub number: u64,
        pub id: u32,
        pub bytes: Vec<u8>,
    }

    #[cdr(ros = "bench/msg/Keyed")]
    pub struct Keyed {
        pub number: u64,
        #[cdr(key)]
        pub id: u32,
        pub bytes: Vec<u8>,
    }
}

impl Loanable for Probe {
    const BULK: &str = "bytes";
}

#[derive(Clone, Debug, PartialEq)]
pub struct Echo;

impl Service for Echo {
    type Request = Probe;
    type Response = Probe;
}

impl Action for Echo {
    const NAME: &str = "bench/action/Echo";
    type Goal = Probe;
    type Result = Probe;
    type Feedback = Probe;
}

pub trait Numbered: Message {
    /// The member that has the number, or at least its lower half.
    const PATH: &str = "number";

    fn of_size(size: usize) -> Self;
    fn number(&self) -> u64;
    fn set_number(&mut self, number: u64);
}

macro_rules! numbered_probes {
    ($($type:ty),*) => {$(
        impl Numbered for $type {
            fn of_size(size: usize) -> Self {
                Self { number: 0, id: 0, bytes: vec![0x25; size - PROBE_HEADER] }
            }

            fn number(&self) -> u64 {
                self.number
            }

            fn set_number(&mut self, number: u64) {
                (self.number, self.id) = (number, (number % KEYS) as u32);
            }
        }
    )*};
}
numbered_probes!(Probe, Keyed);

macro_rules! numbered_by_stamp {
    ($($type:ty = $of_size:expr;)*) => {$(
        impl Numbered for $type {
            const PATH: &str = "header.stamp.nanosec";

            fn of_size(size: usize) -> Self {
                Self { header: Header { frame_id: "base_link".into(), ..Header::default() }, ..$of_size(size) }
            }

            fn number(&self) -> u64 {
                (self.header.stamp.sec as u64) << 32 | u64::from(self.header.stamp.nanosec)
            }

            fn set_number(&mut self, number: u64) {
                self.header.stamp = Time { sec: (number >> 32) as i32, nanosec: number as u32 };
            }
        }
    )*};
}
numbered_by_stamp! {
    JointState = joint_state;
    Image = image;
}

fn joint_state(_: usize) -> JointState {
    let [position, velocity, effort] = [(); 3].map(|()| vec![0.5; JOINTS]);
    JointState { name: vec!["shoulder_joint".into(); JOINTS], position, velocity, effort, ..JointState::default() }
}

fn image(size: usize) -> Image {
    Image { encoding: "rgb8".into(), data: vec![0x25; size], ..Image::default() }
}
