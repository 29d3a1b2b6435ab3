//! The text that `init` writes.

use std::fmt::Write;
use std::io;
use std::path::Path;

use tetherline_config::COMMON_PLATFORM_OPTIONS;
use toml_edit::{Key, Value};

use super::answers::Answers;

const HEADER: &str = "\
# tetherline's config. It holds secrets, so keep it private; \"${NAME}\" reads a variable instead.
# `tetherline config example` shows every key. After an edit, run `tetherline reload`.";

pub fn render_header(data_dir: Option<&Path>) -> io::Result<String> {
    let Some(data_dir) = data_dir.map(std::path::absolute).transpose()? else { return Ok(HEADER.to_owned()) };
    Ok(format!("{HEADER}\n\ndata_dir = {}", Value::from(&*data_dir.to_string_lossy())))
}

pub fn render_project(answers: &Answers) -> String {
    let name = Value::from(&answers.name);
    let work_dir = Value::from(&*answers.work_dir.to_string_lossy());
    let agent = answers.agent;
    let mut text = format!(
        "[[projects]]\nname = {name}\n\n[projects.agent]\ntype = \"{}\"\n\n[projects.agent.options]\nwork_dir = {work_dir}\n",
        agent.name
    );
    if let [default, _, ..] = agent.modes {
        let modes: Vec<_> = agent.modes.iter().map(|mode| mode.name).collect();
        let _ = writeln!(
            text,
            "# How much the agent may do without asking: {}.\n# mode = \"{}\"",
            modes.join(", "),
            default.name
        );
    }
    let Some(platform) = answers.platform else { return text };
    let _ = writeln!(
        text,
        "\n[[projects.platforms]]\ntype = \"{}\"\n\n[projects.platforms.options]",
        platform.name
    );
    for (name, value) in &answers.options {
        if let Some(key) =
            platform.option_specs.iter().chain(COMMON_PLATFORM_OPTIONS).find(|key| key.name == name)
        {
            let _ = writeln!(text, "# {}", key.help);
        }
        let _ = writeln!(text, "{} = {}", Key::new(name), Value::from(value));
    }
    if !answers.options.contains_key("allow_from") {
        text +=
            "# Only people who have paired get in. To let others in by their id:\n# allow_from = \"ID,ID\"\n";
    }
    text
}
