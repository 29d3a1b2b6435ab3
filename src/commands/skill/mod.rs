use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use tetherline_config::home_dir;
use tetherline_protocol::agent::AgentKind;

use super::{AlreadyReported, Run};
use crate::context::Context;
use crate::output::format_table;

const SKILL_FILE: &str = "SKILL.md";
const BUILT_IN: &[(&str, &str)] =
    &[("tetherline", include_str!("tetherline.md")), ("grill-me", include_str!("grill-me.md"))];

/// Each agent's directory under the home directory, and the variable that overrides it.
const AGENT_DIRECTORIES: &[(&str, &str, Option<&str>)] = &[
    ("claudecode", ".claude", Some("CLAUDE_CONFIG_DIR")),
    ("codex", ".codex", Some("CODEX_HOME")),
    ("gemini", ".gemini", None),
    ("cursor", ".cursor", None),
    ("opencode", ".config/opencode", None),
    ("qwen", ".qwen", None),
    ("kimi", ".kimi", None),
    ("codebuddy", ".codebuddy", None),
    ("copilot", ".copilot", None),
];

/// Manage the SKILL.md folders in each agent's global skills directory
#[derive(clap::Args)]
#[command(alias = "skills")]
pub struct Args {
    /// Only this agent; may be repeated [default: each one that is installed]
    #[arg(long, global = true)]
    agent: Vec<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the built-in skills and those that each agent has
    List,
    /// Install built-in skills by name, or folders that hold a SKILL.md
    Install {
        /// [default: every built-in skill]
        skills: Vec<String>,
        /// Replace a skill of that name whose files differ
        #[arg(long)]
        force: bool,
    },
    /// Find skills that an agent would not load
    Doctor,
}

struct SkillDirectory {
    agent: &'static str,
    path: PathBuf,
}

impl Run for Args {
    async fn run(self, _: &Context) -> anyhow::Result<()> {
        let directories = find_skill_directories(&self.agent)?;
        match self.action {
            Action::List => print_skills(&directories),
            Action::Doctor => check_skills(&directories)?,
            Action::Install { mut skills, force } => {
                ensure!(
                    !directories.is_empty(),
                    "no agent that reads skills is installed; name one with --agent"
                );
                if skills.is_empty() {
                    skills.extend(BUILT_IN.iter().map(|(name, _)| (*name).to_owned()));
                }
                skills.iter().try_for_each(|skill| install_skill(skill, &directories, force))?;
            }
        }
        Ok(())
    }
}

fn find_skill_directories(agent_names: &[String]) -> anyhow::Result<Vec<SkillDirectory>> {
    let kinds = tetherline_agents::list_kinds();
    let find_directory = |kind: &AgentKind| {
        let (_, home, variable) = AGENT_DIRECTORIES.iter().find(|(agent, ..)| kind.matches_name(agent))?;
        let override_path = variable.and_then(std::env::var_os).filter(|directory| !directory.is_empty());
        let home = override_path.map_or_else(|| home_dir().join(home), PathBuf::from);
        Some(SkillDirectory { agent: kind.name, path: home.join("skills") })
    };
    if agent_names.is_empty() {
        let find_if_installed = |kind: &AgentKind| {
            find_directory(kind)
                .filter(|candidate| candidate.path.exists() || tetherline_config::is_installed(kind))
        };
        return Ok(kinds.iter().filter_map(find_if_installed).collect());
    }
    let known = || AGENT_DIRECTORIES.iter().map(|(agent, ..)| *agent).collect::<Vec<_>>().join(", ");
    let find = |name: &String| kinds.iter().find(|kind| kind.matches_name(name)).and_then(find_directory);
    agent_names
        .iter()
        .map(|name| {
            find(name)
                .with_context(|| format!("no skills folder is known for {name}; choose one of {}", known()))
        })
        .collect()
}

fn print_skills(directories: &[SkillDirectory]) {
    let row = |owner: &str, name: &str, text: &str| {
        [
            owner.to_owned(),
            name.to_owned(),
            tetherline_markup::truncate(get_front_matter_field(text, "description").unwrap_or_default(), 70)
                .into_owned(),
        ]
    };
    let mut rows: Vec<_> = BUILT_IN.iter().map(|(name, text)| row("built in", name, text)).collect();
    for directory in directories {
        rows.extend(
            directory
                .read_skills()
                .into_iter()
                .filter_map(|(name, text)| Some(row(directory.agent, &name, &text?))),
        );
    }
    print!("{}", format_table(rows));
}

fn check_skills(directories: &[SkillDirectory]) -> anyhow::Result<()> {
    let mut problems = Vec::new();
    let mut count = 0;
    for directory in directories {
        for (name, text) in directory.read_skills() {
            count += 1;
            problems.extend(
                find_problem(&name, text.as_deref())
                    .map(|description| [directory.path.join(&name).display().to_string(), description]),
            );
        }
    }
    println!("Skills checked: {count}. Problems: {}.", problems.len());
    print!("{}", format_table(problems.clone()));
    ensure!(problems.is_empty(), AlreadyReported);
    Ok(())
}

fn find_problem(name: &str, text: Option<&str>) -> Option<String> {
    let Some(text) = text else {
        return Some(format!("it has no readable {SKILL_FILE}; add one, or remove the folder"));
    };
    if let Some(key) =
        ["name", "description"].into_iter().find(|key| get_front_matter_field(text, key).is_none())
    {
        return Some(format!(
            "its {SKILL_FILE} has no `{key}:` between the two --- lines at its top; add one"
        ));
    }
    let differs =
        BUILT_IN.iter().any(|(built_in, built_in_text)| *built_in == name && *built_in_text != text);
    differs
        .then(|| format!("it differs from the built-in one; run `tetherline skill install {name} --force`"))
}

fn install_skill(skill: &str, directories: &[SkillDirectory], force: bool) -> anyhow::Result<()> {
    let (name, files) = match BUILT_IN.iter().find(|(name, _)| name.eq_ignore_ascii_case(skill)) {
        Some((name, text)) => {
            let file = SkillFile { path: SKILL_FILE.into(), bytes: text.as_bytes().to_vec(), mode: 0o644 };
            ((*name).to_owned(), vec![file])
        }
        None => {
            ensure!(
                Path::new(skill).join(SKILL_FILE).is_file(),
                "{skill} is neither built in nor a folder with a {SKILL_FILE}; see `tetherline skill list`"
            );
            let source = fs::canonicalize(skill)?;
            let name = source.file_name().context("that folder has no name")?.to_string_lossy().into_owned();
            (
                name,
                read_files_recursively(&source, Path::new(""))
                    .with_context(|| format!("cannot read {skill}"))?,
            )
        }
    };
    for directory in directories {
        let skill_path = directory.path.join(&name);
        // A file that is the same is never written, since it may be a link to the source.
        let is_new = |file: &&SkillFile| {
            !fs::read(skill_path.join(&file.path)).is_ok_and(|existing| existing == file.bytes)
        };
        let new: Vec<_> = files.iter().filter(is_new).collect();
        if let Some(file) = new.iter().find(|file| !force && skill_path.join(&file.path).exists()) {
            let agent = directory.agent;
            let file = file.path.display();
            println!("{agent}: kept the {name} that is there, whose {file} differs; --force replaces it");
            continue;
        }
        // A symlinked directory points to the user's original, so the link itself is replaced.
        if skill_path.is_symlink() && !new.is_empty() {
            if !force {
                println!(
                    "{}: kept the {name} that is there, which is a link; --force replaces it",
                    directory.agent
                );
                continue;
            }
            fs::remove_file(&skill_path)?;
        }
        let written = files.iter().filter(is_new).try_for_each(|file| file.write_to(&skill_path));
        written.with_context(|| format!("cannot write {}", skill_path.display()))?;
        println!("{}: installed {}", directory.agent, skill_path.display());
    }
    Ok(())
}

impl SkillDirectory {
    /// Returns each skill directory's name, with the text of its skill file.
    fn read_skills(&self) -> Vec<(String, Option<String>)> {
        let entries =
            fs::read_dir(&self.path).into_iter().flatten().flatten().filter(|entry| !entry.path().is_file());
        let skill = |entry: fs::DirEntry| {
            (
                entry.file_name().to_string_lossy().into_owned(),
                fs::read_to_string(entry.path().join(SKILL_FILE)).ok(),
            )
        };
        let mut skills: Vec<_> = entries.map(skill).filter(|(name, _)| !name.starts_with('.')).collect();
        skills.sort();
        skills
    }
}

/// The first line of a value in the front matter.
fn get_front_matter_field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_end);
    lines.next().filter(|first| *first == "---")?;
    lines
        .take_while(|line| *line != "---")
        .find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
}

struct SkillFile {
    /// Relative to the skill's directory.
    path: PathBuf,
    bytes: Vec<u8>,
    mode: u32,
}

impl SkillFile {
    /// Replaces a symlink instead of following it, so that its target is not modified.
    fn write_to(&self, directory: &Path) -> io::Result<()> {
        let target = directory.join(&self.path);
        let parent = target.parent().unwrap_or(directory);
        fs::create_dir_all(parent)?;
        let temp_file = tempfile::NamedTempFile::new_in(parent)?;
        fs::write(&temp_file, &self.bytes)?;
        fs::set_permissions(&temp_file, Permissions::from_mode(self.mode))?;
        temp_file.persist(&target)?;
        Ok(())
    }
}

fn read_files_recursively(root: &Path, relative_dir: &Path) -> io::Result<Vec<SkillFile>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(root.join(relative_dir))? {
        let entry = entry?;
        let path = relative_dir.join(entry.file_name());
        if entry.path().is_dir() && entry.file_name() != ".git" {
            files.extend(read_files_recursively(root, &path)?);
        } else if entry.path().is_file() {
            let mode = entry.path().metadata()?.permissions().mode();
            files.push(SkillFile { path, bytes: fs::read(entry.path())?, mode });
        }
    }
    Ok(files)
}
