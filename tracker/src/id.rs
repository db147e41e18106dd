//! Allocation of ids that are unique across nodes, and across restarts of one node.

use crossview_types::PersonId;

/// An id with its allocation time, which id consensus uses to prefer older ids.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Label {
    pub id: PersonId,
    pub allocated_s: f64,
}

/// Allocates one camera's ids, with consecutive serial numbers.
#[derive(Clone, Debug)]
pub(crate) struct IdAllocator {
    camera_number: u16,
    next_serial: u64,
}

impl IdAllocator {
    /// Serial numbers start at `first_serial`, or at 1 if that is 0.
    pub fn new(camera_number: u16, first_serial: u64) -> Self {
        Self { camera_number, next_serial: first_serial.max(1) }
    }

    pub fn get_next_serial(&self) -> u64 {
        self.next_serial
    }

    pub fn allocate_label(&mut self, now_s: f64) -> Label {
        let id = PersonId::new(self.next_serial, self.camera_number);
        self.next_serial += 1;
        Label { id, allocated_s: now_s }
    }

    /// Skips past `id` if this camera allocated it, since a neighbour may still use an id from before a restart.
    pub fn reserve_id(&mut self, id: PersonId) {
        // No node reaches the top 1% of the id range. Such an id from a neighbour must not exhaust the serial numbers.
        if id.get_camera_number() == self.camera_number && id.0 < PersonId::MAX.0 / 100 * 99 {
            self.next_serial = self.next_serial.max(id.get_serial() + 1);
        }
    }
}
