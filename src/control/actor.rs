//! Who acts.

use crate::{
    model::{Device, DeviceId},
    platform::process,
};

#[derive(Clone, Debug)]
pub struct Actor {
    /// As the audit log names it.
    pub who: String,
    /// Its process and then that one's ancestors, where it is a process of this machine.
    pub lineage: Vec<u32>,
    pub device_id: Option<DeviceId>,
}

impl Actor {
    /// The process at the other end of the control socket.
    pub fn local(pid: Option<u32>) -> Self {
        let Some(pid) = pid else { return Self { who: "local".to_owned(), lineage: Vec::new(), device_id: None } };
        let mut lineage = vec![pid];
        lineage.extend(process::ancestors(pid));
        Self { who: format!("local pid {pid}"), lineage, device_id: None }
    }

    pub fn device(device: &Device) -> Self {
        let who = format!("device {} ({})", device.device_id, device.name);
        Self { who, lineage: Vec::new(), device_id: Some(device.device_id.clone()) }
    }
}
