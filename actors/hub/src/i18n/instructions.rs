//! The instructions that agents receive about the chat.

use std::path::Path;

const SCHEDULING_INSTRUCTIONS: &str = r#"When asked to do something regularly or later, schedule it in this chat, and do not use a scheduler of your own or the system's:
`tetherline cron add --cron "0 9 * * mon" --prompt "what you will be asked" --desc "a short name"` (five crontab fields in this machine's zone, or starting with CRON_TZ=Area/City)
`tetherline timer add --delay 30m --prompt "…"` (or `--at 2030-05-16T09:00`)
`tetherline cron list`, `cron edit ID FIELD VALUE` and `cron del ID` manage them. `tetherline relay send --to PROJECT TEXT` asks another project's agent.
"#;

/// Files on a runner can only be fetched while the agent names them.
const RUNNER_ATTACHMENT_INSTRUCTIONS: &str =
    "To send a file or an image, run `tetherline send --file PATH` or `--image PATH`.\n";

pub fn build_instructions(files_dir: &Path, may_attach: bool, is_remote: bool) -> String {
    let attaching = format!(
        r#"To send files or images, end your answer with this block, which the user does not see:
```tetherline
{{"attachments":[{{"path":"report.pdf","type":"file"}},{{"path":"chart.png","type":"image"}}]}}
```
Relative paths start at the work directory. Put throwaway files in {}, where the user's uploads are too; a file from anywhere else needs the owner's approval.
To send something before your turn ends, run `tetherline send --message TEXT`, with `--file PATH` or `--image PATH` if needed.
"#,
        files_dir.display()
    );
    format!(
        "The user talks to you through a chat app, by way of tetherline, and is often on a phone. Your final answer \
         is sent to the chat as Markdown. If nothing needs saying, answer exactly NO_REPLY.\n{}{SCHEDULING_INSTRUCTIONS}",
        match (may_attach, is_remote) {
            (false, _) => "",
            (true, true) => RUNNER_ATTACHMENT_INSTRUCTIONS,
            (true, false) => &attaching,
        }
    )
}
