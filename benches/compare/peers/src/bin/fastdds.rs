//! Fast DDS, in native/fastdds.cpp.

fn main() {
    spindle_compare_peers::native::play();
}
