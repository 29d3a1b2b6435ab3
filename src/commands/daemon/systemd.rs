use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use nix::unistd::{Uid, User};
use tetherline_config::{home_dir, write_private};

use super::{ServiceManager, ServiceSpec, run_command};
use crate::commands::AlreadyReported;

const UNIT: &str = "tetherline.service";

#[derive(PartialEq)]
pub enum Systemd {
    User,
    System,
}

/// Variables stay out of the unit, since `systemctl show` reveals it to every user.
pub fn get_environment_file_path(data_dir: &Path) -> PathBuf {
    data_dir.join("service.env")
}

impl Systemd {
    fn run_privileged(&self, argv: &[&str]) -> anyhow::Result<()> {
        let sudo: &[&str] =
            if *self == Self::System && !Uid::effective().is_root() { &["sudo"] } else { &[] };
        run_command(&[sudo, argv].concat())
    }

    fn run_systemctl(&self, arguments: &[&str]) -> anyhow::Result<()> {
        self.run_privileged(&[&["systemctl", self.scope_flag()], arguments].concat())
    }

    fn write_unit(&self, text: &str) -> anyhow::Result<()> {
        let temp_file = tempfile::NamedTempFile::new()?;
        let path = self.unit_path();
        std::fs::write(&temp_file, text)?;
        self.run_privileged(&[
            "install",
            "-D",
            "-m644",
            &temp_file.path().to_string_lossy(),
            &path.to_string_lossy(),
        ])
    }

    fn scope_flag(&self) -> &'static str {
        if *self == Self::User { "--user" } else { "--system" }
    }
}

impl ServiceManager for Systemd {
    fn unit_path(&self) -> PathBuf {
        match self {
            Self::User => dirs::config_dir().unwrap_or_else(home_dir).join("systemd/user").join(UNIT),
            Self::System => Path::new("/etc/systemd/system").join(UNIT),
        }
    }

    fn render_unit(&self, service: &ServiceSpec) -> anyhow::Result<String> {
        let (user, target) = match self {
            Self::User => (String::new(), "default.target"),
            Self::System => {
                let user = User::from_uid(Uid::current())?.context("this user has no name")?;
                (format!("User={}\n", user.name), "multi-user.target")
            }
        };
        let arguments = service
            .command
            .iter()
            .map(|argument| format!("\"{}\"", escape_chars(argument, &['\\', '"']).replace('$', "$$")));
        let values = [
            arguments.collect::<Vec<_>>().join(" "),
            service.directory.to_string_lossy().into_owned(),
            get_environment_file_path(&service.data_dir).to_string_lossy().into_owned(),
        ];
        ensure!(
            !values.iter().any(|value| value.contains('\n')),
            "a unit cannot name a path with a line break"
        );
        let [command, directory, variables] = values.map(|value| value.replace('%', "%%"));
        Ok(format!(
            "[Unit]
Description=tetherline, the bridge between chat apps and coding agents
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Type=notify
{user}ExecStart={command}
ExecReload=/bin/kill -HUP $MAINPID
WorkingDirectory={directory}
EnvironmentFile={variables}
Restart=on-failure
RestartSec=3
WatchdogSec=120
# Agents outlive a crash of the daemon, and it outlives theirs.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy={target}
"
        ))
    }

    fn install(&self, service: &ServiceSpec) -> anyhow::Result<()> {
        let line = |(name, value): (&String, &String)| {
            format!("{name}=\"{}\"\n", escape_chars(value, &['\\', '"', '$', '`']))
        };
        let unit = self.render_unit(service)?;
        let variables = get_environment_file_path(&service.data_dir);
        let previous_unit = std::fs::read_to_string(self.unit_path()).ok();
        self.write_unit(&unit)?;
        let enabled =
            self.run_systemctl(&["daemon-reload"]).and_then(|()| self.run_systemctl(&["enable", UNIT]));
        let lines: String = service.variables.iter().map(line).collect();
        if let Err(error) = enabled.and_then(|()| Ok(write_private(&variables, &lines)?)) {
            // A service that was there must still come up at the next boot.
            match previous_unit {
                Some(unit) => self.write_unit(&unit)?,
                None => self.run_privileged(&["rm", &self.unit_path().to_string_lossy()])?,
            }
            return Err(error);
        }
        if *self == Self::User {
            println!("To keep it running while you are logged out, run `loginctl enable-linger` once.");
        }
        Ok(())
    }

    fn uninstall(&self) -> anyhow::Result<()> {
        self.run_systemctl(&["disable", "--now", UNIT])?;
        self.run_privileged(&["rm", &self.unit_path().to_string_lossy()])?;
        self.run_systemctl(&["daemon-reload"])
    }

    fn start(&self) -> anyhow::Result<()> {
        self.run_systemctl(&["start", UNIT])
    }

    fn stop(&self) -> anyhow::Result<()> {
        self.run_systemctl(&["stop", UNIT])
    }

    fn print_status(&self) -> anyhow::Result<()> {
        run_command(&["systemctl", self.scope_flag(), "--no-pager", "status", UNIT])
            .map_err(|_| AlreadyReported.into())
    }
}

fn escape_chars(text: &str, special: &[char]) -> String {
    text.chars().flat_map(|c| special.contains(&c).then_some('\\').into_iter().chain([c])).collect()
}
