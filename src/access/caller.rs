//! Who is reading, and how much they see. No caller can act: that takes a grant.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::model::DeviceId;

/// How a caller showed who they are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadIdentity {
    /// Whoever reached the owner-only socket: one of our commands, or `rpc` run by a peer or in t3code's terminal.
    LocalUser,
    /// The bearer of our token.
    Token,
    /// A client that is paired with the linked t3code.
    T3code,
    /// A paired device, of either role, with a hash of its id.
    Device(u64),
    /// The published folder, which every client of t3code reads.
    Folder,
}

/// The field is private, so that only `access` can make a caller from a token or from t3code's credential.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Caller {
    identity: ReadIdentity,
}

impl Caller {
    pub const LOCAL_USER: Self = Self { identity: ReadIdentity::LocalUser };
    pub const FOLDER: Self = Self { identity: ReadIdentity::Folder };
    pub(super) const TOKEN: Self = Self { identity: ReadIdentity::Token };
    pub(super) const T3CODE: Self = Self { identity: ReadIdentity::T3code };

    pub fn device(id: &DeviceId) -> Self {
        let mut hasher = DefaultHasher::new();
        id.hash(&mut hasher);
        Self { identity: ReadIdentity::Device(hasher.finish()) }
    }

    /// The key under which this caller's share of each limit is counted, or `None` if it may use the whole limit.
    pub fn quota_key(self) -> Option<u64> {
        match self.identity {
            ReadIdentity::Device(hash) => Some(hash),
            // t3code's clients cannot be told apart, so together they count as one device.
            ReadIdentity::T3code => Some(0),
            ReadIdentity::LocalUser | ReadIdentity::Token | ReadIdentity::Folder => None,
        }
    }

    pub fn identity(self) -> ReadIdentity {
        self.identity
    }

    /// t3code's clients see only the peers with `share = true`, since a pairing with t3code is for one environment.
    pub fn sees_every_peer(self) -> bool {
        matches!(self.identity, ReadIdentity::LocalUser | ReadIdentity::Token | ReadIdentity::Device(_))
    }
}
