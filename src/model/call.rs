//! The traits and the macro that tie a method's name to its parameters, its result and their schemas.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};

use super::{Code, Error, Result};

/// The parameters of one method.
pub trait Call: Serialize {
    const NAME: &'static str;
    type Output: DeserializeOwned;

    fn request(&self, id: u64) -> Value {
        json!({ "id": id, "method": Self::NAME, "params": self })
    }
}

/// An enum with one variant for each method of a table, holding its parameters.
pub trait MethodTable: Sized {
    /// Each method's name, and the committed schema of its parameters.
    const METHODS: &'static [(&'static str, &'static str)];

    fn parse(method: &str, params: Value) -> serde_json::Result<Self>;

    fn method(&self) -> &'static str;

    /// The name and content of each file that the table has in `schemas/`.
    #[cfg(test)]
    fn schemas() -> Vec<(String, schemars::Schema)>;
}

/// Declares a [`Table`]. A line is `"name" => Variant(Params) -> Output`.
macro_rules! table {
    ($(#[$doc:meta])* $table:ident { $($name:literal => $variant:ident($params:ty) -> $output:ty,)* }) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $table {
            $($variant($params),)*
        }

        $(impl $crate::model::Call for $params {
            const NAME: &'static str = $name;
            type Output = $output;
        })*

        impl $crate::model::MethodTable for $table {
            const METHODS: &'static [(&'static str, &'static str)] =
                &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/schemas/", $name, ".params.json"))),)*];

            fn parse(method: &str, params: serde_json::Value) -> serde_json::Result<Self> {
                match method {
                    $($name => serde_json::from_value(params).map(Self::$variant),)*
                    _ => Err(serde::de::Error::custom("there is no such method")),
                }
            }

            fn method(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }

            #[cfg(test)]
            fn schemas() -> Vec<(String, schemars::Schema)> {
                use schemars::generate::SchemaSettings;
                // Inlined, so that a wrong value gets an error that lists the valid values.
                let params = || SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
                let result = || SchemaSettings::draft07().for_serialize().into_generator();
                vec![$(
                    (format!("{}.params", $name), params().into_root_schema_for::<$params>()),
                    (format!("{}.result", $name), result().into_root_schema_for::<$output>()),
                )*]
            }
        }
    };
}
pub(super) use table;

/// One line from a local socket or `rpc`.
#[derive(Debug, Deserialize)]
pub struct Reply {
    #[serde(default)]
    pub id: Value,
    result: Option<Box<RawValue>>,
    error: Option<Error>,
}

impl Reply {
    pub fn is_error(&self) -> bool {
        self.error.is_some()
    }

    pub fn outcome<T: DeserializeOwned>(self) -> Result<T> {
        let bad_reply = |cause: &str| {
            Code::ServerError.because("bad_reply", format!("the sidecar's reply cannot be understood: {cause}"))
        };
        if let Some(error) = self.error {
            return Err(error);
        }
        let result = self.result.ok_or_else(|| bad_reply("it has neither a result nor an error"))?;
        serde_json::from_str(result.get()).map_err(|error| bad_reply(&error.to_string()))
    }
}
