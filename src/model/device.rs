//! Paired phones and browsers, and what each may ask about itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeviceId, EnvironmentId, Time, call::table};

table! {
    /// The only method that the devices' listener serves without a key.
    Pairing {
        "device.pair" => Pair(PairParams) -> DeviceKey,
    }
}

table! {
    /// What a device of either role may ask about itself. None of it reaches herdr or an agent.
    DeviceCall {
        "device.get" => Get(PresenceParams) -> DeviceState,
        "device.unpair" => Unpair(UnpairParams) -> DeviceState,
        "push.subscribe" => Subscribe(PushSubscription) -> DeviceState,
        "push.unsubscribe" => Unsubscribe(UnsubscribeParams) -> DeviceState,
        "push.set" => Set(PushChoices) -> DeviceState,
        "push.test" => Test(PushTestParams) -> DeviceState,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeviceRole {
    Control,
    #[default]
    #[serde(other)]
    View,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub device_id: DeviceId,
    pub name: String,
    pub role: DeviceRole,
    pub paired_at: Time,
    pub last_seen_at: Time,
}

/// Opens the devices' listener, and makes a code that pairs one device.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InviteParams {
    #[serde(default)]
    pub role: DeviceRole,
    /// Where a tunnel serves the listener. Its host name is allowed there from now on.
    #[schemars(length(max = 512))]
    pub url: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Invitation {
    /// The page, with the code in its fragment. Opening the page does not use up the code.
    pub url: String,
    pub code: String,
    pub expires_at: Time,
    pub role: DeviceRole,
    /// The listener's own address, to which a tunnel must lead.
    pub listen: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DevicesParams {}

/// Opens the devices' listener, and makes no pairing code.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListenParams {}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct DeviceList {
    /// Oldest first.
    pub devices: Vec<Device>,
    /// The listener's address, if it is open.
    pub listen: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RevokeParams {
    #[schemars(length(min = 1, max = 256))]
    pub device_id: DeviceId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PairParams {
    /// Case, spaces and dashes do not matter.
    #[schemars(length(max = 64))]
    pub code: String,
    #[schemars(length(max = 80), regex(pattern = r"\S"))]
    pub name: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct DeviceKey {
    pub device_id: DeviceId,
    /// For `Authorization: Bearer`. It is given once, and only its digest is kept.
    pub key: String,
    pub role: DeviceRole,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PresenceParams {
    /// `true` holds back this device's pushes for the next 25 s, and `false` ends that.
    pub looking: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnpairParams {}

/// As a browser's `PushSubscription.toJSON()` gives it. It replaces the device's earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PushSubscription {
    #[schemars(length(max = 2048))]
    pub endpoint: String,
    pub keys: PushKeys,
    /// The page's address, without a fragment. With it, each push also has the form of Declarative Web Push.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub page_url: Option<String>,
}

/// Both in base64url.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PushKeys {
    #[schemars(length(max = 128))]
    pub p256dh: String,
    #[schemars(length(max = 128))]
    pub auth: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnsubscribeParams {}

/// A device's push settings. A field that is left out keeps its value.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PushChoices {
    pub muted: Option<bool>,
    /// A push then says only that something needs attention.
    pub hide_content: Option<bool>,
}

/// Sends a push at once, even to a device that is muted or looking.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PushTestParams {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeviceState {
    pub device: Device,
    pub others: Vec<Device>,
    /// The only environment in which the device can act.
    pub environment_id: EnvironmentId,
    pub push: PushState,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PushState {
    /// In base64url, for `pushManager.subscribe`.
    pub public_key: String,
    /// Null without a subscription.
    pub endpoint: Option<String>,
    pub muted: bool,
    pub hide_content: bool,
    /// Why the newest push was not delivered. Null once one has been accepted.
    pub last_refusal: Option<PushRefusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PushRefusal {
    pub at: Time,
    /// The push service's HTTP status, if it answered.
    pub status: Option<u16>,
    pub message: String,
}
