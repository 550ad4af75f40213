//! Publishing and taking without a copy: owned and shared messages, loans and views.

use std::sync::Arc;

use super::topic::Taking;
use super::{Publisher, Subscription};
use crate::Result;
use crate::cdr::Loanable;
use crate::dds::{LoanedBuffer, View, Writer};
use crate::waitset::Source;

/// What [`Publisher::publish`] takes: a `&T`, which is serialized, or a `T` or an `Arc<T>`, which reach the
/// subscriptions of the same context as they are.
pub trait Publishable<T> {
    #[doc(hidden)]
    fn write_to(self, writer: &Writer<T>) -> Result<()>;
}

macro_rules! publishable {
    ($($form:ty $(where T: $Clone:ident)? => $write:ident;)*) => {$(
        impl<T: $($Clone + Send + Sync +)? 'static> Publishable<T> for $form {
            #[inline]
            fn write_to(self, writer: &Writer<T>) -> Result<()> {
                writer.$write(self)
            }
        }
    )*};
}

publishable! {
    &T => write;
    &mut T => write;
    T where T: Clone => write_owned;
    Arc<T> where T: Clone => write_shared;
}

impl<T: Loanable> Publisher<T> {
    /// Lends `len` bytes for a message's data, to fill and then [publish](Self::publish_loan). It never waits.
    ///
    /// ```
    /// use spindle::msgs::sensor_msgs::PointCloud2;
    /// use spindle::prelude::*;
    ///
    /// let node = Context::builder().build()?.node("lidar")?;
    /// let (clouds, publisher) = (node.subscription::<PointCloud2>("~/points")?, node.publisher("~/points")?);
    ///
    /// let mut points = publisher.loan(100_000 * 16)?;
    /// points.fill(0);
    /// publisher.publish_loan(&PointCloud2 { height: 1, width: 100_000, point_step: 16, ..Default::default() }, points)?;
    ///
    /// let cloud = clouds.take_view().unwrap();
    /// assert_eq!(cloud.data().chunks(cloud.message().point_step as usize).count(), 100_000);
    /// # Ok::<(), spindle::Error>(())
    /// ```
    pub fn loan(&self, len: usize) -> Result<LoanedBuffer> {
        self.writer().loan(len)
    }

    /// Publishes `message` with `data` in place of its own, which must be empty.
    pub fn publish_loan(&self, message: &T, data: LoanedBuffer) -> Result<()> {
        self.writer().write_loan(message, data)
    }
}

impl<T: Send + Sync + 'static> Subscription<T> {
    /// Takes the oldest message. One published by value or as an `Arc` in this context is not copied if it is large.
    pub fn take_shared(&self) -> Option<Arc<T>> {
        self.reader().take_shared().map(|sample| sample.data)
    }

    /// The same subscription as a source of [shared messages](Self::take_shared).
    pub fn shared(self) -> impl Source<Item = Arc<T>> + Send + Sync {
        Taking(self, Self::take_shared)
    }
}

impl<T: Loanable> Subscription<T> {
    /// Takes the oldest message without copying its data.
    pub fn take_view(&self) -> Option<View<T>> {
        self.reader().take_view()
    }

    /// The same subscription as a source of [views](Self::take_view).
    pub fn views(self) -> impl Source<Item = View<T>> + Send + Sync {
        Taking(self, Self::take_view)
    }
}
