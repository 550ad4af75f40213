//! The standard types.

use std::time::{Duration, SystemTime};

use spindle::cdr::{Action, Message, Representation, Service, TypeHash};
use spindle::interface::Catalog;
use spindle::msgs::action::{FeedbackMessage, GetResult, SendGoal, SendGoalRequest};
use spindle::msgs::{
    builtin_interfaces, example_interfaces, geometry_msgs, sensor_msgs, std_msgs, std_srvs, visualization_msgs,
};

use super::{assert_fails, encoded};

#[test]
fn hashes_are_those_that_ros_computes() {
    for (hash, expected) in [
        (std_msgs::Empty::type_hash(), "20b625256f32d5dbc0d04fee44f43c41e51c70d3502f84b4a08e7a9c26a96312"),
        (std_msgs::Header::type_hash(), "f49fb3ae2cf070f793645ff749683ac6b06203e41c891e17701b1cb597ce6a01"),
        (geometry_msgs::Twist::type_hash(), "9c45bf16fe0983d80e3cfe750d6835843d265a9a6c46bd2e609fcddde6fb8d2a"),
        (std_srvs::SetBoolRequest::type_hash(), "c62fbb99d94e1b25e8ef9e109f9581956bb1b3361a45a4e5810c36a90d29932e"),
        (std_srvs::SetBool::type_hash(), "abe9e4bb6b41b40e6789712c00ec8871923e089af3f667a79992a428cff2da0a"),
    ] {
        assert_eq!(hash.unwrap().to_string(), format!("RIHS01_{expected}"));
        assert_eq!(hash, format!("RIHS01_{expected}").parse().ok());
    }
    for text in ["RIHS01_20b6", &format!("RIHS02_{}", "0".repeat(64)), &format!("RIHS01_{}", "+0".repeat(32))] {
        assert_fails(text.parse::<TypeHash>(), "RIHS01_ followed by 64 hexadecimal digits");
    }
}

#[test]
fn an_actions_wire_types_have_the_names_and_hashes_that_ros_derives() {
    use example_interfaces::Fibonacci;
    let mut catalog = Catalog::new();
    let mut derived = |suffix: &str| catalog.type_hash(&format!("{}{suffix}", Fibonacci::NAME)).ok();
    assert_eq!(Fibonacci::type_hash().unwrap(), derived("").unwrap());
    assert_eq!(SendGoal::<Fibonacci>::type_hash(), derived("_SendGoal"));
    assert_eq!(GetResult::<Fibonacci>::type_hash(), derived("_GetResult"));
    assert_eq!(SendGoalRequest::<Fibonacci>::type_hash(), derived("_SendGoal_Request"));
    assert_eq!(FeedbackMessage::<Fibonacci>::type_hash(), derived("_FeedbackMessage"));
    assert_eq!(GetResult::<Fibonacci>::type_name(), "example_interfaces/action/Fibonacci_GetResult");
}

#[test]
fn keywords_long_arrays_constants_and_defaults_are_all_there() {
    let marker = visualization_msgs::Marker { r#type: visualization_msgs::Marker::SPHERE, ..Default::default() };
    assert_eq!((marker.r#type, marker.pose.orientation.w), (2, 1.0));
    encoded(&marker, Representation::Xcdr1);

    let covariance: [f64; 36] = std::array::from_fn(|index| index as f64);
    let pose = geometry_msgs::PoseWithCovariance { covariance, ..Default::default() };
    assert_eq!(encoded(&pose, Representation::Xcdr1).len(), 4 + 8 * (7 + 36));
    assert_eq!(sensor_msgs::NavSatStatus::default().status, sensor_msgs::NavSatStatus::STATUS_UNKNOWN);

    let image = sensor_msgs::Image { data: (0..=255).cycle().take(100_000).collect(), ..Default::default() };
    assert!(encoded(&image, Representation::Xcdr1).ends_with(&image.data));
}

#[test]
fn times_and_durations_convert_to_and_from_the_standard_librarys() {
    use builtin_interfaces::{Duration as RosDuration, Time};
    let instant = SystemTime::UNIX_EPOCH + Duration::new(1_700_000_000, 5);
    assert_eq!(Time::from(instant), Time { sec: 1_700_000_000, nanosec: 5 });
    assert_eq!(SystemTime::from(Time::from(instant)), instant);
    assert_eq!(Time::from(SystemTime::UNIX_EPOCH - Duration::from_millis(250)), Time { sec: -1, nanosec: 750_000_000 });

    assert_eq!(RosDuration::from(Duration::from_millis(1500)), RosDuration { sec: 1, nanosec: 500_000_000 });
    assert_eq!(RosDuration::from(Duration::MAX), RosDuration { sec: i32::MAX, nanosec: 999_999_999 });
    assert_eq!(Duration::try_from(RosDuration { sec: 1, nanosec: 1_500_000_000 }), Ok(Duration::from_millis(2500)));
    assert_fails(Duration::try_from(RosDuration { sec: -1, nanosec: 0 }), "negative");
}

#[cfg(feature = "serde")]
#[test]
fn bundled_types_work_with_named_and_positional_serde_formats() {
    let mut odometry = spindle::msgs::nav_msgs::Odometry { child_frame_id: "base".into(), ..Default::default() };
    odometry.twist.covariance[35] = 0.5;
    let json = serde_json::to_string(&odometry).unwrap();
    let dynamic = Catalog::new().message("nav_msgs/Odometry").unwrap().parse_payload(&odometry.to_payload().unwrap());
    assert_eq!(json, dynamic.unwrap().to_json());
    assert_eq!(odometry, serde_json::from_str(&json).unwrap());
    assert_eq!(odometry, cdr::deserialize(&odometry.to_payload().unwrap()).unwrap());

    let marker: visualization_msgs::Marker =
        serde_json::from_str(r#"{"type": 2, "pose": {"orientation": {}}}"#).unwrap();
    assert_eq!((marker.r#type, marker.pose.orientation.w), (2, 1.0));
    assert_fails(serde_json::from_str::<geometry_msgs::PoseWithCovariance>(r#"{"covariance": [1]}"#), "length 36");
}
