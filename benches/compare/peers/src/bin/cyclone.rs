//! Cyclone DDS, in native/cyclone.c.

fn main() {
    spindle_compare_peers::native::play();
}
