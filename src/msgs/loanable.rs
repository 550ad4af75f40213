//! The standard types that are mostly one sequence of bytes.

use super::sensor_msgs::{CompressedImage, Image, PointCloud2};
use crate::cdr::Loanable;

impl Loanable for CompressedImage {
    const BULK: &str = "data";
}

impl Loanable for Image {
    const BULK: &str = "data";
}

impl Loanable for PointCloud2 {
    const BULK: &str = "data";
}
