//! Changing another program's JSON settings, which may have comments.

use std::path::Path;

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};
use serde_json::Value;

use super::user_file::UserFile;
use crate::model::{Error, Result};

/// A JSON file that is saved exactly as it was read, apart from the keys that are set or removed.
pub struct JsonFile {
    file: UserFile,
    root: CstRootNode,
}

impl JsonFile {
    /// A missing file is treated as empty.
    pub fn open(path: &Path) -> Result<Self> {
        let file = UserFile::open(path)?;
        let root = CstRootNode::parse(&file.original, &ParseOptions::default())
            .map_err(|error| Error::file("read", path, format!("{error}; fix it and try again")))?;
        Ok(Self { file, root })
    }

    fn object(&self, keys: &[&str]) -> Option<CstObject> {
        keys.iter().try_fold(self.root.object_value()?, |object, key| object.object_value(key))
    }

    pub fn get(&self, keys: &[&str]) -> Option<Value> {
        let (last, parents) = keys.split_last()?;
        self.object(parents)?.get(last)?.value()?.to_serde_value()
    }

    pub fn set(&self, keys: &[&str], value: &Value) -> Result<()> {
        let Some((last, parents)) = keys.split_last() else { return Ok(()) };
        let not_object = |what: &str| Error::file("edit", &self.file.path, format!("{what} is not an object"));
        let mut object = self.root.object_value_or_create().ok_or_else(|| not_object("its content"))?;
        for key in parents {
            object = object.object_value_or_create(key).ok_or_else(|| not_object(&format!("`{key}`")))?;
        }
        if let Some(property) = object.get(last) {
            property.set_value(to_cst_value(value));
        } else {
            object.append(last, to_cst_value(value));
        }
        Ok(())
    }

    /// Also removes each object that this leaves empty.
    pub fn remove(&self, keys: &[&str]) {
        let Some((last, parents)) = keys.split_last() else { return };
        let Some(object) = self.object(parents) else { return };
        let Some(property) = object.get(last) else { return };
        property.remove();
        if object.properties().is_empty() && !object.to_string().contains('/') {
            self.remove(parents);
        }
    }

    /// Returns whether anything changed.
    pub fn save(&self) -> Result<bool> {
        self.file.save(&self.root.to_string())
    }
}

fn to_cst_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst_value).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), to_cst_value(value))).collect())
        }
    }
}
