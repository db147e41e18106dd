//! Reuses image buffers, so that decoding does not allocate for each frame.

use std::sync::Arc;

use crossview_vision::{Image, VisionError};

#[derive(Default)]
pub struct ImagePool(Vec<Arc<Image>>);

impl ImagePool {
    /// Calls `read_image` on a buffer that has no other reference. Returns that buffer and the call's result.
    pub fn fill_buffer<T>(
        &mut self,
        read_image: impl FnOnce(&mut Image) -> Result<T, VisionError>,
    ) -> Result<(Arc<Image>, T), VisionError> {
        let free_index = self.0.iter().position(|image| Arc::strong_count(image) == 1);
        let mut image = free_index.map_or_else(Arc::default, |index| self.0.swap_remove(index));
        let result = read_image(Arc::make_mut(&mut image))?;
        self.0.push(image.clone());
        Ok((image, result))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffer_is_reused_only_after_its_last_reference_is_dropped() {
        let mut pool = ImagePool::default();
        let mut acquire_image = || pool.fill_buffer(|_| Ok(())).unwrap().0;
        let (retained_image, released_pointer) = (acquire_image(), Arc::as_ptr(&acquire_image()));
        assert_ne!(Arc::as_ptr(&retained_image), released_pointer);
        assert_eq!(Arc::as_ptr(&acquire_image()), released_pointer);
        assert_eq!(pool.0.len(), 2);
    }
}
