use spindle::msgs::lifecycle_msgs::{self as wire, ChangeState, ChangeStateRequest, GetState, GetStateRequest};
use spindle::msgs::std_msgs::Int32;

use super::*;

/// Fails as told: 1 declines to activate, 2 faults there, 3 also fails to recover, 4 panics.
#[derive(Default)]
struct Camera(u8);

impl Lifecycle for Camera {
    fn on_activate(&mut self, _: &LifecycleNode<Self>) -> TransitionResult {
        match self.0 {
            0 => Ok(()),
            1 => Err(TransitionError::Declined("lens cap".into())),
            2 | 3 => Err(std::io::Error::other("unplugged").into()),
            _ => panic!("smoke"),
        }
    }

    fn on_error(&mut self, _: &LifecycleNode<Self>) -> TransitionResult {
        if self.0 == 3 { Err(TransitionError::Declined("still unplugged".into())) } else { Ok(()) }
    }
}

#[test]
fn a_managed_publisher_sends_only_while_its_node_is_active() {
    let world = World::new();
    let (camera, manager) = (world.node("camera").manage(Camera(0)).unwrap(), world.node("manager"));
    let (frames, seen) =
        (camera.managed_publisher::<Int32>("frames").unwrap(), camera.node().subscription::<Int32>("frames").unwrap());
    let events = camera.node().subscription::<wire::TransitionEvent>("~/transition_event").unwrap();
    let change = manager.client::<ChangeState>("camera/change_state").unwrap();
    let state = manager.client::<GetState>("camera/get_state").unwrap();

    let steps = [
        (3, "", "unconfigured"),
        (1, "", "inactive"),
        (0, "activate", "active"),
        (30, "", "active"),
        (0, "shutdown", "finalized"),
    ];
    let mut successes = Vec::new();
    for (data, (id, label, expected)) in (0..).zip(steps) {
        let request = ChangeStateRequest { transition: wire::Transition { id, label: label.into() } };
        successes.push(world.finish(change.call(request, LONG)).unwrap().success);
        assert_eq!(world.finish(state.call(GetStateRequest {}, LONG)).unwrap().current_state.label, expected);
        frames.publish(Int32 { data }).unwrap();
    }
    assert_eq!(successes, [false, true, true, false, true]);
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| seen.take()).map(|frame| frame.data)), [2, 3]);
    assert_eq!(
        Vec::from_iter(std::iter::from_fn(|| events.take()).map(|event| event.transition.id)),
        [1, 10, 3, 30, 7, 50]
    );
}

#[test]
fn a_failed_transition_goes_back_and_a_fault_goes_through_error_processing() {
    use LifecycleState::*;
    for (failure, reason, state) in
        [(1, "lens cap", Inactive), (2, "unplugged", Unconfigured), (3, "unplugged", Finalized)]
    {
        let world = World::new();
        let camera = world.node("camera").manage(Camera(failure)).unwrap();
        assert_fails(camera.trigger(Transition::Activate), "not open while the node is unconfigured");
        camera.trigger(Transition::Configure).unwrap();
        assert_fails(camera.trigger(Transition::Activate), reason);
        assert_eq!(camera.state(), state);
    }
}

#[test]
fn a_panic_in_a_transition_reaches_spin_and_leaves_the_node_finalized() {
    let world = World::new();
    let camera = world.node("camera").manage(Camera(4)).unwrap();
    camera.trigger_later(Transition::Configure);
    camera.trigger_later(Transition::Activate);
    assert_fails(world.executor.spin_for(SECOND), "smoke");
    assert_eq!(camera.state(), LifecycleState::Finalized);
}
