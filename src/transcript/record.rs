//! JSON objects, read lazily and forgivingly.
//!
//! A field stays raw text until it is asked for. That makes the bulky records that we ignore cheap,
//! and nesting of any depth harmless.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::model::{IMAGE_PLACEHOLDER, Time};

const USUAL_FIELD_COUNT: usize = 16;

/// A missing or mistyped object reads as an empty one.
#[derive(Clone, Default)]
pub struct JsonRecord<'a>(Vec<(StringBytes<'a>, &'a RawValue)>);

impl<'a> JsonRecord<'a> {
    pub fn parse(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// The field's JSON text; `None` if it is missing.
    pub fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(name, _)| *name.0 == *key.as_bytes()).map(|(_, value)| value.get())
    }

    /// Whether the field is there and not null.
    pub fn has(&self, key: &str) -> bool {
        self.raw(key).is_some_and(|raw| raw != "null")
    }

    pub fn flag(&self, key: &str) -> bool {
        self.raw(key) == Some("true")
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.raw(key)?.trim_matches('"').parse().ok()
    }

    /// The sum of these number fields. A missing one counts as zero.
    pub fn sum(&self, keys: &[&str]) -> u64 {
        keys.iter().filter_map(|key| self.number(key)).fold(0, u64::saturating_add)
    }

    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        decode_string(self.raw(key)?)
    }

    /// The string field, or an empty string.
    pub fn str(&self, key: &str) -> Cow<'a, str> {
        self.text(key).unwrap_or_default()
    }

    /// The first of these string fields that is not blank.
    pub fn first_text(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.text(key).filter(|text| !text.trim().is_empty())).map(Cow::into_owned)
    }

    /// An RFC 3339 string, or milliseconds since 1970.
    pub fn time(&self, key: &str) -> Option<Time> {
        self.text(key).and_then(|text| Time::parse(&text)).or_else(|| Time::from_millis(self.raw(key)?.parse().ok()?))
    }

    pub fn child(&self, key: &str) -> JsonRecord<'a> {
        self.raw(key).and_then(Self::parse).unwrap_or_default()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|(name, _)| str::from_utf8(&name.0).ok())
    }

    /// Each field's name and JSON text.
    pub fn raw_fields(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().filter_map(|(name, value)| Some((str::from_utf8(&name.0).ok()?, value.get())))
    }

    /// Checks for `[` before any parsing, because serde's error for a string would decode and quote all of it.
    fn raw_array(&self, key: &str) -> Option<&'a str> {
        self.raw(key).filter(|raw| raw.starts_with('['))
    }

    fn array(&self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let items: Option<Vec<&RawValue>> = self.raw_array(key).and_then(|raw| serde_json::from_str(raw).ok());
        items.into_iter().flatten().map(RawValue::get)
    }

    /// The objects in an array field.
    pub fn items(&self, key: &str) -> impl Iterator<Item = JsonRecord<'a>> + use<'a> {
        // Nearly always there are only objects, and then one pass over the text is enough.
        let objects: Option<Vec<JsonRecord>> = self.raw_array(key).and_then(|raw| serde_json::from_str(raw).ok());
        objects.unwrap_or_else(|| self.array(key).filter_map(Self::parse).collect()).into_iter()
    }

    pub fn strings(&self, key: &str) -> Vec<Cow<'a, str>> {
        self.array(key).filter_map(decode_string).collect()
    }

    /// The texts of a field that is either a string or an array of content blocks.
    pub fn texts(&self, key: &str) -> Vec<Cow<'a, str>> {
        let of_block = |block: JsonRecord<'a>| {
            block.text("text").or_else(|| block.str("type").ends_with("image").then_some(IMAGE_PLACEHOLDER.into()))
        };
        self.text(key).map_or_else(|| self.items(key).filter_map(of_block).collect(), |text| vec![text])
    }

    /// A text field, with a placeholder for each image in a list of attached files that states their media types.
    pub fn content_with_images(&self, key: &str, list_key: &str, type_key: &str) -> String {
        let images = self.items(list_key).filter(|file| file.str(type_key).starts_with("image/"));
        images.fold(self.content(key), |text, _| format!("{text}\n{IMAGE_PLACEHOLDER}"))
    }

    pub fn content(&self, key: &str) -> String {
        self.texts(key).join("\n")
    }
}

/// This is several times faster than `String::from_utf8_lossy` on valid text.
pub fn utf8_lossy(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

/// The string is decoded as bytes, because serde_json refuses a `String` with a lone surrogate.
fn decode_string(raw: &str) -> Option<Cow<'_, str>> {
    let inner = raw.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(inner.into());
    }
    let bytes = serde_json::from_str::<StringBytes>(raw).ok()?.0.into_owned();
    let text = String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut bytes = error.into_bytes();
        // A surrogate takes three bytes here, as does its replacement.
        for at in 0..bytes.len().saturating_sub(2) {
            if bytes[at] == 0xed && bytes[at + 1] >= 0xa0 {
                bytes[at..at + 3].copy_from_slice("\u{fffd}".as_bytes());
            }
        }
        String::from_utf8_lossy(&bytes).into_owned()
    });
    Some(text.into())
}

#[derive(Clone)]
struct StringBytes<'a>(Cow<'a, [u8]>);

impl<'de> Deserialize<'de> for StringBytes<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct BytesVisitor;
        impl<'de> Visitor<'de> for BytesVisitor {
            type Value = StringBytes<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E: de::Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(StringBytes(bytes.into()))
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(StringBytes(bytes.to_vec().into()))
            }
        }
        deserializer.deserialize_bytes(BytesVisitor)
    }
}

impl<'de> Deserialize<'de> for JsonRecord<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct RecordVisitor;
        impl<'de> Visitor<'de> for RecordVisitor {
            type Value = JsonRecord<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut fields = Vec::with_capacity(USUAL_FIELD_COUNT);
                while let Some(field) = map.next_entry()? {
                    fields.push(field);
                }
                Ok(JsonRecord(fields))
            }
        }
        deserializer.deserialize_map(RecordVisitor)
    }
}
