//! Our entry in t3code's list of providers, through which t3code shows conversations as threads.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{
    client::{SidecarLauncher, stable_binary},
    config::json_file::JsonFile,
    model::{Code, Result},
};

/// A value of 1 acts like `acp --control`, for a client that passes no arguments. The variable also marks our entry.
pub const CONTROL_VARIABLE: &str = "SPYGLASS_ACP_CONTROL";
pub const NAME: &str = "herdr";
/// The colour of the provider's badge, which is that of our icon.
const ACCENT_COLOR: &str = "#25636b";
const ENTRY_PATH: [&str; 2] = ["providerInstances", NAME];

/// The kind of provider that starts us.
#[derive(Clone, Copy, PartialEq, strum::AsRefStr)]
pub enum T3codeDriver {
    /// This needs t3code 0.1 or later.
    #[strum(serialize = "acpRegistry")]
    LocalCommand,
    #[strum(serialize = "cursor")]
    Cursor,
}

pub struct T3codeSettingsFile {
    pub path: PathBuf,
    file: JsonFile,
}

impl T3codeSettingsFile {
    pub fn open(t3code_home: &Path) -> Result<Self> {
        let path = t3code_home.join("userdata").join("settings.json");
        Ok(Self { file: JsonFile::open(&path)?, path })
    }

    fn own_entry(&self) -> Option<Value> {
        let is_marked = |variable: &Value| variable["name"] == CONTROL_VARIABLE;
        self.file
            .get(&ENTRY_PATH)
            .filter(|entry| entry["environment"].as_array().is_some_and(|all| all.iter().any(is_marked)))
    }

    /// The driver that an earlier `link` chose.
    pub fn driver(&self) -> Option<T3codeDriver> {
        let is_cursor = self.own_entry()?["driver"] == T3codeDriver::Cursor.as_ref();
        Some(if is_cursor { T3codeDriver::Cursor } else { T3codeDriver::LocalCommand })
    }

    /// Nothing is written until [`Self::save`]. The user's other settings on our entry are kept.
    pub fn add(&self, launcher: &SidecarLauncher, driver: T3codeDriver, control: bool) -> Result<()> {
        let old = self.own_entry();
        if old.is_none() && self.file.get(&ENTRY_PATH).is_some() {
            let message =
                format!("{} has a provider `{NAME}` that is not ours; remove it in t3code", self.path.display());
            return Err(Code::EnvironmentError.because("provider_in_use", message));
        }
        let mut entry = old.clone().unwrap_or_else(|| json!({ "displayName": NAME, "enabled": true }));
        if entry["driver"] != driver.as_ref() || !entry["config"].is_object() {
            entry["driver"] = driver.as_ref().into();
            entry["config"] = json!({});
        }
        if entry["accentColor"].is_null() {
            entry["accentColor"] = ACCENT_COLOR.into();
        }
        let program = stable_binary::for_sidecar(&launcher.dirs, launcher.vars.in_plugin())?;
        let config = &mut entry["config"];
        if driver == T3codeDriver::Cursor {
            config["binaryPath"] = program.to_string_lossy().into();
        } else {
            config["source"] = "local".into();
            config["commandPath"] = program.to_string_lossy().into();
            config["commandArgs"] = if control { json!(["acp", "--control"]) } else { json!(["acp"]) };
        }
        let mut variables = entry["environment"].as_array().cloned().unwrap_or_default();
        set_variable(&mut variables, CONTROL_VARIABLE, if control { "1" } else { "0" });
        if let Some(home) = launcher.vars.path("SPYGLASS_HOME") {
            set_variable(&mut variables, "SPYGLASS_HOME", &home.to_string_lossy());
        }
        entry["environment"] = variables.into();
        // t3code ends a provider's processes whenever its entry changes.
        if old.as_ref() == Some(&entry) { Ok(()) } else { self.file.set(&ENTRY_PATH, &entry) }
    }

    pub fn remove(&self) {
        if self.own_entry().is_some() {
            self.file.remove(&ENTRY_PATH);
        }
    }

    /// Returns whether anything changed.
    pub fn save(&self) -> Result<bool> {
        self.file.save()
    }
}

fn set_variable(variables: &mut Vec<Value>, name: &str, value: &str) {
    match variables.iter_mut().find(|variable| variable["name"] == name) {
        Some(variable) => variable["value"] = value.into(),
        None => variables.push(json!({ "name": name, "value": value })),
    }
}
