//! An agent's choices of mode, model and effort, in whichever form it offers them.

use agent_client_protocol_schema::v1::{
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory as Category,
    SessionConfigSelectOptions, SessionModeState,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rpc::JsonFields;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Setting {
    #[serde(rename = "Mode")]
    Mode,
    #[serde(rename = "Model")]
    Model,
    #[serde(rename = "Effort")]
    Effort,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Selectors {
    #[serde(rename = "mode")]
    pub mode: Selector,
    #[serde(rename = "model")]
    pub model: Selector,
    #[serde(rename = "effort")]
    pub effort: Selector,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Selector {
    /// The config option that sets it. If `None`, the setting has its own method.
    #[serde(rename = "option")]
    config_option_id: Option<String>,
    #[serde(rename = "offered")]
    pub available: Vec<String>,
    #[serde(rename = "current")]
    pub current: Option<String>,
    /// The agent's initial value, which is restored when nothing is selected.
    #[serde(rename = "first")]
    pub initial: Option<String>,
}

impl Selectors {
    pub fn get_mut(&mut self, setting: Setting) -> &mut Selector {
        match setting {
            Setting::Mode => &mut self.mode,
            Setting::Model => &mut self.model,
            Setting::Effort => &mut self.effort,
        }
    }

    /// Reads the response that opened a session or changed an option.
    pub fn update_from_response(&mut self, response: &Value) {
        if let Ok(modes) = SessionModeState::deserialize(&response["modes"]) {
            let available = modes.available_modes.iter().map(|mode| mode.id.to_string());
            self.mode.set_available(available, modes.current_mode_id.to_string());
        }
        // This list was removed from the protocol, but agents still send it.
        let models = &response["models"];
        if let Some(current) = models["currentModelId"].as_str() {
            let available = models
                .array_field("availableModels")
                .iter()
                .map(|model| model.str_field("modelId").to_owned());
            self.model.set_available(available, current.to_owned());
        }
        let options = response.array_field("configOptions").iter();
        self.update_from_options(options.filter_map(|option| SessionConfigOption::deserialize(option).ok()));
    }

    pub fn update_from_options(&mut self, options: impl IntoIterator<Item = SessionConfigOption>) {
        for option in options {
            let selector = match option.category {
                Some(Category::Mode) => &mut self.mode,
                Some(Category::Model) => &mut self.model,
                Some(Category::ThoughtLevel) => &mut self.effort,
                Some(Category::Other(name)) if name == "thinking" => &mut self.effort,
                _ => continue,
            };
            let SessionConfigKind::Select(select) = option.kind else { continue };
            let values = match select.options {
                SessionConfigSelectOptions::Ungrouped(values) => values,
                SessionConfigSelectOptions::Grouped(groups) => {
                    groups.into_iter().flat_map(|group| group.options).collect()
                }
                _ => continue,
            };
            selector.config_option_id = Some(option.id.to_string());
            selector.set_available(
                values.iter().map(|value| value.value.to_string()),
                select.current_value.to_string(),
            );
        }
    }
}

impl Selector {
    fn set_available(&mut self, available: impl Iterator<Item = String>, current: String) {
        self.available = available.collect();
        self.initial.get_or_insert_with(|| current.clone());
        self.current = Some(current);
    }

    /// Finds the available value that matches `name`, with or without a provider prefix.
    pub fn find(&self, name: &str) -> Option<&String> {
        let matches_without_provider =
            |value: &&String| value.split_once(['/', ':']).is_some_and(|(_, rest)| rest == name);
        let exact = self.available.iter().find(|value| value.eq_ignore_ascii_case(name));
        exact.or_else(|| self.current.iter().chain(&self.available).find(matches_without_provider))
    }

    /// The method and the parameters that choose `value`.
    pub fn build_set_request(&self, setting: Setting, session: &str, value: &str) -> (&'static str, Value) {
        match (&self.config_option_id, setting) {
            (Some(option), _) => (
                "session/set_config_option",
                json!({"sessionId": session, "configId": option, "value": value}),
            ),
            (None, Setting::Mode) => ("session/set_mode", json!({"sessionId": session, "modeId": value})),
            (None, _) => ("session/set_model", json!({"sessionId": session, "modelId": value})),
        }
    }
}
