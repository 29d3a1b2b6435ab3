//! The scripted model, which stands in for a provider on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use tetherline_fixtures::install;

pub struct ScriptedModel {
    process: Child,
    pub url: String,
}

impl ScriptedModel {
    /// It refuses every key but `key`.
    pub fn start(key: &str) -> Self {
        let mut process = Command::new(install::install_python(&[]))
            .arg(tetherline_fixtures::get_project_path("tests/interop/scripted_model.py"))
            .args(["--key", key])
            .stdout(Stdio::piped())
            .spawn()
            .expect("Python starts");
        let mut greeting = String::new();
        let mut stdout = BufReader::new(process.stdout.take().expect("stdout is piped"));
        stdout.read_line(&mut greeting).expect("the model prints its address");
        Self { process, url: greeting.trim().trim_start_matches("listening on ").to_owned() }
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
