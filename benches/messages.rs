//! Encoding and decoding: large messages against a plain copy, and structured ones against the `cdr` crate.

use std::hint::black_box;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use spindle::cdr::{Message, PayloadKind, Representation, codec_of};
use spindle::interface::DynamicType;
use spindle::msgs::geometry_msgs::PoseStamped;
use spindle::msgs::nav_msgs::{Odometry, Path};
use spindle::msgs::sensor_msgs::{Image, JointState, PointCloud2, PointField};
use spindle::msgs::std_msgs::Header;

/// The same messages with serde's derives, as a user of the `cdr` crate would write them.
mod derived {
    macro_rules! structs {
        ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
            #[derive(serde::Serialize, serde::Deserialize)]
            pub struct $name { $($field: $type),* }
        )*};
    }

    structs! {
        Header { sec: i32, nanosec: u32, frame_id: String }
        Pose { position: [f64; 3], orientation: [f64; 4] }
        PoseStamped { header: Header, pose: Pose }
        Path { header: Header, poses: Vec<PoseStamped> }
        JointState { header: Header, name: Vec<String>, position: Vec<f64>, velocity: Vec<f64>, effort: Vec<f64> }
        Odometry {
            header: Header, child_frame_id: String, pose: Pose, pose_covariance: [[f64; 6]; 6], twist: [f64; 6],
            twist_covariance: [[f64; 6]; 6]
        }
    }
}

/// The median nanoseconds per call of each job. They take turns, because the machine's speed drifts.
fn race<const N: usize>(mut jobs: [&mut dyn FnMut(); N]) -> [f64; N] {
    const ROUNDS: usize = 21;
    let mut times = [[0.0; ROUNDS]; N];
    for round in 0..ROUNDS {
        for (job, times) in jobs.iter_mut().zip(&mut times) {
            let (start, mut calls) = (Instant::now(), 0);
            while start.elapsed() < Duration::from_millis(4) {
                (0..=calls).for_each(|_| job());
                calls = 2 * calls + 1;
            }
            times[round] = start.elapsed().as_nanos() as f64 / f64::from(calls);
        }
    }
    times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1)
}

/// Times `value` through the codec that writers and readers use: compiled, then `other`, then typed at run time.
fn compare<T: Message>(name: &str, value: &T, other_encode: &dyn Fn(&mut Vec<u8>), other_decode: &dyn Fn(&[u8])) {
    let (codec, dynamic) = (codec_of::<T>(), DynamicType::of::<T>().codec());
    let payload = value.to_payload().unwrap();
    let message = dynamic.decode(&payload, PayloadKind::Sample).unwrap();
    let buffer = std::cell::RefCell::new(Vec::new());
    let encode = |write: &dyn Fn(&mut Vec<u8>)| {
        let mut buffer = buffer.borrow_mut();
        buffer.clear();
        write(black_box(&mut buffer));
    };
    let encoding = race([
        &mut || encode(&|out| codec.encode(black_box(value), PayloadKind::Sample, Representation::Xcdr1, out).unwrap()),
        &mut || encode(other_encode),
        &mut || encode(&|out| dynamic.encode(&message, PayloadKind::Sample, Representation::Xcdr1, out).unwrap()),
    ]);
    let decoding = race([
        &mut || drop(black_box(codec.decode(black_box(&payload), PayloadKind::Sample).unwrap())),
        &mut || other_decode(black_box(&payload)),
        &mut || drop(black_box(dynamic.decode(&payload, PayloadKind::Sample).unwrap())),
    ]);
    let (mut reused, mut reused_message) = (value.clone(), message.clone());
    let decoding_over = race([
        &mut || codec.decode_into(black_box(&payload), black_box(&mut reused)).unwrap(),
        &mut || other_decode(black_box(&payload)),
        &mut || dynamic.decode_into(&payload, &mut reused_message).unwrap(),
    ]);
    let [cloning] = race([&mut || drop(black_box(black_box(value).clone()))]);
    for (direction, [ours, other, run_time]) in
        [("encode", encoding), ("decode", decoding), ("decode_into", decoding_over)]
    {
        println!("{name:<18} {direction:<11} {ours:>10.0} {other:>10.0} {:>6.2} {run_time:>10.0}", ours / other);
    }
    println!("{name:<18} {:<11} {cloning:>10.0}", "clone");
}

fn against_a_copy<T: Message>(name: &str, value: &T, bulk: &[u8]) {
    compare(name, value, &|out| out.extend_from_slice(bulk), &|payload| drop(black_box(payload.to_vec())));
}

/// For `encode` the `cdr` crate writes into the same reused buffer. For `to_payload` it runs its usual `serialize`.
fn against_cdr<T: Message, Derived: Serialize + DeserializeOwned>(name: &str, value: &T) {
    let derived: Derived = cdr::deserialize(&value.to_payload().unwrap()).unwrap();
    compare(
        name,
        value,
        &|out| cdr::serialize_into::<_, _, _, cdr::CdrLe>(out, black_box(&derived), cdr::Infinite).unwrap(),
        &|payload| drop(black_box(cdr::deserialize::<Derived>(payload).unwrap())),
    );
    let [ours, other] = race([&mut || drop(black_box(black_box(value).to_payload())), &mut || {
        drop(black_box(cdr::serialize::<_, _, cdr::CdrLe>(black_box(&derived), cdr::Infinite)))
    }]);
    println!("{name:<18} {:<11} {ours:>10.0} {other:>10.0} {:>6.2}", "to_payload", ours / other);
}

fn main() {
    let header = || Header { frame_id: "map".into(), ..Default::default() };
    let heading = |other| println!("{:<30} {:>10} {other:>10} {:>6} {:>10}", "ns", "Spindle", "ratio", "run-time");

    heading("copy");
    let data: Vec<u8> = (0..=255).cycle().take(1920 * 1080 * 3).collect();
    let image = Image { header: header(), encoding: "rgb8".into(), data, ..Default::default() };
    against_a_copy("Image, 6 MB", &image, &image.data);
    let fields = ["x", "y", "z", "intensity"].map(|name| PointField { name: name.into(), ..Default::default() }).into();
    let cloud = PointCloud2 { header: header(), fields, data: image.data, ..Default::default() };
    against_a_copy("PointCloud2, 6 MB", &cloud, &cloud.data);

    heading("cdr crate");
    let odometry = Odometry { header: header(), child_frame_id: "base_link".into(), ..Default::default() };
    against_cdr::<_, derived::Odometry>("Odometry", &odometry);
    let (name, values) = ((1..=7).map(|joint| format!("arm_joint_{joint}")).collect(), vec![0.5; 7]);
    let joints =
        JointState { header: header(), name, position: values.clone(), velocity: values.clone(), effort: values };
    against_cdr::<_, derived::JointState>("JointState, 7", &joints);
    let poses = vec![PoseStamped { header: header(), ..Default::default() }; 1000];
    against_cdr::<_, derived::Path>("Path, 1,000 poses", &Path { header: header(), poses });
}
