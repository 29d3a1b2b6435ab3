use std::path::PathBuf;

use nix::unistd::Uid;
use quick_xml::escape::escape;
use tetherline_config::{home_dir, write_private};

use super::{ServiceManager, ServiceSpec, run_command};

const LABEL: &str = "tetherline";

pub struct Launchd;

impl ServiceManager for Launchd {
    fn unit_path(&self) -> PathBuf {
        home_dir().join(format!("Library/LaunchAgents/{LABEL}.plist"))
    }

    fn render_unit(&self, service: &ServiceSpec) -> anyhow::Result<String> {
        let string = |text: &str| format!("<string>{}</string>", escape(text));
        let arguments: String =
            service.command.iter().map(|argument| format!("    {}\n", string(argument))).collect();
        let variable =
            |(name, value): (&String, &String)| format!("    <key>{}</key>{}\n", escape(name), string(value));
        let variables: String = service.variables.iter().map(variable).collect();
        let directory = string(&service.directory.to_string_lossy());
        Ok(format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>WorkingDirectory</key>{directory}
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>3</integer>
  <!-- Agents outlive a crash of the daemon. -->
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
"#
        ))
    }

    /// launchd reads the file only when a job is loaded, so an earlier one is unloaded.
    fn install(&self, service: &ServiceSpec) -> anyhow::Result<()> {
        if self.unit_path().exists() {
            let _ = run_command(&["launchctl", "bootout", &format_service_target()]);
        }
        write_private(&self.unit_path(), &self.render_unit(service)?)?;
        run_command(&["launchctl", "bootstrap", &format_domain_target(), &self.unit_path().to_string_lossy()])
    }

    fn uninstall(&self) -> anyhow::Result<()> {
        let _ = run_command(&["launchctl", "bootout", &format_service_target()]);
        Ok(std::fs::remove_file(self.unit_path())?)
    }

    fn start(&self) -> anyhow::Result<()> {
        run_command(&["launchctl", "kickstart", &format_service_target()])
    }

    /// A clean exit is not restarted.
    fn stop(&self) -> anyhow::Result<()> {
        run_command(&["launchctl", "kill", "SIGTERM", &format_service_target()])
    }

    fn print_status(&self) -> anyhow::Result<()> {
        run_command(&["launchctl", "list", LABEL])
    }
}

fn format_domain_target() -> String {
    format!("gui/{}", Uid::current())
}

fn format_service_target() -> String {
    format!("{}/{LABEL}", format_domain_target())
}
