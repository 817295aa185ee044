//! Newtypes for ids, so that they cannot be mixed up. On the wire each is a plain string.

use std::{borrow::Borrow, fmt, ops::Deref};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::text::slug;

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            #[allow(dead_code, reason = "not every kind of id is compared with text")]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }
    };
}

text_id! {
    /// One operating system, or one WSL distro, as one user sees it.
    EnvironmentId
}
text_id! {
    /// The agent's own name for a conversation. It comes from outside, and may be any text.
    NativeId
}
text_id! {
    /// herdr's name for a pane, which changes when the pane moves.
    PaneId
}
text_id! {
    /// herdr's name for a terminal, which survives a move and changes when herdr restarts.
    TerminalId
}
text_id! {
    /// A conversation's readable name, such as `unmanaged/default/w1_p1`.
    ConversationPath
}
text_id! {
    /// A caller's own name for one act.
    CommandId
}
text_id! {
    /// One turn of one conversation.
    TurnId
}
text_id! {
    /// One request of one conversation. Two requests never share one, even with the same text.
    RequestId
}
text_id! {
    /// One paired phone or browser.
    DeviceId
}

impl RequestId {
    /// From the agent's own id for the request where it records one, and otherwise from its tool call's.
    pub fn of(native_id: &str, agents_own_id: &str) -> Self {
        Self(Uuid::new_v5(&Uuid::nil(), format!("{native_id}\n{agents_own_id}").as_bytes()).simple().to_string())
    }
}

impl ConversationPath {
    const UNMANAGED: &str = "unmanaged/";

    /// The path of a conversation that was found in a pane.
    pub fn unmanaged(herdr_session: &str, pane: &PaneId) -> Self {
        Self(format!("{}{}/{}", Self::UNMANAGED, slug(herdr_session), slug(pane)))
    }

    pub fn with_suffix(&self, suffix: &str) -> Self {
        Self(format!("{self}_{suffix}"))
    }

    /// The slug of the herdr session in which an unmanaged conversation was found.
    pub fn session_slug(&self) -> Option<&str> {
        self.strip_prefix(Self::UNMANAGED)?.split('/').next()
    }
}

/// A conversation's identity within one environment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConversationKey {
    pub provider: String,
    pub native_id: NativeId,
}

impl ConversationKey {
    pub fn new(provider: &str, native_id: &str) -> Self {
        Self { provider: provider.to_owned(), native_id: native_id.into() }
    }
}

/// The first eight digits of a conversation's id.
pub fn short_id(id: Uuid) -> String {
    format!("{:08x}", id.as_fields().0)
}
