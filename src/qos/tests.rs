use std::time::Duration;

use super::Representation::{Xcdr1, Xcdr2};
use super::*;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_stronger_offer_matches_and_a_weaker_one_names_its_policy() {
    let base = Qos::reliable;
    let cases = [
        (Policy::Reliability, base(), Qos::best_effort()),
        (Policy::Durability, base().transient_local(), base()),
        (Policy::Durability, base().durability(Durability::Persistent), base().durability(Durability::Transient)),
        (Policy::Deadline, base().deadline(SECOND), base()),
        (Policy::LatencyBudget, base(), base().latency_budget(SECOND)),
        (Policy::Liveliness, base().liveliness(Liveliness::Automatic, SECOND), base()),
        (Policy::Liveliness, base().liveliness(Liveliness::ManualByTopic, Duration::MAX), base()),
        (Policy::DestinationOrder, base().destination_order(DestinationOrder::BySource), base()),
        (Policy::Presentation, base().coherent(AccessScope::Instance), base()),
        (Policy::Presentation, base().ordered(AccessScope::Instance), base()),
        (Policy::Presentation, base().ordered(AccessScope::Group), base().ordered(AccessScope::Topic)),
        (Policy::Representation, base().representations([Xcdr1]), base().representations([Xcdr2, Xcdr1])),
    ];
    for (policy, strong, weak) in cases {
        assert_eq!(strong.mismatches(&weak), []);
        assert_eq!(weak.mismatches(&strong).iter().map(|found| found.policy).collect::<Vec<_>>(), [policy]);
    }
}

#[test]
fn ownership_kinds_must_be_equal() {
    let (shared, exclusive) = (Qos::reliable(), Qos::reliable().exclusive(1));
    assert_eq!(shared.mismatches(&exclusive)[0].policy, Policy::Ownership);
    assert_eq!(exclusive.mismatches(&shared)[0].policy, Policy::Ownership);
    assert_eq!(exclusive.mismatches(&Qos::reliable().exclusive(9)), []);
}

#[test]
fn a_mismatch_shows_both_values() {
    let found = Qos::reliable().mismatches(&Qos::reliable().deadline(SECOND));
    assert_eq!(found[0].to_string(), "deadline: the writer offers infinite, the reader requests 1s");
}

#[test]
fn a_nanosecond_of_wire_rounding_is_no_mismatch() {
    let with_deadline = |nanos| Qos::reliable().deadline(Duration::from_nanos(nanos));
    assert_eq!(with_deadline(100_000_000).mismatches(&with_deadline(99_999_999)), []);
    assert_eq!(with_deadline(100_000_000).mismatches(&with_deadline(99_999_998)).len(), 1);
}

#[test]
fn best_available_matches_every_given_peer() {
    let peers = [Qos::latched().deadline(SECOND), Qos::sensor_data().liveliness(Liveliness::ManualByTopic, SECOND)];
    for peer in &peers {
        assert_eq!(Qos::best_available_for_readers(&peers).mismatches(peer), []);
        assert_eq!(peer.mismatches(&Qos::best_available_for_writers(&peers)), []);
    }
    assert_eq!(Qos::best_available_for_writers(&peers[..1]), peers[0].clone().keep_last(10));
}

#[test]
fn partitions_match_by_name_or_by_pattern_on_one_side() {
    let cases = [
        ("p1", "p1", true),
        ("p1", "p2", false),
        ("p*", "p1", true),
        ("p*", "x1", false),
        ("p*", "p*", false),
        ("*", "", true),
        ("a*b*c", "aXbXbXc", true),
        ("a*b*c", "aXbXcX", false),
        ("r?bot", "röbot", true),
        ("r?bot", "rbot", false),
        ("arm[1-3]", "arm2", true),
        ("arm[1-3]", "arm-", false),
        ("arm[!1-3]", "arm4", true),
        ("arm[]a-]", "arm-", true),
        ("arm[[:digit:]]", "arm7", true),
        ("arm[![:digit:]x]", "arm7", false),
        ("arm[[:upper:]_]?", "arm_7", true),
        ("arm[a\\]]", "arm]", true),
        ("arm[1", "arm1", false),
        ("\\a*", "ab", true),
    ];
    for (a, b, expected) in cases {
        let (a, b) = (Qos::default().partition(a), Qos::default().partition(b));
        assert_eq!((a.shares_partition(&b), b.shares_partition(&a)), (expected, expected), "{:?}", a.partitions);
    }
    assert!(Qos::default().shares_partition(&Qos::default().partition("x").partition("")));
    assert!(!Qos::default().shares_partition(&Qos::default().partition("x")));
    assert!(
        !Qos::default().partition("a*".repeat(200) + "b").shares_partition(&Qos::default().partition("a".repeat(400)))
    );
}

#[test]
fn a_contradiction_is_refused_by_name() {
    let base = Qos::reliable;
    let cases = [
        (base().keep_last(0), "depth is 0"),
        (base().max_instances(0), "max_instances is 0"),
        (base().max_samples_per_instance(3), "depth (10) exceeds max_samples_per_instance (3)"),
        (base().keep_all().max_samples(2).max_samples_per_instance(3), "exceeds max_samples (2)"),
        (base().deadline(Duration::ZERO), "deadline is zero"),
        (base().deadline(SECOND).time_filter(2 * SECOND), "time_filter (2s) is longer than deadline (1s)"),
        (base().representations([]), "representations is empty"),
        (base().partition("a\0"), "NUL"),
        (base().user_data(vec![0; 70_000]), "user_data takes 70000 bytes"),
    ];
    for (qos, expected) in cases {
        let message = qos.validate().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    for profile in [Qos::default(), Qos::sensor_data(), Qos::latched(), Qos::services(), Qos::rosout(), Qos::clock()] {
        profile.validate().unwrap();
    }
}
